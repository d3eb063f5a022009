"""SIGTERM, and the hook that keeps the agent running meanwhile."""

import contextlib
import http.client
import select

from support import TIMEOUT, ScriptedAgent, reply, state, wait_until


def drain(sidecar):
    sidecar.terminate()
    wait_until(lambda: sidecar.admin("/status").json()["draining"], "the drain to begin")


def test_the_hook_waits_for_running_turns(launch_on, store, agent):
    sidecar = launch_on(store)
    text, gate = agent.holds()
    hook = http.client.HTTPConnection(sidecar.admin_address, timeout=TIMEOUT)
    with sidecar.client().stream(text) as stream, contextlib.closing(hook):
        gate.wait_reached()
        drain(sidecar)
        hook.request("GET", "/drained")
        # Only the one sidecar on SQLite has nobody to send its callers to.
        assert sidecar.admin("/readyz").status_code == {"sqlite": 200, "postgres": 503}[store]
        later = sidecar.client().start("later")
        assert state(sidecar.client().get(later)) == "SUBMITTED"
        assert not select.select([hook.sock], [], [], 0)[0], "the hook was answered early"
        gate.open()
        stream.until("COMPLETED")
        assert hook.getresponse().read() == b"drained\n"
    assert sidecar.process.wait(TIMEOUT) == 0 and not agent.runs_of(later)
    assert reply(sidecar.start().client().wait(later, "COMPLETED")) == "echo: later"


def test_the_hook_alone_starts_no_drain(sidecar, alice):
    assert sidecar.admin("/drained").text == "not draining\n"
    assert reply(alice.send("hi")) == "echo: hi"


def test_a_draining_replica_hands_new_work_and_its_contexts_to_another(launch, database, agent):
    with ScriptedAgent() as other_agent:
        [old], [_] = database.replicas(launch, 1), database.replicas(launch, 1, agent_port=other_agent.port)
        alice = old.client()
        earlier = alice.send("one")
        text, gate = agent.holds()
        running = alice.start(text)
        gate.wait_reached()
        drain(old)
        assert reply(alice.send("new")) == "echo: new"
        assert reply(alice.send("two", context=earlier)) == "echo: two"
        assert [run.text for run in other_agent.runs] == ["new", "two"]
        assert alice.post("GetTask", {"id": running["id"]}).headers["connection"] == "close"
        gate.open()
        assert old.process.wait(TIMEOUT) == 0
        assert len(database.sql("SELECT name FROM a2a_replicas")) == 1


def test_a_turn_past_drain_timeout_is_lost_without_a_wait_for_the_lease(replicas, agent):
    old, other = replicas(2, {"drainTimeout": "1s"}, lease="1h")
    text, gate = agent.holds()
    task = old.client().start(text)
    gate.wait_reached()
    assert old.stop() == 0
    assert other.failure(other.client().wait(task, "FAILED"))["code"] == "TURN_LOST"
