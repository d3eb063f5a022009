//! The one path by which a task changes.

use std::sync::Arc;

use backon::Retryable;

use super::Tasks;
use super::hub::Commit;
use super::run::patiently;
use crate::clock;
use crate::machine::{Change, Event, Failure, Input, Job, Task, Work};
use crate::store::{MessageKey, StoreError};
use crate::telemetry::metrics;
use crate::telemetry::trace;
use a2a_wire::Error;

/// Each lost race means that another write won, so this many in a row is a task under siege.
pub(super) const MAX_ATTEMPTS: usize = 100;

/// What is known about starting the task's job in the same commit.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement<'a> {
    /// The replica that ran the context's previous task.
    pub previous_home: Option<&'a str>,
    /// The scheduler has checked the task's place in line, its home and the agent.
    pub cleared: bool,
}

impl Tasks {
    /// Stores the change. If it leaves a job that can start here, the same commit starts it.
    pub(super) async fn commit(
        self: &Arc<Self>,
        mut change: Change<'_>,
        key: Option<&MessageKey>,
        placement: Placement<'_>,
    ) -> Result<Arc<Commit>, StoreError> {
        let lease =
            self.replica.lease().ok_or_else(|| StoreError::Unavailable("this replica has lost its lease".into()))?;
        // The slot is taken before the commit, so a stored start with no slot is known never to have run.
        let slot = if self.may_start(&change.task, placement).await {
            self.slots.take(&change.task.id, change.task.run + 1)
        } else {
            None
        };
        if slot.is_some() {
            let _ = change.apply(Input::Start { home: self.replica.name.clone(), lease: lease.token.clone() });
        } else if !change.touched {
            return Err(StoreError::Conflict);
        }
        let watch = slot.map(|slot| (slot, self.hub.watch(&change.task.id)));
        self.store.save(&change, key, &lease.token).await?;

        record(&change);
        super::paying::record_payment(&change);
        if change.settle {
            self.spawn_settlement(change.task.clone());
        }
        if change.feeds_webhooks() || change.webhook.is_some() {
            self.outbox.wake.notify_one();
        }
        let commit = Arc::new(Commit { task: change.task, events: change.events });
        self.hub.publish(&commit);
        match watch {
            Some((slot, watch)) => self.spawn_run(Arc::clone(&commit), slot, watch, lease),
            None if commit.task.work == Work::Ready && !self.slots.is_full() => self.wake_scheduler.notify_one(),
            None if commit.task.state().is_terminal() && self.spec.contexts.when_busy == a2a_spec::WhenBusy::Queue => {
                self.wake_scheduler.notify_one();
            }
            None => {}
        }
        Ok(commit)
    }

    async fn may_start(&self, task: &Task, placement: Placement<'_>) -> bool {
        if task.work != Work::Ready || self.slots.is_closed() {
            return false;
        }
        let at_home = task.home.as_deref().or(placement.previous_home).is_none_or(|home| home == self.replica.name);
        let next_in_line = at_home && !task.queued && !self.slots.has_backlog();
        // A new message fails fast if the agent is away. An answer, which cannot be sent again, waits for it.
        placement.cleared
            || next_in_line
                && (task.job == Job::Deliver
                    || self.agent.presence.is_up() && Box::pin(self.agent.presence.confirm()).await)
    }

    /// [`Self::update`] for a request, whose caller may hang up.
    pub(super) async fn update_detached(self: &Arc<Self>, task: Task, input: Input) -> Result<Arc<Commit>, Error> {
        let tasks = Arc::clone(self);
        self.detached(async move { tasks.update(task, &[input]).await }).await
    }

    /// [`Self::update`] for what must not be lost while the store is away.
    pub(super) async fn update_patiently(
        self: &Arc<Self>,
        task: &Task,
        inputs: &[Input],
    ) -> Result<Arc<Commit>, Error> {
        (|| self.update(task.clone(), inputs)).retry(patiently()).when(|error: &Error| error.kind.is_retryable()).await
    }

    /// Applies the inputs to the newest version of the task, starting from the one given.
    pub(super) async fn update(self: &Arc<Self>, mut task: Task, inputs: &[Input]) -> Result<Arc<Commit>, Error> {
        for _ in 0..MAX_ATTEMPTS {
            let mut change = Change::to(task.clone(), clock::now(), &self.rules);
            inputs.iter().try_for_each(|input| change.apply(input.clone()))?;
            if !change.touched {
                return Ok(Arc::new(Commit { task, events: Vec::new() }));
            }
            match self.commit(change, None, Placement::default()).await {
                Err(StoreError::Conflict) => {
                    task = Box::pin(self.store.any_task(&task.id)).await?.ok_or_else(Error::task_not_found)?
                }
                result => return Ok(result?),
            }
        }
        Err(StoreError::Conflict.into())
    }
}

/// Counts the change, and logs a task's outcome: ids, never content.
fn record(change: &Change<'_>) {
    let task = &change.task;
    let mut counted = None;
    for event in &change.events {
        let Event::Status(status) = event else { continue };
        if counted.replace(status.state).unwrap_or(change.state_before) != status.state || task.version == 1 {
            metrics::get().task_transitions.with_label_values(&[status.state.short_name()]).inc();
        }
    }
    let (task_id, context_id, caller, state) =
        (&task.id, &task.context_id, &task.caller.subject, task.state().short_name());
    if let Some(Failure { code, error, .. }) = &change.failure {
        tracing::error!(
            task_id,
            context_id,
            caller,
            state,
            trace_id = trace::id_of(task),
            support_id = Failure::support_id(task_id),
            code = code.name(),
            error,
            "task ended"
        );
    } else if counted.is_some_and(|state| state.is_terminal()) {
        tracing::info!(task_id, context_id, caller, state, trace_id = trace::id_of(task), "task ended");
    }
}
