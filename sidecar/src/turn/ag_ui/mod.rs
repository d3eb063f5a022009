//! AG-UI. Each run is one POST of the whole transcript, answered by a stream of events.

mod answers;
mod events;
mod messages;
mod pauses;
mod reading;

use std::collections::BTreeMap;

use futures_util::StreamExt;
use serde::Serialize;

use self::answers::Resumption;
use self::reading::Reading;
use super::localhost::{EVENT_STREAM, JSON};
use super::request::{Facts, Transcript};
use super::{Agent, Link, Result, Turn, bad_response};
use crate::ids;
use crate::machine::{Entry, Job, Notes, Outcome, Progress, Task};
use a2a_wire::{Json, Message};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunAgentInput<'a> {
    thread_id: &'a str,
    run_id: &'a str,
    protocol_version: &'static str,
    messages: Vec<&'a Json>,
    // Older servers insist on these three. Echoing a state snapshot would roll back LangGraph's checkpoint.
    tools: [(); 0],
    context: [(); 0],
    state: BTreeMap<String, ()>,
    forwarded_props: ForwardedProps<'a>,
    #[serde(skip_serializing_if = "<[Json]>::is_empty")]
    resume: &'a [Json],
}

#[derive(Serialize)]
struct ForwardedProps<'a> {
    a2a: Facts<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<&'a Json>,
}

/// Names one run to the agent.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunIds {
    thread_id: String,
    run_id: String,
}

impl RunIds {
    fn new(task: &Task, transcript: &Transcript) -> Self {
        // A new thread has none of what a failed, cancelled or lost run left in the agent's memory.
        let spoilt = task.job == Job::Deliver && (transcript.diverged || task.losses > 0);
        let thread_id = match &transcript.thread {
            Some(thread) if !spoilt => thread.clone(),
            None if !spoilt && task.ordinal == 0 && !task.chosen_context => task.context_id.clone(),
            _ => ids::mint(),
        };
        Self { thread_id, run_id: format!("{}-run-{}", task.id, task.run) }
    }
}

fn request(
    agent: &Agent,
    turn: &Turn,
    ids: &RunIds,
    transcript: &Transcript,
    resumption: &Resumption,
) -> (http::HeaderMap, Vec<u8>) {
    let facts = turn.facts(agent);
    let headers = facts.headers(&turn.task);
    let input = RunAgentInput {
        thread_id: &ids.thread_id,
        run_id: &ids.run_id,
        protocol_version: "1.0",
        messages: transcript.entries.iter().map(|entry| &entry.body).collect(),
        tools: [],
        context: [],
        state: BTreeMap::new(),
        forwarded_props: ForwardedProps { a2a: facts, command: resumption.command.as_ref() },
        resume: &resumption.resume,
    };
    (headers, a2a_wire::to_vec(&input))
}

fn path(agent: &Agent) -> &str {
    agent.settings.path.as_deref().unwrap_or("/")
}

pub async fn run(agent: &Agent, mut turn: Turn, link: &mut Link) -> Result<Outcome> {
    let mut transcript = turn.take_transcript();
    let ids = RunIds::new(&turn.task, &transcript);
    let mut resumption = if turn.task.job == Job::Resume { answers::resumption(&turn)? } else { Resumption::default() };
    let entries = match turn.task.job {
        Job::Resume => std::mem::take(&mut resumption.tool_messages),
        _ => turn.messages.iter().map(|(version, message)| user_entry(&turn.task, *version, message)).collect(),
    };
    link.note(Notes { thread: Some(ids.thread_id.clone()), entries: transcript.add(entries), ..Notes::default() });
    let (headers, body) = request(agent, &turn, &ids, &transcript, &resumption);
    let mut reading =
        Reading::new(agent, &ids.run_id, transcript.entries, turn.task.job == Job::Resume, resumption.anchored);
    let Turn { task, messages, .. } = turn;
    drop(messages);

    let mut events = agent.http.post(path(agent), EVENT_STREAM, headers, body).await?.events().await?;
    link.sent();
    loop {
        tokio::select! {
            biased;
            data = events.next() => {
                let data = data?.ok_or_else(|| bad_response("the stream ended with no RUN_FINISHED or RUN_ERROR"))?;
                if let Some(finished) = reading.read(&data, link)? {
                    events.finish().await;
                    return reading.outcome(finished, link);
                }
            }
            Some((version, message)) = link.follow_ups.next() => {
                match Box::pin(offer_follow_up(agent, &task, &ids, version, message)).await {
                    Some(entry) => {
                        link.report(Progress::Joined(version));
                        reading.joined(entry);
                    }
                    // Later ones must not overtake it.
                    None => link.offer(futures_util::stream::empty().boxed()),
                }
            }
        }
    }
}

fn user_entry(task: &Task, version: i64, message: &Message) -> Entry {
    messages::user(Turn::entry_id(task, version), message)
}

/// Gives the message's transcript entry if the agent took it into the running turn.
async fn offer_follow_up(
    agent: &Agent,
    task: &Task,
    ids: &RunIds,
    version: i64,
    mut message: Message,
) -> Option<Entry> {
    #[derive(Serialize)]
    struct FollowUp<'a> {
        #[serde(flatten)]
        ids: &'a RunIds,
        message: &'a Json,
    }
    let _permit = agent.uploads.download_into(&mut message).await;
    let entry = user_entry(task, version, &message);
    let headers = Facts::new(agent, task, Some(&message)).headers(task);
    let body = a2a_wire::to_vec(&FollowUp { ids, message: &entry.body });
    agent.http.post(agent.settings.follow_up_path.as_ref()?, JSON, headers, body).await.ok().map(|_| entry)
}

/// Closes a pause on agents that hold a slot for it. Others are left alone: to LangGraph any reply is a yes.
pub async fn release(agent: &Agent, mut turn: Turn) -> Result<Outcome> {
    if let Some(mut refusal) = answers::refusal(&turn)? {
        let mut transcript = turn.take_transcript();
        transcript.add(std::mem::take(&mut refusal.tool_messages));
        let (headers, body) = request(agent, &turn, &RunIds::new(&turn.task, &transcript), &transcript, &refusal);
        let mut events = agent.http.post(path(agent), EVENT_STREAM, headers, body).await?.events().await?;
        let rest = async { while let Ok(Some(_)) = events.next().await {} };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(30), rest).await;
    }
    Ok(Outcome::Canceled)
}
