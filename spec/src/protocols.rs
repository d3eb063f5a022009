//! The ways in which callers can speak to the agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{A2AAgentSpec, Problems};

/// What the path of every gRPC call starts with.
pub const GRPC_PATH: &str = "/lf.a2a.v1.A2AService/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Protocols {
    /// A2A 0.3 over JSON-RPC, at `route`, and the card at `/.well-known/agent.json` too.
    pub v03: bool,
    /// The HTTP+JSON binding, below `route`.
    pub rest: bool,
    /// The gRPC binding, on the same port.
    pub grpc: bool,
}

impl Default for Protocols {
    fn default() -> Self {
        Self { v03: true, rest: false, grpc: false }
    }
}

pub(crate) fn check(spec: &A2AAgentSpec, problems: &mut Problems) {
    if let Some(tenant) = &spec.tenant {
        // It is a segment of HTTP+JSON paths, where `tasks` would be ambiguous.
        let plain = tenant.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c));
        let valid = plain && tenant.len() <= 256 && !matches!(tenant.as_str(), "" | "." | ".." | "tasks");
        problems.check(valid, "spec.tenant", "must be 1 to 256 letters, digits and - . _ ~, and not the word tasks");
    }
}
