"""From a manifest to an answer."""

import json

import yaml

from e2e.kube import Agent, eventually, metrics, secret
from support import API_KEYS, ROOT, reply
from support.official import send_with_js, send_with_python


def test_the_example_serves_the_official_clients_and_outlives_its_pod(namespace):
    example = ROOT / "examples/echo/a2aagent.yaml"
    namespace.apply(secret("echo-keys", API_KEYS))
    namespace.kubectl("apply", "-f", example)
    namespace.kubectl("wait", "a2aagent/echo", "--for=condition=Ready", "--timeout=120s")
    agent = Agent(namespace, "echo")
    columns, row = (line.split() for line in namespace.kubectl("get", "a2aagent").splitlines())
    assert columns == ["NAME", "READY", "REASON", "URL", "REPLICAS", "AGE"]
    assert row[:5] == ["echo", "True", "Serving", f"http://echo.{namespace.name}.svc", "1"]

    headers = {"X-API-Key": API_KEYS["alice"]}
    for send in [send_with_python, send_with_js]:
        [answer] = send(agent.origin, "blocking", headers=headers)
        assert reply(answer["task"]) == "You said: blocking"
        events = send(agent.origin, "streamed", stream=True, headers=headers)
        assert "You said: streamed" in json.dumps([event.get("artifactUpdate") for event in events])
        assert events[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
    task, [pod] = answer["task"], agent.pod_names()
    assert any(series.startswith("a2a_") for series in metrics(namespace.name, pod, 7411))
    assert task["id"] in agent.exec("sidecar", "a2a-sidecar", "export")
    agent.wait_for("LoopbackOnly", "AgentIsolated")

    namespace.kubectl("delete", "pod", pod, "--force", "--grace-period=0")
    assert reply(agent.wait_replaced({pod}).client().get(task)) == "You said: blocking"

    # Deleting the agent leaves only the claim, which a new one of the same name takes up.
    namespace.kubectl("delete", "-f", example)
    ours = {"labelSelector": "app.kubernetes.io/managed-by=a2a-operator"}
    kinds = ["deployments", "pods", "services", "configmaps", "networkpolicies"]
    eventually(lambda: not any(namespace.list(kind, **ours) for kind in kinds), "the children to go")
    assert [claim["metadata"]["name"] for claim in namespace.list("persistentvolumeclaims")] == ["echo-a2a-data"]
    namespace.apply(yaml.safe_load(example.read_text()))
    assert reply(Agent(namespace, "echo").wait_ready().client().get(task)) == "You said: blocking"


def test_the_longest_name_works(namespace):
    agent = namespace.agent(name=("1." + "long-name." * 26)[:253])
    assert reply(agent.client().send("hello")) == "You said: hello"
    eventually(lambda: namespace.list("events", fieldSelector="reason=Serving"), "an Event")
