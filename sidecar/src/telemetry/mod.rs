//! Logs, metrics and traces.

pub mod log_limit;
pub mod logs;
pub mod metrics;
pub mod trace;
