//! The reply to `GET /status` on the sidecar's admin port. The sidecar writes it and the operator reads it.

use serde::{Deserialize, Serialize};

/// The operator and a sidecar may be of different versions, so a missing field reads as its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SidecarStatus {
    pub ready: bool,
    /// Why it is not ready.
    pub problem: Option<String>,
    pub agent_listening: bool,
    /// Whether the agent's port is also open on an address other than loopback.
    pub agent_beyond_loopback: bool,
    pub draining: bool,
    /// Changes whenever the Agent Card does.
    pub card_digest: String,
    /// Absent without `payments`.
    pub facilitator: Option<FacilitatorStatus>,
}

/// The result of the last check of the payment facilitator and the chains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FacilitatorStatus {
    pub ok: bool,
    pub message: String,
}
