//! Mirrors the agent's task into ours, passing on only what is new.

use std::collections::BTreeMap;

use a2a_wire::client::{Event, RemoteTask};
use a2a_wire::{Artifact, ArtifactUpdate, Json, Message, Part, Role, State, text_of};

use super::pauses;
use super::replies::{self, AgnoStream, has_content, is_reasoning};
use crate::machine::{AgentWork, Failure, FailureCode, Job, Notes, Outcome, Progress};
use crate::turn::approvals::PauseRules;
use crate::turn::errors::Result;
use crate::turn::link::Link;
use crate::turn::metadata;
use crate::turn::request::Turn;

/// What each event costs beyond its content, so that an endless run of empty ones hits the limit too.
const EVENT_BYTES: u64 = 64;

#[derive(Default)]
pub struct Mirror {
    pub handle: Option<String>,
    pub agno: AgnoStream,
    thread: Option<String>,
    pass_on_progress: bool,
    /// The agent's task as it last described it, without its artifacts.
    task: RemoteTask,
    /// Whether that was the whole task, and not a status update.
    is_snapshot: bool,
    /// The artifacts that our task holds.
    held: Vec<Artifact>,
    /// Whether they answer the caller's last message.
    has_answered: bool,
    /// The artifact that an update with no id belongs to.
    unnamed: usize,
    /// The messages that came outside any status, joined.
    message: Option<Message>,
    /// The messages of its working statuses, kept in case the reply is nowhere else.
    progress: Vec<Vec<Part>>,
    /// The last working status that was passed on, with its metadata.
    shown: Option<(Option<Message>, Option<Json>)>,
    /// A2A adds the metadata of each status update to the task's.
    metadata: BTreeMap<String, Json>,
}

impl Mirror {
    pub fn new(turn: &mut Turn, thread: Option<String>, pass_on_progress: bool) -> Self {
        let held = std::mem::take(&mut turn.artifacts);
        let has_answered = turn.task.job == Job::Reattach && held.iter().any(|each| has_content(&each.parts));
        Self { handle: turn.task.handle.clone(), thread, pass_on_progress, held, has_answered, ..Self::default() }
    }

    pub fn state(&self) -> State {
        self.task.status.state
    }

    pub fn is_paused(&self) -> bool {
        self.task.is_paused()
    }

    pub fn has_message(&self) -> bool {
        self.message.is_some()
    }

    pub fn has_status_message(&self) -> bool {
        self.task.status.message.is_some()
    }

    /// Whether the task completed with no artifact, and its stream did not end with the whole task.
    pub fn may_have_stored_more(&self) -> bool {
        self.state() == State::Completed && !self.has_answered && !self.has_message() && !self.is_snapshot
    }

    pub fn take(&mut self, event: Event, link: &mut Link) -> Result<()> {
        match event {
            Event::Artifact(_, mut update) => {
                if update.artifact.artifact_id.is_empty() {
                    self.unnamed += usize::from(!update.append);
                    update.artifact.artifact_id = unnamed_id(self.unnamed.max(1));
                }
                update.artifact = our_artifact(update.artifact, link);
                update.metadata = metadata::without_reserved(update.metadata.as_ref());
                self.pass_on(update, link)
            }
            Event::Message(message) => self.take_message(message, link),
            Event::Status(update) => {
                self.is_snapshot = false;
                let message = update.status.message.as_ref().filter(|_| !update.status.state.is_at_rest());
                if let Some(message) = message.filter(|_| !self.has_answered) {
                    if !self.pass_on_progress {
                        link.spend(message.parts.iter().map(Part::weight).sum())?;
                    }
                    self.progress.extend((!message.parts.is_empty()).then(|| message.parts.clone()));
                }
                self.take_task(update, link)
            }
            Event::Task(task) => {
                self.is_snapshot = true;
                self.take_task(task, link)
            }
        }
    }

