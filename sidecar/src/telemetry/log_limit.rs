//! Bounds the lines that callers can make the sidecar write.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;

const LINES_PER_SECOND: NonZeroU32 = NonZeroU32::MIN;
const BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();

/// For each kind of line, its limiter and how many were left out since the last one.
static KINDS: Mutex<BTreeMap<&str, (DefaultDirectRateLimiter, u64)>> = Mutex::new(BTreeMap::new());

/// Leave to write one line.
#[derive(Default)]
pub struct Line {
    /// Goes into the line, as the field `left_out`.
    pub left_out: Option<u64>,
}

/// Each kind has its own limit, so that a flood of one does not hide the others.
pub fn allow(kind: &'static str) -> Option<Line> {
    let mut kinds = KINDS.lock();
    let new = || (RateLimiter::direct(Quota::per_second(LINES_PER_SECOND).allow_burst(BURST)), 0);
    let (limiter, left_out) = kinds.entry(kind).or_insert_with(new);
    if limiter.check().is_err() {
        *left_out += 1;
        return None;
    }
    Some(Line { left_out: Some(std::mem::take(left_out)).filter(|count| *count > 0) })
}

/// `tracing::error!` for a fault that any request can run into again.
macro_rules! limited_error {
    ($($fields:tt)+) => {
        if let Some(line) = $crate::telemetry::log_limit::allow(concat!(file!(), ":", line!())) {
            tracing::error!(left_out = line.left_out, $($fields)+);
        }
    };
}
pub(crate) use limited_error;
