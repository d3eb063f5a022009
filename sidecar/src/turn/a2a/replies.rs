//! Finds the reply of an agent that does not put it in an artifact.

use std::sync::Arc;

use a2a_wire::client::RemoteTask;
use a2a_wire::{Content, Json, Message, Part, Role};

/// Whether the metadata has this member, as this JSON.
fn has(metadata: Option<&Json>, key: &str, json: &str) -> bool {
    metadata.and_then(|metadata| metadata.get(key)).is_some_and(|value| value.text() == json)
}

/// ADK marks its model's reasoning.
pub fn is_reasoning(part: &Part) -> bool {
    has(part.metadata.as_ref(), "adk_thought", "true")
}

pub fn has_content(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()))
}

/// Adds a later piece of the same message.
pub fn append(parts: &mut Vec<Part>, more: Vec<Part>) {
    let mut more = more.into_iter().peekable();
    if let Some(Content::Text(text)) = parts.last_mut().map(|part| &mut part.content)
        && let Some(first) = more.next_if(|part| part.as_text().is_some())
    {
        Arc::make_mut(text).push_str(first.as_text().unwrap_or_default());
    }
    parts.extend(more);
}

/// What the agent said after the caller's last message.
pub fn last_said(task: &RemoteTask) -> Vec<Vec<Part>> {
    let mut messages = task.messages();
    let after_caller = messages.iter().rposition(|message| message.role == Role::User).map_or(0, |last| last + 1);
    messages.drain(after_caller..).map(|message| message.parts).collect()
}

/// Makes one reply of several messages. Some agents send one for each token, which shows in the spaces at their edges.
pub fn join(messages: Vec<Vec<Part>>) -> Vec<Part> {
    let texts = || messages.iter().flatten().filter_map(Part::as_text);
    let are_tokens = texts().any(|text| text.starts_with(' ') || text.ends_with(' '));
    let mut joined = Vec::new();
    for mut parts in messages {
        parts.retain(|part| !is_reasoning(part));
        if !are_tokens && joined.last().and_then(Part::as_text).and(parts.first().and_then(Part::as_text)).is_some() {
            append(&mut joined, vec![Part::text("\n\n")]);
        }
        append(&mut joined, parts);
    }
    joined
}

/// Agno streams its reply as messages, and reports a run that failed or paused halfway as completed.
#[derive(Default)]
pub struct AgnoStream {
    has_streamed: bool,
    is_workflow: bool,
}

impl AgnoStream {
    /// Says whether the message belongs to the reply, which reasoning does not.
    pub fn take_message(&mut self, message: &Message) -> bool {
        let category = message.metadata.as_ref().and_then(|metadata| metadata.get("agno_content_category"));
        self.has_streamed |= category.is_some();
        category.is_none_or(|category| category.text() != r#""reasoning""#)
    }

    pub fn take_status(&mut self, metadata: Option<&Json>) {
        self.is_workflow |= has(metadata, "agno_event_type", r#""workflow_step_started""#);
    }

    /// Whether only the task that follows the last status can tell if the run finished.
    pub fn needs_closing_task(&self) -> bool {
        self.has_streamed && !self.is_workflow
    }

    /// The closing task of an agent or a team has the run's metrics only if the run finished.
    pub fn broke_off(&self, closing: &RemoteTask) -> bool {
        let has_metrics = |message: &Message| message.metadata.as_ref().is_some_and(|it| it.get("metrics").is_some());
        self.needs_closing_task() && !closing.messages().iter().any(has_metrics)
    }
}
