//! Bounds the bytes that work of one kind holds in memory at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Anything up to this is bounded well enough by the limits on connections and turns.
pub const SMALL: u64 = 16 * 1024;
pub const MEDIUM: u64 = 1024 * 1024;

pub struct Budget {
    shared: Pools,
    bytes_per_owner: u64,
    by_owner: Mutex<HashMap<String, Arc<Pools>>>,
}

/// Medium and large holdings queue apart, so a few huge ones cannot hold up ordinary traffic.
struct Pools {
    medium: Pool,
    large: Pool,
}

struct Pool {
    kib: u32,
    permits: Arc<Semaphore>,
}

/// Bytes held until this is dropped.
#[derive(Debug, Default)]
pub struct Permit(Vec<OwnedSemaphorePermit>);

impl Permit {
    pub fn is_held(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

fn kib(bytes: u64) -> u32 {
    u32::try_from(bytes.div_ceil(1024)).unwrap_or(u32::MAX)
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { shared: Pools::new(bytes), bytes_per_owner: bytes / 2, by_owner: Mutex::default() }
    }

    /// Waits within the owner's own half first, so that their backlog does not queue ahead of other owners.
    pub async fn take(&self, owner: &str, bytes: u64) -> Permit {
        if bytes <= SMALL {
            return Permit::default();
        }
        let own = {
            let mut by_owner = self.by_owner.lock();
            by_owner.retain(|_, own| Arc::strong_count(own) > 1 || own.is_in_use());
            Arc::clone(by_owner.entry(owner.into()).or_insert_with(|| Arc::new(Pools::new(self.bytes_per_owner))))
        };
        own.take(bytes).await.and(self.shared.take(bytes).await)
    }
}

impl Pools {
    fn new(bytes: u64) -> Self {
        let pool = |kib| Pool { kib, permits: Arc::new(Semaphore::new(kib as usize)) };
        Self { medium: pool(kib(bytes / 4)), large: pool(kib(bytes)) }
    }

    /// Waits in turn. More than the whole budget is granted too, but only alone.
    async fn take(&self, bytes: u64) -> Permit {
        let pool = match bytes {
            0..=SMALL => return Permit::default(),
            _ if bytes <= MEDIUM => &self.medium,
            _ => &self.large,
        };
        Permit(Arc::clone(&pool.permits).acquire_many_owned(kib(bytes).min(pool.kib)).await.into_iter().collect())
    }

    /// Whether any permit is held or awaited.
    fn is_in_use(&self) -> bool {
        [&self.medium, &self.large].iter().any(|pool| Arc::strong_count(&pool.permits) > 1)
    }
}
