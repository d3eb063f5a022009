//! Every error that a caller can get, with its code on each binding.

use serde::Serialize;
use serde_json::{Value, json};

use crate::x402::Challenge;

/// Messages can quote the request, which can be large.
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Parse,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    TaskNotFound,
    TaskNotCancelable,
    PushNotSupported,
    Unsupported,
    ContentType,
    ExtensionRequired,
    Version,
    Unauthenticated,
    Forbidden,
    TooLarge,
    TooSlow,
    TooMany,
    Unavailable,
    /// The request took effect, but its result was not waited for, and repeating it would repeat the effect.
    Interrupted,
    Internal,
}

pub struct Codes {
    pub json_rpc: i32,
    pub http: u16,
    pub grpc: (i32, &'static str),
    pub reason: &'static str,
}

impl ErrorKind {
    pub fn codes(self) -> Codes {
        const INVALID: (i32, &str) = (3, "INVALID_ARGUMENT");
        const PRECONDITION: (i32, &str) = (9, "FAILED_PRECONDITION");
        const EXHAUSTED: (i32, &str) = (8, "RESOURCE_EXHAUSTED");
        let (json_rpc, http, grpc, reason) = match self {
            Self::Parse => (-32700, 400, INVALID, "PARSE_ERROR"),
            Self::InvalidRequest => (-32600, 400, INVALID, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, 404, (12, "UNIMPLEMENTED"), "METHOD_NOT_FOUND"),
            Self::InvalidParams => (-32602, 400, INVALID, "INVALID_PARAMS"),
            Self::TaskNotFound => (-32001, 404, (5, "NOT_FOUND"), "TASK_NOT_FOUND"),
            Self::TaskNotCancelable => (-32002, 400, PRECONDITION, "TASK_NOT_CANCELABLE"),
            Self::PushNotSupported => (-32003, 400, PRECONDITION, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
            Self::Unsupported => (-32004, 400, PRECONDITION, "UNSUPPORTED_OPERATION"),
            Self::ContentType => (-32005, 400, INVALID, "CONTENT_TYPE_NOT_SUPPORTED"),
            Self::ExtensionRequired => (-32008, 400, PRECONDITION, "EXTENSION_SUPPORT_REQUIRED"),
            Self::Version => (-32009, 400, PRECONDITION, "VERSION_NOT_SUPPORTED"),
            Self::Unauthenticated => (-32000, 401, (16, "UNAUTHENTICATED"), "UNAUTHENTICATED"),
            Self::Forbidden => (-32000, 403, (7, "PERMISSION_DENIED"), "FORBIDDEN"),
            Self::TooLarge => (-32600, 413, EXHAUSTED, "BODY_TOO_LARGE"),
            Self::TooSlow => (-32000, 408, (4, "DEADLINE_EXCEEDED"), "BODY_TOO_SLOW"),
            Self::TooMany => (-32000, 429, EXHAUSTED, "TOO_MANY_REQUESTS"),
            Self::Unavailable => (-32603, 503, (14, "UNAVAILABLE"), "UNAVAILABLE"),
            Self::Interrupted => (-32603, 500, (13, "INTERNAL"), "INTERRUPTED"),
            Self::Internal => (-32603, 500, (13, "INTERNAL"), "INTERNAL"),
        };
        Codes { json_rpc, http, grpc, reason }
    }

    /// Refusals of the HTTP request itself. JSON-RPC sends all others with status 200.
    pub fn is_transport(self) -> bool {
        !matches!(self.codes().http, 400 | 404)
    }

    pub fn is_retryable(self) -> bool {
        matches!(self, Self::TooMany | Self::Unavailable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub field: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskIds {
    pub task_id: String,
    pub context_id: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub violations: Vec<Violation>,
    /// `WWW-Authenticate` values.
    pub challenges: Vec<String>,
    /// The task that holds the caller's message, if it was stored before this error.
    pub task: Option<Box<TaskIds>>,
    /// Set if the refusal is one that an x402 client acts on.
    pub x402: Option<Box<Challenge>>,
}

fn clipped(text: impl Into<String>) -> String {
    let mut text = text.into();
    text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
    text
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: clipped(message), violations: Vec::new(), challenges: Vec::new(), task: None, x402: None }
    }

    pub fn invalid(field: impl Into<String>, description: impl Into<String>) -> Self {
        Self::violations(vec![Violation { field: clipped(field), description: clipped(description) }])
    }

    pub fn violations(violations: Vec<Violation>) -> Self {
        let listed: Vec<_> = violations.iter().map(|each| format!("{}: {}", each.field, each.description)).collect();
        Self { violations, ..Self::new(ErrorKind::InvalidParams, format!("Invalid params. {}", listed.join("; "))) }
    }

    pub fn task_not_found() -> Self {
        Self::new(ErrorKind::TaskNotFound, "Task not found")
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// The `google.rpc` detail objects.
    pub fn details(&self) -> Vec<Value> {
        let mut info = json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.kind.codes().reason,
            "domain": "a2a-protocol.org",
        });
        if let (Some(task), Some(info)) = (&self.task, info.as_object_mut()) {
            info.insert("metadata".into(), json!(task));
        }
        let fields = (!self.violations.is_empty())
            .then(|| json!({"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": self.violations}));
        std::iter::once(info).chain(fields).collect()
    }
}
