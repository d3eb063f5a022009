//! Publishing's writes to an agent: its part of the status, its finalizer and Events. Each only on a change.

use a2a_spec::{API_VERSION, KIND};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::Context;
use super::finding::{CONDITIONS, Finding, is_waiting};
use super::status::RegistryStatus;
use crate::A2AAgent;
use crate::controller::record_event;

const FINALIZER: &str = "a2a-operator.dev/dns-record";
const FIELD_MANAGER: &str = "a2a-operator-publish";

pub fn is_held(agent: &A2AAgent) -> bool {
    agent.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// An agent as the API server last returned it, and the status that it is to get.
pub struct Draft<'a> {
    context: &'a Context,
    api: Api<A2AAgent>,
    pub agent: A2AAgent,
    pub status: RegistryStatus,
    conditions: Vec<Condition>,
}

fn own_conditions(agent: &A2AAgent) -> Vec<Condition> {
    CONDITIONS.iter().filter_map(|kind| agent.status.condition(kind).cloned()).collect()
}

impl<'a> Draft<'a> {
    /// Reads past the watch, which may not yet show a submission that the last reconcile recorded.
    pub async fn read(context: &'a Context, cached: &A2AAgent) -> kube::Result<Option<Self>> {
        let api: Api<A2AAgent> = Api::namespaced(context.client.clone(), &cached.namespace().unwrap_or_default());
        Ok(api.get_opt(&cached.name_any()).await?.map(|agent| {
            let status = agent.status.registry.clone().unwrap_or_default();
            Self { context, api, status, conditions: own_conditions(&agent), agent }
        }))
    }

    /// Sets or removes a condition.
    pub fn set(&mut self, kind: &str, finding: Option<&Finding>) {
        self.conditions.retain(|condition| condition.type_ != kind);
        self.conditions.extend(finding.map(|finding| finding.condition(kind, &self.agent)));
        self.conditions.sort_by_key(|condition| CONDITIONS.iter().position(|kind| *kind == condition.type_));
    }

    pub async fn save(&mut self) -> kube::Result<()> {
        let registry = Some(&self.status).filter(|status| **status != RegistryStatus::default());
        if registry == self.agent.status.registry.as_ref() && self.conditions == own_conditions(&self.agent) {
            return Ok(());
        }
        let mut status = serde_json::Map::from_iter([("conditions".into(), json!(self.conditions))]);
        status.extend(registry.map(|registry| ("registry".into(), json!(registry))));
        // No resourceVersion: the other controller's writes must not make this one forget what it has sent.
        let metadata = json!({"uid": self.agent.metadata.uid});
        let patch = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "status": status});
        self.count_write(KIND);
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let saved = self.api.patch_status(&self.agent.name_any(), &params, &Patch::Apply(patch)).await?;
        let old = self.update(saved);
        for condition in self.conditions.iter().filter(|condition| !is_waiting(condition)) {
            if old.status.condition(&condition.type_).is_none_or(|old| old.reason != condition.reason) {
                self.event(condition).await;
            }
        }
        self.conditions = own_conditions(&self.agent);
        Ok(())
    }

    /// Adds or removes the finalizer.
    pub async fn hold(&mut self, held: bool) -> kube::Result<()> {
        if is_held(&self.agent) == held {
            return Ok(());
        }
        let others = self.agent.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(held.then_some(FINALIZER)).collect();
        let metadata = json!({"finalizers": finalizers, "resourceVersion": self.agent.metadata.resource_version});
        self.count_write(KIND);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let saved =
            self.api.patch(&self.agent.name_any(), &params, &Patch::Merge(json!({"metadata": metadata}))).await?;
        self.update(saved);
        Ok(())
    }

    pub async fn warn(&self, reason: &str, message: String) {
        let condition = Finding::no(super::finding::Reason::ProviderFailing, message).condition(reason, &self.agent);
        self.event(&Condition { reason: reason.into(), ..condition }).await;
    }

    /// Keeps the generation that this reconcile began with, since that is the one that its findings are about.
    fn update(&mut self, mut saved: A2AAgent) -> A2AAgent {
        saved.metadata.generation = self.agent.metadata.generation;
        std::mem::replace(&mut self.agent, saved)
    }

    async fn event(&self, condition: &Condition) {
        self.count_write("Event");
        record_event(&self.context.client, &self.agent, condition, condition.status != "True").await;
    }

    fn count_write(&self, kind: &str) {
        self.context.metrics.writes.with_label_values(&[kind]).inc();
    }
}
