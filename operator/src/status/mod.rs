//! Works out an agent's status from what was observed. Pure.

mod pod;
mod reason;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use a2a_spec::{A2AAgentSpec, Manifest, PlainHttp, SidecarStatus, Strategy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde::Deserialize;

pub use self::pod::PodState;
pub use self::reason::{Cause, Reason};
use crate::resource::A2AAgentStatus;
use crate::{A2AAgent, build, names};

/// Every replica runs the current generation and takes requests.
pub const READY: &str = "Ready";
/// The configuration lets callers of the Service in.
pub const REACHABLE: &str = "Reachable";
/// The agent listens on loopback only.
pub const AGENT_ISOLATED: &str = "AgentIsolated";
/// The payment facilitator answers and supports the offers.
pub const FACILITATOR_READY: &str = "FacilitatorReady";
/// Present, and false, only while the claim differs from `storage.sqlite`.
pub const CLAIM_CURRENT: &str = "ClaimCurrent";
/// Present, and true, only while the pause annotation is set.
pub const PAUSED: &str = "Paused";
/// The conditions that [`summarize`] decides. Another field manager may add others.
pub const CONDITIONS: [&str; 6] = [READY, REACHABLE, AGENT_ISOLATED, FACILITATOR_READY, CLAIM_CURRENT, PAUSED];

/// Until its containers have run this long, an unready Pod is merely starting.
const STARTUP: SignedDuration = SignedDuration::from_secs(15);

/// The part of a Deployment's, a claim's or an HTTPRoute's status that matters here.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    #[serde(skip)]
    pub generation: Option<i64>,
    pub observed_generation: Option<i64>,
    pub replicas: i32,
    pub updated_replicas: i32,
    pub available_replicas: i32,
    pub phase: Option<String>,
    pub conditions: Vec<ChildCondition>,
    /// What each Gateway says of an HTTPRoute.
    pub parents: Vec<Progress>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ChildCondition {
    pub r#type: String,
    pub status: String,
    pub message: String,
}

#[derive(Default)]
pub struct Observed<'a> {
    /// Absent when the spec is invalid.
    pub manifest: Option<&'a Manifest>,
    /// Why the children do not match the spec.
    pub blocked: Option<Cause>,
    pub claim_refusal: Option<Cause>,
    pub deployment: Option<&'a Progress>,
    pub claim: Option<&'a Progress>,
    pub route: Option<&'a Progress>,
    pub pods: &'a [Arc<PodState>],
    pub reports: Vec<SidecarStatus>,
    pub now: Timestamp,
}

/// A true condition's reason and message, or the cause of a false one.
type Verdict = Result<(&'static str, &'static str), Cause>;

pub fn summarize(agent: &A2AAgent, observed: &Observed) -> A2AAgentStatus {
    let old = &agent.status;
    let condition = |kind: &str, verdict: Option<Verdict>| {
        let (status, reason, message) = match verdict? {
            Ok((reason, message)) => ("True", reason.to_owned(), message.to_owned()),
            Err(cause) => ("False", format!("{:?}", cause.reason), cause.message),
        };
        let since = old.condition(kind).filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        Some(Condition {
            type_: kind.into(),
            status: status.into(),
            reason,
            message,
            observed_generation: agent.metadata.generation,
            last_transition_time: since.unwrap_or(Time(observed.now)),
        })
    };
    // While no sidecar answers, what one last said stands, under the generation that it was said of.
    let reported = |kind: &str, verdict: Option<Verdict>| match observed.reports.is_empty() {
        true => old.condition(kind).cloned(),
        false => condition(kind, verdict),
    };
    let conditions = [
        condition(READY, Some(readiness(observed))),
        condition(REACHABLE, observed.manifest.map(|manifest| reachability(&manifest.spec, observed.route))),
        reported(AGENT_ISOLATED, isolation(&observed.reports)),
        reported(FACILITATOR_READY, facilitator(&observed.reports)),
        condition(CLAIM_CURRENT, observed.claim_refusal.clone().map(Err)),
        condition(PAUSED, agent.is_paused().then_some(Ok(("Annotated", "the operator changes nothing of this agent")))),
    ];
    let url = observed.manifest.map(|m| m.spec.effective_public_origin().unwrap_or_else(|| build::service_url(m)));
    let endpoint = url.as_ref().zip(observed.manifest).map(|(url, manifest)| format!("{url}{}", manifest.spec.route));
    A2AAgentStatus {
        observed_generation: agent.metadata.generation,
        url: url.or_else(|| old.url.clone()),
        endpoint: endpoint.or_else(|| old.endpoint.clone()),
        replicas: observed.deployment.map_or(0, |deployment| deployment.replicas),
        ready_replicas: observed.deployment.map_or(0, |deployment| deployment.available_replicas),
        selector: Some(names::selector(&agent.name_any())),
        registry: None,
        conditions: conditions.into_iter().flatten().collect(),
    }
}

/// Whether a condition calls for someone's attention.
pub fn is_warning(condition: &Condition) -> bool {
    let expected = [Reason::RollingOut, Reason::ScaledToZero, Reason::Paused];
    condition.status == "False" && expected.iter().all(|reason| format!("{reason:?}") != condition.reason)
}

