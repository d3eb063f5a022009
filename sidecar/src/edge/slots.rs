//! The slots under `maxConnections`, and which connection gives its slot up when they are all taken.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// An ordinary request is over, or has its body read, before it can lose its slot.
const REQUEST_GRACE: Duration = Duration::from_secs(1);

/// The connections that can lose their slot. Of groups of one size, the later variant gives way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// All its requests are still sending their body, or are anonymous where callers can be known.
    Unprotected,
    Idle,
    /// No request on it has passed `auth`.
    Stranger,
}

pub struct Slots {
    limit: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    taken: usize,
    /// Each group's connections, by when they joined it.
    groups: BTreeMap<Group, BTreeMap<u64, (Instant, CancellationToken)>>,
    next_place: u64,
}

/// One connection's slot.
pub struct Slot {
    slots: Arc<Slots>,
    /// Cancelled when the slot has gone to another connection.
    pub lost: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Requests that have passed `auth`, and whose response has not ended.
    requests: usize,
    protected: usize,
    place: Option<(Group, u64)>,
}

/// Counts as one of its connection's requests until dropped.
pub struct InUse {
    slot: Arc<Slot>,
    protected: bool,
}

impl Table {
    fn join(&mut self, group: Group, lost: &CancellationToken) -> (Group, u64) {
        self.next_place += 1;
        self.groups.entry(group).or_default().insert(self.next_place, (Instant::now(), lost.clone()));
        (group, self.next_place)
    }

    fn leave(&mut self, place: Option<(Group, u64)>) {
        if let Some((group, place)) = place {
            self.groups.entry(group).or_default().remove(&place);
        }
    }

    /// Closes the oldest connection of the largest group, so that a flood of any kind mostly displaces itself.
    fn free_one(&mut self) -> Option<()> {
        let can_give_way = self.groups.iter_mut().filter(|(group, members)| {
            let oldest = members.first_key_value();
            oldest.is_some_and(|(_, (since, _))| **group != Group::Unprotected || since.elapsed() >= REQUEST_GRACE)
        });
        let (_, members) = can_give_way.max_by_key(|(_, members)| members.len())?;
        let (_, (_, lost)) = members.pop_first()?;
        lost.cancel();
        self.taken -= 1;
        Some(())
    }
}

impl Slots {
    pub fn new(limit: u32) -> Arc<Self> {
        Arc::new(Self { limit: limit as usize, table: Mutex::default() })
    }

    pub fn are_all_taken(&self) -> bool {
        self.table.lock().taken >= self.limit
    }

    /// `None` if every slot serves a caller's request.
    pub fn take(self: &Arc<Self>) -> Option<Arc<Slot>> {
        let mut table = self.table.lock();
        if table.taken >= self.limit {
            table.free_one()?;
        }
        table.taken += 1;
        let lost = CancellationToken::new();
        let state = State { place: Some(table.join(Group::Stranger, &lost)), ..State::default() };
        Some(Arc::new(Slot { slots: Arc::clone(self), lost, state: Mutex::new(state) }))
    }
}

impl Slot {
    /// For a request that has passed `auth`.
    pub fn begin_request(self: &Arc<Self>) -> InUse {
        self.change(|state| state.requests += 1);
        InUse { slot: Arc::clone(self), protected: false }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let (mut state, mut table) = (self.state.lock(), self.slots.table.lock());
        change(&mut state);
        table.leave(state.place.take());
        if state.protected == 0 && !self.lost.is_cancelled() {
            let group = if state.requests == 0 { Group::Idle } else { Group::Unprotected };
            state.place = Some(table.join(group, &self.lost));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut table = self.slots.table.lock();
        table.leave(self.state.get_mut().place);
        table.taken -= usize::from(!self.lost.is_cancelled());
    }
}

impl InUse {
    /// The connection keeps its slot for as long as this request lasts.
    pub fn protected(mut self) -> Self {
        self.slot.change(|state| state.protected += usize::from(!self.protected));
        self.protected = true;
        self
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.slot.change(|state| {
            state.requests -= 1;
            state.protected -= usize::from(self.protected);
        });
    }
}
