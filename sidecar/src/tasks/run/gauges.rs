//! Keeps the figures about the store up to date: its space, and the tasks that wait in it.

use std::time::Duration;

use a2a_spec::{StoreLevel, StoreStatus};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{Result, Store};
use crate::telemetry::metrics;

/// On PostgreSQL the size takes a query.
const SHARED_SIZE_EVERY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Gauges(Mutex<Option<(Instant, StoreStatus)>>);

impl Gauges {
    pub fn store_status(&self) -> Option<StoreStatus> {
        self.0.lock().as_ref().map(|(_, status)| status.clone())
    }

    pub async fn refresh(&self, store: &Store, any_waiting: bool) -> Result<()> {
        let metrics = metrics::get();
        metrics.tasks_waiting.set(if any_waiting { store.waiting().await? } else { 0 });
        if store.is_shared() && self.0.lock().as_ref().is_some_and(|(read, _)| read.elapsed() < SHARED_SIZE_EVERY) {
            return Ok(());
        }
        let status = store.status().await?;
        metrics.store_size.set(status.size_bytes.cast_signed());
        for (gauge, bytes) in
            [(&metrics.store_free, status.free_bytes), (&metrics.store_capacity, status.capacity_bytes)]
        {
            bytes.inspect(|bytes| gauge.with_label_values::<&str>(&[]).set(bytes.cast_signed()));
        }
        let (level, free_bytes) = (status.level, status.free_bytes);
        let before = self.0.lock().replace((Instant::now(), status)).map(|(_, before)| before.level);
        match level {
            _ if level <= before.unwrap_or_default() => {}
            StoreLevel::Ok | StoreLevel::Low => tracing::warn!(free_bytes, "the volume is running out of space"),
            StoreLevel::NearlyFull => {
                tracing::warn!(free_bytes, "the volume is nearly full; the callers who hold most are refused")
            }
            StoreLevel::Full => tracing::error!(free_bytes, "the volume is full; new tasks are refused"),
        }
        Ok(())
    }
}
