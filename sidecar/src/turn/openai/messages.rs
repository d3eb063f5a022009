//! A caller's message as a chat message.

use a2a_wire::{Artifact, Content, Json, Message, Part, State};
use base64::Engine;
use serde_json::{Value, json};

use crate::machine::Task;
use crate::turn::request::{Reference, Turn};

/// The turn's last message, after the replies of the tasks that it refers to. A model can learn of those in no other
/// way. `None` if it refers to none that the transcript lacks.
pub fn last_with_references(turn: &Turn) -> Option<Json> {
    let is_in_transcript = |task: &Task| task.context_id == turn.task.context_id && task.state() == State::Completed;
    let quote = |Reference { task, artifacts }: &Reference| {
        let texts = |artifact: &Artifact| artifact.parts.iter().filter_map(as_text).collect::<String>();
        let reply = artifacts.as_ref().map(|artifacts| artifacts.iter().map(texts).collect::<Vec<_>>().join("\n"));
        let reply = reply.unwrap_or_else(|| "[Too large to include.]".into());
        Part::text(format!("[Referenced task {}, {}]\n{reply}\n", task.id, task.state().short_name()))
    };
    let mut parts: Vec<Part> = turn.references.iter().filter(|each| !is_in_transcript(&each.task)).map(quote).collect();
    let message = turn.messages.values().next_back().filter(|_| !parts.is_empty())?;
    parts.extend_from_slice(&message.parts);
    Some(user(&Message { parts, ..Message::default() }))
}

pub fn user(message: &Message) -> Json {
    let texts: Option<Vec<String>> = message.parts.iter().map(as_text).collect();
    // Many chat templates take only a string.
    let content =
        texts.map_or_else(|| message.parts.iter().map(content_part).collect(), |texts| Value::from(texts.join("\n")));
    Json::of(&json!({"role": "user", "content": content}))
}

fn as_text(part: &Part) -> Option<String> {
    match &part.content {
        Content::Text(text) => Some(text.to_string()),
        Content::Data(data) => Some(data.text().into()),
        Content::Url(url) => Some(url.clone()),
        Content::Raw(base64) if part.file_type().starts_with("text/") || part.file_type() == "application/json" => {
            let text = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(&**base64).ok()?).ok()?;
            Some(format!("[File {}]\n{text}", part.filename.as_deref().unwrap_or("attached")))
        }
        Content::Raw(_) => None,
    }
}

fn content_part(part: &Part) -> Value {
    let (None, Content::Raw(base64)) = (as_text(part), &part.content) else {
        return json!({"type": "text", "text": as_text(part)});
    };
    let url = format!("data:{};base64,{base64}", part.file_type());
    match part.file_type() {
        image if image.starts_with("image/") => json!({"type": "image_url", "image_url": {"url": url}}),
        "audio/wav" | "audio/x-wav" | "audio/wave" => {
            json!({"type": "input_audio", "input_audio": {"data": base64, "format": "wav"}})
        }
        "audio/mpeg" | "audio/mp3" => json!({"type": "input_audio", "input_audio": {"data": base64, "format": "mp3"}}),
        _ => {
            json!({"type": "file", "file": {"filename": part.filename.as_deref().unwrap_or("file"), "file_data": url}})
        }
    }
}
