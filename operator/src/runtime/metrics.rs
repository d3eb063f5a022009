//! The operator's own metrics, and the port that serves them.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::resource::A2AAgent;

pub struct Metrics {
    pub reconciles: IntCounterVec,
    pub reconcile_seconds: Histogram,
    pub writes: IntCounterVec,
    pub watch_errors: IntCounterVec,
    pub leader: IntGauge,
    /// Read at each scrape, so that a deleted agent leaves no series behind.
    pub agents: Mutex<Vec<Store<A2AAgent>>>,
    registry: Registry,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, label: &str| {
            let counter = IntCounterVec::new(Opts::new(name, help), &[label])?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        let reconciles = counter("a2a_operator_reconciles_total", "Reconciles, by result: ok or error.", "result")?;
        let writes =
            counter("a2a_operator_writes_total", "Write requests to the API server, except for leases.", "kind")?;
        let watch_errors = counter("a2a_operator_watch_errors_total", "Failed lists and watches.", "kind")?;
        // Created at zero, because an alert on `increase` would miss the first error of a new series.
        watch_errors.with_label_values(&[a2a_spec::KIND]);
        for result in ["ok", "error"] {
            reconciles.with_label_values(&[result]);
        }
        let reconcile_seconds = Histogram::with_opts(HistogramOpts::new(
            "a2a_operator_reconcile_duration_seconds",
            "Time of a reconcile.",
        ))?;
        let leader = IntGauge::new("a2a_operator_leader", "1 on the replica that reconciles.")?;
        registry.register(Box::new(reconcile_seconds.clone()))?;
        registry.register(Box::new(leader.clone()))?;
        Ok(Self { reconciles, reconcile_seconds, writes, watch_errors, leader, agents: Mutex::default(), registry })
    }

    fn render(&self) -> prometheus::Result<String> {
        let options =
            Opts::new("a2a_operator_agent_condition", "1 while a condition of an A2AAgent is True, 0 while False.");
        let conditions = IntGaugeVec::new(options, &["agent_namespace", "agent", "condition", "reason"])?;
        for agent in self.agents.lock().iter().flat_map(Store::state) {
            for condition in agent.status.conditions.iter().filter(|condition| condition.status != "Unknown") {
                let labels =
                    [&agent.namespace().unwrap_or_default(), &agent.name_any(), &condition.type_, &condition.reason];
                conditions.with_label_values(&labels).set((condition.status == "True").into());
            }
        }
        let scrape = Registry::new();
        scrape.register(Box::new(conditions))?;
        let mut families = self.registry.gather();
        families.extend(scrape.gather());
        TextEncoder::new().encode_to_string(&families)
    }

    /// `/metrics` and `/healthz`.
    pub fn routes(self: Arc<Self>) -> Router {
        let metrics =
            async move || self.render().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
        Router::new().route("/metrics", get(metrics)).route("/healthz", get(async || "ok"))
    }
}
