//! Why a condition is false. docs/troubleshooting.md has a row for each reason.

use a2a_spec::Problems;

const MAX_MESSAGE_CHARS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    InvalidSpec,
    SecretMissing,
    ConfigMapMissing,
    NameConflict,
    ApplyRefused,
    GatewayApiMissing,
    Paused,
    ScaledToZero,
    PodsRefused,
    ClaimUnbound,
    Unschedulable,
    ImagePullFailed,
    ContainerCannotStart,
    ContainerCrashed,
    AgentNotListening,
    SidecarNotReady,
    RollingOut,
    PlainHttpRefused,
    OnlyLocalDev,
    RouteRefused,
    AgentBeyondLoopback,
    ClaimEditRefused,
    FacilitatorFailing,
}

/// A reason, and what to tell the person on call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
}

impl Cause {
    /// Messages quote containers and manifests, so they are cut and kept from steering a terminal.
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        let plain = message.as_ref().trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        Self { reason, message: plain.take(MAX_MESSAGE_CHARS).collect() }
    }
}

impl From<&Problems> for Cause {
    fn from(problems: &Problems) -> Self {
        Self::new(Reason::InvalidSpec, problems.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "))
    }
}
