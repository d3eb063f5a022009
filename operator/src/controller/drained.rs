//! Force-deletes a stopping Pod once its sidecar has exited, so that the next Pod need not wait for it.
//!
//! An agent that runs as PID 1 often ignores SIGTERM, and would keep the Service down for all of `drainTimeout`.
//! A shorter grace period does not help, because the kubelet keeps the first one that it was given.
//!
//! This is only for SQLite. There a sidecar stays ready for as long as it drains, and the database's file lock keeps
//! out a second writer even if a Pod is deleted too early.

use std::sync::Arc;

use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Preconditions};

use super::context::Context;
use super::sidecars::get_status;
use crate::status::PodState;

pub async fn delete_pods(context: &Context, namespace: &str, pods: &[Arc<PodState>]) -> kube::Result<()> {
    let in_grace_period = |pod: &&Arc<PodState>| pod.grace_seconds.is_some_and(|grace| grace > 0);
    for pod in pods.iter().filter(in_grace_period).filter(|pod| !pod.sidecar_ready && !pod.has_other_claims) {
        if !get_status(context, pod).await.is_some_and(|answer| answer.is_err_and(|error| was_refused(&error))) {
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
