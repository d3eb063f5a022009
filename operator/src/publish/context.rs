use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::Client;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;

use super::backoff::Backoff;
use super::http::ClientCache;
use super::listing;
use super::policy::Policy;
use crate::resource::A2AAgent;
use crate::runtime::metrics::Metrics;

/// What all reconciles of the publishing controller share.
pub struct Context {
    pub client: Client,
    pub policy: Policy,
    pub metrics: Arc<Metrics>,
    pub clients: ClientCache,
    pub rate_limits: listing::RateLimits,
    /// The agents of each watched namespace.
    pub agents: Vec<Store<A2AAgent>>,
    /// The indexes in `agents` of the watches that do not have their first list yet.
    pub unlisted: Mutex<BTreeSet<usize>>,
    /// By the agent's uid. They are lost on a restart, which only makes the next checks come early.
    pub schedules: Mutex<BTreeMap<String, Schedule>>,
}

/// When each of an agent's checks is next due.
#[derive(Clone, Default)]
pub struct Schedule {
    /// The agent's generation and readiness. When either changes, the checks are due again.
    pub made_for: (Option<i64>, bool),
    pub proof: Backoff,
    pub listing: listing::Schedule,
}
