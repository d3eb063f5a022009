//! Runs the state machine against the store and the agent. Bindings call in here, and nowhere else.
//!
//! Every change goes one way: read the task, apply inputs, store the next version if nobody else has,
//! and only then tell watchers or start a run.

mod commit;
mod finished;
mod follow;
mod hub;
mod outbox;
mod paying;
mod read;
mod replica;
mod reports;
mod run;
mod scheduler;
mod send;
mod slots;
mod webhooks;

use std::sync::Arc;

use a2a_spec::{A2AAgentSpec, OnTurnLost};
pub use follow::{Follower, Held};
use parking_lot::Mutex;
pub use read::{Listing, Page};
pub use send::Sending;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::limits::budget::Budget;
use crate::machine::Rules;
use crate::payments::Payments;
use crate::store::{Store, StoreError};
use crate::turn::Agent;
use a2a_wire::{Error, ErrorKind};

pub struct Tasks {
    spec: Arc<A2AAgentSpec>,
    rules: Rules,
    store: Store,
    agent: Arc<Agent>,
    payments: Option<Arc<Payments>>,
    settlements: tokio_util::task::TaskTracker,
    outbox: outbox::Deliveries,
    hub: Arc<hub::Hub>,
    finished: finished::Finished,
    replica: replica::Replica,
    slots: Arc<slots::Slots>,
    /// Memory for tasks being read for callers, and for turns being handed to the agent.
    reads: Budget,
    turns: Budget,
    /// Asks the scheduler to look for ready tasks now.
    wake_scheduler: Arc<Notify>,
    store_problem: Mutex<Option<String>>,
    /// Cancelled when the process is about to stop, which ends every wait on a task.
    closing: CancellationToken,
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let id = format!("{:016x}", rand::random::<u64>());
        tracing::error!(support_id = id, error = %error, "the store failed a request");
        match error {
            StoreError::Unusable(_) => Self::new(ErrorKind::Internal, format!("Internal error. Support id: {id}")),
            _ => Self::unavailable(format!(
                "The task store is unavailable. Retry with the same messageId. Support id: {id}"
            )),
        }
    }
}

impl Tasks {
    /// Takes a lease under the name `replica`, and starts the background work.
    pub async fn start(
        spec: Arc<A2AAgentSpec>,
        store: Store,
        agent: Arc<Agent>,
        payments: Option<Arc<Payments>>,
        replica: String,
        wake: Arc<Notify>,
    ) -> Result<Arc<Self>, StoreError> {
        let rules = Rules {
            input_timeout_ms: spec.agent.input_timeout.millis(),
            retry_lost_turns: spec.agent.on_turn_lost == OnTurnLost::Retry,
            max_transcript_bytes: spec.agent.max_transcript_bytes,
            max_task_bytes: spec.max_body_bytes() + spec.agent.max_reply_bytes,
            failure_text: spec.failure_text.clone(),
        };
        let lease_length = spec.storage.postgres.as_ref().map(|postgres| postgres.lease.get());
        let tasks = Arc::new(Self {
            rules,
            replica: replica::Replica::join(&store, replica, lease_length).await?,
            store,
            agent,
            payments,
            settlements: Default::default(),
            outbox: outbox::Deliveries::new(&spec),
            hub: Arc::default(),
            finished: finished::Finished::new(spec.contexts.retention.millis()),
            slots: Arc::new(slots::Slots::new(spec.agent.max_concurrent_turns as usize, Arc::clone(&wake))),
            reads: Budget::new(spec.limits.max_bytes_in_flight),
            turns: Budget::new(spec.limits.max_bytes_in_flight),
            wake_scheduler: wake,
            store_problem: Mutex::new(None),
            closing: CancellationToken::new(),
            spec,
        });
        tokio::spawn(tasks.closing.clone().run_until_cancelled_owned(Arc::clone(&tasks).work_in_background()));
        // Turns can run until the very end, and so must the lease.
        let holder = Arc::clone(&tasks);
        tokio::spawn(async move { holder.replica.keep(&holder.store).await });
        Ok(tasks)
    }

    /// Why the store cannot serve now.
    pub fn store_problem(&self) -> Option<String> {
        let no_lease = || self.replica.lease().is_none().then(|| "this replica has lost its lease".to_owned());
        self.store_problem.lock().clone().or_else(no_lease)
    }

    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Starts no more turns, and returns when the running ones have ended.
    pub async fn drain(&self) {
        self.replica.announce_draining();
        self.slots.close().await;
        self.settlements.close();
        self.settlements.wait().await;
    }

    /// Ends every wait on a task, so that its request can be answered.
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Aborts what still runs, and lets other replicas take over at once.
    pub async fn leave(&self) {
        self.replica.leave(&self.store).await;
    }
}
