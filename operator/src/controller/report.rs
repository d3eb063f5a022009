//! The report stage: writes the status when it has changed, and an Event for each turn of a condition.

use a2a_spec::{API_VERSION, KIND};
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

use super::Context;
use crate::A2AAgent;
use crate::names::{MANAGER, base_name};
use crate::resource::A2AAgentStatus;
use crate::status::{CONDITIONS, READY, is_warning};

const MAX_NOTE_BYTES: usize = 1024;

pub async fn publish(context: &Context, agent: &A2AAgent, status: A2AAgentStatus) -> kube::Result<()> {
    let old = &agent.status;
    // `registry` has a field manager of its own.
    let without_conditions =
        |status: &A2AAgentStatus| A2AAgentStatus { conditions: Vec::new(), registry: None, ..status.clone() };
    if without_conditions(old) == without_conditions(&status)
        && CONDITIONS.iter().all(|kind| old.condition(kind) == status.condition(kind))
    {
        return Ok(());
    }
    let api: Api<A2AAgent> = Api::namespaced(context.client.clone(), &agent.namespace().unwrap_or_default());
    let metadata = json!({"resourceVersion": agent.metadata.resource_version});
    let patch = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "status": status});
    context.count_write(KIND);
    match api.patch_status(&agent.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(patch)).await {
        // The agent has changed since it was read, and that change brings its own reconcile.
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => return Ok(()),
        result => drop(result?),
    }
    for condition in &status.conditions {
        let turned = old.condition(&condition.type_).is_none_or(|old| old.reason != condition.reason);
        if turned && (condition.type_ == READY || is_warning(condition)) {
            context.count_write("Event");
            record_event(&context.client, agent, condition, is_warning(condition)).await;
        }
    }
    Ok(())
}

/// Not kube's recorder, which derives a name that is too long for a long agent's and keeps every Event in memory.
pub async fn record_event(client: &Client, agent: &A2AAgent, condition: &Condition, warning: bool) {
    let message = &condition.message;
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", base_name(&agent.name_any()))),
            ..Default::default()
        },
        regarding: Some(agent.object_ref(&())),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(condition.reason.clone()),
        note: message.get(..message.floor_char_boundary(MAX_NOTE_BYTES)).map(str::to_owned),
        action: Some("Reconcile".into()),
        reporting_controller: Some(MANAGER.into()),
        reporting_instance: Some(MANAGER.into()),
        ..Default::default()
    };
    tracing::info!(condition = condition.type_, status = condition.status, reason = condition.reason, "{message}");
    let api: Api<Event> = Api::namespaced(client.clone(), &agent.namespace().unwrap_or_default());
    if let Err(error) = api.create(&PostParams::default(), &event).await {
        tracing::warn!(%error, "cannot record an Event");
    }
}
