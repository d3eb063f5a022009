//! An agent that already serves A2A, 1.0 or 0.3, over JSON-RPC. It keeps its own ids; callers see only ours.

mod client;
mod discovery;
mod mirror;

use std::collections::BTreeMap;
use std::time::Duration;

use a2a_spec::A2AAgentSpec;
use a2a_wire::client::{Event, Interface, Request, SendOptions};
use a2a_wire::{ErrorKind, Json, Message, Part};
use async_trait::async_trait;

use self::client::Client;
use self::discovery::Discovery;
use self::mirror::Mirror;
use super::errors::{Result, bad_response, silent};
use super::facts::Facts;
use super::link::Link;
use super::localhost::Localhost;
use super::protocol::Protocol;
use super::request::Turn;
use super::transcript::Transcript;
use crate::machine::{Job, Outcome, Task};

const FACTS_KEY: &str = "a2a-operator.dev/turn";
const POLL_EVERY: Duration = Duration::from_millis(250);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

pub struct A2a {
    localhost: Localhost,
    discovery: Discovery,
    tool_activity: bool,
}

impl A2a {
    pub fn new(spec: &A2AAgentSpec, localhost: Localhost) -> Self {
        Self { discovery: Discovery::new(&spec.agent, localhost.clone()), localhost, tool_activity: spec.tool_activity }
    }

    async fn client(&self, task: &Task, message: Option<&Message>) -> Result<Client<'_>> {
        let headers = Facts::new(&self.localhost, task, message).headers(task);
        Ok(Client::new(&self.localhost, self.discovery.endpoint().await?, headers))
    }

    fn send_request(&self, interface: &Interface, turn: &Turn, thread: Option<String>) -> Request {
        let mut message = turn.messages.values().next_back().cloned().unwrap_or_else(|| Message {
            message_id: Turn::entry_id(&turn.task, turn.task.version),
            parts: vec![Part::text("Signed in.")],
            ..Message::default()
        });
        (message.task_id, message.context_id) = (turn.task.handle.clone(), thread);
        // These name our tasks, which mean nothing to the agent.
        message.reference_task_ids.clear();
        let metadata = Json::of(&BTreeMap::from([(FACTS_KEY, Facts::of_turn(&self.localhost, turn))]));
        // Returning at once gives the task's id early. On a resume it would give the old question back.
        let wait = interface.streaming || turn.task.job == Job::Resume;
        interface.send(&message, &SendOptions { wait, metadata: Some(&metadata), ..SendOptions::default() })
    }
}

#[async_trait]
impl Protocol for A2a {
    async fn run(&self, mut turn: Turn, link: &mut Link) -> Result<Outcome> {
        let client = self.client(&turn.task, turn.messages.values().next_back()).await?;
        let thread = Transcript::take_from(&mut turn).thread;
        let artifacts = std::mem::take(&mut turn.artifacts);
        let mut mirror = Mirror::new(&turn.task, thread.clone(), artifacts, self.tool_activity);

        if turn.task.job == Job::Reattach {
            link.sent();
        } else {
            let request = self.send_request(&client.endpoint.interface, &turn, thread);
            // A resumed task's stream can open with the task as it was before it got the answer.
            let mut stale = turn.task.job == Job::Resume && request.streams;
            drop(turn);

            link.begin();
            let mut replies = client.post(request).await?;
            link.sent();
            // A cut stream fails the turn: it is all that SDK 0.3 shows of an exception, and its task then works for ever.
            while let Some(reply) = replies.next().await? {
                if std::mem::take(&mut stale) && matches!(&reply, Ok(Event::Task(task)) if task.is_paused()) {
                    continue;
                }
                match mirror.take(reply, link)? {
                    // Some agents keep a paused task's stream open.
                    Some(paused @ Outcome::Paused { .. }) => return Ok(paused),
                    Some(outcome) => {
                        replies.finish().await;
                        return Ok(outcome);
                    }
                    None => {}
                }
            }
        }

        let handle =
            mirror.handle.clone().ok_or_else(|| bad_response("the agent's reply ended with no task or message"))?;
        loop {
            if let Some(outcome) = mirror.take(client.get_task(&handle).await?, link)? {
                return Ok(outcome);
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    async fn release(&self, turn: Turn) -> Result<()> {
        let Some(handle) = &turn.task.handle else { return Ok(()) };
        self.stop(&turn.task, handle).await
    }

    fn stops_by_handle(&self) -> bool {
        true
    }

    async fn stop(&self, task: &Task, handle: &str) -> Result<()> {
        let client = self.client(task, None).await?;
        match tokio::time::timeout(CANCEL_TIMEOUT, client.cancel_task(handle)).await.map_err(|_| silent())?? {
            Err(error) if !error.is(ErrorKind::TaskNotFound) => Err(bad_response(error)),
            _ => Ok(()),
        }
    }

    async fn check_ready(&self) -> std::result::Result<(), String> {
        let found = self.discovery.refresh().await;
        found.map(drop).map_err(|failure| format!("the agent has no usable A2A card: {}", failure.error))
    }

    fn card(&self) -> Option<Json> {
        self.discovery.card()
    }
}
