//! A2A's bindings. Each only translates: a request into a [`Call`], and its [`Reply`] into a response.

mod call;
mod dispatch;
mod jsonrpc;
mod respond;
mod updates;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use a2a_spec::A2AAgentSpec;
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::budget::Share;
use crate::machine::Caller;
use crate::quota::Admitted;
use crate::tasks::Tasks;
use crate::wire::Error;

/// Deepest nesting of a request's JSON.
const MAX_DEPTH: usize = 64;

/// What every binding serves from.
pub struct Api {
    pub spec: Arc<A2AAgentSpec>,
    /// Empty until the store has opened.
    pub tasks: Arc<OnceLock<Arc<Tasks>>>,
    /// Sends whose callers wait for the result. A drain lets them have it.
    pub open_sends: TaskTracker,
    pub heartbeat: Duration,
}

/// A request that passed the edge and auth.
pub struct Request {
    pub head: Parts,
    pub caller: Caller,
    pub admitted: Admitted,
    pub body: Bytes,
    pub body_share: Share,
    /// Closes the connection.
    pub hang_up: CancellationToken,
}

/// What the request log and metrics say of a request. A binding fills it in as it learns.
pub struct Summary {
    pub method: &'static str,
    pub outcome: &'static str,
    pub task_id: Option<String>,
}

impl Default for Summary {
    fn default() -> Self {
        Self { method: "unknown", outcome: "OK", task_id: None }
    }
}

#[derive(Clone, Copy)]
pub enum Binding {
    JsonRpc,
}

impl Binding {
    /// The binding that serves this path, if any.
    pub fn of(spec: &A2AAgentSpec, head: &Parts) -> Option<Self> {
        let rest = head.uri.path().strip_prefix(spec.route.trim_end_matches('/'))?;
        matches!(rest, "" | "/").then_some(Self::JsonRpc)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::JsonRpc => "jsonrpc",
        }
    }

    /// Refuses what can be refused before the body is read.
    pub fn check_head(self, head: &Parts) -> Result<(), Error> {
        match self {
            Self::JsonRpc => jsonrpc::check_head(head),
        }
    }

    pub async fn serve(self, api: &Api, request: Request, summary: &mut Summary) -> Response {
        match self {
            Self::JsonRpc => jsonrpc::serve(api, request, summary).await,
        }
    }

    /// The response to a request that was refused before its binding read it.
    pub fn refuse(self, error: &Error, summary: &mut Summary) -> Response {
        match self {
            Self::JsonRpc => jsonrpc::refuse(None, error, summary),
        }
    }
}
