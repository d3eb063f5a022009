//! The connections that read. Each is opened when it is first needed.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::connection::{self, unavailable};
use super::rescue;
use crate::store::Result;
use crate::store::sql::{Row, Statement};

pub struct Readers {
    folder: PathBuf,
    /// Point reads take microseconds, which is less than handing them to a thread would.
    quick: Mutex<Option<Connection>>,
    /// One owner uses one at a time, which leaves the other for everyone else.
    slow: [Mutex<Option<Connection>>; 2],
    slow_turns: Arc<Semaphore>,
}

impl Readers {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            folder,
            quick: Mutex::default(),
            slow: Default::default(),
            slow_turns: Semaphore::new(2).into(),
        })
    }

    pub async fn query(self: &Arc<Self>, statement: Statement) -> Result<Vec<Row>> {
        if !statement.slow {
            return self.with(self.quick.lock(), |connection| connection::rows(connection, &statement));
        }
        let (readers, turn) = (Arc::clone(self), Arc::clone(&self.slow_turns).acquire_owned().await);
        let read = move || {
            let ([first, second], _turn) = (&readers.slow, turn);
            let free = first.try_lock().unwrap_or_else(|| second.lock());
            readers.with(free, |connection| connection::rows(connection, &statement))
        };
        tokio::task::spawn_blocking(read).await.map_err(unavailable)?
    }

    /// Fails unless the store has the current format.
    pub fn check_format(&self) -> Result<()> {
        self.with(self.quick.lock(), |connection| {
            connection::migration(connection, crate::store::Access::ReadOnly).map(drop)
        })
    }

    fn with<T>(
        &self,
        mut slot: MutexGuard<'_, Option<Connection>>,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        match &mut *slot {
            Some(connection) => read(connection),
            None if rescue::is_unfinished(&self.folder) => {
                Err(unavailable("the sidecar is making room on a full volume"))
            }
            None => read(slot.insert(connection::open_reader(&self.folder)?)),
        }
    }

    /// Runs `work` with every connection closed. Reads wait meanwhile.
    pub fn while_closed<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut slots: Vec<_> = self.slow.iter().chain([&self.quick]).map(Mutex::lock).collect();
        slots.iter_mut().for_each(|slot| **slot = None);
        work()
    }
}
