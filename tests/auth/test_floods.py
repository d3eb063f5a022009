"""Wrong credentials are throttled, keep no good caller out, and do not flood the log."""

import contextlib
import time

import jwt
import pytest

from auth.issuers import RULES, SHARED_KEY, attempt, bearer, claims, status
from edge.wire import call, connect, head, read_response
from support import API_KEYS, Gate, Response, Server, wait_until

ISSUER = "https://id.example.com"
LOOKUP = call("GetTask", id="no-such-task")
FLOOD = 400


def token(key=SHARED_KEY, **changes):
    return bearer(jwt.encode(claims(ISSUER, **changes), key))


@contextlib.contextmanager
def flood(sidecar, headers, count=FLOOD):
    """Sends requests at once, each on a connection of its own. Gives a function that reads their statuses."""
    lines = [f"{name}: {value}" for name, value in headers.items()]
    data = head(f"Content-Length: {len(LOOKUP)}", *lines, caller="nobody") + LOOKUP
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(sidecar)) for _ in range(count)]
        for connection in connections:
            connection.sendall(data)
        yield lambda: [read_response(connection).status for connection in connections]


@pytest.mark.parametrize("wrong", [{}, token("another-" + SHARED_KEY)], ids=["key", "token"])
def test_a_flood_is_throttled_and_good_callers_at_its_address_get_in(launch, wrong):
    auth = [{"apiKey": {"secretName": "keys"}}, {"jwtHmac": {"secretName": "jwt", "issuer": ISSUER, **RULES}}]
    sidecar = launch({"auth": auth}, secrets={"jwt": {"key": SHARED_KEY}})
    with flood(sidecar, wrong) as statuses:
        wait_until(lambda: sidecar.metrics()['a2a_auth_failures_total{reason="invalid"}'] >= 100)
        assert [status(sidecar, headers) for headers in ({"X-API-Key": API_KEYS["bob"]}, token())] == [200, 200]
        # Their clients sign in only on a 401.
        for headers in [{}, token(exp=int(time.time()) - 3600)] * 20:
            assert "www-authenticate" in attempt(sidecar, headers).headers
        seen = statuses()
    assert set(seen) == {401, 429}
    assert sidecar.metrics()['a2a_auth_failures_total{reason="throttled"}'] == seen.count(429)


def test_behind_a_trusted_proxy_each_client_has_its_own_allowance(launch):
    sidecar = launch({"trustedProxies": ["127.0.0.1"]})
    with flood(sidecar, {"X-Forwarded-For": "192.0.2.1"}) as statuses:
        assert 429 in statuses()
    with flood(sidecar, {"X-Forwarded-For": "192.0.2.2"}, 100) as statuses:
        assert set(statuses()) == {401}


def test_a_flood_has_few_calls_to_the_external_service_open_and_others_go_past_it(launch):
    gate, good = Gate(), {"Bearer known", "Bearer new"}

    def decide(request):
        if request.headers["authorization"] in good:
            return Response({"subject": "carol"})
        gate.hold(request)
        return Response(status=401)

    with Server(decide) as service:
        auth = [{"external": {"url": service.url, "timeout": "60s"}}]
        sidecar = launch({"auth": auth, "trustedProxies": ["127.0.0.1"]})
        assert status(sidecar, bearer("known")) == 200
        with flood(sidecar, bearer("wrong")) as statuses:
            gate.wait_reached(16)
            assert status(sidecar, bearer("known")) == 200
            assert status(sidecar, bearer("new") | {"X-Forwarded-For": "192.0.2.1"}) == 200
            assert len(service.requests) == 16 + 3
            gate.open()
            assert set(statuses()) == {401, 429}
        good.remove("Bearer known")
        assert status(sidecar, bearer("known")) == 401


@pytest.mark.parametrize("headers", [{}, {"Origin": "https://other.example"}, bearer("any")], ids=str)
def test_refusals_are_counted_but_few_are_logged(launch, headers):
    with Server(lambda request: Response(status=500)) as broken:
        sidecar = launch({"auth": [{"external": {"url": broken.url}}, {"apiKey": {"secretName": "keys"}}]})
        before, began = len(sidecar.logs()), time.monotonic()
        for _ in range(2):
            with flood(sidecar, headers) as statuses:
                assert 200 not in statuses()
    # Each flood has at most two kinds of line.
    assert len(sidecar.logs()) - before <= 2 * (100 + time.monotonic() - began + 1)
    assert sum(count for name, count in sidecar.metrics().items() if name.startswith("a2a_requests_total")) == 2 * FLOOD

    def says_how_many_were_left_out():
        with flood(sidecar, headers, 20) as statuses:
            statuses()
        return any(line.get("left_out") for line in sidecar.logs(message="request"))

    wait_until(says_how_many_were_left_out)
    assert status(sidecar, {"X-API-Key": API_KEYS["bob"]}) == 200
    wait_until(lambda: sidecar.logs(message="request", caller="bob"))
