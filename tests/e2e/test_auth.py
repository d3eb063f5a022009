"""Credentials that come from the cluster."""

import json

from e2e.kube import ECHO, eventually, pod, secret
from support import Client, message, reply

CALL = """
import sys, urllib.error, urllib.request
url, token, body = sys.argv[1:]
headers = {"Authorization": "Bearer " + open(token).read(), "A2A-Version": "1.0", "Content-Type": "application/json"}
try:
    response = urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers))
except urllib.error.HTTPError as refusal:
    response = refusal
print(response.status, response.read().decode())
"""


def test_a_pod_calls_with_its_service_account_and_others_are_refused(namespace):
    auth = [{"apiKey": {"secretName": "keys"}}, {"kubernetes": {"serviceAccounts": [f"{namespace.name}/planner"]}}]
    agent = namespace.agent({"auth": auth}, ready=False)
    for name in ["planner", "stranger"]:
        mounts = [{"name": "tokens", "mountPath": "/tokens"}]
        caller = pod(name, ECHO, volumeMounts=mounts)
        tokens = [{"path": target, "audience": f"{target}.{namespace.name}.svc"} for target in ["echo", "other"]]
        projected = {"sources": [{"serviceAccountToken": token} for token in tokens]}
        caller["spec"] |= {"serviceAccountName": name, "volumes": [{"name": "tokens", "projected": projected}]}
        namespace.start(caller, {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    agent.wait_ready().client()

    def call(caller, audience):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message("hi")}})
        endpoint = agent.get()["status"]["endpoint"]
        output = namespace.kubectl("exec", caller, "--", "python3", "-c", CALL, endpoint, f"/tokens/{audience}", body)
        return output.split(" ", 1)

    status, body = call("planner", "echo")
    assert status == "200" and reply(json.loads(body)["result"]["task"]) == "You said: hi"
    assert call("stranger", "echo")[0] == "401"
    assert call("planner", "other")[0] == "401"

    mounts = agent.exec("agent", "python3", "-c", "print(open('/proc/mounts').read())")
    assert "/etc/hosts" in mounts
    assert not any(path in mounts for path in ["/etc/a2a", "/var/lib/a2a", "serviceaccount"])


def test_a_rotated_secret_takes_effect_with_no_restart(namespace):
    agent = namespace.agent()
    old, pods = agent.client(), agent.pod_names()
    task = old.send("before")
    new = Client(old.url, {"X-API-Key": "the-new-key-of-alice-0123456789"})
    assert new.post("GetTask", {"id": task["id"]}).status_code == 401

    namespace.apply(secret("keys", {"alice": "the-new-key-of-alice-0123456789\n"}))
    eventually(lambda: new.post("GetTask", {"id": task["id"]}).is_success, "the new key to work")
    assert reply(new.get(task)) == "You said: before"
    assert old.post("GetTask", {"id": task["id"]}).status_code == 401
    assert agent.pod_names() == pods
    assert [each["restartCount"] for each in agent.pods()[0]["status"]["containerStatuses"]] == [0, 0]
