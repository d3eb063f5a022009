//! Chooses which waiting tasks start. The caller with the fewest running turns goes first, and equals take turns.

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use crate::machine::Task;
use crate::store::Result;
use crate::tasks::commit::Committer;

const OWNERS_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Queue {
    /// The owner who was served last. The next look begins after them.
    last_served: Mutex<Option<String>>,
}

impl Queue {
    /// Up to `room` tasks that this replica may start.
    pub async fn next(&self, committer: &Committer, room: usize) -> Result<Vec<Task>> {
        let start = self.last_served.lock().clone();
        let (mut after, mut wrapped, mut chosen) = (start.clone(), start.is_none(), Vec::new());
        loop {
            let mut owners = committer.store.waiting_owners(after.as_deref(), OWNERS_AT_ONCE).await?;
            let mut more = owners.len() == OWNERS_AT_ONCE;
            after = owners.last().cloned();
            if !more && !wrapped {
                let from_the_start = committer.store.waiting_owners(None, OWNERS_AT_ONCE).await?;
                (wrapped, more, after) = (true, from_the_start.len() == OWNERS_AT_ONCE, from_the_start.last().cloned());
                owners.extend(from_the_start.into_iter().filter(|owner| Some(owner) <= start.as_ref()));
            }
            owners.retain(|owner| chosen.iter().all(|task: &Task| task.caller.owner != *owner));
            chosen.extend(self.share_out(committer, owners, room - chosen.len()).await?);
            if !more || chosen.len() == room {
                return Ok(chosen);
            }
        }
    }

    /// Gives each slot to the owner who then has the fewest. What one of them cannot use goes to the others.
    async fn share_out(&self, committer: &Committer, owners: Vec<String>, room: usize) -> Result<Vec<Task>> {
        let running = committer.slots.by_owner();
        let share =
            |owner: String| Share { running: running.get(&*owner).copied().unwrap_or(0), owner, ..Share::default() };
        let mut shares: Vec<_> = owners.into_iter().map(share).collect();
        loop {
            for _ in shares.iter().map(|share| share.wanted).sum()..room {
                let open = shares.iter_mut().filter(|share| !share.has_no_more);
                if let Some(least) = open.min_by_key(|share| share.running + share.wanted) {
                    least.wanted += 1;
                }
            }
            let short: Vec<_> = shares.iter_mut().filter(|share| share.wanted > share.tasks.len()).collect();
            if short.is_empty() {
                break;
            }
            try_join_all(short.into_iter().map(|share| share.fetch(committer))).await?;
        }
        if let Some(last) = shares.iter().rfind(|share| !share.tasks.is_empty()) {
            *self.last_served.lock() = Some(last.owner.clone());
        }
        Ok(shares.into_iter().flat_map(|share| share.tasks).collect())
    }
}

#[derive(Default)]
struct Share {
    owner: String,
    running: usize,
    wanted: usize,
    tasks: Vec<Task>,
    has_no_more: bool,
}

impl Share {
    async fn fetch(&mut self, committer: &Committer) -> Result<()> {
        self.tasks = committer.store.ready(&self.owner, &committer.replica.name, self.wanted).await?;
        (self.has_no_more, self.wanted) = (self.tasks.len() < self.wanted, self.tasks.len());
        Ok(())
    }
}
