"""Which connection gives way at `maxConnections`."""

import contextlib

import pytest

from edge.certificates import Authority
from edge.wire import call, connect, exchange, head, read_response, request
from support import reply, wait_until

LIMIT = 8
SPEC = {"limits": {"maxConnections": LIMIT, "headerTimeout": "10m", "bodyTimeout": "10m"}}
LOOKUP = call("GetTask", id="no-such-task")
# What each of a flood's connections sends, and whether it gets an answer.
FLOODS = {
    "silent": (b"", False),
    "half-a-request": (b"POST /a2a HTTP/1.1\r\n", False),
    "http2-preface": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", False),
    "card": (b"GET /.well-known/agent-card.json HTTP/1.1\r\nHost: localhost\r\n\r\n", True),
    "wrong-key": (request(LOOKUP, caller="nobody"), True),
    "idle-caller": (request(LOOKUP), True),
}


@pytest.fixture
def opened():
    with contextlib.ExitStack() as stack:
        yield lambda sidecar: stack.enter_context(connect(sidecar))


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_keeps_nobody_out_and_cuts_no_stream(launch, agent, opened, flood):
    sidecar, (word, gate), (data, answered) = launch(SPEC), agent.holds(), FLOODS[flood]
    bob = sidecar.client("bob")
    with bob.subscribe(bob.start(word)) as stream:
        for _ in range(4 * LIMIT):
            (connection := opened(sidecar)).sendall(data)
            assert not answered or read_response(connection).status in {200, 401}
        assert reply(sidecar.client("bob").send("hi")) == "echo: hi"
        wait_until(lambda: sidecar.metrics()["a2a_connections"] <= LIMIT)
        gate.open()
        stream.until("COMPLETED")


def test_strangers_displace_each_other_before_a_callers_idle_connection(launch, opened):
    sidecar = launch(SPEC)
    (kept := opened(sidecar)).sendall(request(LOOKUP))
    assert read_response(kept).status == 200
    strangers = [opened(sidecar) for _ in range(4 * LIMIT)]
    assert strangers[-LIMIT].recv(1) == b""
    kept.sendall(request(LOOKUP))
    assert read_response(kept).status == 200


def test_bodies_that_never_come_give_way(launch, opened):
    sidecar = launch(SPEC)
    for _ in range(LIMIT):
        (connection := opened(sidecar)).sendall(head("Content-Length: 100", "Expect: 100-continue"))
        assert b" 100 " in connection.recv(4096)
    wait_until(lambda: exchange(sidecar, request(LOOKUP, caller="bob")).status == 200)


def test_anonymous_streams_give_way_to_a_known_caller(launch, agent):
    sidecar = launch({**SPEC, "auth": [{"apiKey": {"secretName": "keys"}}, {"none": {}}]})
    anyone, (word, gate) = sidecar.client(None), agent.holds()
    task = anyone.start(word)
    with contextlib.ExitStack() as streams:
        for _ in range(LIMIT):
            streams.enter_context(anyone.subscribe(task))
        wait_until(lambda: exchange(sidecar, request(LOOKUP)).status == 200)
    gate.open()


def test_handshakes_that_never_start_give_way(launch, opened, tmp_path):
    authority = Authority(tmp_path)
    sidecar = launch({**SPEC, "tls": {"secretName": "tls"}}, secrets={"tls": authority.issue()})
    first, *_ = (opened(sidecar) for _ in range(2 * LIMIT))
    assert first.recv(1) == b""
    assert reply(sidecar.client(verify=authority.client_context()).send("hi")) == "echo: hi"


def test_a_new_connection_is_refused_only_while_all_serve_callers(launch, agent):
    sidecar = launch({"limits": {"maxConnections": 2}})
    alice, (word, gate) = sidecar.client(), agent.holds()
    task = alice.start(word)
    with alice.subscribe(task), alice.subscribe(task):
        refusal = exchange(sidecar, request(LOOKUP))
        assert (refusal.status, refusal.headers["retry-after"]) == (503, "1") and "maxConnections" in refusal.text
        assert sidecar.admin("/healthz").is_success
    wait_until(lambda: exchange(sidecar, request(LOOKUP)).status == 200)
    gate.open()
