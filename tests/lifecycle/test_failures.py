"""What a failure tells the caller and the log, and what bad agents lead to."""

import itertools
import re

import pytest

from support import Gate, Response, ScriptedAgent, events, reply, state, status_text, wait_until
from support.agent import EVENT_STREAM, frame

ERROR = "model down, key=not-a-real-secret\nTraceback: second line"
HTML = b"<!DOCTYPE html><html><body>Welcome to nginx</body></html>"


@pytest.fixture(scope="module")
def templated(launch_shared):
    templates = {"*": "{firstLine} ({id})", "QUOTA": "Out of {code}. Quote {id}.", "QUIET": ""}
    return launch_shared({"failureText": templates}).client()


def test_a_failure_shows_only_a_support_id_that_finds_the_whole_error(sidecar, alice, agent):
    task = alice.send(agent.does(events.fail(ERROR)))
    assert re.fullmatch(r"The task failed\. Support id: \S+", status_text(task))
    line = sidecar.failure(task)
    assert (line["code"], line["error"]) == ("AGENT_ERROR", ERROR)


def test_under_dev_a_failure_shows_its_first_line(launch, agent):
    text = status_text(launch(args=["--dev"]).client().send(agent.does(events.fail(ERROR))))
    assert "model down" in text and "Traceback" not in text


def test_failure_text_is_chosen_by_code(templated, agent):
    assert re.fullmatch(
        r"Out of QUOTA\. Quote \S+\.", status_text(templated.send(agent.does(events.fail("x", "QUOTA"))))
    )
    other = status_text(templated.send(agent.does(events.fail(ERROR, "OTHER"))))
    assert re.fullmatch(r"model down, key=not-a-real-secret \(\S+\)", other)


def test_an_empty_failure_text_gets_the_default(templated, agent):
    assert status_text(templated.send(agent.does(events.fail(ERROR, "QUIET")))).startswith("The task failed.")


def test_the_first_line_is_at_most_300_characters(templated, agent):
    shown = status_text(templated.send(agent.does(events.fail("é" * 1000)))).rpartition(" (")[0]
    assert 290 <= len(shown) <= 300


def test_the_first_line_holds_no_html_page(templated, agent):
    shown = status_text(templated.send(agent.does(events.fail(f"Upstream said: {HTML.decode()}"))))
    assert shown.startswith("Upstream said") and "<" not in shown and "nginx" not in shown


def test_an_errors_text_is_not_read_as_a_template(templated, agent):
    assert status_text(templated.send(agent.does(events.fail("bad {id} {code}")))).startswith("bad {id} {code} (")


def cut(run):
    yield events.say("half a rep")[:2]
    raise ConnectionResetError


def endless(event):
    return lambda run: itertools.repeat([event] * 100)


DELTA = {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "x" * 100}
BAD_AGENTS = {
    "500": (lambda run: Response(b"database is on fire", 500), "AGENT_BAD_RESPONSE", "database is on fire"),
    "404": (lambda run: Response(status=404), "AGENT_BAD_RESPONSE", "404"),
    "html page": (lambda run: Response(HTML, headers={"content-type": "text/html"}), "AGENT_BAD_RESPONSE", "text/html"),
    "cut stream": (cut, "AGENT_BAD_RESPONSE", "cut"),
    "no last event": (
        lambda run: Response(map(frame, events.say("hi")), headers=EVENT_STREAM),
        "AGENT_BAD_RESPONSE",
        "RUN_FINISHED",
    ),
    "garbage": (lambda run: [b"data: {not json\n\n", "hi"], "AGENT_BAD_RESPONSE", "not json"),
    "not utf-8": (lambda run: [b"data: \xff\xfe\n\n", "hi"], "AGENT_BAD_RESPONSE", ""),
    "no reply": (lambda run: [], "EMPTY_REPLY", "no text"),
    "blank reply": (lambda run: [" \n"], "EMPTY_REPLY", "no text"),
    "pause without prompts": (lambda run: ["hi", events.pause()], "AGENT_BAD_RESPONSE", "paused"),
    "unknown outcome": (lambda run: ["hi", events.finish(outcome={"type": "later"})], "AGENT_BAD_RESPONSE", "later"),
    "endless text": (endless(DELTA), "REPLY_TOO_LARGE", "maxReplyBytes"),
    "endless messages": (lambda run: (events.say("") for _ in itertools.count()), "REPLY_TOO_LARGE", "maxReplyBytes"),
    "endless line": (lambda run: itertools.repeat(b"data: " + b"x" * 9999), "REPLY_TOO_LARGE", "maxFrameBytes"),
    "endless error page": (lambda run: Response(itertools.repeat(b"x" * 9999), 500), "AGENT_BAD_RESPONSE", "500"),
}


