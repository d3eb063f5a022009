"""Each limit in docs/proxies-and-tls.md, and its refusal."""

import contextlib
import http.client
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from auth.issuers import attempt
from edge.wire import call, connect, exchange, head, read_response, request, send_call
from support import API_KEYS, TIMEOUT, Response, message, reply, wait_until
from support.errors import INVALID_REQUEST, refused

MIB = 1024 * 1024
LOOKUP = call("GetTask", id="no-such-task")


def offer(sidecar, length, caller="alice"):
    """A connection that has announced a body. The sidecar says "100 Continue" once it has room for it."""
    connection = connect(sidecar)
    connection.sendall(head(f"Content-Length: {length}", "Expect: 100-continue", caller=caller))
    return connection


def first_status(connection):
    return int(connection.recv(4096).split()[1])


def trickle(connection):
    """Sends a byte every 50 ms, until the sidecar answers."""
    wait_until(lambda: select.select([connection], [], [], 0.05)[0] or connection.sendall(b"x"), "an answer")


@pytest.mark.parametrize(("policy", "limit"), [({"maxBytes": 1}, 32 * MIB), ({"maxBytes": 60 * MIB}, 81 * MIB)])
def test_the_body_limit_follows_the_upload_policy(launch, policy, limit):
    sidecar = launch({"uploadPolicy": policy})
    with offer(sidecar, limit + 1) as over, offer(sidecar, limit, "stranger") as unknown, offer(sidecar, limit) as at:
        refusal = read_response(over)
        assert refusal.status == 413 and f"larger than {limit} bytes" in refusal.text
        assert (first_status(unknown), first_status(at)) == (401, 100)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_too_much_anyway_can_read_why(alice, chunked):
    body = [b" " * MIB] * 35
    response = alice.http.post(alice.url, content=iter(body) if chunked else b"".join(body))
    assert (response.status_code, response.json()["error"]["code"]) == (413, INVALID_REQUEST)


def test_a_body_of_undeclared_length_is_served(alice):
    assert (
        "task"
        in alice.http.post(alice.url, content=iter([b" " * 20_000, b" " * MIB, send_call("hi")])).json()["result"]
    )


def test_json_depth(alice):
    def nested(depth):
        return [nested(depth - 1)] if depth else 0

    # The envelope, params, message, parts and the part are five levels.
    assert reply(alice.send({"data": nested(59)}))
    with refused(INVALID_REQUEST, "deeper than 64"):
        alice.send({"data": nested(60)})


@pytest.mark.parametrize(
    ("lines", "status"), [(["A: " + "x" * 15_000], 200), (["A: " + "x" * 17_000], 431), (["A: x"] * 101, 431)]
)
def test_header_size(sidecar, lines, status):
    assert exchange(sidecar, head("Content-Length: 0", *lines)).status == status


@pytest.fixture(scope="module")
def impatient(launch_shared):
    return launch_shared({"limits": {"headerTimeout": "2s", "bodyTimeout": "3s"}})


def test_slow_senders_are_refused_while_idle_connections_and_quiet_streams_stay(impatient, agent):
    word, gate = agent.holds()
    with contextlib.ExitStack() as stack:

        def opened(data, answered=False):
            connection = stack.enter_context(connect(impatient))
            connection.sendall(data)
            assert not answered or read_response(connection).status in {200, 401}
            return connection

        stream = stack.enter_context(impatient.client().stream(word))
        idle = opened(request(LOOKUP), answered=True)
        refused_early = opened(head("Content-Length: 100000", caller="stranger"), answered=True)
        refused_early.sendall(b" " * 100_000)
        second_request = opened(request(LOOKUP), answered=True)
        second_request.sendall(b"POST /a2a HT")
        silent, slow_headers = opened(b""), opened(b"POST /a2a HTTP/1.1\r\nA: ")
        stalled_body, slow_body = (opened(head("Content-Length: 10000")) for _ in range(2))

        with ThreadPoolExecutor() as pool:
            list(pool.map(trickle, [slow_headers, slow_body]))
        for connection in [second_request, slow_headers, stalled_body, slow_body]:
            refusal = read_response(connection)
            assert refusal.status == 408 and "headerTimeout" in refusal.text
        assert silent.recv(1) == b""

        for connection in [idle, refused_early]:
            connection.sendall(request(LOOKUP))
            assert read_response(connection).status == 200
        gate.open()
        stream.until("COMPLETED")


def test_open_streams_count_per_caller(launch, agent):
    sidecar = launch({"limits": {"maxStreamsPerCaller": 2}})
    alice, (word, gate) = sidecar.client(), agent.holds()
    task = alice.start(word)
    with alice.subscribe(task):
        with alice.subscribe(task):
            for method in ["SubscribeToTask", "SendStreamingMessage", "SendMessage"]:
                refusal = alice.post(method, {"id": task["id"], "message": message("hi")})
                assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
                assert "maxStreamsPerCaller" in refusal.text
            assert alice.list()["totalSize"] == 1
            assert reply(sidecar.client("bob").send("hi")) == "echo: hi"
        wait_until(lambda: alice.post("SendMessage", {"message": message("hi")}).is_success)
    gate.open()


def test_the_request_rate_counts_per_caller_and_anonymous_ones_by_address(launch):
    auth = [{"apiKey": {"secretName": "keys"}}, {"none": {}}]
    sidecar = launch({"auth": auth, "limits": {"requestsPerSecond": 1}, "trustedProxies": ["127.0.0.1"]})
    alice, bob = ({"X-API-Key": key} for key in API_KEYS.values())
    # Only the last entry is the proxy's own word.
    posing = ({"X-Forwarded-For": f"192.0.2.{number}, 198.51.100.1"} for number in range(250))
    for greedy, other in [(lambda: alice, bob), (lambda: next(posing), {"X-Forwarded-For": "198.51.100.2"})]:
        refusal = next(each for _ in range(200) if (each := attempt(sidecar, greedy())).status_code != 200)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert "requestsPerSecond" in refusal.text
        assert attempt(sidecar, other).status_code == 200
    wait_until(lambda: attempt(sidecar, alice).status_code == 200)


