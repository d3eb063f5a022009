"""SendStreamingMessage and SubscribeToTask."""

import contextlib
import json
import socket

import pytest

from support import API_KEYS, Gate, events, message, state, status_text, wait_until
from support.errors import UNSUPPORTED_OPERATION, refused


def outline(stream_events):
    """Such as ["task", "WORKING", "artifactUpdate", "COMPLETED"]."""
    return [state(each["statusUpdate"]) if "statusUpdate" in each else next(iter(each)) for each in stream_events]


def test_a_stream_starts_with_the_task_and_has_the_reply_before_the_final_status(alice):
    seen = alice.stream("hello").all()
    task = seen[0]["task"]
    working = ["WORKING"] if state(task) == "SUBMITTED" else []
    assert outline(seen) == ["task", *working, "artifactUpdate", "COMPLETED"]
    updates = [next(iter(each.values())) for each in seen[1:]]
    assert {(each["taskId"], each["contextId"]) for each in updates} == {(task["id"], task["contextId"])}
    stored = alice.get(task)
    assert (stored["artifacts"], stored["status"]) == ([updates[-2]["artifact"]], updates[-1]["status"])


def test_reply_text_arrives_whole(alice, agent):
    seen = alice.stream(agent.does(events.say("one ", "two ", "three"))).all()
    [update] = [each["artifactUpdate"] for each in seen if "artifactUpdate" in each]
    assert update["artifact"]["parts"][0]["text"] == "one two three"


def test_a_stream_tells_proxies_not_to_buffer(alice):
    with alice.stream("hello") as stream:
        assert stream.response.headers["x-accel-buffering"] == "no"


def test_a_streaming_send_ends_when_the_task_is_interrupted(alice, agent):
    assert outline(alice.stream(agent.pauses(events.question("Which?"))).all())[-1] == "INPUT_REQUIRED"


def test_a_streamed_answer_follows_the_task_on(alice, agent):
    task = alice.send(agent.pauses(events.question("Which?")))
    seen = outline(alice.stream("this", task=task).all())
    assert seen[0] == "task" and seen[-2:] == ["artifactUpdate", "COMPLETED"] and "INPUT_REQUIRED" not in seen


def test_a_streamed_retry_of_a_finished_task_gives_the_task_and_ends(alice):
    task = alice.send("once", messageId="streamed-retry")
    assert alice.stream("once", messageId="streamed-retry").all() == [{"task": task}]


def test_a_dropped_stream_stops_nothing_and_a_subscription_resumes_it(alice, agent):
    text, gate = agent.holds()
    with alice.stream(text) as stream:
        task = next(stream)["task"]
        gate.wait_reached()
    with alice.subscribe(task) as stream:
        assert state(next(stream)["task"]) == "WORKING"
        gate.open()
        assert outline(stream.all()) == ["task", "artifactUpdate", "COMPLETED"]


def test_a_subscription_stays_open_through_prompts_until_the_task_is_terminal(alice, agent):
    asked = iter(["First?", "Second?"])
    text = agent.script(lambda run: [events.pause(events.question(q)) if (q := next(asked, None)) else "done"])
    task = alice.send(text)
    with alice.subscribe(task) as stream:
        assert "First?" in status_text(stream.until("INPUT_REQUIRED"))
        alice.send("a", task=task)
        alice.send("b", task=task)
        assert outline(stream.all()) == ["task", "WORKING", "INPUT_REQUIRED", "WORKING", "artifactUpdate", "COMPLETED"]


def test_a_terminal_task_refuses_a_subscription_in_plain_json(alice):
    with refused(UNSUPPORTED_OPERATION) as caught:
        alice.subscribe(alice.send("done"))
    assert caught.value.response.headers["content-type"] == "application/json"


def test_a_cancel_ends_the_stream(alice, agent):
    with alice.stream(agent.holds()[0]) as stream:
        alice.cancel(next(stream)["task"])
        assert outline(stream.all())[-1] == "CANCELED"


def test_concurrent_subscribers_get_identical_events(alice, agent):
    gate = Gate()
    calls = [step for n in "abc" for step in (events.tool_call(n, f"tool_{n}"), events.tool_result(n, "ok"))]
    task = alice.start(agent.does(gate, *calls, "done"))
    gate.wait_reached()
    streams = [alice.subscribe(task) for _ in range(5)]
    streams.pop().close()
    gate.open()
    first, *others = [stream.all() for stream in streams]
    assert outline(first)[-2:] == ["artifactUpdate", "COMPLETED"]
    assert others == [first] * 3


def test_a_quiet_stream_gets_heartbeats(launch, agent):
    alice = launch(env={"A2A_HEARTBEAT_MS": "20"}).client()
    with alice.stream(agent.holds()[0]) as stream:
        comments = (line for line in stream.lines if line.startswith(":"))
        assert len([next(comments) for _ in range(3)]) == 3


@contextlib.contextmanager
def stalled_reader(sidecar, text):
    """Makes a streaming send on a socket that it never reads."""
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message(text)}}
    body = json.dumps(call)
    headers = {
        "Host": sidecar.address,
        "A2A-Version": "1.0",
        "X-API-Key": API_KEYS["alice"],
        "Content-Length": len(body),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.socket() as connection:
        # Small segments and a small window keep the kernel from buffering the whole reply.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 512)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", sidecar.port))
        connection.sendall(f"POST /a2a HTTP/1.1\r\n{head}\r\n{body}".encode())
        yield


LARGE = "x" * 2_000_000


def test_a_reader_that_stalls_holds_up_nobody(sidecar, alice, agent):
    text, gate = agent.holds(LARGE)
    with stalled_reader(sidecar, text):
        gate.wait_reached()
        with alice.subscribe({"id": agent.runs_with(text)[0].a2a["taskId"]}) as stream:
            gate.open()
            assert outline(stream.all()) == ["task", "artifactUpdate", "COMPLETED"]


def test_a_reader_that_stalls_is_dropped_and_its_task_goes_on(launch, agent):
    sidecar = launch({"limits": {"bodyTimeout": "2s"}})
    text, gate = agent.holds(LARGE)
    with stalled_reader(sidecar, text):
        gate.wait_reached()
        assert sidecar.metrics()["a2a_connections"] == 1
        gate.open()
        wait_until(lambda: sidecar.metrics()["a2a_connections"] == 0, "the sidecar to drop the reader")
    assert sidecar.metrics()['a2a_tasks_total{state="completed"}'] == 1


@pytest.mark.parametrize("shown", [True, False])
def test_a_working_status_names_the_running_tool_if_tool_activity_is_on(launch, agent, shown):
    alice = launch({} if shown else {"toolActivity": False}).client()
    gate = Gate()
    text = agent.does(
        events.tool_call("c", "search_docs", query="private"), gate, events.tool_result("c", "ok"), "done"
    )
    with alice.stream(text) as stream:
        task = next(stream)["task"]
        if shown:
            wait_until(lambda: "search_docs" in status_text(alice.get(task)), "the tool's name in the status")
        gate.open()
        wire = json.dumps(stream.all())
    assert ("search_docs" in wire) == shown
    assert "private" not in wire
    assert "search_docs" not in json.dumps(alice.get(task))
