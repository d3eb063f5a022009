//! A chat completions server. It remembers nothing, so each turn carries the whole transcript.

mod messages;

use a2a_spec::A2AAgentSpec;
use a2a_wire::{Json, Message};
use async_trait::async_trait;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::errors::{Result, bad_response, excerpt};
use super::facts::Facts;
use super::link::Link;
use super::localhost::{EVENT_STREAM, Localhost};
use super::protocol::Protocol;
use super::request::Turn;
use super::transcript::Transcript;
use crate::machine::{Entry, Failure, FailureCode, Job, Notes, Outcome};

pub struct ChatCompletions {
    localhost: Localhost,
    path: String,
    model: Option<String>,
    system_prompt: Option<String>,
    stream_tokens: bool,
}

impl ChatCompletions {
    pub fn new(spec: &A2AAgentSpec, localhost: Localhost) -> Self {
        Self {
            localhost,
            path: spec.agent.path.clone().unwrap_or_else(|| "/v1/chat/completions".into()),
            model: spec.agent.model.clone(),
            system_prompt: spec.agent.system_prompt.clone(),
            stream_tokens: spec.stream_tokens,
        }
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

#[async_trait]
impl Protocol for ChatCompletions {
    /// llama.cpp opens its port before it has loaded its model, and answers 503 to everything until then.
    async fn check_ready(&self) -> std::result::Result<(), String> {
        match self.localhost.probe("/health").await {
            Some(StatusCode::SERVICE_UNAVAILABLE) => {
                Err("the agent answers /health with 503; it may be loading its model".into())
            }
            // Any other status will do, since not every server has this path.
            Some(_) => Ok(()),
            None => Err("the agent does not answer GET /health".into()),
        }
    }

    async fn run(&self, mut turn: Turn, link: &mut Link) -> Result<Outcome> {
        if turn.task.job != Job::Deliver {
            return Ok(Outcome::Forgotten);
        }
        let mut transcript = Transcript::take_from(&mut turn);
        let entries = turn.messages.iter().map(|(version, message)| Entry {
            id: Turn::entry_id(&turn.task, *version),
            body: messages::user(message),
        });
        link.note(Notes { entries: transcript.add(entries.collect()), ..Notes::default() });
        let system = self.system_prompt.as_ref().map(|prompt| Json::of(&json!({"role": "system", "content": prompt})));
        let messages = system.iter().chain(transcript.entries.iter().map(|entry| &entry.body)).collect();
        let body = a2a_wire::to_vec(&Request {
            model: self.model.as_deref(),
            messages,
            stream: true,
            user: &turn.task.caller.subject,
        });
        let headers = Facts::of_turn(&self.localhost, &turn).headers(&turn.task);
        let reply_id = format!("{}-reply-{}", turn.task.id, turn.task.round);
        drop((turn, transcript));

        let mut events = self.localhost.post(&self.path, EVENT_STREAM, headers, body).await?.events().await?;
        link.sent();
        let (mut text, mut finish_reason) = (String::new(), None);
        while finish_reason.is_none() {
            let data =
                events.next().await?.ok_or_else(|| bad_response("the stream ended before the completion did"))?;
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
                if self.stream_tokens {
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
            _ if text.trim().is_empty() => {
                return Err(Failure::new(FailureCode::EmptyReply, "the completion has no text"));
            }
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
}
