//! Shows what an agent produced, and saves its files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use a2a_wire::{Content, Part};
use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::agent::{Task, cart_in, describe_parts};
use crate::terminal;

/// Prints each piece of a task's replies once, however often the agent sends it.
#[derive(Default)]
pub struct Printer {
    printed: HashMap<String, String>,
    /// The reply whose line is unfinished.
    open: Option<String>,
}

impl Printer {
    pub fn is_mid_line(&self) -> bool {
        self.open.is_some()
    }

    pub fn show(&mut self, id: &str, parts: &[Part], append: bool) -> anyhow::Result<()> {
        if cart_in(parts).is_some() {
            return Ok(());
        }
        let text = describe_parts(parts);
        let printed = self.printed.entry(id.into()).or_default();
        let unseen = if append { Some(&*text) } else { text.strip_prefix(&**printed) };
        if unseen.is_none() {
            printed.clear();
        }
        let new = unseen.unwrap_or(&text);
        printed.push_str(new);
        if new.is_empty() {
            return Ok(());
        }
        if unseen.is_none() || self.open.as_deref() != Some(id) {
            self.end_line()?;
        }
        self.open = (!new.ends_with('\n')).then(|| id.into());
        terminal::print(new)
    }

    pub fn show_all(&mut self, task: &Task) -> anyhow::Result<()> {
        task.replies().into_iter().try_for_each(|(id, parts)| self.show(id, parts, false))?;
        self.end_line()
    }

    pub fn end_line(&mut self) -> anyhow::Result<()> {
        self.open.take().map_or(Ok(()), |_| terminal::print("\n"))
    }
}

#[derive(clap::Args)]
pub struct Downloads {
    /// Save the files of a reply in this folder. No file is overwritten.
    #[arg(long, value_name = "DIR")]
    save_files: Option<PathBuf>,
}

impl Downloads {
    pub fn save(&self, task: &Task) -> anyhow::Result<()> {
        let Some(folder) = &self.save_files else { return Ok(()) };
        for part in task.replies().into_iter().flat_map(|(_, parts)| parts) {
            let Content::Raw(raw) = &part.content else { continue };
            let bytes = BASE64_STANDARD.decode(&**raw).context("a file of the reply is not base64")?;
            let path = write_new(folder, &plain_name(part.filename.as_deref().unwrap_or_default()), &bytes);
            let path = path.with_context(|| format!("cannot save a file in {}", folder.display()))?;
            terminal::note(&format!("Saved {}", path.display()));
        }
        Ok(())
    }
}

/// The agent chooses the name, so it gets no folder, and cannot be hidden or pass for a flag.
fn plain_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default().trim_start_matches(['.', '-']);
    let name: String = last.chars().map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect();
    match name.get(name.ceil_char_boundary(name.len().saturating_sub(200))..) {
        Some(name) if !name.is_empty() => name.into(),
        _ => "file".into(),
    }
}

fn write_new(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let (mut path, mut copies) = (folder.join(name), 1);
    loop {
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => copies += 1,
            created => return created?.write_all(bytes).map(|()| path),
        }
        path = folder.join(format!("{copies}-{name}"));
    }
}
