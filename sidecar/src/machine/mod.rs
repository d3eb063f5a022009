//! The task state machine: `(task, input) -> (task, events)`, with no clock, socket or database in it.
//!
//! Effects are part of the task ([`Work`], [`Task::due`]) and so are stored with it. Whichever replica
//! reads a task can tell what is owed to it, which is all that recovery needs.

mod change;
mod failure;
mod from_agent;
mod from_caller;
mod input;
mod notes;
pub mod payment;
mod prompt;
mod task;
#[cfg(test)]
pub mod tests;
mod webhooks;

pub use change::{Change, Event, Opening, Rules};
pub use failure::{AgentWork, Failure, FailureCode};
pub use input::{Input, Outcome, Progress};
pub use notes::{Entry, Notes, Past};
pub use prompt::{Answer, Prompt, PromptKind};
pub use task::{Job, Task, Work};
pub use webhooks::WebhookEdit;
