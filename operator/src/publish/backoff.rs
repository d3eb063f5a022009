//! When to ask a server again.

use std::time::Duration;

use tokio::time::Instant;

/// A wait that starts short and doubles, up to a limit. It is due at once when new.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    due: Option<Instant>,
    attempts: u32,
}

impl Backoff {
    pub fn remaining(&self) -> Duration {
        self.due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()))
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_zero()
    }

    /// How often it has backed off since the last reset.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Ends the backoff, and waits `interval`.
    pub fn reset(&mut self, interval: Duration) {
        *self = Self { due: Instant::now().checked_add(interval), attempts: 0 };
    }

    /// Waits an eighth of `interval`, and twice as long each time, up to `limit` times `interval`.
    pub fn back_off(&mut self, interval: Duration, limit: u32) {
        let wait =
            (interval / 8).saturating_mul(2_u32.saturating_pow(self.attempts)).min(interval.saturating_mul(limit));
        // Jitter, so that agents that failed together do not all retry together.
        self.due = Instant::now().checked_add(wait.mul_f64(rand::random_range(0.8..1.0)));
        self.attempts = self.attempts.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_limit() {
        let (mut backoff, hour) = (Backoff::default(), Duration::from_secs(3600));
        assert!(backoff.is_due());
        for hours in [1, 2, 4, 8].into_iter().chain([16; 40]) {
            backoff.back_off(8 * hour, 2);
            assert!((hours * hour * 3 / 4..=hours * hour).contains(&backoff.remaining()));
        }
    }
}
