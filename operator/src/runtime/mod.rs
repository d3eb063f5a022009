//! What both controllers need from the process: leader election, metrics and Events.

pub(crate) mod events;
pub mod leader;
pub mod metrics;
