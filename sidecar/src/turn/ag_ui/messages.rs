//! AG-UI messages: the caller's as the agent gets them, and the agent's as they are pieced together.

use serde::{Deserialize, Deserializer, Serialize};

use crate::machine::Entry;
use crate::turn::reasoning::reply_in;
use crate::turn::text::Text;
use a2a_wire::{Content, Json, Message, Part, lenient};
use serde_json::Value;

/// A message of the agent's, with the fields that we read.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentMessage {
    #[serde(deserialize_with = "lenient::or_default")]
    pub id: String,
    pub role: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Json>,
    #[serde(alias = "tool_calls", deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(alias = "tool_call_id", skip_serializing_if = "Option::is_none")]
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
    #[serde(deserialize_with = "json_text")]
    pub arguments: String,
}

/// A string as it is, and any other JSON as its text.
fn json_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Option::<Json>::deserialize(deserializer)?.map(|json| as_text(&json)).unwrap_or_default())
}

fn as_text(json: &Json) -> String {
    json.parse().unwrap_or_else(|_| json.text().into())
}

impl ToolCall {
    /// An empty object if they are not JSON.
    pub fn arguments(&self) -> Value {
        serde_json::from_str(&self.function.arguments).unwrap_or_else(|_| serde_json::json!({}))
    }
}

impl AgentMessage {
    pub fn new(id: String, role: &str) -> Self {
        Self { id, role: role.into(), ..Self::default() }
    }

    /// Servers take back only a string or a list of content parts, though some send any JSON.
    pub fn tool_result(id: String, call_id: &str, content: Json) -> Self {
        #[derive(Deserialize)]
        #[serde(tag = "type", rename_all = "lowercase")]
        enum ContentPart {
            Text {},
            Image {},
            Audio {},
            Video {},
            Document {},
        }
        let is_parts = || content.parse::<Vec<ContentPart>>().is_ok_and(|parts| !parts.is_empty());
        let content = if content.text().starts_with('"') || is_parts() { content } else { Json::of(&content.text()) };
        Self { content: Some(content), tool_call_id: Some(call_id.into()), ..Self::new(id, "tool") }
    }

    pub fn from_raw(raw: Json) -> serde_json::Result<Self> {
        let message: Self = raw.parse()?;
        Ok(Self { raw: Some(raw), ..message })
    }

    /// Reads the content of a snapshot's message into `text`.
    pub fn read_content(&mut self) -> serde_json::Result<()> {
        if let Some(content) = self.content.take().filter(|_| self.role == "assistant") {
            self.text = content.parse::<Text>()?.0;
        }
        Ok(())
    }

    pub fn has_reply_text(&self) -> bool {
        self.role == "assistant" && !reply_in(&self.text).trim().is_empty()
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
