"""What the operator puts right, and what it leaves alone."""

import json

from e2e.kube import ECHO, eventually, manifest, secret
from support import reply

POSTGRES = {"postgres": {"urlSecretRef": {"name": "db", "key": "uri"}}}
NOWHERE = {"spec": {"nodeSelector": {"no": "node"}}}


def image(namespace):
    return namespace.get("deployments", "echo")["spec"]["template"]["spec"]["containers"][1]["image"]


def test_hand_edits_are_put_right_unless_paused(namespace):
    agent = namespace.agent({"replicas": 0}, ready=False)
    agent.wait_for("ScaledToZero")
    namespace.kubectl("set", "image", "deployment/echo", "agent=localhost/other:1")
    eventually(lambda: image(namespace) == ECHO, "the image to be put back")
    remove_hook = [{"op": "remove", "path": "/spec/template/spec/containers/1/lifecycle"}]
    namespace.kubectl("patch", "deployment/echo", "--type=json", "-p", json.dumps(remove_hook))
    eventually(lambda: "/drained" in json.dumps(namespace.get("deployments", "echo")), "the hook to be put back")
    namespace.kubectl("label", "networkpolicy/echo", "app.kubernetes.io/managed-by-")
    namespace.kubectl("delete", "service/echo")
    eventually(lambda: namespace.get("services", "echo"), "the Service to be made again")
    eventually(lambda: len(namespace.get("networkpolicies", "echo")["metadata"]["labels"]) == 3, "the label")

    namespace.kubectl("annotate", "a2aagent/echo", "a2a-operator.dev/paused=true")
    agent.wait_for("Annotated", "Paused")
    namespace.kubectl("set", "image", "deployment/echo", "agent=localhost/other:1")
    agent.wait_for("Paused")
    assert image(namespace) == "localhost/other:1"
    namespace.kubectl("annotate", "a2aagent/echo", "a2a-operator.dev/paused-")
    eventually(lambda: image(namespace) == ECHO and not agent.condition("Paused"), "the pause to end")


def test_an_object_of_someone_else_is_never_touched(namespace):
    namespace.kubectl("create", "service", "clusterip", "echo", "--tcp=80")
    theirs = namespace.get("services", "echo")
    agent = namespace.agent({"replicas": 0}, ready=False)
    assert "Service echo exists" in agent.wait_for("NameConflict")
    assert namespace.get("services", "echo") == theirs
    assert not namespace.list("deployments") and not namespace.list("persistentvolumeclaims")
    namespace.kubectl("delete", "service/echo")
    agent.wait_for("ScaledToZero")


def test_scaling_and_an_autoscalers_minimum_hold(namespace):
    namespace.apply(secret("db", {"uri": "postgresql://unused"}))
    agent = namespace.agent({"storage": POSTGRES, "podTemplate": NOWHERE}, ready=False)

    def wait_replicas(count):
        eventually(lambda: agent.get().get("status", {}).get("replicas") == count, f"{count} replicas")
        assert namespace.get("deployments", "echo")["spec"]["replicas"] == count

    wait_replicas(1)
    pods = agent.pod_names()
    namespace.kubectl("scale", "a2aagent/echo", "--replicas=2")
    wait_replicas(2)
    assert pods < agent.pod_names() and namespace.get("poddisruptionbudgets", "echo")
    namespace.kubectl("autoscale", "a2aagent/echo", "--min=3", "--max=5")
    wait_replicas(3)
    # Applying the manifest again, which has no `replicas`, leaves the autoscaler's choice.
    namespace.apply(manifest({"storage": POSTGRES, "podTemplate": NOWHERE, "networkPolicy": {"enabled": False}}))
    eventually(lambda: not namespace.get("networkpolicies", "echo"), "the NetworkPolicy to go")
    wait_replicas(3)

    namespace.kubectl("delete", "hpa/echo")
    agent.patch({"replicas": 1, "storage": {"postgres": None, "leaveBehind": "db/uri"}})
    eventually(lambda: not namespace.get("poddisruptionbudgets", "echo"), "the budget to go")
    assert namespace.get("deployments", "echo")["spec"]["strategy"] == {"type": "Recreate"}

    agent.patch({"storage": {"sqlite": {"size": "500Mi"}}})
    agent.wait_for("ClaimEditRefused", "ClaimCurrent")


def test_a_changed_env_rolls_the_pod_and_a_missing_one_does_not(namespace):
    namespace.apply(secret("model", {"key": "one", "unused": "x"}))
    namespace.kubectl("create", "configmap", "settings", "--from-literal=MODE=a")
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "model", "key": "key"}}}]
    agent = namespace.agent({"agent": {"env": env, "envFrom": [{"configMapRef": {"name": "settings"}}]}})

    def seen_after(*kubectl):
        pods = agent.pod_names()
        namespace.kubectl(*kubectl)
        return agent.wait_replaced(pods).exec(
            "agent", "python3", "-c", "from os import *; print(getenv('KEY'), getenv('MODE'))"
        )

    assert seen_after("patch", "secret/model", "-p", '{"stringData": {"key": "two"}}') == "two a\n"
    assert seen_after("patch", "configmap/settings", "-p", '{"data": {"MODE": "b"}}') == "two b\n"

    generation = namespace.get("deployments", "echo")["metadata"]["generation"]
    namespace.kubectl("patch", "secret/model", "-p", '{"stringData": {"unused": "y"}}')
    namespace.kubectl("delete", "configmap/settings")
    agent.wait_for("ConfigMapMissing")
    assert reply(agent.client().send("still here")) == "You said: still here"
    namespace.kubectl("create", "configmap", "settings", "--from-literal=MODE=b")
    agent.wait_ready()
    assert namespace.get("deployments", "echo")["metadata"]["generation"] == generation
