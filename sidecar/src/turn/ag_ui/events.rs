//! The AG-UI events that bear on a task. All others are ignored.

use std::borrow::Cow;

use serde::Deserialize;

use crate::turn::errors::{Result, bad_response, excerpt};
use a2a_wire::{Json, lenient};

pub enum Event {
    Text(TextDelta),
    ToolCall(ToolCallDelta),
    ToolResult(ToolResult),
    Snapshot(Snapshot),
    Custom(Custom),
    Finished(Finished),
    Error(RunError),
    Other,
}

/// A start, content or chunk event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextDelta {
    pub message_id: Option<String>,
    pub role: Option<String>,
    pub delta: Option<String>,
}

/// A start, arguments or chunk event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallDelta {
    pub tool_call_id: Option<String>,
    pub tool_call_name: Option<String>,
    pub parent_message_id: Option<String>,
    pub delta: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub message_id: Option<String>,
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
    pub raw_event: Option<Json>,
}

#[derive(Deserialize)]
pub struct Finished {
    pub result: Option<Json>,
    #[serde(default, deserialize_with = "lenient::or_default")]
    pub outcome: RunOutcome,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunOutcome {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub interrupts: Vec<Interrupt>,
    #[serde(deserialize_with = "lenient::list")]
    pub pending_tool_call_ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    pub id: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub tool_call_id: Option<String>,
    pub response_schema: Option<Json>,
    pub metadata: Option<Json>,
}

#[derive(Deserialize)]
pub struct RunError {
    pub message: Option<String>,
    pub code: Option<String>,
}

pub fn parse(data: &str) -> Result<Event> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head<'a> {
        #[serde(rename = "type", borrow)]
        kind: Cow<'a, str>,
        subagent_run_id: Option<serde::de::IgnoredAny>,
    }
    use serde_json::from_str;
    let event = from_str::<Head<'_>>(data).and_then(|head| match &*head.kind {
        "RUN_FINISHED" => from_str(data).map(Event::Finished),
        "RUN_ERROR" => from_str(data).map(Event::Error),
        "CUSTOM" => from_str(data).map(Event::Custom),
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
