//! One run of a task's job, from its stored start to its stored outcome. It belongs to no request.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::sync::mpsc;

use super::Tasks;
use super::hub::{Commit, Watch};
use super::replica::Lease;
use super::reports::Pending;
use super::slots::Slot;
use crate::limits::budget::Permit;
use crate::machine::{Event, Failure, FailureCode, Job, Outcome, Task};
use crate::store::StoreError;
use crate::telemetry::metrics::{self, Counted};
use crate::turn::{Link, Report, Turn};
use a2a_wire::Message;

/// How long a cancelled run may take to learn the handle that stopping the agent needs.
const HANDLE_PATIENCE: Duration = Duration::from_secs(5);
/// A run keeps the follow-ups that join it in memory, outside any budget. Those past this run next instead.
const JOINED_BYTES: u64 = 256 * 1024;

/// For as long as the store is away. A run's lease bounds the wait where there is one.
pub(super) fn patiently() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .without_max_times()
}

pub(super) fn passing(error: &StoreError) -> bool {
    matches!(error, StoreError::Unavailable(_))
}

impl Tasks {
    pub(super) fn spawn_run(self: &Arc<Self>, start: Arc<Commit>, slot: Slot, watch: Watch, lease: Arc<Lease>) {
        let tasks = Arc::clone(self);
        let run: BoxFuture<'static, ()> = Box::pin(async move {
            let (_slot, _counted, began) = (slot, Counted::new(&metrics::get().turns), Instant::now());
            lease.ended.run_until_cancelled(tasks.drive(start, watch, &lease)).await;
            metrics::get().turn_seconds.observe(began.elapsed().as_secs_f64());
        });
        tokio::spawn(run);
    }

    async fn drive(self: &Arc<Self>, start: Arc<Commit>, mut watch: Watch, lease: &Lease) {
        let mut task = start.task.clone();
        let run = task.run;
        let mut pending = Pending::new(run, task.handle.clone(), !self.agent.stops_by_handle());
        let (sender, mut reports) = mpsc::unbounded_channel();
        let mut work = Box::pin(self.work(task.clone(), start.is_small().then_some(start), sender, lease));
        let outcome = loop {
            pending.set_withheld(task.withholds());
            let due = pending.due;
            tokio::select! {
                biased;
                commit = watch.after(task.version) => task = Box::pin(self.newest(commit, task)).await,
                () = reached(due) => task = Box::pin(self.store_reports(task, &mut pending)).await,
                outcome = &mut work => break Some(outcome),
                Some(report) = reports.recv() => pending.add(report),
            }
            while let Ok(report) = reports.try_recv() {
                pending.add(report);
            }
            if !task.is_running(run) {
                break None;
            }
        };
        let Some(outcome) = outcome else {
            // An answer can also end a run, one that was only looking in on a paused agent.
            if task.state().is_terminal()
                && self.agent.stops_by_handle()
                && let Some(handle) = Box::pin(learn_handle(work, reports, pending)).await
            {
                Box::pin(self.agent.stop(&task, &handle)).await;
            }
            return;
        };
        drop((work, watch));
        while let Ok(report) = reports.try_recv() {
            pending.add(report);
        }
        let gave_up = matches!(&outcome, Outcome::Failed(failure) if failure.agent_work == crate::machine::AgentWork::MayContinue);
        let paused = matches!(outcome, Outcome::Paused { .. });
        pending.finish(outcome);
        let task = Box::pin(self.store_reports(task, &mut pending)).await;
        // The agent is still at work, or waiting, for a task that has ended.
        if (gave_up || paused)
            && task.state().is_terminal()
            && task.job != Job::Release
            && let Some(handle) = &pending.handle
        {
            Box::pin(self.agent.stop(&task, handle)).await;
        }
    }

    async fn newest(&self, commit: Option<Arc<Commit>>, known: Task) -> Task {
        if let Some(commit) = commit {
            return commit.task.clone();
        }
        let stored = (|| self.store.any_task(&known.id)).retry(patiently()).when(passing).await;
        // A task that cannot be read any more has no run.
        stored.ok().flatten().unwrap_or(Task { work: crate::machine::Work::Idle, ..known })
    }

    async fn store_reports(self: &Arc<Self>, task: Task, pending: &mut Pending) -> Task {
        let (inputs, _permit) = pending.take();
        let stored = self.update_patiently(&task, &inputs).await;
        stored.map_or(Task { work: crate::machine::Work::Idle, ..task }, |commit| commit.task.clone())
    }

    async fn work(
        self: &Arc<Self>,
        task: Task,
        start: Option<Arc<Commit>>,
        reports: mpsc::UnboundedSender<Report>,
        lease: &Lease,
    ) -> Outcome {
        let prepared = (|| self.prepare(&task, start.as_deref())).retry(patiently()).when(passing).await;
        let (mut turn, permit) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return Outcome::Failed(Failure::new(FailureCode::StoreError, error.to_string())),
        };
        if !lease.holds() {
            return std::future::pending().await;
        }
        let mut link = Link::new(reports, permit, self.spec.agent.max_reply_bytes, task.round);
        if self.agent.takes_follow_ups() {
            link.offer(self.follow_ups(&task));
        }
        drop((task, start));
        let mut span = crate::telemetry::trace::Span::turn(&mut turn.task);
        let outcome = self.agent.run(turn, &mut link).await;
        span.finished(&outcome);
        outcome
    }

    /// Reads what the job needs, within the memory budget.
    async fn prepare(&self, task: &Task, start: Option<&Commit>) -> Result<(Turn, Permit), StoreError> {
        let permit = self.turns.take(task.size + task.past_bytes + task.noted_bytes).await;
        let messages = self.messages(task, start).await?;
        let first = task.ordinal == 0 && task.run == 1;
        let past = if first { Vec::new() } else { self.store.transcript(task).await? };
        let artifacts = if task.handle.is_some() { self.store.view(task).await?.artifacts } else { Vec::new() };
        Ok((Turn { task: Arc::new(task.clone()), messages, prompts: prompts(task), past, artifacts }, permit))
    }

    async fn messages(&self, task: &Task, start: Option<&Commit>) -> Result<BTreeMap<i64, Message>, StoreError> {
        let mut messages = BTreeMap::new();
        for version in Turn::versions_needed(task, &prompts(task)) {
            let mut at_hand =
                start.iter().filter(|start| start.task.version == version).flat_map(|start| &start.events);
            let message = match at_hand
                .find_map(|event| if let Event::Message(message) = event { Some(message) } else { None })
            {
                Some(message) => Some(message.clone()),
                None => self.store.message(task, version).await?,
            };
            messages.extend(message.map(|message| (version, message)));
        }
        Ok(messages)
    }

    /// The task's follow-ups, each once, as they are stored. It ends at one that is too large to join the run.
    fn follow_ups(self: &Arc<Self>, task: &Task) -> BoxStream<'static, (i64, Message)> {
        let state = (Arc::clone(self), self.hub.watch(&task.id), task.clone(), 0, JOINED_BYTES);
        let next = |(tasks, mut watch, mut task, offered, room): (Arc<Self>, Watch, Task, i64, u64)| async move {
            loop {
                if let Some(&version) = task.inbox.iter().find(|version| **version > offered) {
                    let _permit = tasks.turns.take(task.size).await;
                    let message = tasks.store.message(&task, version).await.ok()??;
                    let room = room.checked_sub(message.weight() + tasks.agent.uploads.download_bound(&message))?;
                    return Some(((version, message), (tasks, watch, task, version, room)));
                }
                watch.after(task.version).await;
                task = tasks.store.any_task(&task.id).await.ok()??;
            }
        };
        futures_util::stream::unfold(state, next).boxed()
    }
}

fn prompts(task: &Task) -> Vec<crate::machine::Prompt> {
    task.pause.iter().flat_map(|pause| pause.prompts.clone()).collect()
}

async fn reached(due: Option<tokio::time::Instant>) {
    match due {
        // A timer would round "now" up to the next millisecond.
        Some(due) if due <= tokio::time::Instant::now() => {}
        Some(due) => tokio::time::sleep_until(due).await,
        None => std::future::pending().await,
    }
}

async fn learn_handle(
    mut work: Pin<Box<impl Future<Output = Outcome>>>,
    mut reports: mpsc::UnboundedReceiver<Report>,
    mut pending: Pending,
) -> Option<String> {
    let learn = async {
        // A run that has sent nothing yet must not start now.
        while pending.handle.is_none() && pending.begun {
            tokio::select! {
                Some(report) = reports.recv() => pending.add(report),
                _ = &mut work => break,
            }
        }
    };
    let _ = tokio::time::timeout(HANDLE_PATIENCE, learn).await;
    while let Ok(report) = reports.try_recv() {
        pending.add(report);
    }
    pending.handle
}
