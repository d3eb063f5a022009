//! Bounds the bytes that work of one kind holds in memory at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Anything up to this is bounded well enough by the limits on connections and turns.
pub const SMALL: u64 = 16 * 1024;
pub const MEDIUM: u64 = 1024 * 1024;

/// Medium and large holdings queue apart, so a few huge ones cannot hold up ordinary traffic.
pub struct Budget {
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
        let pool = |kib| Pool { kib, permits: Arc::new(Semaphore::new(kib as usize)) };
        Self { medium: pool(kib(bytes / 4)), large: pool(kib(bytes)) }
    }

    /// Waits in turn. More than the whole budget is granted too, but only alone.
    pub async fn take(&self, bytes: u64) -> Permit {
        let pool = match bytes {
            0..=SMALL => return Permit::default(),
            _ if bytes <= MEDIUM => &self.medium,
            _ => &self.large,
        };
        Permit(Arc::clone(&pool.permits).acquire_many_owned(kib(bytes).min(pool.kib)).await.into_iter().collect())
    }

    /// Whether any permit is held or awaited.
    pub fn is_in_use(&self) -> bool {
        [&self.medium, &self.large].iter().any(|pool| Arc::strong_count(&pool.permits) > 1)
    }
}
