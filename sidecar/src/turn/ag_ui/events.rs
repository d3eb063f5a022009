//! The AG-UI events that bear on a task. All others are ignored.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::machine::{Failure, FailureCode};
use crate::turn::errors::{Result, bad_response, excerpt};
use crate::turn::text::Text;
use a2a_wire::{Json, lenient};

pub enum Event {
    Text(TextDelta),
    ToolCall(ToolCallDelta),
    ToolResult(ToolResult),
    Snapshot(Snapshot),
    Custom(Custom),
    Finished(Finished),
    Error(RunError),
    /// An event that only Agno sends.
    FromAgno,
    Other,
}

/// A start, content or chunk event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextDelta {
    #[serde(alias = "message_id")]
    pub message_id: Option<String>,
    pub role: Option<String>,
    #[serde(default)]
    pub delta: Text,
}

/// A start, arguments or chunk event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallDelta {
    #[serde(alias = "tool_call_id")]
    pub tool_call_id: Option<String>,
    #[serde(alias = "tool_call_name")]
    pub tool_call_name: Option<String>,
    #[serde(alias = "parent_message_id")]
    pub parent_message_id: Option<String>,
    pub delta: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    #[serde(alias = "message_id")]
    pub message_id: Option<String>,
    #[serde(alias = "tool_call_id")]
    pub tool_call_id: String,
    pub content: Option<Json>,
}

#[derive(Deserialize)]
pub struct Snapshot {
    pub messages: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Custom {
    pub name: String,
    pub value: Option<Json>,
    #[serde(alias = "raw_event")]
    pub raw_event: Option<Json>,
}

#[derive(Deserialize)]
pub struct Finished {
    pub result: Option<Json>,
    pub usage: Option<Json>,
    pub metadata: Option<Json>,
    #[serde(default, deserialize_with = "outcome")]
    pub outcome: RunOutcome,
}

/// A draft of AG-UI had the outcome's type in its place.
fn outcome<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<RunOutcome, D::Error> {
    let Some(json) = Option::<Json>::deserialize(deserializer)? else { return Ok(RunOutcome::default()) };
    let outcome = json.parse().map(|kind| RunOutcome { kind: Some(kind), ..RunOutcome::default() });
    outcome.or_else(|_| json.parse()).map_err(serde::de::Error::custom)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunOutcome {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub interrupts: Vec<Interrupt>,
    #[serde(alias = "pending_tool_call_ids", deserialize_with = "lenient::list")]
    pub pending_tool_call_ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    pub id: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    #[serde(alias = "tool_call_id")]
    pub tool_call_id: Option<String>,
    #[serde(alias = "response_schema")]
    pub response_schema: Option<Json>,
    pub metadata: Option<Json>,
}

#[derive(Deserialize)]
pub struct RunError {
    pub message: Option<String>,
    /// A string, or from some servers a number.
    code: Option<Json>,
    #[serde(rename = "rawEvent")]
    raw_event: Option<Json>,
}

impl RunError {
    pub fn into_failure(self) -> Failure {
        let is_plain = |code: &String| {
            (1..=64).contains(&code.len()) && code.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let code = self.code.map(|code| code.parse().unwrap_or_else(|_| code.text().to_owned())).filter(is_plain);
        let error = self.message.or(self.raw_event.map(|raw| excerpt(raw.text()).to_owned()));
        Failure::new(code.map_or(FailureCode::AgentError, FailureCode::Own), error.unwrap_or_default())
    }
}

pub fn parse(data: &str) -> Result<Event> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head<'a> {
        #[serde(rename = "type", borrow)]
        kind: Cow<'a, str>,
        #[serde(alias = "subagent_run_id")]
        subagent_run_id: Option<serde::de::IgnoredAny>,
        #[serde(borrow)]
        source: Option<&'a RawValue>,
    }
    use serde_json::from_str;
    let event = from_str::<Head<'_>>(data).and_then(|head| match &*head.kind {
        "RUN_FINISHED" => from_str(data).map(Event::Finished),
        "RUN_ERROR" => from_str(data).map(Event::Error),
        "CUSTOM" => from_str(data).map(Event::Custom),
        "RAW" if head.source.is_some_and(|source| source.get() == r#""agno""#) => Ok(Event::FromAgno),
        // A subagent speaks to its parent, not to the caller.
        _ if head.subagent_run_id.is_some() => Ok(Event::Other),
        "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => from_str(data).map(Event::Text),
        "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK" => from_str(data).map(Event::ToolCall),
        "TOOL_CALL_RESULT" => from_str(data).map(Event::ToolResult),
        "MESSAGES_SNAPSHOT" => from_str(data).map(Event::Snapshot),
        _ => Ok(Event::Other),
    });
    event.map_err(|error| bad_response(format_args!("not an AG-UI event ({error}): {}", excerpt(data))))
}
