//! When to ask a server again.

use std::time::Duration;

use tokio::time::Instant;

/// A wait that starts short and doubles, up to a limit. It is due at once when new.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    due: Option<Instant>,
    streak: u32,
}

impl Pace {
    pub fn remaining(&self) -> Duration {
        self.due.map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()))
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_zero()
    }

    /// How often it has backed off since it last settled.
    pub fn streak(&self) -> u32 {
        self.streak
    }

    pub fn settle(&mut self, interval: Duration) {
        *self = Self { due: Instant::now().checked_add(interval), streak: 0 };
    }

    /// Waits an eighth of `interval`, and twice as long each time, up to `limit` times `interval`.
    pub fn back_off(&mut self, interval: Duration, limit: u32) {
        let wait = (interval / 8).saturating_mul(2_u32.saturating_pow(self.streak)).min(interval.saturating_mul(limit));
        // Agents that failed together should not all come back together.
        self.due = Instant::now().checked_add(wait.mul_f64(rand::random_range(0.8..1.0)));
        self.streak = self.streak.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_limit() {
        let (mut pace, hour) = (Pace::default(), Duration::from_secs(3600));
        assert!(pace.is_due());
        for hours in [1, 2, 4, 8].into_iter().chain([16; 40]) {
            pace.back_off(8 * hour, 2);
            assert!((hours * hour * 3 / 4..=hours * hour).contains(&pace.remaining()));
        }
    }
}
