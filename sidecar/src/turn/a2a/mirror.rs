//! Mirrors the agent's task into ours, passing on only what is new.

use super::client::Reply;
use crate::machine::{Failure, FailureCode, Notes, Outcome, Progress, Prompt, PromptKind, Task};
use crate::turn::errors::{Result, bad_response};
use crate::turn::link::Link;
use a2a_wire::client::{Event, RemoteStatus, RemoteTask};
use a2a_wire::{Artifact, ArtifactUpdate, ErrorKind, Json, Message, State, text_of};

pub struct Mirror {
    pub handle: Option<String>,
    thread: Option<String>,
    pass_on_progress: bool,
    /// The artifacts that our task holds.
    held: Vec<Artifact>,
    /// The last working status that was passed on.
    said: Option<Option<Message>>,
}

impl Mirror {
    pub fn new(task: &Task, thread: Option<String>, held: Vec<Artifact>, pass_on_progress: bool) -> Self {
        Self { handle: task.handle.clone(), thread, pass_on_progress, held, said: None }
    }

    /// Gives the outcome once the agent's task has come to rest.
    pub fn take(&mut self, reply: Reply, link: &mut Link) -> Result<Option<Outcome>> {
        let event = match reply {
            Ok(event) => event,
            Err(error) if error.is(ErrorKind::TaskNotFound) => return Ok(Some(Outcome::Forgotten)),
            Err(error) => return Err(Failure::new(FailureCode::AgentError, error.to_string())),
        };
        match event {
            Event::Artifact(_, mut update) => {
                update.artifact.artifact_id = link.artifact_id(&update.artifact.artifact_id);
                self.pass_on(update, link).map(|()| None)
            }
            Event::Message(message) if message.parts.is_empty() => {
                Err(bad_response("the agent's message has no parts"))
            }
            Event::Message(message) => {
                link.spend(message.weight())?;
                self.note_thread(message.context_id.clone(), link);
                Ok(Some(Outcome::Replied(ours(message))))
            }
            Event::Task(task) | Event::Status(task) => {
                let RemoteTask { id, context_id, status, artifacts, .. } = task;
                self.note_thread(context_id, link);
                if self.handle.as_ref() != Some(&id) {
                    link.spend(64 + id.len() as u64)?;
                    link.report(Progress::Handle(id.clone()));
                    self.handle = Some(id);
                }
                artifacts.into_iter().try_for_each(|artifact| self.catch_up(artifact, link))?;
                self.status(status, link)
            }
        }
    }

    fn note_thread(&mut self, thread: Option<String>, link: &Link) {
        if thread.is_some() && thread != self.thread {
            link.note(Notes { thread: thread.clone(), ..Notes::default() });
            self.thread = thread;
        }
    }

    /// Passes on what a snapshot's artifact has beyond ours.
    fn catch_up(&mut self, mut artifact: Artifact, link: &mut Link) -> Result<()> {
        artifact.artifact_id = link.artifact_id(&artifact.artifact_id);
        let held = self.held.iter().find(|held| held.artifact_id == artifact.artifact_id);
        let known_parts = held.filter(|held| artifact.parts.starts_with(&held.parts)).map(|held| held.parts.len());
        artifact.parts.drain(..known_parts.unwrap_or(0));
        self.pass_on(
            ArtifactUpdate { artifact, append: known_parts.is_some(), last_chunk: known_parts.is_none() },
            link,
        )
    }

    fn pass_on(&mut self, update: ArtifactUpdate, link: &mut Link) -> Result<()> {
        if !update.artifact.parts.is_empty() {
            link.spend(update.artifact.weight())?;
            update.clone().add_to(&mut self.held);
            link.report(Progress::Artifact(update));
        }
        Ok(())
    }

    fn status(&mut self, status: RemoteStatus, link: &mut Link) -> Result<Option<Outcome>> {
        let message = status.message.map(ours);
        if !status.state.is_at_rest() {
            let message = message.filter(|_| self.pass_on_progress);
            if self.said.as_ref() != Some(&message) {
                link.spend(message.as_ref().map_or(64, Message::weight))?;
                link.report(Progress::Working(message.clone()));
                self.said = Some(message);
            }
            return Ok(None);
        }
        link.spend(message.as_ref().map_or(0, Message::weight))?;
        let paused = |kind, message| Outcome::Paused { prompts: vec![Prompt::new("", kind, Json::of(&()))], message };
        Ok(Some(match status.state {
            State::InputRequired => paused(PromptKind::Relay, message),
            State::AuthRequired => paused(PromptKind::SignIn, message),
            State::Completed => Outcome::Completed { artifacts: Vec::new(), message },
            State::Canceled => Outcome::Canceled,
            State::Rejected => Outcome::Rejected(message),
            _ => Outcome::Failed(Failure::new(
                FailureCode::AgentError,
                message.map(|message| text_of(&message.parts)).unwrap_or_default(),
            )),
        }))
    }
}

/// The message without the agent's ids.
fn ours(message: Message) -> Message {
    Message { message_id: String::new(), task_id: None, context_id: None, reference_task_ids: Vec::new(), ..message }
}
