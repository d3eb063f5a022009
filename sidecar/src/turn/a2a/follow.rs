//! Follows the agent's task until it rests: by the replies to a send, and then by polling.

use std::time::Duration;

use a2a_wire::client::{Event, RpcError};
use a2a_wire::{ErrorKind, Message, Part};
use tokio::time::{Instant, sleep};

use super::client::{Client, Replies};
use super::mirror::Mirror;
use crate::machine::{AgentWork, Failure, FailureCode, Outcome};
use crate::turn::approvals::PauseRules;
use crate::turn::errors::{Result, bad_response, excerpt};
use crate::turn::link::Link;
use crate::turn::localhost::TRAILING_EVENTS_WAIT;

const POLL_EVERY: Duration = Duration::from_millis(250);
/// How long polls may fail, while the agent is there, before the task does.
const POLL_ERRORS_FOR: Duration = Duration::from_secs(10);
const CLOSING_TASK_WAIT: Duration = Duration::from_secs(10);

pub struct Follower<'a> {
    pub client: Client<'a>,
    pub mirror: Mirror,
    pub rules: &'a PauseRules,
    /// How long polls may find nobody listening.
    pub start_timeout: Duration,
    pub link: &'a mut Link,
}

impl Follower<'_> {
    /// `resumed` says that the send answered a paused task.
    pub async fn after_send(mut self, mut replies: Replies, resumed: bool) -> Result<Outcome> {
        // A resumed task's stream can open with the task as it was before it got the answer.
        let mut stale = resumed && matches!(replies, Replies::Stream(_));
        // A cut stream fails the turn: it is all that SDK 0.3 shows of an exception, and its task then works for ever.
        while let Some(reply) = replies.next().await? {
            match reply {
                Ok(Event::Task(task)) if stale && task.is_paused() => {}
                Ok(event) => self.mirror.take(event, self.link)?,
                Err(error) if error.is(ErrorKind::TaskNotFound) => return Ok(Outcome::Forgotten),
                Err(error) if resumed && is_about_input(&error) => return self.ask_again(error).await,
                Err(error) => return Err(refused(&error)),
            }
            stale = false;
            // Some agents keep a paused task's stream open.
            if self.mirror.is_paused() {
                return self.outcome();
            }
            if self.mirror.state().is_terminal() {
                return self.close(replies).await;
            }
        }
        if self.mirror.has_message() { self.outcome() } else { self.poll().await }
    }

    pub async fn poll(mut self) -> Result<Outcome> {
        while let Some(event) = self.get_task().await? {
            self.mirror.take(event, self.link)?;
            if self.mirror.state().is_at_rest() || self.mirror.has_message() {
                return self.outcome();
            }
            sleep(POLL_EVERY).await;
        }
        Ok(Outcome::Forgotten)
    }

    /// Collects what the agent sends after its task has ended, or stored without sending.
    async fn close(mut self, mut replies: Replies) -> Result<Outcome> {
        let wait = if self.mirror.agno.needs_closing_task() { CLOSING_TASK_WAIT } else { TRAILING_EVENTS_WAIT };
        let memory = self.link.memory.clone();
        let rest = async {
            while let Ok(Some(Ok(event))) = replies.next().await {
                self.take_closing(event)?;
            }
            Result::Ok(())
        };
        memory.timeout(wait, rest).await.transpose()?;
        if self.mirror.may_have_stored_more() {
            // Not every agent keeps finished tasks. If it gave no reply at all, the task fails as empty.
            let retries = if self.mirror.has_status_message() { Duration::ZERO } else { Duration::from_secs(2) };
            match self.get_task_within(retries, retries).await {
                // The stream has said how the task ended. The store can only add to that.
                Ok(Some(Event::Task(task))) if task.status.state != self.mirror.state() => {}
                Ok(Some(event)) => self.take_closing(event)?,
                _ => {}
            }
        }
        self.outcome()
    }

    fn take_closing(&mut self, event: Event) -> Result<()> {
        match &event {
            // The agent's store can lag behind its stream.
            Event::Task(task) | Event::Status(task) if !task.status.state.is_terminal() => Ok(()),
            _ => self.mirror.take(event, self.link),
        }
    }

    /// The agent refused an answer. If its task still waits, so does ours, and the caller is told why.
    async fn ask_again(mut self, error: RpcError) -> Result<Outcome> {
        let Some(event) = self.get_task().await? else { return Ok(Outcome::Forgotten) };
        self.mirror.take(event, self.link)?;
        if !self.mirror.is_paused() {
            return Err(refused(&error));
        }
        let mut outcome = self.outcome()?;
        if let Outcome::Paused { message, .. } = &mut outcome {
            let why = Part::text(format!("The agent did not accept that answer: {}\n\n", excerpt(&error.message)));
            message.get_or_insert_with(Message::default).parts.insert(0, why);
        }
        Ok(outcome)
    }

    /// `None` if the agent does not know the task.
    async fn get_task(&mut self) -> Result<Option<Event>> {
        self.get_task_within(POLL_ERRORS_FOR, self.start_timeout).await
    }

    async fn get_task_within(&mut self, errors_for: Duration, absent_for: Duration) -> Result<Option<Event>> {
        let no_task = || bad_response("the agent's reply ended with no task or message");
        let handle = self.mirror.handle.as_deref().ok_or_else(no_task)?;
        let (began, mut pause) = (Instant::now(), POLL_EVERY);
        loop {
            let failure = match self.client.get_task(handle).await {
                Ok(Ok(event)) => return Ok(Some(event)),
                Ok(Err(error)) if error.is(ErrorKind::TaskNotFound) => return Ok(None),
                Ok(Err(error)) => refused(&error),
                Err(failure) => failure,
            };
            let limit = if failure.code == FailureCode::AgentUnreachable { absent_for } else { errors_for };
            if began.elapsed() >= limit || failure.code == FailureCode::ReplyTooLarge {
                return Err(Failure { agent_work: AgentWork::MayContinue, ..failure });
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    fn outcome(self) -> Result<Outcome> {
        self.mirror.outcome(self.rules, self.link)
    }
}

fn is_about_input(error: &RpcError) -> bool {
    error.is(ErrorKind::InvalidParams) || error.is(ErrorKind::ContentType)
}

/// An error in place of a result does not say that the agent's task has ended.
fn refused(error: &RpcError) -> Failure {
    Failure { agent_work: AgentWork::MayContinue, ..Failure::new(FailureCode::AgentError, error.to_string()) }
}
