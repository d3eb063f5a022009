//! Delivers each task's log to its webhooks: in order, and at least once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use a2a_spec::A2AAgentSpec;
use anyhow::ensure;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Tasks;
use super::replica::Lease;
use crate::clock;
use crate::egress::{self, Guard};
use crate::limits::budget::{Budget, Permit, SMALL};
use crate::machine::{Event, Task};
use crate::store::{Outbox, StoreError};
use crate::telemetry::metrics;
use a2a_wire::v03::V03;
use a2a_wire::{PushConfig, StreamItem};

const MAX_DELIVERIES: usize = 512;
/// For one caller, and for their webhooks at one origin, so that dead ones cannot take up all deliveries.
const LANE_LIMITS: [usize; 2] = [64, 8];
const TIMEOUT: Duration = Duration::from_secs(10);
/// With the pause doubling from half a second to half an hour, about nine hours.
const MAX_FAILURES: i64 = 30;
const LONGEST_PAUSE_MS: i64 = 30 * 60 * 1000;

pub struct Deliveries {
    pub guard: Guard,
    pub wake: Notify,
    /// The lane of each delivery in progress, by task and webhook id.
    active: Mutex<HashMap<(String, String), String>>,
    memory: Budget,
    /// Callers with a large delivery in progress. Each has one at a time.
    heavy: Mutex<HashSet<String>>,
}

struct Heavy<'d>(&'d Deliveries, String);

impl Drop for Heavy<'_> {
    fn drop(&mut self) {
        self.0.heavy.lock().remove(&self.1);
    }
}

/// Counts one more delivery in the lane, if every part of it has room.
fn take_room(room: &mut HashMap<String, usize>, lane: &str) -> bool {
    let fits = lane.split(' ').all(|part| room.get(part) != Some(&0));
    for (part, limit) in lane.split(' ').zip(LANE_LIMITS).filter(|_| fits) {
        *room.entry(part.into()).or_insert(limit) -= 1;
    }
    fits
}

impl Deliveries {
    pub fn new(spec: &A2AAgentSpec) -> Self {
        let memory = Budget::new(spec.limits.max_bytes_in_flight / 2);
        Self {
            guard: Guard::new(&spec.egress.allowed_hosts),
            wake: Notify::new(),
            active: Mutex::default(),
            heavy: Mutex::default(),
            memory,
        }
    }

    /// How many more deliveries each part of a busy lane has room for.
    fn lane_room(&self) -> HashMap<String, usize> {
        let mut room = HashMap::new();
        for lane in self.active.lock().values() {
            take_room(&mut room, lane);
        }
        room
    }

    /// `None` if the caller already has a large delivery in progress.
    async fn reserve(&self, lane: &str, bytes: u64) -> Option<(Option<Heavy<'_>>, Permit)> {
        let caller = lane.split(' ').next().unwrap_or_default();
        let heavy = if bytes > SMALL {
            Some(self.heavy.lock().insert(caller.into()).then(|| Heavy(self, caller.into()))?)
        } else {
            None
        };
        Some((heavy, self.memory.take(bytes).await))
    }

    async fn post(&self, config: &PushConfig, v03: bool, body: Vec<u8>) -> anyhow::Result<()> {
        let mut request = self.guard.request(http::Method::POST, config.url.parse()?)?.timeout(TIMEOUT).body(body);
        request = request.header(CONTENT_TYPE, if v03 { "application/json" } else { "application/a2a+json" });
        if let Some((scheme, credentials)) =
            config.authentication.as_ref().and_then(|given| Some((&given.scheme, given.credentials.as_ref()?)))
        {
            request = request.header(AUTHORIZATION, format!("{scheme} {credentials}"));
        }
        if let Some(token) = &config.token {
            // The official SDKs disagree on the name.
            request = request.header("x-a2a-notification-token", token).header("a2a-notification-token", token);
        }
        let status = request.send().await.map_err(egress::without_url)?.status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}

impl Tasks {
    pub(super) async fn deliver_for_ever(self: &Arc<Self>) {
        if !self.spec.push_notifications.enabled {
            return;
        }
        loop {
            let _ = tokio::time::timeout(Duration::from_millis(500), self.outbox.wake.notified()).await;
            // The sweep reports a store that is down.
            let _ = self.start_deliveries().await;
        }
    }

