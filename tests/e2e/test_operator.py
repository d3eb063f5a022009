"""The operator's own restarts. Other tests can run meanwhile: agents need no operator to serve."""

import json
import time

import pytest

from e2e.kube import RELEASE, SYSTEM, Namespace, eventually, leader, metrics, parse_metrics, secret

pytestmark = pytest.mark.xdist_group("leader")
system = Namespace(SYSTEM)


def count_writes(namespace):
    """Has the API server count the operator's writes in one namespace, in a flow schema of their own."""
    verbs = ["create", "update", "patch", "delete", "deletecollection"]
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": SYSTEM, "name": RELEASE}}],
        "resourceRules": [{"verbs": verbs, "apiGroups": ["*"], "resources": ["*"], "namespaces": [namespace.name]}],
    }
    spec = {"matchingPrecedence": 500, "priorityLevelConfiguration": {"name": "workload-low"}, "rules": [rule]}
    head = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema"}
    namespace.apply({**head, "metadata": {"name": namespace.name}, "spec": spec})
    labels = f'flow_schema="{namespace.name}",priority_level="workload-low"'
    return lambda: parse_metrics("/metrics").get(f"apiserver_flowcontrol_dispatched_requests_total{{{labels}}}", 0)


def new_leader(old):
    return eventually(lambda: (name := leader()) not in {None, *old} and name, "another leader")


def test_a_quiet_minute_across_a_failover_has_no_writes(namespace):
    writes = count_writes(namespace)
    namespace.apply(secret("model", {"KEY": "x"}))
    # The API server rewrites these quantities, which must not look like drift.
    resources = {"requests": {"cpu": 0.01, "memory": "1024Ki"}}
    agent = namespace.agent({"agent": {"resources": resources, "envFrom": [{"secretRef": {"name": "model"}}]}})

    # What others add stays: an injector's variable, a GitOps tool's mark, and the annotation of a restart.
    pods = agent.pod_names()
    injected = {"spec": {"containers": [{"name": "agent", "env": [{"name": "INJECTED", "value": "1"}]}]}}
    patch = {"metadata": {"labels": {"app.kubernetes.io/instance": "gitops"}}, "spec": {"template": injected}}
    namespace.kubectl("patch", "deployment/echo", "-p", json.dumps(patch))
    namespace.kubectl("rollout", "restart", "deployment/echo")
    namespace.kubectl("rollout", "status", "deployment/echo", "--timeout=120s")
    agent.wait_replaced(pods).wait_for("LoopbackOnly", "AgentIsolated")
    assert "INJECTED" in json.dumps(agent.pods()) and "restartedAt" in json.dumps(agent.pods())

    old = leader()
    since = agent.condition()["lastTransitionTime"]
    events = {"fieldSelector": "reason=Serving"}
    eventually(
        lambda: any(each["eventTime"][:19] >= since[:19] for each in namespace.list("events", **events)), "an Event"
    )
    before, pods, began = writes(), agent.pod_names(), time.monotonic()
    assert before > 0
    system.kubectl("delete", "pod", old)
    new = new_leader({old})
    labels = f'agent="echo",agent_namespace="{namespace.name}",condition="Ready",reason="Serving"'
    ready = f"a2a_operator_agent_condition{{{labels}}}"
    eventually(lambda: metrics(SYSTEM, new, 8080).get(ready) == 1, "the new leader to see the agent")
    time.sleep(max(10, began + 60 - time.monotonic()))
    assert metrics(SYSTEM, new, 8080)['a2a_operator_reconciles_total{result="ok"}'] > 0
    assert (writes(), agent.pod_names()) == (before, pods)


def test_a_leader_steps_down_and_a_dead_ones_lease_is_taken_over(namespace):
    old = eventually(leader, "a leader")
    # To the replicas, this is a leader that took over and then died without a word.
    system.kubectl("patch", "lease", RELEASE, "--type=merge", "-p", '{"spec": {"holderIdentity": "dead"}}')
    eventually(lambda: system.get("pods", old)["status"]["containerStatuses"][0]["restartCount"], "the old one to exit")
    assert "lost the lease" in system.kubectl("logs", old, "--previous")

    namespace.agent({"replicas": 0}, ready=False).wait_for("ScaledToZero")
    new = new_leader({"dead"})
    pods = [each["metadata"]["name"] for each in system.list("pods", labelSelector=f"app.kubernetes.io/name={RELEASE}")]
    assert {name: metrics(SYSTEM, name, 8080)["a2a_operator_leader"] for name in pods} == dict.fromkeys(pods, 0) | {
        new: 1
    }
