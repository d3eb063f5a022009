"""An image update under load."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import httpx

from e2e.kube import TIMEOUT, eventually
from support import message, reply, state

NEW_IMAGE = {"agent": {"image": "localhost/echo-agent:2"}}
NEW_CONNECTIONS = {"limits": httpx.Limits(max_keepalive_connections=0)}


@contextmanager
def load(*steps, pause):
    """Repeats each step in a thread of its own, and yields the list of their results. A failure is raised."""
    results, stop = [], Event()

    def repeat(step):
        while not stop.wait(pause):
            results.append(step())

    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield results
        finally:
            stop.set()
        for each in running:
            each.result()


def stopping(agent):
    return [each for each in agent.pods() if "deletionTimestamp" in each["metadata"]]


def test_on_postgres_no_request_and_no_task_fails(namespace):
    agent = namespace.agent({"replicas": 2, "storage": namespace.postgres()})
    assert namespace.get("poddisruptionbudgets", "echo")["spec"]["maxUnavailable"] == 1
    pooled, fresh, old = agent.client(), agent.client(timeout=TIMEOUT, **NEW_CONNECTIONS), agent.pod_names()

    steps = [lambda: pooled.send("hi"), lambda: fresh.send("hi"), lambda: fresh.send("wait 2")]
    with load(*steps, pause=0.2) as tasks, fresh.stream("wait 50") as stream:
        long_tasks = [fresh.wait(fresh.start("wait 50"), "WORKING") for _ in range(6)]
        agent.patch(NEW_IMAGE)
        eventually(lambda: stopping(agent), "an old Pod to be told to stop")
        assert {state(fresh.get(task)) for task in long_tasks} == {"WORKING"}
        stream.until("COMPLETED")
        agent.wait_replaced(old)

    assert len(tasks) > 50 and {state(task) for task in tasks} == {"COMPLETED"}
    assert {reply(fresh.wait(task, "COMPLETED")) for task in long_tasks} == {"You said: wait 50"}
    assert fresh.list(status="TASK_STATE_FAILED")["totalSize"] == 0
    print(f"{len(tasks)} requests, none failed")


def test_on_sqlite_no_task_is_lost(namespace):
    agent = namespace.agent()
    client, old = agent.client(timeout=1, **NEW_CONNECTIONS), agent.pod_names()

    def send():
        """Returns the time and the task, or None if the Service did not take it."""
        try:
            params = {"message": message("hi"), "configuration": {"returnImmediately": True}}
            response = client.post("SendMessage", params)
        except httpx.TransportError:
            return None
        return None if response.status_code == 503 else (time.monotonic(), response.json()["result"]["task"])

    patient = agent.client(transport=httpx.HTTPTransport(retries=6, verify=False, **NEW_CONNECTIONS))
    long_task = patient.wait(patient.start("wait 35"), "WORKING")
    with load(send, pause=0.25) as results:
        agent.patch(NEW_IMAGE)
        eventually(lambda: stopping(agent), "the old Pod to be told to stop")
        during_drain = patient.start("sent while draining")
        agent.wait_replaced(old)
        replaced = time.monotonic()
        eventually(lambda: results[-1] and results[-1][0] > replaced, "the new Pod to take a message")

    times, tasks = zip(*filter(None, results), strict=True)
    assert reply(patient.get(long_task)) == "You said: wait 35"
    assert reply(patient.wait(during_drain, "COMPLETED", TIMEOUT)) == "You said: sent while draining"
    assert {reply(patient.wait(task, "COMPLETED", TIMEOUT)) for task in tasks} == {"You said: hi"}
    print(f"{len(tasks)} tasks; longest gap {max(b - a for a, b in itertools.pairwise(times)):.1f} s")
