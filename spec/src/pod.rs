//! Fields that only shape the Pod and its network. The sidecar checks them and otherwise ignores them.

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec, ResourceRequirements, VolumeMount};
use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{A2AAgentSpec, Problems};

pub const AGENT_CONTAINER: &str = "agent";
pub const SIDECAR_CONTAINER: &str = "sidecar";
/// Beside the sidecar's manifest: names the payments that the operator allowed when it wrote that manifest.
pub const PAYMENT_ROLE_FILE: &str = "payment-role";
/// The prefix of the name of every volume that only the sidecar may mount.
pub const SIDECAR_VOLUME_PREFIX: &str = "a2a-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sidecar {
    /// Compute resources, merged over the defaults: requests of 25m CPU and 32Mi, and a limit of 512Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ImagePullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NetworkPolicy {
    /// Whether to create the policy. It closes every port of the Pod but the sidecar's.
    pub enabled: bool,
    /// Who may connect to the A2A port. Without it, anyone may.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub from: Option<Vec<NetworkPolicyPeer>>,
}

impl Default for NetworkPolicy {
    fn default() -> Self {
        Self { enabled: true, from: None }
    }
}

/// The real schema of a Pod template is larger than a whole CRD may be.
pub(crate) fn template_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(crate) fn check(spec: &A2AAgentSpec, problems: &mut Problems) {
    check_mounts("spec.agent", &spec.agent.volume_mounts, problems);
    let peers = spec.network_policy.from.as_ref().is_none_or(|peers| !peers.is_empty());
    problems.check(peers, "spec.networkPolicy.from", "needs at least one peer; leave it out to admit anyone");
    if let Some(PodTemplateSpec { spec: Some(pod), .. }) = &spec.pod_template {
        check_pod(pod, problems);
    }
}

fn check_pod(pod: &PodSpec, problems: &mut Problems) {
    let path = "spec.podTemplate.spec";
    for (field, value, opens) in [
        ("shareProcessNamespace", pod.share_process_namespace, "the sidecar's files to the agent"),
        ("hostPID", pod.host_pid, "the sidecar's files to the agent"),
        ("hostNetwork", pod.host_network, "the agent's port to the node"),
    ] {
        problems.check(
            value != Some(true),
            format_args!("{path}.{field}"),
            format_args!("would open {opens}; remove it"),
        );
    }
    let no_grace = pod.termination_grace_period_seconds.is_none();
    let grace = format_args!("{path}.terminationGracePeriodSeconds");
    problems.check(no_grace, grace, "follows from spec.drainTimeout; set that instead");
    for (index, volume) in pod.volumes.iter().flatten().enumerate() {
        let message = format_args!("must not start with {SIDECAR_VOLUME_PREFIX}, which marks the sidecar's volumes");
        let free = !volume.name.starts_with(SIDECAR_VOLUME_PREFIX);
        problems.check(free, format_args!("{path}.volumes[{index}].name"), message);
    }
    for (index, container) in pod.init_containers.iter().flatten().enumerate() {
        check_other_container(&format!("{path}.initContainers[{index}]"), container, problems);
    }
    for (index, container) in pod.containers.iter().enumerate() {
        let path = format!("{path}.containers[{index}]");
        if container.name == SIDECAR_CONTAINER {
            let untouched = container.command.is_none() && container.args.is_none();
            problems.check(untouched, &path, "must not set the sidecar's command or args");
        } else {
            check_other_container(&path, container, problems);
        }
    }
}

fn check_other_container(path: &str, container: &Container, problems: &mut Problems) {
    problems.required(format_args!("{path}.name"), &container.name, AGENT_CONTAINER);
    check_mounts(path, container.volume_mounts.as_deref().unwrap_or_default(), problems);
}

fn check_mounts(path: &str, mounts: &[VolumeMount], problems: &mut Problems) {
    for (index, mount) in mounts.iter().enumerate() {
        let message = "is one of the sidecar's volumes; declare your own in spec.podTemplate.spec.volumes";
        let free = !mount.name.starts_with(SIDECAR_VOLUME_PREFIX);
        problems.check(free, format_args!("{path}.volumeMounts[{index}].name"), message);
    }
}