    fn take_message(&mut self, message: Message, link: &mut Link) -> Result<()> {
        let beside_parts = if self.has_message() { 1 } else { message.weight() - parts_weight(&message.parts) };
        link.spend(beside_parts + parts_weight(&message.parts))?;
        self.note_thread(message.context_id.clone(), link)?;
        link.report_charge_in(message.metadata.as_ref())?;
        // Some agents echo the caller's message.
        if message.role != Role::User && self.agno.take_message(&message) {
            let message = our_message(message);
            match &mut self.message {
                Some(joined) => replies::append(&mut joined.parts, message.parts),
                None => self.message = Some(message),
            }
        }
        Ok(())
    }

    fn take_task(&mut self, mut task: RemoteTask, link: &mut Link) -> Result<()> {
        self.note_thread(task.context_id.take(), link)?;
        if self.handle.as_ref() != Some(&task.id) {
            link.spend(EVENT_BYTES + task.id.len() as u64)?;
            link.report(Progress::Handle(task.id.clone()));
            self.handle = Some(task.id.clone());
        }
        for (mut artifact, number) in std::mem::take(&mut task.artifacts).into_iter().zip(1..) {
            if artifact.artifact_id.is_empty() {
                artifact.artifact_id = unnamed_id(number);
            }
            self.catch_up(our_artifact(artifact, link), link)?;
        }
        link.report_charge_in(task.metadata.as_ref())?;
        link.report_charge_in(task.status.message.as_ref().and_then(|message| message.metadata.as_ref()))?;
        self.agno.take_status(task.metadata.as_ref());
        for (key, value) in metadata::members(task.metadata.as_ref()) {
            if self.metadata.get(&key) != Some(&value) {
                link.spend((key.len() + value.text().len()) as u64)?;
                self.metadata.insert(key, value);
            }
        }
        // A closing task often leaves out the message of the status before it.
        let earlier = self.task.status.message.take().filter(|_| self.state().is_terminal());
        task.status.message = task.status.message.map(our_message).or(earlier);
        self.task = task;
        if self.state().is_at_rest() { Ok(()) } else { self.show_progress(link) }
    }

    fn show_progress(&mut self, link: &mut Link) -> Result<()> {
        let said = (self.task.status.message.clone(), metadata::without_reserved(self.task.metadata.as_ref()));
        let said = if self.pass_on_progress { said } else { (None, None) };
        if self.shown.as_ref() != Some(&said) {
            let (message, metadata) = said.clone();
            link.spend(message.as_ref().map_or(EVENT_BYTES, Message::weight))?;
            link.report_metadata(metadata)?;
            link.report(Progress::Working(message));
            self.shown = Some(said);
        }
        Ok(())
    }

    fn note_thread(&mut self, thread: Option<String>, link: &mut Link) -> Result<()> {
        if let Some(new) = thread.filter(|new| Some(new) != self.thread.as_ref()) {
            link.spend(EVENT_BYTES + new.len() as u64)?;
            self.thread = Some(new);
            link.note(Notes { thread: self.thread.clone(), ..Notes::default() });
        }
        Ok(())
    }

    fn held(&self, id: &str) -> Option<&Artifact> {
        self.held.iter().rev().find(|held| held.artifact_id == id)
    }

    /// Passes on what a snapshot's artifact has beyond ours.
    fn catch_up(&mut self, mut artifact: Artifact, link: &mut Link) -> Result<()> {
        let held = self.held(&artifact.artifact_id).filter(|held| artifact.parts.starts_with(&held.parts));
        let known_parts = held.map(|held| held.parts.len());
        artifact.parts.drain(..known_parts.unwrap_or(0));
        let (append, last_chunk) = (known_parts.is_some(), known_parts.is_none());
        self.pass_on(ArtifactUpdate { artifact, append, last_chunk, metadata: None }, link)
    }

    fn pass_on(&mut self, mut update: ArtifactUpdate, link: &mut Link) -> Result<()> {
        let is_known = self.held(&update.artifact.artifact_id).is_some();
        // Clients drop chunks that append to nothing.
        update.append &= is_known;
        if update.artifact.parts.is_empty() {
            if !is_known || !update.last_chunk {
                return Ok(());
            }
            // A2A wants at least one part.
            (update.artifact.parts, update.append) = (vec![Part::text("")], true);
        }
        link.spend(update.weight())?;
        self.has_answered |= has_content(&update.artifact.parts);
        update.clone().add_to(&mut self.held);
        link.report(Progress::Artifact(update));
        Ok(())
    }

