//! Kubernetes Events about an agent.

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, Resource, ResourceExt};

use crate::resource::A2AAgent;
use crate::resource::condition::is_warning;
use crate::resource::names::{MANAGER, base_name};

const MAX_NOTE_BYTES: usize = 1024;

/// kube's own recorder is not used: it keeps every Event in memory, and its Event names are too long for an agent
/// with a long name.
pub async fn record_event(client: &Client, agent: &A2AAgent, condition: &Condition) {
    let message = &condition.message;
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", base_name(&agent.name_any()))),
            ..Default::default()
        },
        regarding: Some(agent.object_ref(&())),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(if is_warning(condition) { "Warning" } else { "Normal" }.into()),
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
