//! An agent that already serves A2A, 1.0 or 0.3, over JSON-RPC. It keeps its own ids; callers see only ours.

mod discovery;
mod mirror;
mod rpc;

use std::time::Duration;

pub use discovery::Discovered;

use self::mirror::Mirror;
use self::rpc::{Call, Item};
use super::request::Facts;
use super::{Agent, Link, Result, Turn, bad_response};
use crate::machine::{Job, Outcome, Task};
use a2a_wire::{Message, Part};

const POLL_EVERY: Duration = Duration::from_millis(250);

pub async fn run(agent: &Agent, mut turn: Turn, link: &mut Link) -> Result<Outcome> {
    let endpoint = agent.discovered.endpoint(agent).await?;
    let thread = turn.take_transcript().thread;
    let call = Call { agent, endpoint: &endpoint, headers: turn.facts(agent).headers(&turn.task) };
    let mut mirror = Mirror::new(agent, &turn.task, thread.clone(), std::mem::take(&mut turn.artifacts));

    if turn.task.job == Job::Reattach {
        link.sent();
    } else {
        let mut message = turn.messages.values().next_back().cloned().unwrap_or_else(|| Message {
            message_id: Turn::entry_id(&turn.task, turn.task.version),
            parts: vec![Part::text("Signed in.")],
            ..Message::default()
        });
        (message.task_id, message.context_id) = (turn.task.handle.clone(), thread);
        // These name our tasks, which mean nothing to the agent.
        message.reference_task_ids.clear();
        let resumed = turn.task.job == Job::Resume;
        let body = call.send_request(&message, &turn.facts(agent), resumed);
        drop((message, turn));

        link.begin();
        let mut replies = call.send(body).await?;
        link.sent();
        // A resumed task's stream can open with the task as it was before it got the answer.
        let mut stale = resumed && endpoint.streaming;
        // A cut stream fails the turn: it is all that SDK 0.3 shows of an exception, and its task then works for ever.
        while let Some(item) = replies.next().await? {
            if std::mem::take(&mut stale) && matches!(&item, Item::Task(task) if task.is_paused()) {
                continue;
            }
            if let Some(outcome) = mirror.take(item, link)? {
                replies.finish(!matches!(outcome, Outcome::Paused { .. })).await;
                return Ok(outcome);
            }
        }
    }

    let handle =
        mirror.handle.clone().ok_or_else(|| bad_response("the agent's reply ended with no task or message"))?;
    loop {
        if let Some(outcome) = mirror.take(call.get_task(&handle).await?, link)? {
            return Ok(outcome);
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}

pub async fn cancel(agent: &Agent, task: &Task, handle: Option<&str>) -> Result<Outcome> {
    if let Some(handle) = handle {
        let endpoint = agent.discovered.endpoint(agent).await?;
        let call = Call { agent, endpoint: &endpoint, headers: Facts::new(agent, task, None).headers(task) };
        let late = |_| super::frames::silent();
        tokio::time::timeout(Duration::from_secs(10), call.cancel_task(handle)).await.map_err(late)??;
    }
    Ok(Outcome::Canceled)
}
