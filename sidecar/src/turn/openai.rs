//! A chat completions server. It remembers nothing, so each turn carries the whole transcript.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use base64::Engine;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::localhost::EVENT_STREAM;
use super::{Agent, Link, Result, Turn, bad_response, excerpt};
use crate::machine::{Entry, Failure, FailureCode, Notes, Outcome};
use a2a_wire::{Content, Json, Message, Part};

/// llama.cpp opens its port before it has loaded its model, and answers 503 to everything until then.
#[derive(Default)]
pub struct Model {
    loading: AtomicBool,
}

impl Model {
    /// Any other status will do, since not every server has this path.
    pub async fn is_loaded(&self, agent: &Agent) -> bool {
        let status = agent.http.probe("/health").await;
        let loading = status == Some(StatusCode::SERVICE_UNAVAILABLE);
        self.loading.store(loading, Relaxed);
        status.is_some() && !loading
    }

    pub fn problem(&self) -> Option<String> {
        self.loading.load(Relaxed).then(|| "the agent answers /health with 503; it may be loading its model".into())
    }
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    messages: Vec<&'a Json>,
    stream: bool,
    user: &'a str,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    error: Option<Json>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
}

pub async fn run(agent: &Agent, mut turn: Turn, link: &mut Link) -> Result<Outcome> {
    let mut transcript = turn.take_transcript();
    let entries = turn
        .messages
        .iter()
        .map(|(version, message)| Entry { id: Turn::entry_id(&turn.task, *version), body: user(message) });
    link.note(Notes { entries: transcript.add(entries.collect()), ..Notes::default() });
    let system =
        agent.settings.system_prompt.as_ref().map(|prompt| Json::of(&json!({"role": "system", "content": prompt})));
    let messages = system.iter().chain(transcript.entries.iter().map(|entry| &entry.body)).collect();
    let body = a2a_wire::to_vec(&Request {
        model: agent.settings.model.as_deref(),
        messages,
        stream: true,
        user: &turn.task.caller.subject,
    });
    let headers = turn.facts(agent).headers(&turn.task);
    let reply_id = format!("{}-reply-{}", turn.task.id, turn.task.round);
    drop((turn, transcript));

    let path = agent.settings.path.as_deref().unwrap_or("/v1/chat/completions");
    let mut events = agent.http.post(path, EVENT_STREAM, headers, body).await?.events().await?;
    link.sent();
    let (mut text, mut finish_reason) = (String::new(), None);
    while finish_reason.is_none() {
        let data = events.next().await?.ok_or_else(|| bad_response("the stream ended before the completion did"))?;
        if data.trim() == "[DONE]" {
            break;
        }
        let chunk: Chunk = serde_json::from_str(&data)
            .map_err(|error| bad_response(format_args!("{error} in: {}", excerpt(&data))))?;
        if let Some(error) = chunk.error {
            let message = error.get("message").and_then(|message| message.parse().ok());
            return Err(Failure::new(FailureCode::AgentError, message.unwrap_or_else(|| error.text().to_owned())));
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { continue };
        if let Some(piece) =
            choice.delta.and_then(|delta| delta.content.or(delta.refusal)).filter(|piece| !piece.is_empty())
        {
            link.spend(piece.len() as u64)?;
            if agent.stream_tokens {
                link.token(&piece, text.is_empty());
            }
            text.push_str(&piece);
        }
        finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty());
    }
    events.finish().await;

    let mut reply = link.reply(text.as_str());
    let mut message = None;
    match finish_reason.as_deref() {
        Some(reason @ ("tool_calls" | "function_call" | "content_filter" | "error" | "abort")) => {
            return Err(Failure::new(FailureCode::AgentError, format!("the completion stopped with {reason}")));
        }
        _ if text.trim().is_empty() => return Err(Failure::new(FailureCode::EmptyReply, "the completion has no text")),
        Some("length") => {
            reply.metadata = Some(Json::of(&json!({"finishReason": "length"})));
            message = Some(Message::from_agent("The reply was cut at the model's token limit."));
        }
        _ => {}
    }
    let body = Json::of(&json!({"role": "assistant", "content": text}));
    link.note(Notes { entries: vec![Entry { id: reply_id, body }], ..Notes::default() });
    Ok(Outcome::Completed { artifacts: vec![reply], message })
}

fn user(message: &Message) -> Json {
    let texts: Option<Vec<String>> = message.parts.iter().map(as_text).collect();
    // Many chat templates take only a string.
    let content =
        texts.map_or_else(|| message.parts.iter().map(content_part).collect(), |texts| Value::from(texts.join("\n")));
    Json::of(&json!({"role": "user", "content": content}))
}

fn as_text(part: &Part) -> Option<String> {
    match &part.content {
        Content::Text(text) => Some(text.to_string()),
        Content::Data(data) => Some(data.text().into()),
        Content::Url(url) => Some(url.clone()),
        Content::Raw(base64) if part.file_type().starts_with("text/") || part.file_type() == "application/json" => {
            let text = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(&**base64).ok()?).ok()?;
            Some(format!("[File {}]\n{text}", part.filename.as_deref().unwrap_or("attached")))
        }
        Content::Raw(_) => None,
    }
}

fn content_part(part: &Part) -> Value {
    let (None, Content::Raw(base64)) = (as_text(part), &part.content) else {
        return json!({"type": "text", "text": as_text(part)});
    };
    let url = format!("data:{};base64,{base64}", part.file_type());
    match part.file_type() {
        image if image.starts_with("image/") => json!({"type": "image_url", "image_url": {"url": url}}),
        "audio/wav" => json!({"type": "input_audio", "input_audio": {"data": base64, "format": "wav"}}),
        "audio/mpeg" => json!({"type": "input_audio", "input_audio": {"data": base64, "format": "mp3"}}),
        _ => {
            json!({"type": "file", "file": {"filename": part.filename.as_deref().unwrap_or("file"), "file_data": url}})
        }
    }
}