fn readiness(observed: &Observed) -> Verdict {
    if let Some(cause) = &observed.blocked {
        return Err(cause.clone());
    }
    let wanted = observed.manifest.map_or(0, |manifest| manifest.spec.replicas);
    if wanted == 0 {
        return Err(Cause::new(Reason::ScaledToZero, "spec.replicas is 0"));
    }
    let current = observed.deployment.filter(|deployment| deployment.observed_generation >= deployment.generation);
    if current.is_some_and(|d| [d.replicas, d.updated_replicas, d.available_replicas] == [wanted; 3]) {
        return Ok(("Serving", "every replica runs the current spec and takes requests"));
    }
    let waiting = || match observed.pods.iter().any(|pod| pod.stopping()) {
        true => Cause::new(Reason::RollingOut, "waiting for old Pods to finish their turns, and for new ones to start"),
        false => Cause::new(Reason::RollingOut, "waiting for Pods to start"),
    };
    Err(current.and_then(|deployment| obstacle(observed, deployment)).unwrap_or_else(waiting))
}

/// What keeps the rollout from finishing, if it is more than time.
fn obstacle(observed: &Observed, deployment: &Progress) -> Option<Cause> {
    if let Some(failure) = deployment.conditions.iter().find(|condition| condition.r#type == "ReplicaFailure") {
        return Some(Cause::new(Reason::PodsRefused, &failure.message));
    }
    let manifest = observed.manifest?;
    let pods = || observed.pods.iter().filter(|pod| !pod.stopping());
    if let Some(trouble) = pods().find_map(|pod| pod.trouble.as_ref()) {
        let unbound = observed.claim.is_some_and(|claim| claim.phase.as_deref() != Some("Bound"));
        // A claim also waits, unbound, for a Pod that fits nowhere for other reasons.
        if unbound && trouble.reason == Reason::Unschedulable && trouble.message.to_lowercase().contains("volume") {
            let (claim, why) = (names::claim_name(&manifest.name), &trouble.message);
            let message = format!("the claim {claim} has no volume; check spec.storage.sqlite.storageClassName: {why}");
            return Some(Cause::new(Reason::ClaimUnbound, message));
        }
        return Some(trouble.clone());
    }
    let overdue = |since| observed.now.duration_since(since) > STARTUP;
    let stuck = pods().find(|pod| !pod.sidecar_ready && pod.running_since.is_some_and(overdue))?;
    Some(match observed.reports.iter().find(|report| !report.ready) {
        Some(report) if !report.agent_listening => {
            let (port, pod) = (manifest.spec.agent.port, &stuck.name);
            let message = format!("nothing listens on 127.0.0.1:{port}; check spec.agent.port and kubectl logs {pod}");
            Cause::new(Reason::AgentNotListening, message)
        }
        Some(SidecarStatus { problem: Some(problem), .. }) => Cause::new(Reason::SidecarNotReady, problem),
        _ => Cause::new(Reason::SidecarNotReady, format!("see kubectl logs {} -c sidecar", stuck.name)),
    })
}

fn reachability(spec: &A2AAgentSpec, route: Option<&Progress>) -> Verdict {
    let mut verdicts = route.iter().flat_map(|route| &route.parents).flat_map(|gateway| &gateway.conditions);
    if let Some(refusal) =
        verdicts.find(|c| c.status == "False" && ["Accepted", "ResolvedRefs"].contains(&c.r#type.as_str()))
    {
        return Err(Cause::new(
            Reason::RouteRefused,
            format!("the Gateway refuses the HTTPRoute: {}", refusal.message),
        ));
    }
    if spec.strategies().all(|strategy| matches!(strategy, Strategy::LocalDev)) {
        return Err(Cause::new(
            Reason::OnlyLocalDev,
            "localDev accepts nobody in a cluster; add a strategy to spec.auth",
        ));
    }
    if spec.tls.is_none() && spec.effective_plain_http() == PlainHttp::Loopback {
        let message = "only kubectl port-forward gets in: the Service has no TLS and plain HTTP is refused; \
                       set spec.tls, or spec.plainHttp to forwarded-https (behind a TLS proxy) or allow";
        return Err(Cause::new(Reason::PlainHttpRefused, message));
    }
    Ok(("CallersAdmitted", "callers of the Service can get in"))
}

fn isolation(reports: &[SidecarStatus]) -> Option<Verdict> {
    if reports.iter().any(|report| report.agent_beyond_loopback) {
        let message = "the agent listens beyond loopback, so only the NetworkPolicy keeps callers from going around \
                       the sidecar; make it listen on 127.0.0.1";
        return Some(Err(Cause::new(Reason::AgentBeyondLoopback, message)));
    }
    reports
        .iter()
        .any(|report| report.agent_listening)
        .then_some(Ok(("LoopbackOnly", "the agent listens on loopback only")))
}

fn facilitator(reports: &[SidecarStatus]) -> Option<Verdict> {
    let worst = reports.iter().filter_map(|report| report.facilitator.as_ref()).min_by_key(|report| report.ok)?;
    Some(match worst.ok {
        true => Ok(("Supported", "the facilitator supports every offer")),
        false => Err(Cause::new(Reason::FacilitatorFailing, &worst.message)),
    })
}