    async fn start_deliveries(self: &Arc<Self>) -> Result<(), StoreError> {
        let Some(lease) = self.replica.lease() else { return Ok(()) };
        let mut room = self.outbox.lane_room();
        let full: Vec<&str> = room.iter().filter(|(_, room)| **room == 0).map(|(part, _)| part.as_str()).collect();
        let limit = self.outbox.active.lock().len() + 64;
        for outbox in self.store.due_webhooks(clock::now(), &lease.token, &full.join(" "), limit as i64).await? {
            let key = (outbox.config.task_id.clone(), outbox.config.id.clone());
            let mut active = self.outbox.active.lock();
            if active.len() >= MAX_DELIVERIES || active.contains_key(&key) || !take_room(&mut room, &outbox.lane) {
                continue;
            }
            active.insert(key.clone(), outbox.lane.clone());
            // More may be waiting behind the ones that were read.
            self.outbox.wake.notify_one();
            let (tasks, lease) = (Arc::clone(self), Arc::clone(&lease));
            tokio::spawn(async move {
                let ended = lease.ended.run_until_cancelled(tasks.deliver(outbox, &lease)).await;
                if matches!(ended, Some(Err(StoreError::Unavailable(_)))) {
                    // A store that reads but cannot write would offer this webhook again at once.
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                tasks.outbox.active.lock().remove(&key);
                if matches!(ended, Some(Ok(()))) {
                    tasks.outbox.wake.notify_one();
                }
            });
        }
        Ok(())
    }

    /// Delivers what is there. A conflict means that the webhook was edited or deleted meanwhile.
    async fn deliver(&self, mut outbox: Outbox, lease: &Lease) -> Result<(), StoreError> {
        self.store.claim_webhook(&mut outbox, &lease.token).await?;
        let task = self.store.any_task(&outbox.config.task_id).await?.ok_or(StoreError::Conflict)?;
        let count = |outcome| metrics::get().webhook_deliveries.with_label_values(&[outcome]).inc();
        loop {
            let reading = self.reads.take(task.size).await;
            let Some((version, events)) = self.store.next_events(&task, outbox.delivered).await? else { break };
            let bodies = self.bodies(&task, version, events, outbox.v03).await?;
            // The caller's uploads are not sent, so a slow webhook need not hold memory for them.
            drop(reading);
            let bytes = bodies.iter().map(|body| body.len() as u64).sum();
            let Some(_reserved) = self.outbox.reserve(&outbox.lane, bytes).await else {
                return self.store.save_webhook(&mut outbox, &lease.token, Some(clock::now().plus(500))).await;
            };
            let posts = !bodies.is_empty();
            for body in bodies.into_iter().skip(usize::try_from(outbox.sent).unwrap_or(0)) {
                let Err(error) = self.outbox.post(&outbox.config, outbox.v03, body).await else {
                    count("delivered");
                    (outbox.sent, outbox.failures) = (outbox.sent + 1, 0);
                    continue;
                };
                outbox.failures += 1;
                let given_up = outbox.failures >= MAX_FAILURES;
                count(if given_up { "abandoned" } else { "failed" });
                tracing::warn!(
                    task_id = task.id,
                    failures = outbox.failures,
                    given_up,
                    error = format!("{error:#}"),
                    "a webhook failed"
                );
                if given_up {
                    (outbox.delivered, outbox.sent, outbox.failures) = (task.version, 0, 0);
                }
                let pause = (250_i64 << outbox.failures.min(20)).min(LONGEST_PAUSE_MS);
                return self.store.save_webhook(&mut outbox, &lease.token, Some(clock::now().plus(pause))).await;
            }
            (outbox.delivered, outbox.sent) = (version, 0);
            if posts && version < task.version {
                self.store.save_webhook(&mut outbox, &lease.token, None).await?;
            }
        }
        self.store.save_webhook(&mut outbox, &lease.token, Some(clock::now())).await
    }

    /// What to post for one version: each update, or for 0.3, the task as of each status.
    async fn bodies(
        &self,
        task: &Task,
        version: i64,
        events: Vec<Event>,
        v03: bool,
    ) -> Result<Vec<Vec<u8>>, StoreError> {
        let mut bodies = Vec::new();
        for event in events {
            match event.into_update(task, |_| false) {
                Some(StreamItem::StatusUpdate { status, .. }) if v03 => {
                    let mut view =
                        self.store.view(&Task { version, status, long_status: false, ..task.clone() }).await?;
                    view.history.clear();
                    bodies.push(a2a_wire::to_vec(&V03(&view)));
                }
                Some(update) if !v03 => bodies.push(a2a_wire::to_vec(&update)),
                _ => {}
            }
        }
        Ok(bodies)
    }
}
