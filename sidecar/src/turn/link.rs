//! A run's line to its task: reports go out, and follow-ups come in.

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::mpsc;

use super::errors::Result;
use super::localhost::Payload;
use super::request::Turn;
use crate::limits::budget::Permit;
use crate::limits::replies::ReplyMemory;
use crate::machine::{Failure, FailureCode, Notes, Outcome, Progress, Prompt};
use a2a_wire::{Artifact, ArtifactUpdate, Json, Message, Part};

pub enum Report {
    /// The request is about to go to the agent.
    Begun,
    Progress(Progress),
    /// The request has left memory, so its share is free once the notes so far are stored.
    Written(Permit),
    /// The agent has the request.
    Sent,
}

pub struct Link {
    /// Its length is bounded by `allowance`, against which reports are counted.
    reports: mpsc::UnboundedSender<Report>,
    permit: Permit,
    allowance: u64,
    /// Holds what is counted against `allowance`, and the event that is being read.
    pub(super) memory: ReplyMemory,
    round: u32,
    /// Whether the task is charged by what it uses.
    pub is_metered: bool,
    /// The turn's message, which what is noted before the request is sent repeats.
    message: Option<Box<(i64, Message)>>,
    pub(super) follow_ups: BoxStream<'static, (i64, Message)>,
}

/// A turn's request. The connection drops it when the last byte has been written, however late the agent answers.
struct Unwritten {
    json: Vec<u8>,
    permit: Permit,
    reports: mpsc::UnboundedSender<Report>,
}

impl AsRef<[u8]> for Unwritten {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        if self.permit.is_held() {
            let _ = self.reports.send(Report::Written(std::mem::take(&mut self.permit)));
        }
    }
}

impl Link {
    pub fn new(
        reports: mpsc::UnboundedSender<Report>,
        permit: Permit,
        memory: ReplyMemory,
        max_reply_bytes: u64,
        round: u32,
    ) -> Self {
        Self {
            reports,
            permit,
            allowance: max_reply_bytes,
            memory,
            round,
            is_metered: false,
            message: None,
            follow_ups: futures_util::stream::pending().boxed(),
        }
    }

    /// Follow-ups, by version, that may join the run.
    pub fn offer(&mut self, follow_ups: BoxStream<'static, (i64, Message)>) {
        self.follow_ups = follow_ups.chain(futures_util::stream::pending()).boxed();
    }

    pub(super) fn report(&self, progress: Progress) {
        // The receiver goes only when the run is being dropped.
        let _ = self.reports.send(Report::Progress(progress));
    }

    /// Lets the store keep the turn's message once, and not again in the transcript.
    pub fn expect_notes_of(&mut self, turn: &Turn) {
        self.message = turn.messages.last_key_value().map(|(version, message)| Box::new((*version, message.clone())));
    }

    pub(super) fn note(&self, notes: Notes) {
        self.report(Progress::Notes(Notes { repeats: self.message.clone(), ..notes }));
    }

    /// Fails a pause whose prompts take the turn past its limit.
    pub fn count_prompts(&mut self, outcome: Outcome) -> Outcome {
        let Outcome::Paused { prompts, .. } = &outcome else { return outcome };
        self.spend(prompts.iter().map(Prompt::weight).sum()).map_or_else(Outcome::Failed, |()| outcome)
    }

    /// Gives the agent's metadata to the status that the next report or the outcome leads to.
    pub(super) fn report_metadata(&mut self, metadata: Option<Json>) -> Result<()> {
        self.spend(metadata.as_ref().map_or(0, |json| json.text().len() as u64))?;
        metadata.into_iter().for_each(|json| self.report(Progress::Metadata(json)));
        Ok(())
    }

    pub(super) fn begin(&self) {
        let _ = self.reports.send(Report::Begun);
    }

    /// Keeps more memory reserved until the request has been written.
    pub(super) fn hold(&mut self, permit: Permit) {
        self.permit = std::mem::take(&mut self.permit).and(permit);
    }

    /// The turn's request, which takes the turn's share of memory with it. Nothing else of the turn may be kept.
    pub(super) fn request(&mut self, json: Vec<u8>) -> Payload {
        let unwritten = Unwritten { json, permit: self.free_turn(), reports: self.reports.clone() };
        Payload { json: Bytes::from_owner(unwritten), memory: self.memory.clone() }
    }

    /// Lets go of the turn's message, and gives up its share of memory.
    pub(super) fn free_turn(&mut self) -> Permit {
        self.message = None;
        std::mem::take(&mut self.permit)
    }

    pub(super) fn sent(&self) {
        let _ = self.reports.send(Report::Sent);
    }

    /// Counts output against the turn's limit.
    pub(super) fn spend(&mut self, bytes: u64) -> Result<()> {
        let over = || Failure::new(FailureCode::ReplyTooLarge, "the agent's output passed spec.agent.maxReplyBytes");
        self.allowance = self.allowance.checked_sub(bytes).ok_or_else(over)?;
        self.memory.keep(bytes);
        Ok(())
    }

    /// Keeps the artifacts of a follow-up's round apart from the earlier ones.
    pub(super) fn artifact_id(&self, name: &str) -> String {
        if self.round == 0 { name.into() } else { format!("{name}-{}", self.round + 1) }
    }

    pub(super) fn artifact(&self, name: &str, part: Part) -> Artifact {
        Artifact {
            artifact_id: self.artifact_id(name),
            name: Some(name.into()),
            parts: vec![part],
            ..Artifact::default()
        }
    }

    pub(super) fn reply(&self, text: impl Into<String>) -> Artifact {
        self.artifact("reply", Part::text(text).typed("text/markdown"))
    }

    /// Streams a piece of the reply. The first piece of a message replaces what came before.
    pub(super) fn token(&self, text: &str, first: bool) {
        self.report(Progress::Artifact(ArtifactUpdate {
            artifact: self.reply(text),
            append: !first,
            ..ArtifactUpdate::default()
        }));
    }
}
