use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Client;
use kube::runtime::reflector::Store;

use super::cache::Cache;
use super::inputs::Inputs;
use super::live::Live;
use super::payees::Payees;
use crate::build::{Kind, Settings};
use crate::resource::A2AAgent;
use crate::runtime::metrics::Metrics;
use crate::status::PodState;

/// What the reconciles of one watched namespace, or of the whole cluster, share.
pub struct Context {
    pub client: Client,
    pub http: reqwest::Client,
    pub settings: Settings,
    pub metrics: Arc<Metrics>,
    pub agents: Store<A2AAgent>,
    pub children: BTreeMap<Kind, Cache<Live>>,
    pub pods: Cache<PodState>,
    pub inputs: Inputs,
    pub payees: Arc<Payees>,
}

impl Context {
    pub fn count_write(&self, kind: &str) {
        self.metrics.writes.with_label_values(&[kind]).inc();
    }
}