@pytest.fixture(scope="module")
def small(launch_shared):
    return launch_shared({"agent": {"maxReplyBytes": 100_000, "maxFrameBytes": 100_000}})


@pytest.mark.parametrize(("script", "code", "hint"), BAD_AGENTS.values(), ids=BAD_AGENTS)
def test_a_bad_agent_fails_the_task_with_a_useful_log_line_and_frees_the_context(small, agent, script, code, hint):
    alice = small.client()
    task = alice.send(agent.script(script))
    line = small.failure(task)
    assert line["code"] == code and hint in line["error"], line
    assert "artifacts" not in task
    assert reply(alice.send("next", context=task)) == "echo: next"


@pytest.mark.parametrize("before_headers", [True, False])
def test_a_silent_agent_fails_the_task(launch, agent, before_headers):
    sidecar, gate = launch({"agent": {"idleTimeout": "1s"}}), Gate()
    task = sidecar.client().send(agent.script(lambda run: gate.hold(run.request) if before_headers else [gate]))
    line = sidecar.failure(task)
    assert line["code"] == "AGENT_SILENT" and "idleTimeout" in line["error"]
    gate.wait_reached()
    wait_until(lambda: gate.arrivals[0].abandoned, "the sidecar to hang up")


def test_a_refused_connection_fails_the_task_and_frees_the_context(launch):
    with ScriptedAgent() as agent:
        sidecar = launch({"agent": {"startTimeout": "2s"}}, agent_port=agent.port)
        agent.stop()
        alice = sidecar.client()
        task = alice.wait(alice.start("anyone there?"), "FAILED")
        line = sidecar.failure(task)
        assert line["code"] == "AGENT_UNREACHABLE" and str(agent.port) in line["error"]
        agent.start()
        assert reply(alice.send("next", context=task)) == "echo: next"


def test_a_redirect_from_the_agent_is_not_followed(sidecar, alice, agent):
    task = alice.send(agent.script(lambda run: Response(status=307, headers={"location": f"{agent.url}/moved"})))
    assert "307" in sidecar.failure(task)["error"]
    assert not [request for request in agent.requests if request.path == "/moved"]


def test_a_run_that_the_agent_cancels_does_not_complete(alice, agent):
    assert state(alice.send(agent.does("half", events.finish(outcome={"type": "cancelled"})))) == "CANCELED"


def test_a_message_and_an_answer_wait_for_an_agent_that_restarts(launch):
    with ScriptedAgent() as agent:
        sidecar = launch(agent_port=agent.port)
        alice = sidecar.client()
        asking = alice.send(agent.pauses(events.question("Which city?")))
        agent.stop()
        # The sidecar has yet to notice, so these two start, and are put back.
        early = [alice.start("early"), alice.start("Rome", task=asking)]
        wait_until(lambda: not sidecar.admin("/readyz").is_success and not sidecar.metrics()["a2a_turns"], "the wait")
        late = alice.start("late")
        assert state(late) == "SUBMITTED"
        agent.start()
        replies = [reply(alice.wait(task, "COMPLETED")) for task in (*early, late)]
        assert replies == ["echo: early", '["Rome"]', "echo: late"]
        assert [len(agent.runs_of(task)) for task in (*early, late)] == [1, 2, 1]