def test_of_200_bodies_of_30_mb_one_is_read_at_a_time(launch):
    sidecar = launch({"limits": {"headerTimeout": "60s"}})
    with contextlib.ExitStack() as stack:
        offers = [stack.enter_context(offer(sidecar, 30_000_000)) for _ in range(200)]
        assert select.select(offers, [], [], TIMEOUT)[0]
        # Alice's backlog holds up neither her small requests nor Bob's large one.
        assert reply(sidecar.client().send("hi")) == "echo: hi"
        assert first_status(stack.enter_context(offer(sidecar, 10_000_000, "bob"))) == 100
        answers = sorted(connection.recv(4096).decode() for connection in offers)
    assert [answer.split()[1] for answer in answers] == ["100"] + ["503"] * 199
    assert "retry-after: 1" in answers[-1]
    with offer(sidecar, 30_000_000) as later:
        assert first_status(later) == 100


def test_bodies_far_past_the_budget_are_each_served_or_refused(launch):
    sidecar = launch({"limits": {"maxBytesInFlight": MIB}})
    with ThreadPoolExecutor(200) as pool:
        answers = list(pool.map(lambda _: exchange(sidecar, request(send_call("hi").ljust(100_000))), range(200)))
    served = [answer for answer in answers if answer.status == 200]
    assert all("maxBytesInFlight" in answer.text for answer in answers if answer.status != 200)
    assert sidecar.client().list()["totalSize"] == len(served) > 0


def test_a_caller_who_stops_reading_is_dropped_and_frees_the_memory(launch):
    sidecar = launch({"limits": {"maxBytesInFlight": MIB}, "maxBlockingMs": 0})
    alice = sidecar.client(timeout=4 * TIMEOUT)
    # Larger than the kernel's buffers.
    large = alice.send("hi", {"raw": "A" * 6_000_000}, configuration={"historyLength": 0})
    sidecar.spec["limits"]["bodyTimeout"] = "500ms"
    sidecar.write_manifest()
    sidecar.restart()
    # The second reply can start only in the memory that the first gave back.
    for drops in [1, 2]:
        with connect(sidecar) as stalled:
            stalled.sendall(request(call("GetTask", id=large["id"])))
            assert stalled.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
            wait_until(lambda drops=drops: sidecar.log_text().count("stopped reading") == drops)
            with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                read_response(stalled)


def test_a_follow_up_too_large_to_keep_in_memory_runs_next(launch, agent):
    path, offered = "/follow-up-of-limits", []
    agent.routes[path] = lambda request: offered.append(len(request.body)) or Response()
    alice, (word, gate) = launch({"agent": {"followUpPath": path}}).client(), agent.holds()
    task = alice.start(word)
    gate.wait_reached()
    alice.start("small", task=task)
    wait_until(lambda: offered)
    alice.start("large", {"raw": "AAAA" * 100_000}, task=task)
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")).endswith("echo: large")
    assert len(offered) == 1


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def header_block(length):
    fields = {":method": "POST", ":scheme": "http", ":path": "/a2a", ":authority": "127.0.0.1", "a2a-version": "1.0"}
    fields |= {"content-type": "application/json", "content-length": str(length)}
    return b"".join(bytes([0, len(key), *key.encode(), len(value), *value.encode()]) for key, value in fields.items())


def test_unfinished_bodies_on_one_http2_connection_are_limited(launch):
    sidecar = launch({"auth": [{"none": {}}], "limits": {"maxStreamsPerCaller": 2}})
    block = header_block(100)
    with connect(sidecar) as connection:
        opening = PREFACE + frame(4, 0, 0)
        connection.sendall(opening + b"".join(frame(1, 4, stream, block) for stream in (1, 3, 5)))
        received = b""
        while b"jsonrpc" not in received:
            received += (chunk := connection.recv(4096))
            assert chunk
    assert b"More than 2 unfinished request bodies" in received


@pytest.mark.parametrize("window", [0, 1])
def test_unread_responses_on_http2_are_limited(launch, window):
    sidecar = launch({"auth": [{"none": {}}], "limits": {"maxStreamsPerCaller": 100}})
    body = b'{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "any"}}'
    # The caller lets this many bytes of each response through.
    opening = PREFACE + frame(4, 0, 0, (4).to_bytes(2) + window.to_bytes(4))

    def answered(outcome=""):
        series = sidecar.metrics().items()
        return sum(count for name, count in series if name.startswith("a2a_requests_total") and outcome in name)

    def ask_100_times(connection):
        before = answered()
        requests = (frame(1, 4, each, header_block(len(body))) + frame(0, 1, each, body) for each in range(1, 200, 2))
        connection.sendall(opening + b"".join(requests))
        wait_until(lambda: answered() == before + 100, "the requests to be answered")

    with contextlib.ExitStack() as stack:
        for _ in range(5):
            ask_100_times(stack.enter_context(connect(sidecar)))
        assert 100 <= answered("TOO_MANY_REQUESTS") <= 500 - 356
    wait_until(lambda: not sidecar.metrics()["a2a_connections"], "the connections to close")
    with connect(sidecar) as connection:
        refused_before = answered("TOO_MANY_REQUESTS")
        ask_100_times(connection)
        assert answered("TOO_MANY_REQUESTS") == refused_before
