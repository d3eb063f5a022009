use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Json, Message, Part, lenient};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Submitted = 1,
    Working,
    Completed,
    Failed,
    Canceled,
    InputRequired,
    Rejected,
    AuthRequired,
}

impl State {
    /// In the order of their protobuf numbers, with their 1.0 and 0.3 names.
    pub const ALL: [(Self, &'static str, &'static str); 8] = [
        (Self::Submitted, "TASK_STATE_SUBMITTED", "submitted"),
        (Self::Working, "TASK_STATE_WORKING", "working"),
        (Self::Completed, "TASK_STATE_COMPLETED", "completed"),
        (Self::Failed, "TASK_STATE_FAILED", "failed"),
        (Self::Canceled, "TASK_STATE_CANCELED", "canceled"),
        (Self::InputRequired, "TASK_STATE_INPUT_REQUIRED", "input-required"),
        (Self::Rejected, "TASK_STATE_REJECTED", "rejected"),
        (Self::AuthRequired, "TASK_STATE_AUTH_REQUIRED", "auth-required"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL.get(self as usize - 1).map_or("", |names| names.1)
    }

    /// The 0.3 spelling, which logs and metrics use too.
    pub fn short_name(self) -> &'static str {
        Self::ALL.get(self as usize - 1).map_or("", |names| names.2)
    }

    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Terminal, or waiting for the caller: where a send stops following the task.
    pub fn is_at_rest(self) -> bool {
        !matches!(self, Self::Submitted | Self::Working)
    }

    pub fn deserialize_optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        lenient::named(deserializer, "TASK_STATE_UNSPECIFIED", &Self::ALL)
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::deserialize_optional(deserializer)?.unwrap_or_default())
    }
}

/// Milliseconds since 1970, written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub fn plus(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    /// Rounds up, so that "at or after" a finer instant stays true.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let instant = jiff::Timestamp::deserialize(deserializer)?;
        Ok(Self(instant.as_millisecond() + i64::from(instant.subsec_nanosecond() % 1_000_000 > 0)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Box<Message>>,
    pub timestamp: Time,
    /// The metadata of the update that this status came in. Only a task's log has it here: on the wire it belongs to
    /// the update, or to the task.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "updateMetadata")]
    pub update_metadata: Option<Json>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Artifact {
    #[serde(alias = "artifact_id")]
    pub artifact_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub parts: Vec<Part>,
    #[serde(deserialize_with = "lenient::object", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(deserialize_with = "lenient::list", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
}

impl Artifact {
    pub fn weight(&self) -> u64 {
        let labels = [self.name.as_deref(), self.description.as_deref(), self.metadata.as_ref().map(Json::text)];
        let labels = labels.into_iter().flatten().map(str::len).sum::<usize>();
        (64 + self.artifact_id.len() + labels) as u64 + self.parts.iter().map(Part::weight).sum::<u64>()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ArtifactUpdate {
    pub artifact: Artifact,
    #[serde(deserialize_with = "lenient::or_default", skip_serializing_if = "std::ops::Not::not")]
    pub append: bool,
    #[serde(
        alias = "last_chunk",
        deserialize_with = "lenient::or_default",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub last_chunk: bool,
    #[serde(deserialize_with = "lenient::object", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

impl ArtifactUpdate {
    pub fn whole(artifact: Artifact) -> Self {
        Self { artifact, append: false, last_chunk: true, metadata: None }
    }

    pub fn weight(&self) -> u64 {
        self.artifact.weight() + self.metadata.as_ref().map_or(0, |json| json.text().len() as u64)
    }

    /// Extends or replaces the artifact with the same id, or adds a new one.
    pub fn add_to(self, artifacts: &mut Vec<Artifact>) {
        match artifacts.iter_mut().rev().find(|known| known.artifact_id == self.artifact.artifact_id) {
            // An empty text only marks the last chunk.
            Some(known) if self.append => {
                known.parts.extend(self.artifact.parts.into_iter().filter(|part| part.as_text() != Some("")))
            }
            Some(known) => *known = self.artifact,
            None => artifacts.push(self.artifact),
        }
    }
}

/// A task as its caller sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskView {
    pub id: String,
    pub context_id: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Json>,
}

impl TaskView {
    pub fn add_artifact(&mut self, update: ArtifactUpdate) {
        update.add_to(&mut self.artifacts);
    }

    /// Keeps the newest `length` messages.
    pub fn limit_history(&mut self, length: Option<usize>) {
        self.history.drain(..self.history.len().saturating_sub(length.unwrap_or(usize::MAX)));
    }
}

/// A2A's `StreamResponse`, whose first two variants are also its `SendMessageResponse`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum StreamItem {
    Task(TaskView),
    Message(Message),
    StatusUpdate {
        task_id: String,
        context_id: String,
        status: Status,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<Json>,
        /// Whether the stream ends here, which only 0.3 puts on the wire.
        #[serde(skip)]
        last: bool,
    },
    ArtifactUpdate {
        task_id: String,
        context_id: String,
        #[serde(flatten)]
        update: ArtifactUpdate,
    },
}
