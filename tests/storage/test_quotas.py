"""What one caller may hold, and their place in the queue."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from storage.stores import sql
from support import RpcError, events, message, reply, state, wait_until


def refusal(send):
    with pytest.raises(RpcError) as refused:
        send()
    assert refused.value.response.status_code == 429
    return refused.value.message


def test_unfinished_tasks_are_limited_and_answers_and_cancels_are_not(launch_on, store, agent):
    sidecar = launch_on(store, {"limits": {"maxUnfinishedTasksPerCaller": 2}}, start=False).keep_port().start()
    alice, asks = sidecar.client(), agent.pauses(events.approval("Sure?"))
    params = {"message": message(asks)}
    first, second = alice.call("SendMessage", params)["task"], alice.send(asks)
    assert "spec.limits.maxUnfinishedTasksPerCaller" in refusal(lambda: alice.send("hi"))
    assert alice.call("SendMessage", params)["task"]["id"] == first["id"], "a retry finds its task"
    assert reply(sidecar.client("bob").send("hi")) == "echo: hi"

    sidecar.restart()
    refusal(lambda: alice.send("hi"))
    assert state(alice.send("yes", task=first)) == "COMPLETED"
    alice.send(asks)
    refusal(lambda: alice.send("hi"))
    alice.cancel(second)
    assert reply(alice.send("hi")) == "echo: hi"
    assert sidecar.metrics()['a2a_tasks_refused_total{limit="maxUnfinishedTasksPerCaller"}'] == 2


def test_a_quota_is_exact_under_a_burst_on_two_replicas(replicas):
    clients = [sidecar.client() for sidecar in replicas(2, {"limits": {"tasksPerCallerPerDay": 25}})]

    def status(number):
        return clients[number % 2].post("SendMessage", {"message": message("hi")}).status_code

    with ThreadPoolExecutor(30) as threads:
        statuses = list(threads.map(status, range(90)))
    assert (statuses.count(200), statuses.count(429)) == (25, 65)
    assert clients[0].list(pageSize=1)["totalSize"] == 25


def test_the_days_quota_outlasts_its_tasks_and_ends_at_midnight(launch_on, store):
    sidecar = launch_on(store, {"limits": {"tasksPerCallerPerDay": 2}, "contexts": {"retention": "1s"}})
    alice = sidecar.client()
    alice.send("one"), alice.send("two")
    wait_until(lambda: alice.list()["totalSize"] == 0, "retention")
    assert "spec.limits.tasksPerCallerPerDay" in refusal(lambda: alice.send("three"))
    sql(sidecar, "UPDATE a2a_usage SET day = day - 1")
    alice.send("one"), alice.send("two")
    refusal(lambda: alice.send("three"))


def test_stored_bytes_are_limited_until_retention_frees_them(launch_on, store):
    sidecar = launch_on(store, {"limits": {"maxStoredBytesPerCaller": 100_000}})
    alice = sidecar.client()
    first = alice.send("x" * 30_000)
    alice.send("y" * 30_000, context=first)
    assert "spec.limits.maxStoredBytesPerCaller" in refusal(lambda: alice.send("hi"))
    sidecar.stop()
    sidecar.spec["contexts"] = {"retention": "1s"}
    sidecar.write_manifest()
    sidecar.start()
    wait_until(lambda: sql(sidecar, "SELECT bytes, completed FROM a2a_usage") == ["0|0"], "every byte to be given back")
    assert reply(alice.send("hi")) == "echo: hi"


def test_named_callers_have_their_own_quotas_and_anonymous_ones_share_one(launch):
    overrides = [{"issuer": "keys", "subject": "al*", "tasksPerCallerPerDay": 3}]
    auth = [{"apiKey": {"secretName": "keys"}}, {"none": {}}]
    sidecar = launch({"auth": auth, "limits": {"tasksPerCallerPerDay": 1, "overrides": overrides}})
    for caller, allowed in [(None, 1), ("bob", 1), ("alice", 3)]:
        for _ in range(allowed):
            sidecar.client(caller).send("hi")
        assert f"started {allowed} tasks" in refusal(lambda caller=caller: sidecar.client(caller).send("hi"))


def test_a_backlog_does_not_keep_another_caller_from_the_next_slot(launch_on, store, agent):
    sidecar = launch_on(store, {"agent": {"maxConcurrentTurns": 2}})
    alice, bob = sidecar.client(), sidecar.client("bob")
    (first, short), (second, long) = agent.holds(), agent.holds()
    backlog = [alice.start(text) for text in [first, *[second] * 20]]
    quiet = [bob.start("one"), bob.start("two"), bob.start("three")]
    wait_until(lambda: sidecar.metrics()["a2a_tasks_waiting"] == 22, "the queue's depth")
    short.open()
    # Alice keeps one slot, so the other is bob's for as long as he needs it.
    assert [reply(bob.wait(task, "COMPLETED")) for task in quiet] == ["echo: one", "echo: two", "echo: three"]
    long.open()
    alice.wait(backlog[-1], "COMPLETED")
    wait_until(lambda: sidecar.metrics()["a2a_tasks_waiting"] == 0, "the queue to empty")


def test_callers_with_as_many_turns_take_turns(launch, agent):
    keys = {f"caller{number}": f"key-of-caller-{number}-0123456789abcdef" for number in range(70)}
    sidecar = launch({"agent": {"maxConcurrentTurns": 1}}, secrets={"keys": keys})
    clients, (text, gate) = [sidecar.client(None, headers={"X-API-Key": key}) for key in keys.values()], agent.holds()
    clients[0].start(text)
    script = agent.does("ok")
    tasks = [(client, client.start(script)) for client in clients for _ in range(2)]
    gate.open()
    for client, task in tasks:
        client.wait(task, "COMPLETED")
    callers = [run.a2a["caller"]["subject"] for run in agent.runs_with(script)]
    assert set(callers[:70]) == set(callers[70:]) == set(keys)
