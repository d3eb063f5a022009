//! The time that is stored with tasks.

use a2a_wire::Time;

#[cfg(not(test))]
pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}

/// Follows tokio's clock, which a test can pause and advance.
#[cfg(test)]
pub fn now() -> Time {
    thread_local! {
        static BEGAN: (i64, tokio::time::Instant) = (jiff::Timestamp::now().as_millisecond(), tokio::time::Instant::now());
    }
    BEGAN.with(|(wall, instant)| Time(wall + instant.elapsed().as_millis() as i64))
}
