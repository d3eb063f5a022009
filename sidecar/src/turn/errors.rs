//! The failures that every protocol has.

use crate::machine::{Failure, FailureCode};

pub type Result<T> = std::result::Result<T, Failure>;

pub fn bad_response(error: impl std::fmt::Display) -> Failure {
    Failure::new(FailureCode::AgentBadResponse, error.to_string())
}

pub fn silent() -> Failure {
    Failure::new(FailureCode::AgentSilent, "the agent sent nothing within spec.agent.idleTimeout")
}

/// The start of something that the agent sent, for the log.
pub fn excerpt(text: &str) -> &str {
    text.get(..text.floor_char_boundary(2000)).unwrap_or_default()
}
