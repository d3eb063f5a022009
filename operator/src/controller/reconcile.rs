//! One reconcile, stage by stage.

use std::sync::Arc;
use std::time::Duration;

use a2a_spec::Manifest;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::Action;

use super::apply::{self, Blocked, Change};
use super::{Context, report, sidecars};
use crate::A2AAgent;
use crate::build::{self, Kind};
use crate::names::{PAUSED_ANNOTATION, base_name};
use crate::status::{self, Cause, Observed, PodState, Reason};

/// Kubernetes cuts a generated name's prefix to this length.
const POD_PREFIX_CHARS: usize = 58;
/// No watch reports what a sidecar knows, or a stranger's object giving up a name, so these are polled.
const POLL_UNSETTLED: Duration = Duration::from_secs(3);
const POLL_BLOCKED: Duration = Duration::from_secs(15);
const POLL_SETTLED: Duration = Duration::from_secs(60);

pub async fn reconcile(agent: Arc<A2AAgent>, context: Arc<Context>) -> kube::Result<Action> {
    if agent.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let _timer = context.metrics.reconcile_seconds.start_timer();
    let result = run_stages(&context, &agent).await;
    context.metrics.reconciles.with_label_values(&[if result.is_ok() { "ok" } else { "error" }]).inc();
    result.inspect_err(|error| tracing::warn!(%error, "the reconcile failed, and will be tried again"))
}

async fn run_stages(context: &Context, agent: &A2AAgent) -> kube::Result<Action> {
    let manifest = agent.manifest();
    let converged = match &manifest {
        Ok(manifest) => converge(context, agent, manifest).await,
        Err(problems) => Err(Blocked::By(Cause::from(problems))),
    };
    let (blocked, claim_refusal) = match converged {
        Ok(claim_refusal) => (None, claim_refusal),
        Err(Blocked::By(cause)) => (Some(cause), None),
        Err(Blocked::Api(error)) => return Err(error),
    };

    let pods = pods_of(context, agent);
    let (deployment, claim) =
        (apply::cached(context, agent, Kind::Deployment), apply::cached(context, agent, Kind::Claim));
    let route = apply::cached(context, agent, Kind::HttpRoute);
    let on_sqlite = manifest.as_ref().is_ok_and(|manifest| manifest.spec.storage.postgres.is_none());
    let poll = poll_interval(blocked.as_ref(), &pods);
    let observed = Observed {
        manifest: manifest.as_ref().ok(),
        blocked,
        claim_refusal,
        deployment: deployment.as_ref().map(|live| &live.progress),
        claim: claim.as_ref().filter(|_| on_sqlite).map(|live| &live.progress),
        route: route.as_ref().map(|live| &live.progress),
        reports: sidecars::reports(context, &pods).await,
        pods: &pods,
        now: Timestamp::now(),
    };
    report::publish(context, agent, status::summarize(agent, &observed)).await?;
    if on_sqlite && !agent.is_paused() {
        sidecars::release_drained(context, &agent.namespace().unwrap_or_default(), &pods).await?;
    }
    Ok(Action::requeue(poll))
}

/// Build, read and apply.
async fn converge(context: &Context, agent: &A2AAgent, manifest: &Manifest) -> Result<Option<Cause>, Blocked> {
    let mut children =
        build::children(manifest, &context.settings).map_err(|problems| Blocked::By(Cause::from(&problems)))?;
    let inputs = context.inputs.read(&context.client, agent, &manifest.spec).await?;
    if let Some(digest) = &inputs.env_digest {
        children.iter_mut().for_each(|child| child.set_env_digest(digest));
    }
    let mut changes = apply::plan(context, agent, children).await?;
    // Running Pods are not replaced by ones that cannot start, but the agent can still be taken offline. A first
    // Pod is made all the same, since some tools create a Secret only for a Pod that mounts it.
    if inputs.missing.is_some()
        && manifest.spec.replicas > 0
        && apply::cached(context, agent, Kind::Deployment).is_some()
    {
        let held = [Kind::ConfigMap, Kind::Deployment, Kind::Service];
        changes.retain(|change| !matches!(change, Change::Write { child, .. } if held.contains(&child.kind)));
    }
    if agent.is_paused() && !changes.is_empty() {
        let message = format!("changes are waiting; remove the annotation {PAUSED_ANNOTATION} to apply them");
        return Err(Blocked::By(Cause::new(Reason::Paused, message)));
    }
    let claim_refusal = apply::execute(context, agent, changes).await?;
    inputs.missing.map_or(Ok(claim_refusal), |missing| Err(Blocked::By(missing)))
}

fn pods_of(context: &Context, agent: &A2AAgent) -> Vec<Arc<PodState>> {
    let prefix: String = base_name(&agent.name_any()).chars().chain(['-']).take(POD_PREFIX_CHARS).collect();
    let mut pods = context.pods.starting_with(&agent.namespace().unwrap_or_default(), &prefix);
    pods.retain(|pod| pod.agent == agent.metadata.name && !pod.finished);
    pods
}

fn poll_interval(blocked: Option<&Cause>, pods: &[Arc<PodState>]) -> Duration {
    if pods.iter().any(|pod| pod.running_since.is_some() && !pod.sidecar_ready) {
        POLL_UNSETTLED
    } else if blocked.is_some_and(|cause| {
        matches!(cause.reason, Reason::NameConflict | Reason::ApplyRefused | Reason::GatewayApiMissing)
    }) {
        POLL_BLOCKED
    } else {
        POLL_SETTLED
    }
}
