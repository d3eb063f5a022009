//! Asks sidecars what only they know.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use a2a_spec::{ADMIN_PORT, SidecarStatus};
use futures_util::future::join_all;
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Preconditions};

use super::Context;
use crate::status::PodState;

const PODS_ASKED: usize = 3;
const MAX_REPORT_BYTES: u64 = 16 * 1024;

pub fn client() -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.timeout(Duration::from_secs(2)).pool_max_idle_per_host(0).build()
}

/// Reports of a few running Pods, the unready ones first.
pub async fn reports(context: &Context, pods: &[Arc<PodState>]) -> Vec<SidecarStatus> {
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

/// Removes stopping Pods whose sidecar has exited from the API, so that the next Pod need not wait for them.
///
/// An agent that runs as PID 1 often ignores SIGTERM, and would keep the Service down for all of `drainTimeout`.
/// A shorter grace period does not help: the kubelet keeps to the first. Only for SQLite, where a sidecar stays
/// ready for as long as it drains, and whose file lock keeps out a second writer whatever happens here.
pub async fn release_drained(context: &Context, namespace: &str, pods: &[Arc<PodState>]) -> kube::Result<()> {
    let waited_for = |pod: &&Arc<PodState>| pod.grace_seconds.is_some_and(|grace| grace > 0);
    for pod in pods.iter().filter(waited_for).filter(|pod| !pod.sidecar_ready && !pod.has_other_claims) {
        if !ask(context, pod).await.is_some_and(|answer| answer.is_err_and(|error| was_refused(&error))) {
            continue;
        }
        let resource = ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&());
        let api: Api<DynamicObject> = Api::namespaced_with(context.client.clone(), namespace, &resource);
        let params = DeleteParams::default()
            .grace_period(0)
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
