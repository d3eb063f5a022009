//! The budgets for bytes on their way between callers, the store and the agent.
//!
//! Work waits for them in the order of the fields, never for an earlier one while it holds a later one, so no waits
//! form a cycle. The agent's output, downloads and webhooks have their own, since they wait on other servers.

use std::sync::Arc;

use super::budget::Budget;
use super::pace::Pace;

pub struct Memory {
    /// Requests' bodies, until they are stored.
    pub bodies: Budget,
    /// What a turn gives to the agent, until it is written.
    pub turns: Budget,
    /// What is read from tasks' logs, until the caller has it.
    pub reads: Budget,
    /// Prompts and withheld output, while a change to their task is made.
    pub hidden: Budget,
    /// The rows of changes, until they are stored. This also keeps the store's batches short.
    pub writes: Budget,
    pub pace: Arc<Pace>,
}

impl Memory {
    pub fn new(limits: &a2a_spec::Limits) -> Self {
        let (bytes, pace) = (limits.max_bytes_in_flight, Arc::default());
        let [bodies, turns, reads] = Budget::linked(bytes);
        Self {
            bodies,
            turns: turns.paced(&pace),
            reads: reads.paced(&pace),
            hidden: Budget::new(bytes / 3),
            writes: Budget::new(bytes / 3).paced(&pace),
            pace,
        }
    }
}
