//! Slows a caller who moves many bytes while others are active. One thread serves requests and one writes the store,
//! so without gaps between one caller's large pieces of work, every small one would wait behind them.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const BYTES_PER_SECOND: f64 = 32.0 * 1024.0 * 1024.0;
/// How far ahead of that rate a caller may be without waiting: enough to store, send on and read back the largest upload.
const BURST: Duration = Duration::from_secs(4);
/// How long a caller counts as active after their last read or write.
const ACTIVE_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pace(Mutex<State>);

#[derive(Default)]
struct State {
    /// The last two owners who were active, and when. Whoever asks, at least one of them is someone else.
    recent: [(String, Option<Instant>); 2],
    /// When each owner will have waited for all that they have moved.
    paid_up: HashMap<(String, Account), Instant>,
}

/// Any number of listings can wait at once. They count apart, so that a run never waits behind them with its slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Account {
    Transfers,
    Listings,
}

/// Takes bytes off an account again if their wait is given up, since they were then never moved.
struct Booking<'p>(&'p Pace, Option<((String, Account), Duration)>);

impl Drop for Booking<'_> {
    fn drop(&mut self) {
        if let Some((key, cost)) = self.1.take()
            && let Some(paid_up) = self.0.0.lock().paid_up.get_mut(&key)
        {
            *paid_up = paid_up.checked_sub(cost).unwrap_or(*paid_up);
        }
    }
}

impl Pace {
    pub fn note_active(&self, owner: &str) {
        let [newest, other] = &mut self.0.lock().recent;
        if newest.0 != owner {
            std::mem::swap(newest, other);
            owner.clone_into(&mut newest.0);
        }
        newest.1 = Some(Instant::now());
    }

    /// Waits for the owner's earlier bytes, and counts these.
    pub async fn wait(&self, owner: &str, account: Account, bytes: u64) {
        let cost = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        if let Some(start) = self.book(owner, account, cost) {
            let mut booking = Booking(self, Some(((owner.into(), account), cost)));
            sleep_until(start).await;
            booking.1 = None;
        }
    }

    fn book(&self, owner: &str, account: Account, cost: Duration) -> Option<Instant> {
        let (mut state, now) = (self.0.lock(), Instant::now());
        let is_rival = |(other, seen): &(String, Option<Instant>)| {
            other != owner && seen.is_some_and(|seen| now - seen < ACTIVE_FOR)
        };
        if !state.recent.iter().any(is_rival) {
            return None;
        }
        state.paid_up.retain(|_, until| *until > now);
        let paid_up = state.paid_up.entry((owner.into(), account)).or_insert(now);
        let start = paid_up.checked_sub(BURST).filter(|start| *start > now);
        *paid_up += cost;
        start
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const PAST_THE_BURST: u64 = BYTES_PER_SECOND as u64 * (BURST.as_secs() + 1);

    async fn time_to_move(pace: &Pace, owner: &str) -> Duration {
        let since = Instant::now();
        pace.note_active(owner);
        pace.wait(owner, Account::Transfers, PAST_THE_BURST).await;
        since.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_is_slowed_only_by_their_own_bytes_and_only_beside_others() {
        let pace = Pace::default();
        for _ in 0..3 {
            assert_eq!(time_to_move(&pace, "alice").await, Duration::ZERO);
        }
        pace.note_active("bob");
        assert_eq!(time_to_move(&pace, "alice").await, Duration::ZERO);
        assert_eq!(time_to_move(&pace, "bob").await, Duration::ZERO);
        assert_eq!(time_to_move(&pace, "alice").await, Duration::from_secs(1));
        // By now bob is no longer active.
        assert_eq!(time_to_move(&pace, "alice").await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_were_given_up_and_listings_do_not_delay_a_transfer() {
        let pace = Pace::default();
        pace.note_active("bob");
        time_to_move(&pace, "alice").await;
        for account in [Account::Transfers, Account::Listings].repeat(100) {
            pace.wait("alice", account, PAST_THE_BURST).now_or_never();
        }
        assert_eq!(time_to_move(&pace, "alice").await, Duration::from_secs(1));
    }
}
