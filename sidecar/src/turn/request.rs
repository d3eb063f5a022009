//! What the agent is given for a turn.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;

use super::Agent;
use crate::machine::payment::Authorization;
use crate::machine::{Answer, Entry, Job, Past, Prompt, PromptKind, Task};
use a2a_wire::{Artifact, Json, Message, text_of};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Default)]
pub struct Turn {
    pub task: Arc<Task>,
    /// The messages that the job needs, by version.
    pub messages: BTreeMap<i64, Message>,
    /// What the task is paused on, with the answers so far.
    pub prompts: Vec<Prompt>,
    pub past: Vec<Past>,
    /// What the task already holds, when the agent may send it again.
    pub artifacts: Vec<Artifact>,
}

/// The context so far, as the agent knows it.
#[derive(Default)]
pub(super) struct Transcript {
    pub thread: Option<String>,
    /// A task failed or was cancelled on that thread, so the agent's memory of it differs from these entries.
    pub diverged: bool,
    pub entries: Vec<Entry>,
}

/// Who and what a turn is for. Every protocol passes this on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts<'a> {
    caller: Identity<'a>,
    context_id: &'a str,
    task_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
    sign_in_callback: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment: Option<Paid<'a>>,
}

#[derive(Serialize)]
struct Paid<'a> {
    payer: String,
    price: String,
    /// In the token's smallest units.
    amount: String,
    symbol: &'a str,
    network: &'a str,
    /// False while `after-work` holds only an authorization.
    settled: bool,
}

#[derive(Serialize)]
struct Identity<'a> {
    subject: &'a str,
    issuer: &'a str,
    strategy: &'a str,
}

impl<'a> Facts<'a> {
    pub fn new(agent: &Agent, task: &'a Task, message: Option<&'a Message>) -> Self {
        let caller = &task.caller;
        Self {
            caller: Identity { subject: &caller.subject, issuer: &caller.issuer, strategy: &caller.strategy },
            context_id: &task.context_id,
            task_id: &task.id,
            message_id: message.map(|message| message.message_id.as_str()),
            metadata: message.and_then(|message| message.metadata.as_ref()),
            payment: task.payment.as_ref().and_then(|payment| payment.attempt.as_ref()).map(|attempt| {
                let Authorization { payer, terms, .. } = &attempt.authorization;
                let (price, amount, rail) = (terms.price(), terms.amount.to_string(), &terms.rail);
                Paid {
                    payer: payer.to_string(),
                    price,
                    amount,
                    symbol: &rail.symbol,
                    network: &rail.network,
                    settled: !task.withholds(),
                }
            }),
            sign_in_callback: format!("http://127.0.0.1:{}/tasks/{}/signed-in", agent.admin.port(), task.id),
        }
    }

    pub fn headers(&self, task: &Task) -> HeaderMap {
        let own = [
            ("x-a2a-caller", Some(self.caller.subject)),
            ("x-a2a-caller-issuer", Some(self.caller.issuer)),
            ("x-a2a-context-id", Some(self.context_id)),
            ("x-a2a-task-id", Some(self.task_id)),
            ("x-a2a-message-id", self.message_id),
            ("x-a2a-payer", self.payment.as_ref().map(|paid| paid.payer.as_str())),
            ("x-a2a-price", self.payment.as_ref().map(|paid| paid.price.as_str())),
        ];
        let own = own.into_iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), utf8_percent_encode(value?, ESCAPED).to_string().try_into().ok()?))
        });
        let passed = task
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.parse().ok()?, HeaderValue::from_str(value).ok()?)));
        own.chain(passed).collect()
    }
}

impl Turn {
    /// Versions of the messages that the task's job needs.
    pub fn versions_needed(task: &Task, prompts: &[Prompt]) -> Vec<i64> {
        match task.job {
            Job::Deliver => task.taken.clone(),
            Job::Resume => prompts.iter().filter_map(|prompt| prompt.answered_in).collect(),
            Job::Reattach | Job::Release => Vec::new(),
        }
    }

    pub(super) fn facts(&self, agent: &Agent) -> Facts<'_> {
        Facts::new(agent, &self.task, self.messages.values().next_back())
    }

    /// The words of a question's answer.
    pub(super) fn answer_text(&self, prompt: &Prompt) -> Option<String> {
        match (&prompt.kind, prompt.answer.as_ref()?) {
            (PromptKind::Question { options, .. }, Answer::Chosen(index)) => options.get(*index).cloned(),
            (_, Answer::Message) => self.messages.get(&prompt.answered_in?).map(|message| text_of(&message.parts)),
            _ => None,
        }
    }

    /// Callers choose their message ids, and agents misbehave when one repeats.
    pub(super) fn entry_id(task: &Task, version: i64) -> String {
        format!("{}-{version}", task.id)
    }

    pub(super) fn take_transcript(&mut self) -> Transcript {
        let mut transcript = Transcript::default();
        let mut ids = HashSet::new();
        for past in std::mem::take(&mut self.past) {
            transcript.diverged |= !past.completed && past.ordinal != self.task.ordinal;
            for notes in past.notes {
                if notes.thread.is_some() {
                    (transcript.thread, transcript.diverged) = (notes.thread, false);
                }
                if notes.forget.iter().filter(|id| ids.remove(*id)).count() > 0 {
                    transcript.entries.retain(|entry| ids.contains(&entry.id));
                }
                // A retried run notes its input again.
                transcript.entries.extend(notes.entries.into_iter().filter(|entry| ids.insert(entry.id.clone())));
            }
        }
        transcript
    }
}

impl Transcript {
    /// Appends the entries that it lacks, and gives those.
    pub fn add(&mut self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.retain(|new| !self.entries.iter().any(|known| known.id == new.id));
        self.entries.extend(entries.iter().cloned());
        entries
    }
}
