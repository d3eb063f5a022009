//! What a call gives, the same on every binding.

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use super::updates::Updates;
use crate::tasks::{Held, Page};
use a2a_wire::{Error, Json, PushConfig, StreamItem, TaskView};

/// An answer that may take as long as its task does.
pub type Awaited = BoxFuture<'static, Result<Held<Answer>, Error>>;

pub enum Reply {
    One(Awaited),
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
