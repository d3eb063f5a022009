//! Keeps one owner's reads from taking every connection. Their backlog queues here, and not ahead of others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Result, StoreError};

const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct FairReads {
    per_owner: usize,
    owners: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Forgets the owner when their last read ends or is dropped.
struct Reading<'a>(&'a FairReads, &'a str, Arc<Semaphore>);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let mut owners = self.0.owners.lock();
        if Arc::strong_count(&self.2) == 2 {
            owners.remove(self.1);
        }
    }
}

impl FairReads {
    pub fn new(per_owner: usize) -> Self {
        Self { per_owner, owners: Mutex::default() }
    }

    pub async fn run<T>(&self, owner: &str, read: impl Future<Output = Result<T>>) -> Result<T> {
        let new = || Arc::new(Semaphore::new(self.per_owner));
        let reading = Reading(self, owner, Arc::clone(self.owners.lock().entry(owner.into()).or_insert_with(new)));
        let busy = |_| StoreError::Unavailable("this caller has too many reads waiting".into());
        let _permit = tokio::time::timeout(LONGEST_WAIT, reading.2.acquire()).await.map_err(busy)?;
        read.await
    }
}
