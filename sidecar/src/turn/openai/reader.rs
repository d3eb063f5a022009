//! Reads a chat completion, streamed or whole, into an outcome.

use a2a_wire::{Json, Message, lenient};
use serde::Deserialize;
use serde_json::json;

use crate::machine::{Entry, Failure, FailureCode, Notes, Outcome};
use crate::turn::errors::{Result, bad_response, excerpt};
use crate::turn::link::Link;
use crate::turn::reasoning::{TokenStream, reply_in};
use crate::turn::text::Text;

/// How servers say that the model ended its reply, and that it reached its token limit. Case varies.
const FINISHED: [&str; 6] = ["stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"];
const CUT: [&str; 3] = ["length", "max_tokens", "model_length"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    #[serde(deserialize_with = "lenient::list")]
    choices: Vec<Choice>,
    usage: Option<Json>,
    error: Option<Json>,
    /// Older vLLM marks an error here, and has its fields at the top.
    object: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    index: Option<u32>,
    delta: Option<Delta>,
    message: Option<Delta>,
    #[serde(deserialize_with = "lenient::non_empty")]
    finish_reason: Option<String>,
    error: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Text,
    refusal: Text,
    #[serde(deserialize_with = "lenient::list")]
    tool_calls: Vec<serde::de::IgnoredAny>,
    #[serde(deserialize_with = "lenient::list")]
    images: Vec<serde::de::IgnoredAny>,
    audio: Option<serde::de::IgnoredAny>,
}

pub struct Reader {
    text: String,
    finish_reason: Option<String>,
    /// Some servers repeat the running total in every chunk, so only the last counts.
    usage: Option<Json>,
    stream: Option<TokenStream>,
}

/// `error` is a string, an object with a `message`, or anything else.
pub fn server_error(error: &str) -> Failure {
    let json = serde_json::from_str::<Json>(error).ok().map(|json| json.get("error").unwrap_or(json));
    let message = json.and_then(|json| json.get("message").unwrap_or(json).parse().ok());
    Failure::new(FailureCode::AgentError, message.unwrap_or_else(|| excerpt(error).to_owned()))
}

impl Reader {
    pub fn new(stream_tokens: bool) -> Self {
        Self { text: String::new(), finish_reason: None, usage: None, stream: stream_tokens.then(TokenStream::default) }
    }

    pub fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Takes one chunk of a stream, or a whole completion.
    pub fn read(&mut self, data: &str, link: &mut Link) -> Result<()> {
        let chunk: Chunk =
            serde_json::from_str(data).map_err(|error| bad_response(format_args!("{error} in: {}", excerpt(data))))?;
        if chunk.error.is_some() || chunk.object.as_deref() == Some("error") {
            return Err(server_error(data));
        }
        self.usage = chunk.usage.or(self.usage.take());
        for choice in chunk.choices.into_iter().filter(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(error) = choice.error {
                return Err(server_error(error.text()));
            }
            // A stream's last chunk may repeat the whole message.
            if let Some(delta) = choice.delta.or(choice.message.filter(|_| self.text.is_empty())) {
                self.add(delta, link)?;
            }
            self.finish_reason = choice.finish_reason.or(self.finish_reason.take());
        }
        Ok(())
    }

    fn add(&mut self, delta: Delta, link: &mut Link) -> Result<()> {
        if !delta.tool_calls.is_empty() {
            return Err(Failure::new(FailureCode::AgentError, "the model called a tool, and the sidecar offers none"));
        }
        if !delta.images.is_empty() || delta.audio.is_some() {
            return Err(bad_response("the completion holds an image or audio, and this protocol returns only text"));
        }
        for Text(piece) in [delta.content, delta.refusal] {
            link.spend(piece.len() as u64)?;
            self.text.push_str(&piece);
        }
        self.stream.iter_mut().for_each(|stream| stream.grew(&self.text, link));
        Ok(())
    }

    /// `entry_id` names the reply in the transcript.
    pub fn outcome(self, entry_id: String, link: &Link) -> Result<Outcome> {
        let (text, reason) = (reply_in(&self.text), self.finish_reason.as_deref().unwrap_or("stop"));
        let is_among = |reasons: &[&str]| reasons.iter().any(|known| known.eq_ignore_ascii_case(reason));
        if !is_among(&FINISHED) && !is_among(&CUT) {
            return Err(Failure::new(
                FailureCode::AgentError,
                format!("the completion stopped with {}", excerpt(reason)),
            ));
        }
        if text.trim().is_empty() {
            return Err(Failure::new(FailureCode::EmptyReply, format!("the completion has no text ({reason})")));
        }
        let (mut reply, mut message) = (link.reply(text), None);
        if is_among(&CUT) {
            reply.metadata = Some(Json::of(&json!({"finishReason": "length"})));
            message = Some(Message::from_agent("The reply was cut at the model's token limit."));
        }
        link.report_tokens(self.usage.as_ref())?;
        let body = Json::of(&json!({"role": "assistant", "content": text}));
        link.note(Notes { entries: vec![Entry { id: entry_id, body }], ..Notes::default() });
        Ok(Outcome::Completed { artifacts: vec![reply], message })
    }
}
