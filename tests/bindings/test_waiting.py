"""A blocking send: how long it waits, what is on the wire meanwhile, and how it ends when it cannot wait."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from a2a import types
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from google.protobuf.json_format import ParseDict
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from bindings.clients import ALL_PROTOCOLS
from support import API_KEYS, TIMEOUT, RpcError, message, reply, wait_until
from support.official import send_with_js, send_with_python

QUICK_HEARTBEAT = {"A2A_HEARTBEAT_MS": "20"}
# A turn is given up as soon as the sidecar is told to stop.
IMPATIENT = {**ALL_PROTOCOLS, "drainTimeout": "1s", "auth": [{"apiKey": {"secretName": "keys"}}, {"none": {}}]}


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def begin_send(client, text, **fields):
    """Returns the response once its headers have come."""
    return client.post("SendMessage", {"message": message(text, **fields)}, stream=True)


def test_by_default_a_send_waits_for_a_turn_of_27_seconds(launch, agent):
    word, gate = agent.holds("Tea time")
    body = begin_send(launch(env={"A2A_HEARTBEAT_MS": "1000"}).client(), word).iter_bytes()
    padding = b""
    while len(padding) < 28:
        padding += next(body)
    assert padding.rstrip(b" ") == b"{"
    gate.open()
    assert reply(json.loads(padding + b"".join(body))["result"]["task"]) == "Tea time"


def test_a_quick_answer_is_not_padded(sidecar):
    response = sidecar.client().post("SendMessage", {"message": message("hi")})
    assert response.content.startswith(b"{") and int(response.headers["content-length"]) == len(response.content)


@pytest.mark.parametrize("send", [send_with_python, send_with_js])
def test_the_official_clients_read_a_padded_answer(launch, agent, pool, send):
    sidecar, (word, gate) = launch(env=QUICK_HEARTBEAT), agent.holds("Tea time")
    sent = pool.submit(send, sidecar.origin, word, headers={"X-API-Key": API_KEYS["alice"]})
    wait_until(lambda: sidecar.logs(method="SendMessage"), "the response to begin")
    gate.open()
    assert reply(sent.result()[0]["task"]) == "Tea time"


def test_a_caller_who_hangs_up_on_a_padded_answer_frees_their_place(launch, agent):
    sidecar, (word, gate) = launch(env=QUICK_HEARTBEAT), agent.holds()
    response = begin_send(sidecar.client(), word)
    assert sidecar.metrics()["a2a_streams"] == 1
    response.close()
    wait_until(lambda: sidecar.metrics()["a2a_streams"] == 0, "the send to be let go")
    gate.wait_reached()
    assert not gate.arrivals[0].hung_up()


def cut_short(sidecar, agent, pool, send):
    """Stops the sidecar under `send(text)`. Returns its future, and the ids that its error must name."""
    word, gate = agent.holds()
    sent = pool.submit(send, word)
    gate.wait_reached()
    sidecar.stop()
    turn = agent.runs_with(word)[0].a2a
    return sent, {"taskId": turn["taskId"], "contextId": turn["contextId"]}


def check_error(text, metadata, ids, can_resend):
    assert metadata == ids and all(each in text for each in ids.values())
    assert ("resend" in text) == can_resend


@pytest.mark.parametrize("env", [{}, QUICK_HEARTBEAT], ids=["before-padding", "after-padding"])
@pytest.mark.parametrize("caller", ["alice", None])
def test_a_send_that_a_stop_cuts_short_is_an_error_that_names_the_task(launch, agent, pool, caller, env):
    sidecar = launch(IMPATIENT, env=env)
    sent, ids = cut_short(sidecar, agent, pool, sidecar.client(caller).send)
    error = sent.exception()
    assert isinstance(error, RpcError) and (error.code, error.response.status_code) == (-32603, 200)
    check_error(error.message, error.data[0]["metadata"], ids, can_resend=bool(caller))
    assert caller or "retry-after" not in error.response.headers
    assert sidecar.start().client(caller).get({"id": ids["taskId"]})["contextId"] == ids["contextId"]


def test_an_anonymous_message_within_a_context_may_be_resent(launch, agent, pool):
    sidecar = launch(IMPATIENT)
    anonymous = sidecar.client(None)
    fields = {"context": anonymous.send("hi"), "messageId": "second"}
    sent, ids = cut_short(sidecar, agent, pool, lambda word: anonymous.send(word, **fields))
    check_error(sent.exception().message, sent.exception().data[0]["metadata"], ids, can_resend=True)
    sidecar.start()
    assert anonymous.start(agent.runs[-1].text, **fields)["id"] == ids["taskId"]


def test_a_limit_on_the_wait_does_not_hide_a_stop(launch, agent, pool):
    sidecar = launch({**IMPATIENT, "maxBlockingMs": 600_000})
    sent, ids = cut_short(sidecar, agent, pool, sidecar.client().send)
    assert ids["taskId"] in sent.exception().message


def test_a_stream_that_a_stop_cuts_short_names_the_task(launch, agent, pool):
    sidecar = launch(IMPATIENT)
    sent, ids = cut_short(sidecar, agent, pool, lambda word: sidecar.client().stream(word).all())
    check_error(sent.exception().message, sent.exception().data[0]["metadata"], ids, can_resend=True)


@pytest.mark.parametrize(("caller", "status"), [("alice", 503), (None, 500)])
def test_on_rest_nothing_is_sent_before_the_status_is_known(launch, agent, pool, caller, status):
    sidecar = launch(IMPATIENT, env=QUICK_HEARTBEAT)
    http, url = sidecar.client(caller).http, f"{sidecar.url}/message:send"
    sent, ids = cut_short(sidecar, agent, pool, lambda word: http.post(url, json={"message": message(word)}))
    response = sent.result()
    assert response.status_code == status and ("retry-after" in response.headers) == bool(caller)
    error = response.json()["error"]
    check_error(error["message"], error["details"][0]["metadata"], ids, can_resend=bool(caller))


@pytest.mark.parametrize(("caller", "code"), [("alice", "UNAVAILABLE"), (None, "INTERNAL")])
def test_on_grpc_only_a_send_that_may_be_repeated_gets_a_retryable_code(launch, agent, pool, caller, code):
    sidecar = launch(IMPATIENT)
    metadata = [("a2a-version", "1.0"), *([("x-api-key", API_KEYS[caller])] if caller else [])]

    def send(word):
        with grpc.insecure_channel(sidecar.address, [("grpc.enable_http_proxy", 0)]) as channel:
            request = ParseDict({"message": message(word)}, types.SendMessageRequest())
            A2AServiceStub(channel).SendMessage(request, metadata=metadata, timeout=TIMEOUT)

    sent, ids = cut_short(sidecar, agent, pool, send)
    error, info = sent.exception(), ErrorInfo()
    Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"]).details[0].Unpack(info)
    assert error.code().name == code
    check_error(error.details(), dict(info.metadata), ids, can_resend=bool(caller))
