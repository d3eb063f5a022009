//! What a Pod's status says about why it is not serving.

use std::net::IpAddr;

use a2a_spec::{SIDECAR_CONTAINER, SIDECAR_VOLUME_PREFIX};
use k8s_openapi::api::core::v1::{ContainerStatus, PodStatus};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use crate::payee::Running;
use crate::resource::names::AGENT_ANNOTATION;
use crate::resource::{Finding, Reason};

/// The few facts about a Pod that the operator caches.
#[derive(Debug, Default)]
pub struct PodState {
    pub name: String,
    pub uid: Option<String>,
    pub agent: Option<String>,
    pub address: Option<IpAddr>,
    /// Set once the Pod is being deleted.
    pub grace_seconds: Option<i64>,
    /// Evicted or shut down. Such a Pod can stay listed for days.
    pub finished: bool,
    /// Whether it mounts a claim of the user's, which may be unsafe for two Pods to use at once.
    pub has_other_claims: bool,
    pub sidecar_ready: bool,
    /// When the last container started, if all are running.
    pub running_since: Option<Timestamp>,
    pub running: Running,
    pub problem: Option<Finding>,
}

impl PodState {
    pub fn stopping(&self) -> bool {
        self.grace_seconds.is_some()
    }
}

impl From<DynamicObject> for PodState {
    fn from(pod: DynamicObject) -> Self {
        let status = pod.data.get("status").and_then(|status| PodStatus::deserialize(status).ok()).unwrap_or_default();
        let containers = status.container_statuses.as_deref().unwrap_or_default();
        let started = |c: &ContainerStatus| Some(c.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0);
        let starts: Option<Vec<_>> = containers.iter().map(started).collect();
        let mut all = status.init_container_statuses.iter().flatten().chain(containers);
        let volumes = pod.data.pointer("/spec/volumes").and_then(Value::as_array).into_iter().flatten();
        let claims = volumes.filter(|volume| volume.get("persistentVolumeClaim").is_some());
        let mut claims = claims.filter_map(|volume| volume.get("name")?.as_str());
        let name = pod.name_any();
        Self {
            uid: pod.uid(),
            agent: pod.annotations().get(AGENT_ANNOTATION).cloned(),
            address: status.pod_ip.as_ref().and_then(|address| address.parse().ok()),
            grace_seconds: pod.metadata.deletion_grace_period_seconds,
            finished: matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")),
            has_other_claims: claims.any(|volume| !volume.starts_with(SIDECAR_VOLUME_PREFIX)),
            sidecar_ready: containers.iter().any(|container| container.name == SIDECAR_CONTAINER && container.ready),
            running_since: starts.and_then(|starts| starts.into_iter().max()),
            running: Running::from_annotations(|name| pod.annotations().get(name).map(String::as_str)),
            problem: unschedulable(&status).or_else(|| all.find_map(|container| container_problem(&name, container))),
            name,
        }
    }
}

fn unschedulable(status: &PodStatus) -> Option<Finding> {
    let refused = status.conditions.iter().flatten().find(|c| c.reason.as_deref() == Some("Unschedulable"))?;
    Some(Finding::no(Reason::Unschedulable, refused.message.as_deref().unwrap_or("no node can run the Pod")))
}

fn container_problem(pod: &str, container: &ContainerStatus) -> Option<Finding> {
    let (name, state) = (&container.name, container.state.as_ref()?);
    let waiting = state.waiting.as_ref();
    let detail = waiting.and_then(|waiting| waiting.message.as_deref()).unwrap_or_default();
    let exit = match waiting.and_then(|waiting| waiting.reason.as_deref()) {
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => {
            let message = format!("cannot pull {} for container {name}: {detail}", container.image);
            return Some(Finding::no(Reason::ImagePullFailed, message));
        }
        Some("CreateContainerConfigError" | "CreateContainerError" | "RunContainerError") => {
            return Some(Finding::no(Reason::ContainerCannotStart, format!("container {name}: {detail}")));
        }
        Some("CrashLoopBackOff") => container.last_state.as_ref()?.terminated.as_ref()?,
        // An init container that has done its work counts as ready.
        _ => state.terminated.as_ref().filter(|_| !container.ready)?,
    };
    let exit_reason = exit.reason.as_deref().unwrap_or("Error");
    // A termination message from the sidecar or the container runtime holds no credentials. Another container's may.
    let detail = exit.message.as_deref().filter(|_| name == SIDECAR_CONTAINER || exit_reason == "StartError");
    let detail = detail.map_or_else(|| format!("see kubectl logs {pod} -c {name}"), str::to_owned);
    let reason = if exit_reason == "StartError" { Reason::ContainerCannotStart } else { Reason::ContainerCrashed };
    Some(Finding::no(reason, format!("container {name} exited with code {} ({exit_reason}): {detail}", exit.exit_code)))
}
