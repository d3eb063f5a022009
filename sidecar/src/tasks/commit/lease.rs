//! This replica's lease. Runs stop before it can lapse, and writes under a lapsed one are refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::store::{Store, StoreError};

/// The part of a lease that its holder relies on.
const SAFE_PART: f32 = 0.85;
const IDLE_RENEWAL: Duration = Duration::from_secs(5);

pub struct Replica {
    /// Outlives leases and sidecar restarts, as the agent's memory does.
    pub name: String,
    /// `None` under SQLite, whose file lock lasts as long as the process.
    length: Option<Duration>,
    lease: ArcSwapOption<Lease>,
    draining: AtomicBool,
    renew_now: Notify,
    left: CancellationToken,
}

pub struct Lease {
    pub token: String,
    pub ended: CancellationToken,
    /// By our own clock, and ahead of the moment when others may take over.
    safe_until: Mutex<Option<Instant>>,
}

impl Lease {
    /// Asks the clock too: a process that was frozen wakes before its timers fire.
    pub fn holds(&self) -> bool {
        !self.ended.is_cancelled() && self.safe_until.lock().is_none_or(|until| Instant::now() < until)
    }
}

impl Replica {
    pub async fn join(store: &Store, name: String, length: Option<Duration>) -> Result<Self, StoreError> {
        let replica = Self {
            name,
            length,
            lease: ArcSwapOption::empty(),
            draining: AtomicBool::new(false),
            renew_now: Notify::new(),
            left: CancellationToken::new(),
        };
        replica.take_lease(store).await?;
        Ok(replica)
    }

    pub fn lease(&self) -> Option<Arc<Lease>> {
        self.lease.load_full().filter(|lease| lease.holds())
    }

    fn safe_until(&self) -> Option<Instant> {
        self.length.map(|length| Instant::now() + length.mul_f32(SAFE_PART))
    }

    async fn take_lease(&self, store: &Store) -> Result<(), StoreError> {
        let (token, safe_until) = (format!("{:016x}", rand::random::<u64>()), self.safe_until());
        store.take_lease(&self.name, &token, self.length.unwrap_or_default()).await?;
        self.lease.store(Some(Arc::new(Lease {
            token,
            ended: CancellationToken::new(),
            safe_until: Mutex::new(safe_until),
        })));
        Ok(())
    }

    fn pause(&self) -> Duration {
        (self.length.unwrap_or_default() / 6).min(Duration::from_secs(1))
    }

    /// How long a live replica may need to take a lease once the database is back.
    pub fn time_to_return(&self) -> Duration {
        self.pause() * 5
    }

    /// Renews the lease, and takes a new one whenever it has ended, until this replica leaves.
    pub async fn keep(&self, store: &Store, is_idle: impl Fn() -> bool) {
        if let Some(length) = self.length {
            self.left.run_until_cancelled(self.renew_and_retake(store, length, &is_idle)).await;
        }
    }

    async fn renew_and_retake(&self, store: &Store, length: Duration, is_idle: &impl Fn() -> bool) {
        loop {
            if let Some(lease) = self.lease.load_full() {
                self.renew_until_it_ends(store, &lease, length, is_idle).await;
                tracing::warn!("the lease ended; aborting this replica's turns");
                self.lease.store(None);
                lease.ended.cancel();
            }
            match self.take_lease(store).await {
                Ok(()) => tracing::info!("took a new lease"),
                Err(_) => tokio::time::sleep(self.pause()).await,
            }
        }
    }

    async fn renew_until_it_ends(&self, store: &Store, lease: &Lease, length: Duration, is_idle: &impl Fn() -> bool) {
        while let Some(deadline) = { *lease.safe_until.lock() }.filter(|_| lease.holds()) {
            let renewal = async {
                // A running turn needs all of the lease to outlast an outage. With none, renewing less often will do.
                let needed_at = deadline - length.mul_f32(SAFE_PART) + (length / 6).min(IDLE_RENEWAL);
                while tokio::time::timeout(self.pause(), self.renew_now.notified()).await.is_err()
                    && is_idle()
                    && Instant::now() < needed_at
                {}
                let safe_until = self.safe_until();
                store.renew_lease(&lease.token, length, self.draining.load(Relaxed)).await.map(|()| safe_until)
            };
            match tokio::time::timeout_at(deadline, renewal).await {
                // A run that saw the lease lapse has stopped, so a late renewal must not revive it.
                Ok(Ok(safe_until)) if lease.holds() => *lease.safe_until.lock() = safe_until,
                Ok(Err(StoreError::Unavailable(_))) => {}
                _ => return,
            }
        }
    }

    /// Frees this replica's contexts to move to others.
    pub fn announce_draining(&self) {
        self.draining.store(true, Relaxed);
        self.renew_now.notify_one();
    }

    pub async fn leave(&self, store: &Store) {
        self.left.cancel();
        if let Some(lease) = self.lease.swap(None) {
            lease.ended.cancel();
            // If this fails, the lease lapses by itself.
            let _ = tokio::time::timeout(Duration::from_secs(1), store.release_lease(&lease.token)).await;
        }
    }
}
