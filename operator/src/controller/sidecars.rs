//! Asks sidecars what only they know.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use a2a_spec::ADMIN_PORT;
use futures_util::future::join_all;
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Preconditions};

use super::Context;
use crate::status::{PodState, SidecarReport};

const PODS_ASKED: usize = 3;
const MAX_REPORT_BYTES: u64 = 16 * 1024;
/// What the agent gets to stop in, once there is nothing left to drain.
const AGENT_GRACE_SECONDS: u32 = 10;

pub fn client() -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.timeout(Duration::from_secs(2)).pool_max_idle_per_host(0).build()
}

/// Reports of a few running Pods, the unready ones first.
pub async fn reports(context: &Context, pods: &[Arc<PodState>]) -> Vec<SidecarReport> {
    let mut running: Vec<_> = pods.iter().filter(|pod| pod.running_since.is_some() && !pod.stopping()).collect();
    running.sort_by_key(|pod| pod.sidecar_ready);
    let asked = running.into_iter().take(PODS_ASKED).map(async |pod| {
        let response = ask(context, pod).await?.ok()?;
        response.content_length().filter(|length| *length <= MAX_REPORT_BYTES)?;
        response.json().await.ok()
    });
    join_all(asked).await.into_iter().flatten().collect()
}

async fn ask(context: &Context, pod: &PodState) -> Option<reqwest::Result<reqwest::Response>> {
    Some(context.http.get(format!("http://{}/status", SocketAddr::new(pod.address?, ADMIN_PORT))).send().await)
}

/// Shortens the grace period of stopping Pods whose sidecar has exited.
///
/// An agent that runs as PID 1 often ignores SIGTERM. It would hold the claim, and so the next Pod, for all of
/// `drainTimeout`. Only for SQLite, where a sidecar stays ready for as long as it drains.
pub async fn hurry_drained(context: &Context, namespace: &str, pods: &[Arc<PodState>]) -> kube::Result<()> {
    let slow = |pod: &&Arc<PodState>| pod.grace_seconds.is_some_and(|grace| grace > AGENT_GRACE_SECONDS.into());
    for pod in pods.iter().filter(slow).filter(|pod| !pod.sidecar_ready) {
        if !ask(context, pod).await.is_some_and(|answer| answer.is_err_and(|error| was_refused(&error))) {
            continue;
        }
        let resource = ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&());
        let api: Api<DynamicObject> = Api::namespaced_with(context.client.clone(), namespace, &resource);
        // Kubernetes counts a shortened grace period from the first request to delete.
        let params = DeleteParams::default()
            .grace_period(AGENT_GRACE_SECONDS)
            .preconditions(Preconditions { uid: pod.uid.clone(), resource_version: None });
        context.count_write("Pod");
        match api.delete(&pod.name, &params).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            result => drop(result?),
        }
    }
    Ok(())
}

fn was_refused(error: &reqwest::Error) -> bool {
    let mut causes = anyhow::Chain::new(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::ConnectionRefused)
}
