"""`external` lets a caller in only on its service's clear yes."""

import pytest

from auth.issuers import attempt, bearer, status
from support import Gate, Response, Server
from support.client import V1
from support.server import reserve_port

YES = {"subject": "carol"}
ANSWERS = {
    "yes": (Response(YES), 200),
    "no": (Response(YES, 401), 401),
    "forbidden": (Response(YES, 403), 403),
    "error": (Response(YES, 500), 503),
    "accepted": (Response(YES, 202), 503),
    "redirect": (Response(YES, 302, {"location": "/elsewhere"}), 503),
    "login-page": (Response(b"<html>Sign in</html>"), 503),
    "no-subject": (Response({"ok": True}), 503),
    "blank-subject": (Response({"subject": " "}), 503),
    "huge": (Response(YES | {"padding": "x" * 100_000}), 503),
}


def spec(url, **settings):
    return {"auth": [{"external": {"url": url, "challenges": ['Bearer realm="corp"'], **settings}}, {"none": {}}]}


@pytest.fixture(scope="module")
def service():
    with Server(lambda request: ANSWERS[request.headers["authorization"].removeprefix("Bearer ")][0]) as service:
        yield service


@pytest.fixture(scope="module")
def sidecar(launch_shared, service):
    return launch_shared(spec(f"{service.url}/check?key=of-the-service", timeout="30s"))


@pytest.mark.parametrize("answer", ANSWERS)
def test_the_service_decides(sidecar, service, answer):
    assert status(sidecar, bearer(answer)) == ANSWERS[answer][1]
    assert service.requests[-1].path == "/check?key=of-the-service"


def test_it_gets_only_the_listed_headers_and_names_the_caller(sidecar, service, agent):
    task = sidecar.client(None, {**bearer("yes"), "Cookie": "private"}).send("hi")
    assert "cookie" not in service.requests[-1].headers
    assert agent.runs_of(task)[0].a2a["caller"] == {**YES, "issuer": f"{service.url}/check", "strategy": "external"}


def test_the_declared_challenge_is_in_the_refusal_and_the_card(sidecar):
    assert attempt(sidecar, bearer("no")).headers["www-authenticate"] == 'Bearer realm="corp"'
    assert sidecar.card(V1).json()["securitySchemes"] == {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}


def test_a_service_that_is_silent_or_down_keeps_callers_out(launch):
    reservation, closed_port = reserve_port()
    with reservation, Server(Gate().hold) as silent:
        for url in [silent.url, f"http://127.0.0.1:{closed_port}"]:
            sidecar = launch(spec(f"{url}/?key=of-the-service", timeout="200ms"))
            assert status(sidecar, bearer("yes")) == 503
            assert "external auth service" in sidecar.log_text()
            assert "of-the-service" not in sidecar.log_text()
