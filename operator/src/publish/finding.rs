//! What DNS or the registry answered, as a condition. docs/troubleshooting.md has a row for each failure.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::A2AAgent;

/// The resolvers return the TXT record.
pub const RECORD_PUBLISHED: &str = "RecordPublished";
/// The registry shows a listing of the agent's card.
pub const LISTED: &str = "Listed";
/// The registry shows that listing as verified.
pub const VERIFIED: &str = "Verified";
pub const CONDITIONS: [&str; 3] = [RECORD_PUBLISHED, LISTED, VERIFIED];

const MAX_MESSAGE_CHARS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Resolves,
    InRegistry,
    RegistryVerified,
    // Failures from here on.
    RegistryNotAllowed,
    ZoneNotAllowed,
    PortNotAllowed,
    ManualRecordNeeded,
    RecordNotVisible,
    NameShared,
    ExternalDnsMissing,
    ProviderFailing,
    LookupFailed,
    NoPublicAddress,
    AgentNotReady,
    CardUnreachable,
    CardInvalid,
    SubmissionRefused,
    RateLimited,
    RegistryUnavailable,
    ReplyNotUnderstood,
    NotInRegistry,
    NotListed,
    AwaitingVerification,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Absent when there was no answer to go by.
    pub holds: Option<bool>,
    pub reason: Reason,
    pub message: String,
}

impl Finding {
    /// Messages quote other servers, so they are cut and kept from steering a terminal.
    pub fn new(holds: Option<bool>, reason: Reason, message: impl AsRef<str>) -> Self {
        let plain = message.as_ref().chars().map(|c| if c.is_control() { ' ' } else { c });
        Self { holds, reason, message: plain.take(MAX_MESSAGE_CHARS).collect() }
    }

    pub fn yes(reason: Reason, message: impl AsRef<str>) -> Self {
        Self::new(Some(true), reason, message)
    }

    pub fn no(reason: Reason, message: impl AsRef<str>) -> Self {
        Self::new(Some(false), reason, message)
    }

    pub fn unknown(reason: Reason, message: impl AsRef<str>) -> Self {
        Self::new(None, reason, message)
    }

    pub fn condition(&self, kind: &str, agent: &A2AAgent) -> Condition {
        let status = self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = agent.status.condition(kind).filter(|old| old.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: format!("{:?}", self.reason),
            message: self.message.clone(),
            observed_generation: agent.metadata.generation,
            last_transition_time: unchanged
                .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        }
    }
}

/// Whether a condition is false only because publishing has not got that far.
pub fn is_waiting(condition: &Condition) -> bool {
    [Reason::AgentNotReady, Reason::NotListed].iter().any(|reason| format!("{reason:?}") == condition.reason)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_failure_is_in_the_troubleshooting_page() {
        let page = include_str!("../../../docs/troubleshooting.md");
        let lines = include_str!("finding.rs").lines().skip_while(|line| !line.contains("// Failures")).skip(1);
        let reasons: Vec<_> = lines.take_while(|line| *line != "}").map(|line| line.trim_matches([' ', ','])).collect();
        assert!(reasons.contains(&"ZoneNotAllowed"));
        assert_eq!(reasons.iter().find(|reason| !page.contains(&format!("`{reason}`"))), None);
    }
}
