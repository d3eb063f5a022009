//! The messages that we send.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// A file travels inline, so it is held in memory more than once.
const MAX_FILE_BYTES: u64 = 128 * 1024 * 1024;

#[derive(Default)]
pub struct Draft {
    pub parts: Vec<Value>,
    pub context_id: Option<String>,
    pub task_id: Option<String>,
}

impl Draft {
    pub fn into_message(self) -> Value {
        let ids = [("contextId", self.context_id), ("taskId", self.task_id)];
        let ids = ids.into_iter().filter_map(|(name, id)| Some((name, id.filter(|id| !id.is_empty())?.into())));
        let message_id = format!("{:032x}", rand::random::<u128>());
        let rest =
            [("messageId", message_id.into()), ("role", "ROLE_USER".into()), ("parts", Value::Array(self.parts))];
        ids.chain(rest).collect()
    }
}

/// A file as a part. The agent learns its name, not its folder.
pub fn attachment(path: &Path) -> anyhow::Result<Value> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= MAX_FILE_BYTES, "{} is larger than 128 MiB", path.display());
    Ok(json!({
        "raw": BASE64_STANDARD.encode(bytes),
        "filename": path.file_name().map(|name| name.to_string_lossy()),
        "mediaType": mime_guess::from_path(path).first_or_octet_stream().essence_str(),
    }))
}
