//! Shares deliveries out between callers. A webhook's lane is two digests: of its caller, and of its origin.

use std::collections::{HashMap, HashSet};

use a2a_spec::A2AAgentSpec;
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::limits::budget::{Budget, Permit, SMALL};

/// For one caller, and for their webhooks at one origin, so that dead ones cannot take up all deliveries.
const LANE_LIMITS: [usize; 2] = [64, 8];

pub struct Lanes {
    /// The lane of each delivery in progress, by task and webhook id.
    pub active: Mutex<HashMap<(String, String), String>>,
    memory: Budget,
    /// Callers with a large delivery in progress. Each has one at a time.
    large: Mutex<HashSet<String>>,
}

pub struct LargeDelivery<'d>(&'d Lanes, String);

impl Drop for LargeDelivery<'_> {
    fn drop(&mut self) {
        self.0.large.lock().remove(&self.1);
    }
}

/// Counts one more delivery in the lane, if every part of it has room.
pub fn take_room(room: &mut HashMap<String, usize>, lane: &str) -> bool {
    let fits = lane.split(' ').all(|part| room.get(part) != Some(&0));
    for (part, limit) in lane.split(' ').zip(LANE_LIMITS).filter(|_| fits) {
        *room.entry(part.into()).or_insert(limit) -= 1;
    }
    fits
}

impl Lanes {
    pub fn new(spec: &A2AAgentSpec) -> Self {
        let memory = Budget::new(spec.limits.max_bytes_in_flight / 2);
        Self { active: Mutex::default(), large: Mutex::default(), memory }
    }

    /// How many more deliveries each part of a busy lane has room for.
    pub fn room(&self) -> HashMap<String, usize> {
        let mut room = HashMap::new();
        for lane in self.active.lock().values() {
            take_room(&mut room, lane);
        }
        room
    }

    /// `None` if the caller already has a large delivery in progress, or there is no room. It does not wait for
    /// room, since the bodies are in memory already.
    pub fn reserve(&self, lane: &str, bytes: u64) -> Option<(Option<LargeDelivery<'_>>, Permit)> {
        let caller = lane.split(' ').next().unwrap_or_default();
        let large = if bytes > SMALL {
            Some(self.large.lock().insert(caller.into()).then(|| LargeDelivery(self, caller.into()))?)
        } else {
            None
        };
        Some((large, self.memory.take(caller, bytes).now_or_never()?))
    }
}
