//! AG-UI messages: the caller's as the agent gets them, and the agent's as they are pieced together.

use serde::{Deserialize, Serialize};

use crate::machine::Entry;
use a2a_wire::{Content, Json, Message, Part, lenient};

/// A message of the agent's, with the fields that we read.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentMessage {
    pub id: String,
    pub role: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Json>,
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// Streamed text, which becomes `content`.
    #[serde(skip)]
    pub text: String,
    /// The message as a snapshot gave it, with any fields that we do not read.
    #[serde(skip)]
    pub raw: Option<Json>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub function: Function,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

impl AgentMessage {
    pub fn new(id: String, role: &str) -> Self {
        Self { id, role: role.into(), ..Self::default() }
    }

    pub fn tool_result(id: String, call_id: &str, content: Json) -> Self {
        Self { content: Some(content), tool_call_id: Some(call_id.into()), ..Self::new(id, "tool") }
    }

    pub fn from_raw(raw: Json) -> serde_json::Result<Self> {
        let mut message: Self = raw.parse()?;
        if message.role == "assistant" {
            message.text = message.content.as_ref().and_then(|content| content.parse().ok()).unwrap_or_default();
        }
        Ok(Self { content: None, raw: Some(raw), ..message })
    }

    pub fn has_reply_text(&self) -> bool {
        self.role == "assistant" && !self.text.trim().is_empty()
    }

    pub fn into_entry(mut self) -> Entry {
        self.content = self.content.take().or_else(|| Some(Json::of(&self.text)));
        for call in self.tool_calls.iter_mut().filter(|call| call.function.arguments.is_empty()) {
            call.function.arguments = "{}".into();
        }
        Entry { body: self.raw.take().unwrap_or_else(|| Json::of(&self)), id: self.id }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum UserContent<'a> {
    Text(String),
    Parts(Vec<UserPart<'a>>),
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum UserPart<'a> {
    Text { r#type: &'static str, text: &'a str },
    File { r#type: &'a str, source: Source<'a>, metadata: FileName<'a> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    r#type: &'static str,
    value: &'a str,
    mime_type: &'a str,
}

#[derive(Serialize)]
struct FileName<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
}

pub fn user(id: String, message: &Message) -> Entry {
    #[derive(Serialize)]
    struct User<'a> {
        id: &'a str,
        role: &'static str,
        content: UserContent<'a>,
    }
    let parts: Vec<_> = message.parts.iter().map(user_part).collect();
    let texts = parts.iter().map(|part| if let UserPart::Text { text, .. } = part { Some(*text) } else { None });
    let content = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => UserContent::Text(texts.join("\n")),
        None => UserContent::Parts(parts),
    };
    Entry { body: Json::of(&User { id: &id, role: "user", content }), id }
}

fn user_part(part: &Part) -> UserPart<'_> {
    let text = match &part.content {
        Content::Text(text) => text.as_str(),
        Content::Url(url) => url.as_str(),
        Content::Data(data) => data.text(),
        Content::Raw(value) => {
            let family =
                part.file_type().split('/').next().filter(|family| ["image", "audio", "video"].contains(family));
            return UserPart::File {
                r#type: family.unwrap_or("document"),
                source: Source { r#type: "data", value, mime_type: part.file_type() },
                metadata: FileName { filename: part.filename.as_deref() },
            };
        }
    };
    UserPart::Text { r#type: "text", text }
}
