use a2a_wire::{ArtifactUpdate, Message, State, Status, StreamItem, TaskView};
use serde::{Deserialize, Serialize};

use super::Task;

/// Tasks are read by the hundred, outside any memory budget.
const LONGEST_STATUS_IN_TASK: u64 = 32 * 1024;

/// One entry of a task's log. A caller's view of the task is these, folded in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Message(Message),
    Status(Status),
    Artifact(ArtifactUpdate),
}

impl Event {
    /// Whether a view of the task needs it, since the task's row does not repeat it.
    pub fn is_content(&self) -> bool {
        let Self::Status(status) = self else { return true };
        self.is_long() || status.update_metadata.is_some() && status.state.is_at_rest()
    }

    pub(super) fn is_long(&self) -> bool {
        self.weight() > LONGEST_STATUS_IN_TASK
    }

    pub fn as_message(&self) -> Option<&Message> {
        if let Self::Message(message) = self { Some(message) } else { None }
    }

    pub fn weight(&self) -> u64 {
        match self {
            Self::Message(message) => message.weight(),
            Self::Status(status) => {
                let metadata = status.update_metadata.as_ref().map_or(0, |json| json.text().len() as u64);
                64 + metadata + status.message.as_deref().map_or(0, Message::weight)
            }
            Self::Artifact(update) => update.weight(),
        }
    }

    /// The event as a stream or webhook carries it. `ends` tells the states that end the stream.
    pub fn into_update(self, task: &Task, ends: fn(State) -> bool) -> Option<StreamItem> {
        let (task_id, context_id) = (task.id.clone(), task.context_id.clone());
        match self {
            Self::Message(_) => None,
            Self::Status(mut status) => {
                let metadata = status.update_metadata.take();
                Some(StreamItem::StatusUpdate { task_id, context_id, last: ends(status.state), status, metadata })
            }
            Self::Artifact(update) => Some(StreamItem::ArtifactUpdate { task_id, context_id, update }),
        }
    }

    pub fn fold_into(self, view: &mut TaskView) {
        match self {
            Self::Message(message) => view.history.push(message),
            Self::Status(mut status) => {
                // A status at rest has all the metadata of its run. That of a working status is only for streams.
                if let Some(metadata) = status.update_metadata.take().filter(|_| status.state.is_at_rest()) {
                    view.metadata.append(&mut metadata.parse().unwrap_or_default());
                }
                view.status = status;
            }
            Self::Artifact(update) => view.add_artifact(update),
        }
    }
}