    /// For a task that has come to rest, or an agent that answered with messages.
    pub fn outcome(mut self, rules: &PauseRules, link: &mut Link) -> Result<Outcome> {
        let (state, status) = (self.state(), self.task.status.message.take().filter(|said| !said.parts.is_empty()));
        link.spend(status.as_ref().map_or(0, Message::weight))?;
        let metadata = (!self.metadata.is_empty()).then(|| Json::of(&self.metadata));
        let outcome = match state {
            State::Submitted | State::Working => {
                Outcome::Replied(self.message.filter(|message| has_content(&message.parts)).ok_or_else(empty_reply)?)
            }
            State::InputRequired | State::AuthRequired => {
                let message = match (self.message, status) {
                    (Some(before), Some(status)) => {
                        Some(Message { parts: [before.parts, status.parts].concat(), ..status })
                    }
                    (before, status) => status.or(before),
                };
                pauses::outcome(state, message, rules)
            }
            State::Completed => self.completed(status, link)?,
            State::Canceled => Outcome::Canceled,
            State::Rejected => Outcome::Rejected(status.or(self.message)),
            // Its metadata may quote the error, which callers do not get.
            State::Failed => {
                let said = status.map_or_else(|| replies::join(replies::last_said(&self.task)), |status| status.parts);
                return Err(Failure::new(FailureCode::AgentError, text_of(&said)));
            }
        };
        link.report_metadata(metadata)?;
        Ok(outcome)
    }

    fn completed(self, status: Option<Message>, link: &mut Link) -> Result<Outcome> {
        if self.agno.broke_off(&self.task) {
            return Err(Failure::new(FailureCode::AgentError, "Agno's run failed or paused before its reply ended"));
        }
        let status_answers = status.as_ref().is_some_and(|status| has_content(&status.parts));
        let parts = match self.message.filter(|message| has_content(&message.parts)) {
            Some(message) => message.parts,
            None if self.has_answered || status_answers => Vec::new(),
            None => {
                let in_history = replies::join(replies::last_said(&self.task));
                link.spend(parts_weight(&in_history))?;
                if has_content(&in_history) { in_history } else { replies::join(self.progress) }
            }
        };
        let mut artifact = Artifact { parts, name: Some("reply".into()), ..Artifact::default() };
        artifact.artifact_id = link.artifact_id("message");
        metadata::strip_artifact(&mut artifact);
        let artifacts: Vec<_> = has_content(&artifact.parts).then_some(artifact).into_iter().collect();
        if !status_answers && !artifacts.iter().chain(&self.held).any(|each| has_content(&each.parts)) {
            return Err(Failure { agent_work: AgentWork::Ended, ..empty_reply() });
        }
        Ok(Outcome::Completed { artifacts, message: status })
    }
}

fn empty_reply() -> Failure {
    Failure::new(FailureCode::EmptyReply, "the agent finished with no artifact or message")
}

fn parts_weight(parts: &[Part]) -> u64 {
    parts.iter().map(Part::weight).sum()
}

/// Before 0.2.2, artifacts had no ids.
fn unnamed_id(number: usize) -> String {
    format!("artifact-{number}")
}

fn our_artifact(mut artifact: Artifact, link: &Link) -> Artifact {
    artifact.parts.retain(|part| !is_reasoning(part));
    metadata::strip_artifact(&mut artifact);
    Artifact { artifact_id: link.artifact_id(&artifact.artifact_id), ..artifact }
}

/// The message without the agent's ids.
fn our_message(mut message: Message) -> Message {
    message.parts.retain(|part| !is_reasoning(part));
    metadata::strip_message(&mut message);
    Message { message_id: String::new(), task_id: None, context_id: None, reference_task_ids: Vec::new(), ..message }
}
