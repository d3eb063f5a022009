//! The messages that we send.

use std::io::Read;
use std::path::Path;

use a2a_wire::{Content, Message, Part};
use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// A file travels inline, so it is held in memory more than once.
const MAX_FILE_BYTES: u64 = 128 * 1024 * 1024;

/// A message with a new id.
pub fn user_message(parts: Vec<Part>, context_id: Option<&str>, task_id: Option<&str>) -> Message {
    let given = |id: Option<&str>| id.filter(|id| !id.is_empty()).map(String::from);
    Message {
        message_id: format!("{:032x}", rand::random::<u128>()),
        context_id: given(context_id),
        task_id: given(task_id),
        parts,
        ..Message::default()
    }
}

/// A file as a part. The agent learns its name, not its folder.
pub fn attachment(path: &Path) -> anyhow::Result<Part> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= MAX_FILE_BYTES, "{} is larger than 128 MiB", path.display());
    let part = Part::new(Content::Raw(BASE64_STANDARD.encode(bytes).into()));
    let filename = path.file_name().map(|name| name.to_string_lossy().into());
    Ok(Part { filename, ..part }.typed(mime_guess::from_path(path).first_or_octet_stream().essence_str()))
}
