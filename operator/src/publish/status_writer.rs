//! Writes the publishing controller's part of an agent: its status fields, finalizer and Events.
//! Nothing is written unless it has changed.

use a2a_spec::{API_VERSION, KIND};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::context::Context;
use crate::resource::condition::{PUBLISHING_CONDITIONS, RECORD_PUBLISHED, is_warning};
use crate::resource::{A2AAgent, Finding, RegistryStatus};
use crate::runtime::events::record_event;

const FINALIZER: &str = "a2a-operator.dev/dns-record";
const FIELD_MANAGER: &str = "a2a-operator-publish";

pub fn has_finalizer(agent: &A2AAgent) -> bool {
    agent.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// An agent as the API server last returned it, and the status that it is to get.
pub struct StatusWriter<'a> {
    context: &'a Context,
    api: Api<A2AAgent>,
    pub agent: A2AAgent,
    pub status: RegistryStatus,
    conditions: Vec<Condition>,
}

fn own_conditions(agent: &A2AAgent) -> Vec<Condition> {
    PUBLISHING_CONDITIONS.iter().filter_map(|kind| agent.status.condition(kind).cloned()).collect()
}

impl<'a> StatusWriter<'a> {
    /// Reads from the API server, since the cache may not yet show a submission that the last reconcile recorded.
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
        self.conditions.extend(finding.map(|finding| finding.to_condition(kind, &self.agent, Timestamp::now())));
        self.conditions.sort_by_key(|condition| PUBLISHING_CONDITIONS.iter().position(|kind| *kind == condition.type_));
    }

    pub async fn save(&mut self) -> kube::Result<()> {
        let registry = Some(&self.status).filter(|status| **status != RegistryStatus::default());
        if registry == self.agent.status.registry.as_ref() && self.conditions == own_conditions(&self.agent) {
            return Ok(());
        }
        let mut status = serde_json::Map::from_iter([("conditions".into(), json!(self.conditions))]);
        status.extend(registry.map(|registry| ("registry".into(), json!(registry))));
        // No resourceVersion: a conflict with the main controller's write would lose the record of a submission.
        let metadata = json!({"uid": self.agent.metadata.uid});
        let patch = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "status": status});
        self.count_write(KIND);
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let saved = self.api.patch_status(&self.agent.name_any(), &params, &Patch::Apply(patch)).await?;
        let old = self.update(saved);
        for condition in self.conditions.iter().filter(|condition| condition.status == "True" || is_warning(condition))
        {
            if old.status.condition(&condition.type_).is_none_or(|old| old.reason != condition.reason) {
                self.event(condition).await;
            }
        }
        self.conditions = own_conditions(&self.agent);
        Ok(())
    }

    pub async fn set_finalizer(&mut self, wanted: bool) -> kube::Result<()> {
        if has_finalizer(&self.agent) == wanted {
            return Ok(());
        }
        let others = self.agent.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
        let metadata = json!({"finalizers": finalizers, "resourceVersion": self.agent.metadata.resource_version});
        self.count_write(KIND);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let saved =
            self.api.patch(&self.agent.name_any(), &params, &Patch::Merge(json!({"metadata": metadata}))).await?;
        self.update(saved);
        Ok(())
    }

    /// Records an Event about the DNS record, and changes no condition.
    pub async fn record_warning(&self, finding: &Finding) {
        self.event(&finding.to_condition(RECORD_PUBLISHED, &self.agent, Timestamp::now())).await;
    }

    /// Keeps the generation that this reconcile began with, since that is the one that its findings are about.
    fn update(&mut self, mut saved: A2AAgent) -> A2AAgent {
        saved.metadata.generation = self.agent.metadata.generation;
        std::mem::replace(&mut self.agent, saved)
    }

    async fn event(&self, condition: &Condition) {
        self.count_write("Event");
        record_event(&self.context.client, &self.agent, condition).await;
    }

    fn count_write(&self, kind: &str) {
        self.context.metrics.writes.with_label_values(&[kind]).inc();
    }
}
