//! Background work: whatever the store says is owed to a task, whoever left it that way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Tasks;
use super::commit::Placement;
use crate::clock;
use crate::machine::{Change, Input, Task, Work};
use crate::store::StoreError;
use crate::telemetry::metrics;

const SWEEP_EVERY: Duration = Duration::from_millis(500);
const BATCH: usize = 256;

impl Tasks {
    pub(super) async fn work_in_background(self: Arc<Self>) {
        let notices = self.store.listen(|notice| {
            self.hub.wake(&notice.task, notice.version);
            if notice.ready {
                self.wake_scheduler.notify_one();
            }
        });
        tokio::join!(
            notices,
            self.sweep_for_ever(),
            self.start_for_ever(),
            self.expire_for_ever(),
            self.deliver_for_ever(),
            self.mind_payments_for_ever()
        );
    }

    async fn sweep_for_ever(self: &Arc<Self>) {
        let mut recover_from = Instant::now();
        loop {
            let problem = self.sweep(Instant::now() >= recover_from).await.err().map(|error| error.to_string());
            if problem.is_some() || self.replica.lease().is_none() {
                // An outage ends every lease. Whoever is back first must not take the others' contexts.
                recover_from = Instant::now() + self.replica.time_to_return();
            }
            metrics::get().store_up.set(problem.is_none().into());
            match (std::mem::replace(&mut *self.store_problem.lock(), problem.clone()), problem) {
                (None, Some(error)) => tracing::error!(error, "the store stopped answering"),
                (Some(_), None) => tracing::info!("the store answers again"),
                _ => {}
            }
            self.wake_scheduler.notify_one();
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(self: &Arc<Self>, recover: bool) -> Result<(), StoreError> {
        if recover {
            self.recover_runs().await?;
        }
        loop {
            let due = self.store.due(clock::now(), BATCH as i64).await?;
            let more = due.len() == BATCH;
            if !self.apply_each(due.into_iter().map(|task| (task, Input::Tick))).await || !more {
                break;
            }
        }
        for ids in self.hub.watched().chunks(2_000) {
            self.store.versions(ids).await?.iter().for_each(|(id, version)| self.hub.wake(id, *version));
        }
        Ok(())
    }

    /// Finds runs that are stored as running, but that nobody runs.
    async fn recover_runs(self: &Arc<Self>) -> Result<(), StoreError> {
        let Some(own) = self.replica.lease() else { return Ok(()) };
        // In this order, so that a lease taken between the two reads is not mistaken for one that ended.
        let running = self.store.running().await?;
        let live = self.store.live_leases().await?;
        let here = self.slots.task_ids();
        let mut inputs = Vec::new();
        for run in running {
            let ours = run.lease == own.token;
            if if ours { here.contains(&run.task_id) } else { live.contains(&run.lease) } {
                continue;
            }
            let task = self.store.any_task(&run.task_id).await?;
            let Some(task) = task.filter(|task| task.version == run.version && matches!(task.work, Work::Running(_)))
            else {
                continue;
            };
            if !ours {
                metrics::get().turns_lost.inc();
                inputs.push((task.clone(), Input::Lost { run: task.run }));
            } else if !self.slots.holds(&task.id, task.run) && own.holds() {
                // Had the lease ended during the reads above, the missing slot could be that of an aborted run.
                inputs.push((task.clone(), Input::NeverStarted { run: task.run }));
            }
        }
        self.apply_each(inputs).await;
        Ok(())
    }

    /// Says whether all were stored. The next sweep finds any that were not.
    async fn apply_each(self: &Arc<Self>, inputs: impl IntoIterator<Item = (Task, Input)>) -> bool {
        let updates = inputs.into_iter().map(|(task, input)| async move { self.update(task, &[input]).await.is_ok() });
        !join_all(updates).await.contains(&false)
    }

    async fn start_for_ever(self: &Arc<Self>) {
        loop {
            self.wake_scheduler.notified().await;
            // The sweep reports a store that is down, and wakes this again.
            let _ = self.start_ready().await;
        }
    }

    async fn start_ready(self: &Arc<Self>) -> Result<(), StoreError> {
        let room = self.slots.free().min(BATCH);
        if room == 0 || self.slots.is_closed() {
            return Ok(());
        }
        let ready = self.store.ready(&self.replica.name, room as i64).await?;
        self.slots.set_backlog(ready.len() == room);
        if ready.is_empty() {
            return Ok(());
        }
        // Stored work waits for an agent that is starting, and fails on one that never does.
        let presence = &self.agent.presence;
        presence.confirm().await;
        if presence.down_for().is_some_and(|down| down < self.spec.agent.idle_timeout.get()) {
            self.slots.set_backlog(false);
            return Ok(());
        }
        let placement = Placement { cleared: true, ..Placement::default() };
        let starts =
            ready.into_iter().map(|task| self.commit(Change::to(task, clock::now(), &self.rules), None, placement));
        if join_all(starts).await.iter().any(Result::is_ok) && self.slots.has_backlog() {
            self.wake_scheduler.notify_one();
        }
        Ok(())
    }

    async fn expire_for_ever(&self) {
        let retention = &self.spec.contexts.retention;
        loop {
            tokio::time::sleep((retention.get() / 4).clamp(Duration::from_millis(100), Duration::from_secs(600))).await;
            match self.store.expire(clock::now().plus(-retention.millis())).await {
                Ok(count) => metrics::get().contexts_expired.inc_by(count as u64),
                Err(error) => tracing::warn!(error = %error, "retention could not finish"),
            }
        }
    }
}
