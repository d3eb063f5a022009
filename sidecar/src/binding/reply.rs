//! What a call gives, the same on every binding.

use serde::Serialize;
use serde_json::Value;

use super::updates::Updates;
use crate::limits::budget::Permit;
use crate::tasks::Page;
use a2a_wire::{Json, PushConfig, StreamItem, TaskView};

pub enum Reply {
    /// With the memory that is reserved for it until it has been sent.
    One(Box<Answer>, Permit),
    Stream(Box<Updates>),
}

/// Serialises as the method's 1.0 result.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Answer {
    /// The task or message that a send led to.
    Item(StreamItem),
    Task(TaskView),
    /// A task that is already written in 1.0.
    TaskJson(Json),
    Page(Page),
    Webhook(PushConfig),
    Webhooks {
        configs: Vec<PushConfig>,
        next_page_token: String,
    },
    Deleted {},
    Card(Value),
}
