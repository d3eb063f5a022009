//! The runs on this replica, and the limit on their number.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub struct Slots {
    limit: usize,
    /// The owner of each run, by its task's id and its number.
    taken: Mutex<HashMap<(String, u32), Arc<str>>>,
    /// Tasks wait for a slot, and new ones must not overtake them.
    backlog: AtomicBool,
    closed: AtomicBool,
    /// Asks the scheduler to look for ready tasks now.
    pub wake_scheduler: Arc<Notify>,
    emptied: Notify,
}

pub struct Slot {
    slots: Arc<Slots>,
    run: (String, u32),
}

impl Slots {
    pub fn new(limit: usize, wake_scheduler: Arc<Notify>) -> Self {
        Self {
            limit,
            taken: Mutex::default(),
            backlog: false.into(),
            closed: false.into(),
            wake_scheduler,
            emptied: Notify::new(),
        }
    }

    pub fn take(self: &Arc<Self>, task_id: &str, run: u32, owner: &str) -> Option<Slot> {
        let mut taken = self.taken.lock();
        if self.is_closed() {
            return None;
        }
        if taken.len() >= self.limit {
            self.set_backlog(true);
            return None;
        }
        let run = (task_id.to_owned(), run);
        taken.insert(run.clone(), owner.into()).is_none().then(|| Slot { slots: Arc::clone(self), run })
    }

    pub fn holds(&self, task_id: &str, run: u32) -> bool {
        self.taken.lock().contains_key(&(task_id.to_owned(), run))
    }

    pub fn task_ids(&self) -> HashSet<String> {
        self.taken.lock().keys().map(|(task_id, _)| task_id.clone()).collect()
    }

    /// How many slots each owner has.
    pub fn by_owner(&self) -> HashMap<Arc<str>, usize> {
        let mut counts = HashMap::new();
        self.taken.lock().values().for_each(|owner| *counts.entry(Arc::clone(owner)).or_default() += 1);
        counts
    }

    pub fn is_idle(&self) -> bool {
        self.taken.lock().is_empty()
    }

    pub fn free(&self) -> usize {
        self.limit.saturating_sub(self.taken.lock().len())
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.load(Relaxed)
    }

    pub fn set_backlog(&self, backlog: bool) {
        self.backlog.store(backlog, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Gives out no more slots, not even to a start that was already decided on, and waits for those that are taken.
    pub async fn close(&self) {
        self.closed.store(true, Relaxed);
        while !self.taken.lock().is_empty() {
            self.emptied.notified().await;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut taken = self.slots.taken.lock();
        taken.remove(&self.run);
        if taken.is_empty() {
            self.slots.emptied.notify_one();
        }
        if self.slots.has_backlog() {
            self.slots.wake_scheduler.notify_one();
        }
    }
}
