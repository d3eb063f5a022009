"""The `openai` protocol, against a scripted chat completions server."""

import itertools

import pytest

from support import Gate, Response, Server, reply, state, wait_until
from support.agent import EVENT_STREAM, frame
from support.models import chat_chunk, chat_stream

GATE = Gate()


def held(request):
    yield chat_chunk({"content": "Thinking"})
    GATE.hold(request)


def streaming(frames):
    return Response(frames, headers=EVENT_STREAM)


TOOL_CALL = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "search", "arguments": "{}"}}]}
BAD_SERVERS = {
    "400": (lambda: Response({"error": {"message": "context is full"}}, 400), "AGENT_BAD_RESPONSE", "context is full"),
    "error frame": (lambda: streaming([frame({"error": {"message": "no memory"}})]), "AGENT_ERROR", "no memory"),
    "cut stream": (lambda: streaming([chat_chunk({"content": "half"})]), "AGENT_BAD_RESPONSE", "stream"),
    "garbage": (lambda: streaming([b"data: {oops\n\n"]), "AGENT_BAD_RESPONSE", "oops"),
    "empty": (lambda: chat_stream(), "EMPTY_REPLY", ""),
    "tool call": (lambda: chat_stream("Wait.", TOOL_CALL, finish_reason="tool_calls"), "AGENT_ERROR", "tool"),
    "endless": (lambda: streaming(itertools.repeat(chat_chunk({"content": "x" * 999}))), "REPLY_TOO_LARGE", ""),
}


def complete(request):
    if request.path != "/v1/chat/completions":
        return Response(status=404)
    match request.json["messages"][-1]["content"]:
        case str(name) if name in BAD_SERVERS:
            return BAD_SERVERS[name][0]()
        case "hold":
            return streaming(held(request))
        case "think":
            return chat_stream({"reasoning_content": "hmm", "content": None}, "Thought.")
        case "too long":
            return chat_stream("The first half", finish_reason="length")
        case _:
            return chat_stream("Hello ", "there.")


@pytest.fixture(scope="module")
def server():
    with Server(complete) as server:
        yield server


@pytest.fixture(scope="module")
def sidecar(launch_shared, server):
    agent = {"protocol": "openai", "model": "small", "systemPrompt": "Be brief.", "maxReplyBytes": 100_000}
    return launch_shared({"agent": agent}, agent_port=server.port)


def conversation(request):
    return [(each["role"], each["content"]) for each in request.json["messages"]]


def test_a_request_has_the_model_the_system_prompt_and_the_callers_identity(alice, server):
    task = alice.send("hi")
    request = server.requests[-1]
    assert reply(task) == "Hello there."
    assert (request.json["model"], conversation(request)) == ("small", [("system", "Be brief."), ("user", "hi")])
    assert (request.headers["X-A2A-Caller"], request.headers["X-A2A-Task-Id"]) == ("alice", task["id"])
    assert "X-API-Key" not in request.headers


def test_the_sidecar_keeps_the_history_of_completed_tasks_across_restarts(sidecar, alice, server):
    first = alice.send("one")
    alice.send("cut stream", context=first)
    sidecar.restart()
    alice.send("two", context=first)
    assert conversation(server.requests[-1])[1:] == [("user", "one"), ("assistant", "Hello there."), ("user", "two")]


def test_the_sidecar_is_not_ready_while_the_server_loads_its_model(launch):
    with Server(lambda request: Response({"error": {"message": "Loading model"}}, 503)) as server:
        sidecar = launch({"agent": {"protocol": "openai"}}, agent_port=server.port, ready=False)
        wait_until(lambda: "loading its model" in sidecar.admin("/readyz").text, "the cause")
        assert sidecar.admin("/readyz").status_code == 503
        server.respond = complete
        wait_until(lambda: sidecar.admin("/readyz").is_success, "readiness")
        assert reply(sidecar.client().send("hi")) == "Hello there."


def test_reasoning_stays_out_of_the_reply(alice):
    assert reply(alice.send("think")) == "Thought."


def test_a_reply_cut_at_the_token_limit_says_so(alice):
    task = alice.send("too long")
    assert reply(task) == "The first half"
    assert "cut" in task["status"]["message"]["parts"][0]["text"]


def test_an_image_is_sent_as_a_data_url(alice, server):
    alice.send("look", {"raw": "eA==", "mediaType": "image/png"})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,eA=="}}
    assert conversation(server.requests[-1])[-1] == ("user", [{"type": "text", "text": "look"}, image])


def test_a_text_file_is_sent_as_text(alice, server):
    alice.send("read", {"raw": "YSxi", "mediaType": "text/csv", "filename": "table.csv"})
    content = conversation(server.requests[-1])[-1][1]
    assert "table.csv" in content and "a,b" in content


def test_a_cancel_hangs_up_on_the_server(alice):
    task = alice.start("hold")
    GATE.wait_reached()
    assert state(alice.cancel(task)) == "CANCELED"
    wait_until(lambda: GATE.arrivals[0].abandoned, "the server to see the hang-up")


@pytest.mark.parametrize("name", BAD_SERVERS)
def test_a_bad_server_fails_the_task(sidecar, alice, name):
    _, code, hint = BAD_SERVERS[name]
    line = sidecar.failure(alice.send(name))
    assert line["code"] == code and hint in line["error"], line
