"""Start-up, readiness, metrics and logs."""

import json

import pytest

from support import API_KEYS, ScriptedAgent, events, reply, wait_until


def test_it_is_ready_only_while_the_agent_listens(launch):
    with ScriptedAgent() as agent:
        agent.stop()
        sidecar = launch(agent_port=agent.port, ready=False)
        assert sidecar.admin("/healthz").status_code == 200
        wait_until(lambda: str(agent.port) in sidecar.admin("/readyz").text, "the cause to name the port")
        assert sidecar.admin("/readyz").status_code == 503
        agent.start()
        wait_until(lambda: sidecar.admin("/readyz").status_code == 200, "readiness")
        status = sidecar.admin("/status").json()
        assert status.items() >= {"ready": True, "agentListening": True, "agentBeyondLoopback": False}.items()
    wait_until(lambda: sidecar.admin("/readyz").status_code == 503, "readiness to end")


def test_every_mistake_in_a_manifest_is_listed_with_its_path(launch):
    spec = {"agent": {"protocol": "smtp", "turnTimeout": "soon"}, "route": "a2a", "auth": [], "toolActivty": False}
    done = launch(spec, start=False).run()
    paths = sorted(line.partition(": ")[0] for line in done.stderr.splitlines())
    assert paths == ["spec.agent.protocol", "spec.agent.turnTimeout", "spec.auth", "spec.route", "spec.toolActivty"]
    assert done.returncode == 2


@pytest.mark.parametrize("content", [b"", b"a: [", b"\xff\xfe\x00", b"kind: Pod"], ids=repr)
def test_a_file_that_is_no_manifest_is_refused(launch, content):
    sidecar = launch(start=False)
    sidecar.manifest.write_bytes(content)
    done = sidecar.run()
    assert done.returncode == 2 and done.stderr.startswith("manifest: ")


def test_files_as_people_save_them_work(launch, agent):
    sidecar = launch(start=False, secrets={"keys": {"alice": API_KEYS["alice"] + "\r\n"}})
    manifest = f"""\ufeff# Our agent
---
kind: ConfigMap
---
apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata: {{name: saved}}
spec:
  agent: {{image: example.com/saved, port: {agent.port}}}  # no tag
  auth:
    - apiKey: {{secretName: keys}}
---
"""
    sidecar.manifest.write_bytes(manifest.replace("\n", "\r\n").encode())
    assert reply(sidecar.start().client().send("hi")) == "echo: hi"


def test_a_port_in_use_stops_the_start_and_is_named(launch, sidecar):
    done = launch(args=["--listen", sidecar.address], start=False).run()
    assert done.returncode == 1 and sidecar.address in done.stdout.splitlines()[-1]


def test_a_damaged_database_stops_the_start_and_is_left_alone(launch):
    sidecar = launch()
    sidecar.client().send("hi")
    sidecar.stop()
    for path in sidecar.data_dir.iterdir():
        path.write_bytes(b"not a database" * 100)
    [database] = sidecar.data_dir.glob("*.db")
    done = sidecar.run()
    assert done.returncode == 1 and database.name in done.stdout
    assert database.read_bytes() == b"not a database" * 100


def test_metrics_count_tasks_and_hold_none_of_the_callers_text(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    for text in ["one", "two", agent.does(events.fail("no", code="caller-text"))]:
        alice.send(text)
    alice.post("caller-text")
    metrics = sidecar.metrics()
    ended = {
        state: sum(n for name, n in metrics.items() if f'state="{state}"' in name) for state in ["completed", "failed"]
    }
    assert ended == {"completed": 2, "failed": 1}
    assert not [name for name in metrics if "caller-text" in name or "alice" in name]


def test_the_admin_paths_are_not_on_the_public_port(sidecar):
    assert {sidecar.http.get(sidecar.origin + path).status_code for path in ["/metrics", "/status", "/drained"]} == {
        404
    }


def test_logs_are_json_lines_without_credentials_or_messages(launch, agent):
    sidecar = launch()
    sidecar.client().send("private words")
    sidecar.client(None, {"X-API-Key": "a-wrong-key"}).post("ListTasks")
    sidecar.client().send(agent.does(events.fail('broken\n{"level":"INFO","message":"forged"}')))
    sidecar.stop()
    text = sidecar.log_text()
    assert all({"level", "message"} <= json.loads(line).keys() for line in text.splitlines())
    assert not sidecar.logs(message="forged")
    assert not [secret for secret in [API_KEYS["alice"], "a-wrong-key", "private words"] if secret in text]
