use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::*;
use crate::resource::condition::is_warning;

fn agent() -> A2AAgent {
    let spec = json!({"agent": {"image": "echo:1"}, "auth": [{"none": {}}]});
    serde_json::from_value(json!({"metadata": {"name": "echo", "namespace": "team", "generation": 4}, "spec": spec}))
        .unwrap()
}

fn deployment(observed: i64, [replicas, updated_replicas, available_replicas]: [i32; 3]) -> ChildStatus {
    let (generation, observed_generation) = (Some(2), Some(observed));
    ChildStatus {
        generation,
        observed_generation,
        replicas,
        updated_replicas,
        available_replicas,
        ..Default::default()
    }
}

fn ready(deployment: &ChildStatus, container: Option<Value>, reports: Vec<SidecarStatus>, seconds: i64) -> Condition {
    let pod = |container| json!({"metadata": {"name": "echo-1"}, "status": {"containerStatuses": [container]}});
    let pods = container.map(|container| serde_json::from_value::<DynamicObject>(pod(container)).unwrap());
    let pods: Vec<_> = pods.into_iter().map(|pod| Arc::new(pod.into())).collect();
    let (manifest, now) = (agent().manifest().unwrap(), Timestamp::from_second(seconds).unwrap());
    let observed = Observed {
        manifest: Some(&manifest),
        deployment: Some(deployment),
        pods: &pods,
        reports,
        now,
        ..Default::default()
    };
    summarize(&agent(), &observed).condition(READY).unwrap().clone()
}

#[test]
fn ready_is_true_only_of_a_finished_rollout() {
    let status = |deployment| ready(&deployment, None, vec![], 0).status;
    assert_eq!(status(deployment(2, [1, 1, 1])), "True");
    for unfinished in
        [deployment(1, [1, 1, 1]), deployment(2, [2, 1, 1]), deployment(2, [1, 0, 1]), deployment(2, [1, 1, 0])]
    {
        assert_eq!(status(unfinished), "False");
    }
}

#[test]
fn an_agent_gets_time_to_start_listening() {
    let running = json!({"name": "sidecar", "state": {"running": {"startedAt": "1970-01-01T00:00:00Z"}}});
    let after =
        |seconds| ready(&deployment(2, [1, 1, 0]), Some(running.clone()), vec![SidecarStatus::default()], seconds);
    assert_eq!((after(5).reason.as_str(), is_warning(&after(5))), ("RollingOut", false));
    assert_eq!((after(20).reason.as_str(), is_warning(&after(20))), ("AgentNotListening", true));
}

#[test]
fn only_the_sidecars_termination_message_is_quoted_and_as_plain_text() {
    let crash = |name: &str| {
        let last = json!({"terminated": {"exitCode": 1, "message": "last\u{1b}[2Jwords"}});
        let container = json!({"name": name, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": last});
        ready(&deployment(2, [1, 1, 0]), Some(container), vec![], 0).message
    };
    assert_eq!(crash("sidecar"), "container sidecar exited with code 1 (Error): last [2Jwords");
    assert_eq!(crash("agent"), "container agent exited with code 1 (Error): see kubectl logs echo-1 -c agent");
}

#[test]
fn an_unchanged_agent_keeps_its_status_even_when_no_sidecar_answers() {
    let (mut agent, manifest) = (agent(), agent().manifest().unwrap());
    let reports = vec![SidecarStatus { agent_beyond_loopback: true, ..Default::default() }];
    agent.status = summarize(&agent, &Observed { manifest: Some(&manifest), reports, ..Default::default() });
    assert_eq!(agent.status.condition(AGENT_ISOLATED).unwrap().status, "False");
    let later = Observed { manifest: Some(&manifest), now: Timestamp::from_second(99).unwrap(), ..Default::default() };
    assert_eq!(summarize(&agent, &later), agent.status);
}
