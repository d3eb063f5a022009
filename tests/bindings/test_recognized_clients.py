"""The shapes that ADK, Agno, CrewAI and LiteLLM get. tests/compat runs the real clients on the common cases."""

import json
import uuid

import pytest

from support import API_KEYS, Gate, events, wait_until
from support.client import Stream


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared({"streamTokens": True, "failureText": {"*": "Sorry."}})


def post(sidecar, client, method, text, **fields):
    """A 0.3 request as that client makes it. Returns the response once it begins."""
    part = {"kind": "text", "text": text, **({"metadata": {"is_user_input": True}} if client == "adk" else {})}
    message = {"messageId": uuid.uuid4().hex, "role": "user", "parts": [part], **fields}
    modes = {"acceptedOutputModes": ["application/json"] if client == "crewai" else []}
    body = {"jsonrpc": "2.0", "id": message["messageId"] if client == "agno" else 1, "method": method}
    request = sidecar.http.build_request(
        "POST",
        sidecar.url + ("/" if client == "agno" else ""),
        json={**body, "params": {"message": message, "configuration": modes}},
        headers={"X-API-Key": API_KEYS["alice"], "User-Agent": f"{client}/1"},
    )
    return sidecar.http.send(request, stream=True)


def send(sidecar, client, text):
    return json.loads(post(sidecar, client, "message/send", text).read())["result"]


def stream(sidecar, client, text):
    return Stream(post(sidecar, client, "message/stream", text))


def contents(items):
    """Each part in a stream, as (the kind of item that carries it, its text or data)."""
    holders = [(item["kind"], item.get("artifact") or item.get("status", {}).get("message") or item) for item in items]
    return [(kind, part.get("text", part.get("data"))) for kind, holder in holders for part in holder.get("parts", [])]


def stream_in_two_chunks(sidecar, agent, client, *ending):
    gate, (start, first, second, end) = Gate(), events.say("Tea", " time")
    word = agent.does(
        [*events.tool_call("1", "brew"), events.tool_result("1", "ok"), start, first], gate, second, end, *ending
    )
    with stream(sidecar, client, word) as items:
        gate.wait_reached()
        alice, task = sidecar.client(), {"id": agent.runs_with(word)[0].a2a["taskId"]}
        wait_until(lambda: alice.get(task).get("artifacts"), "the first chunk to be stored")
        gate.open()
        return items.all()


@pytest.mark.parametrize("client", ["agno", "litellm"])
def test_a_client_that_joins_every_text_gets_the_reply_once(sidecar, agent, client):
    assert "".join(text for _, text in contents(stream_in_two_chunks(sidecar, agent, client))) == "Tea time"


def test_adk_gets_the_whole_text_as_the_last_chunk(sidecar, agent):
    chunks = [item for item in stream_in_two_chunks(sidecar, agent, "adk") if item["kind"] == "artifact-update"]
    assert contents(chunks[:1]) == [("artifact-update", "Tea")]
    assert contents([each for each in chunks if each["lastChunk"]]) == [("artifact-update", "Tea time")]


def test_crewai_gets_the_text_once_and_again_as_data(sidecar, agent):
    shown = contents(stream_in_two_chunks(sidecar, agent, "crewai"))
    assert shown == [("artifact-update", "Tea time"), ("status-update", {"reply": "Tea time"})]


def test_crewai_gets_none_of_a_reply_that_fails(sidecar, agent):
    assert contents(stream_in_two_chunks(sidecar, agent, "crewai", events.fail("x"))) == [("status-update", "Sorry.")]


def test_agnos_stream_has_no_task_and_tells_a_failure_as_a_message(sidecar, agent):
    items = stream(sidecar, "agno", agent.does(events.fail("x"))).all()
    assert "task" not in [item["kind"] for item in items] and ("message", "Sorry.") in contents(items)


@pytest.mark.parametrize("client", ["agno", "crewai", "litellm"])
def test_a_result_with_no_text_is_also_streamed_as_json_text(sidecar, agent, client):
    shown = contents(stream(sidecar, client, agent.does(events.finish(result={"total": 3}))).all())
    assert json.loads(shown[-1][1]) == shown[0][1] == {"total": 3}


def test_litellm_finds_the_reply_in_the_status_of_a_blocking_send(sidecar, agent):
    task = send(sidecar, "litellm", agent.does(events.finish(result={"total": 3})))
    assert json.loads(task["status"]["message"]["parts"][0]["text"]) == {"total": 3}


@pytest.mark.parametrize("method", ["message/send", "message/stream"])
@pytest.mark.parametrize(("client", "status"), [("agno", 400), ("other", 200)])
def test_only_agno_is_refused_with_an_http_error(sidecar, method, client, status):
    response = post(sidecar, client, method, "hi", contextId="unknown")
    assert response.status_code == status and b"-32602" in response.read()


def test_any_other_client_gets_the_plain_stream(sidecar, agent):
    items = stream_in_two_chunks(sidecar, agent, "other")
    assert items[0]["kind"] == "task" and "message" not in items[-1]["status"]
