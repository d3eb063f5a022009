//! An AG-UI agent that echoes. "deltas N" replies in N pieces, and "hold" never ends.

use std::fmt::Write;

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    run_id: String,
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    content: String,
}

pub fn router() -> axum::Router {
    axum::Router::new().route("/", axum::routing::post(run))
}

async fn run(axum::Json(Run { run_id, mut messages }): axum::Json<Run>) -> impl IntoResponse {
    let headers = [("content-type", "text/event-stream")];
    let text = messages.pop().map(|message| message.content).unwrap_or_default();
    if text == "hold" {
        return (headers, Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>()));
    }
    let count = text.strip_prefix("deltas ").and_then(|count| count.parse().ok());
    let delta = serde_json::Value::from(if count.is_some() { "word " } else { &text });
    let mut events = String::new();
    let mut emit = |kind: &str, fields: std::fmt::Arguments<'_>| {
        write!(events, "data: {{\"type\":\"{kind}\",{fields}}}\n\n").is_ok()
    };
    emit("RUN_STARTED", format_args!(r#""runId":"{run_id}""#));
    emit("TEXT_MESSAGE_START", format_args!(r#""messageId":"{run_id}","role":"assistant""#));
    for _ in 0..count.unwrap_or(1) {
        emit("TEXT_MESSAGE_CONTENT", format_args!(r#""messageId":"{run_id}","delta":{delta}"#));
    }
    emit("TEXT_MESSAGE_END", format_args!(r#""messageId":"{run_id}""#));
    emit("RUN_FINISHED", format_args!(r#""runId":"{run_id}""#));
    (headers, events.into())
}
