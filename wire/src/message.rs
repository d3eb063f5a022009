use std::sync::Arc;

use base64::Engine;
use base64::engine::DecodePaddingMode::Indifferent;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Json, lenient};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Message {
    #[serde(alias = "message_id", deserialize_with = "lenient::or_default")]
    pub message_id: String,
    #[serde(alias = "context_id", deserialize_with = "lenient::non_empty", skip_serializing_if = "Option::is_none")]
    pub context_id: Option<String>,
    #[serde(alias = "task_id", deserialize_with = "lenient::non_empty", skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    #[serde(default = "Role::unspecified")]
    pub role: Role,
    #[serde(deserialize_with = "lenient::list")]
    pub parts: Vec<Part>,
    #[serde(deserialize_with = "lenient::object", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(alias = "reference_task_ids", deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    /// An agent message whose ids are filled in when it joins a task.
    pub fn from_agent(text: impl Into<String>) -> Self {
        Self { role: Role::Agent, parts: vec![Part::text(text)], ..Self::default() }
    }

    /// For a message that is stored although nothing will be done with it. A short one stays as it is.
    pub fn leave_out_content(&mut self) {
        if self.weight() > 2048 {
            (self.parts, self.metadata) = (vec![Part::text("[Not stored.]")], None);
            (self.extensions, self.reference_task_ids) = Default::default();
        }
    }

    /// Roughly the bytes that it takes as JSON.
    pub fn weight(&self) -> u64 {
        let lists = self.extensions.iter().chain(&self.reference_task_ids).map(String::len).sum::<usize>();
        let metadata = self.metadata.as_ref().map_or(0, |json| json.text().len());
        (200 + self.message_id.len() + lists + metadata) as u64 + self.parts.iter().map(Part::weight).sum::<u64>()
    }
}

/// The text parts, one a line.
pub fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    User,
    Agent,
    /// The sender left it out, which A2A does not allow.
    Unspecified,
}

impl Role {
    fn unspecified() -> Self {
        Self::Unspecified
    }
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::User => "ROLE_USER",
            Self::Agent => "ROLE_AGENT",
            Self::Unspecified => "ROLE_UNSPECIFIED",
        })
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let roles = &[(Self::User, "ROLE_USER", "user"), (Self::Agent, "ROLE_AGENT", "agent")];
        Ok(lenient::named(deserializer, "ROLE_UNSPECIFIED", roles)?.unwrap_or(Self::Unspecified))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "PartFields")]
pub struct Part {
    #[serde(flatten)]
    pub content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Text(Arc<String>),
    /// Standard, padded base64.
    Raw(Arc<String>),
    Url(String),
    Data(Json),
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, filename: None, media_type: None, metadata: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(Arc::new(text.into())))
    }

    pub fn typed(self, media_type: &str) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    /// Whether this is the part with which ADK begins its account of what other agents did.
    pub fn opens_relayed_context(&self) -> bool {
        self.as_text().is_some_and(|text| text.starts_with("For context:"))
    }

    /// ADK marks the parts that its user wrote.
    pub fn is_marked_as_user_input(&self) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.text().contains("\"is_user_input\""))
    }

    /// A file's media type, with the default for one that declares none.
    pub fn file_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("application/octet-stream")
    }

    pub fn weight(&self) -> u64 {
        let content = match &self.content {
            Content::Text(text) | Content::Raw(text) => text.len(),
            Content::Url(url) => url.len(),
            Content::Data(json) => json.text().len(),
        };
        let labels = [self.filename.as_deref(), self.media_type.as_deref(), self.metadata.as_ref().map(Json::text)];
        (16 + content + labels.into_iter().flatten().map(str::len).sum::<usize>()) as u64
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PartFields {
    text: Option<String>,
    #[serde(alias = "bytes")]
    raw: Option<String>,
    #[serde(alias = "uri")]
    url: Option<String>,
    #[serde(deserialize_with = "lenient::present")]
    data: Option<Json>,
    #[serde(alias = "name", deserialize_with = "lenient::non_empty")]
    filename: Option<String>,
    #[serde(alias = "media_type", alias = "mimeType", deserialize_with = "lenient::non_empty")]
    media_type: Option<String>,
    #[serde(deserialize_with = "lenient::object")]
    metadata: Option<Json>,
    /// 0.3 nests a file's fields here, under the aliases above.
    file: Option<Box<PartFields>>,
}

impl TryFrom<PartFields> for Part {
    type Error = &'static str;

    fn try_from(fields: PartFields) -> Result<Self, Self::Error> {
        let content = match (fields.text, fields.raw, fields.url, fields.data, fields.file) {
            (Some(text), None, None, None, None) => Content::Text(Arc::new(text)),
            (None, Some(raw), None, None, None) => Content::Raw(Arc::new(standard_base64(raw)?)),
            (None, None, Some(url), None, None) => Content::Url(url),
            (None, None, None, Some(data), None) => Content::Data(data),
            (None, None, None, None, Some(file)) => {
                return Ok(Self { metadata: fields.metadata, ..Self::try_from(*file)? });
            }
            _ => return Err("a part needs exactly one of text, raw, url and data"),
        };
        Ok(Self { content, filename: fields.filename, media_type: fields.media_type, metadata: fields.metadata })
    }
}

fn standard_base64(text: String) -> Result<String, &'static str> {
    const INVALID: &str = "raw must be base64";
    if STANDARD.decode(&text).is_ok() {
        return Ok(text);
    }
    let alphabet = if text.contains(['-', '_']) { &base64::alphabet::URL_SAFE } else { &base64::alphabet::STANDARD };
    let bytes = GeneralPurpose::new(alphabet, PAD.with_decode_padding_mode(Indifferent)).decode(text);
    bytes.map(|bytes| STANDARD.encode(bytes)).map_err(|_| INVALID)
}
