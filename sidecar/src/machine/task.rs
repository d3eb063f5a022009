use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Prompt;
use super::payment::Payment;
use crate::caller::Caller;
use a2a_wire::{State, Status, Time};

/// What the sidecar knows of a task. It stays small: messages and artifacts live in the task's event log.
///
/// This is a stored format. A new field needs a default, and a changed one needs a migration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Task {
    pub id: String,
    pub context_id: String,
    /// The caller chose the context's id, so it is unique only for them.
    #[serde(skip_serializing_if = "is_default")]
    pub chosen_context: bool,
    /// Position within the context. The store keeps it unique, so simultaneous sends have one winner.
    #[serde(skip_serializing_if = "is_default")]
    pub ordinal: i64,
    /// Counts commits. A commit's events are logged under its version.
    pub version: i64,
    pub caller: Caller,
    pub status: Status,
    /// The status message is too long to keep here, and is in the log alone.
    #[serde(skip_serializing_if = "is_default")]
    pub long_status: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub work: Work,
    #[serde(skip_serializing_if = "is_default")]
    pub job: Job,
    /// The replica that ran the last turn.
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<String>,
    /// Counts starts, so that a report from an earlier one is recognised.
    pub run: u32,
    /// The number of the current run's last report.
    #[serde(skip_serializing_if = "is_default")]
    pub reported: u32,
    /// Runs of the current job that were lost.
    #[serde(skip_serializing_if = "is_default")]
    pub losses: u32,
    /// Replies given so far. Each follow-up that runs on its own adds one.
    #[serde(skip_serializing_if = "is_default")]
    pub round: u32,
    /// Behind an unfinished task of its context.
    #[serde(skip_serializing_if = "is_default")]
    pub queued: bool,
    /// Versions of the messages that the current round works on.
    #[serde(skip_serializing_if = "is_default")]
    pub taken: Vec<i64>,
    /// Versions of the follow-ups that wait for a later round.
    #[serde(skip_serializing_if = "is_default")]
    pub inbox: Vec<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
    /// The agent's own name for the work, by which it can be picked up again or cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub handle: Option<String>,
    /// The agent reported a sign-in before its pause was stored.
    #[serde(skip_serializing_if = "is_default")]
    pub signed_in_early: bool,
    /// The agent answered with a bare message, which is the status message.
    #[serde(skip_serializing_if = "is_default")]
    pub direct_reply: bool,
    /// Request headers that the agent gets too: trace context and extensions.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub payment: Option<Box<Payment>>,
    /// Follow-ups that the task's price still covers, if it has one.
    #[serde(skip_serializing_if = "is_default")]
    pub follow_ups_left: Option<u32>,
    /// Ids of its webhooks.
    #[serde(skip_serializing_if = "is_default")]
    pub webhooks: Vec<String>,
    /// Rough bytes of messages and artifacts in the log.
    pub size: u64,
    /// Rough bytes of transcript from earlier tasks of the context.
    #[serde(skip_serializing_if = "is_default")]
    pub past_bytes: u64,
    /// Rough bytes of transcript from this task.
    pub noted_bytes: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    #[default]
    Idle,
    /// The job waits for a replica to start it.
    Ready,
    /// The job runs under this lease.
    Running(String),
}

/// What a run asks of the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Job {
    /// Work on the taken messages.
    #[default]
    Deliver,
    /// Go on from a pause, with its answers.
    Resume,
    /// Follow work that the agent already has.
    Reattach,
    /// Let go of a pause that will never be answered.
    Release,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub prompts: Vec<Prompt>,
    pub expires: Time,
    /// When to ask the agent whether it went on by itself.
    pub recheck: Option<Time>,
}

impl Pause {
    pub fn open(&self) -> impl Iterator<Item = &Prompt> {
        self.prompts.iter().filter(|prompt| prompt.answer.is_none())
    }
}

impl Task {
    pub fn state(&self) -> State {
        self.status.state
    }

    /// When the task next needs a [`super::Input::Tick`].
    pub fn due(&self) -> Option<Time> {
        let pause = self.pause.as_ref().filter(|_| self.work == Work::Idle);
        let paused = pause.map(|pause| pause.recheck.map_or(pause.expires, |recheck| recheck.min(pause.expires)));
        // The agent's pauses begin only after the payment has settled, so at most one of these is set.
        self.payment.as_ref().and_then(|payment| payment.due).or(paused)
    }

    /// Whether `run` is still the one whose reports count.
    pub fn is_running(&self, run: u32) -> bool {
        self.run == run && matches!(self.work, Work::Running(_))
    }

    /// Bytes of transcript that the next task of the context starts with.
    pub fn transcript_bytes(&self) -> u64 {
        self.past_bytes + if self.state() == State::Completed { self.noted_bytes } else { 0 }
    }
}
