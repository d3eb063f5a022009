"""Real nginx in front, terminating TLS, set up as docs/proxies-and-tls.md shows."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import httpx
import pytest

from edge.certificates import Authority
from support import API_KEYS, ROOT, TIMEOUT, Client, message, reply, state, wait_until
from support.official import send_with_js, send_with_python
from support.server import reserve_port

CARD = "/.well-known/agent-card.json"
KEY = {"X-API-Key": API_KEYS["alice"]}
DOCUMENTED = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/proxies-and-tls.md").read_text(), re.S)[1]
# Keeps one copy for everybody, and passes on whatever a client says of its host and port.
CARELESS_CACHE = """
location / {
    proxy_pass http://research.agents.svc;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-Proto https;
    proxy_cache cards;
    proxy_cache_key $uri;
    proxy_ignore_headers Vary;
    add_header X-Cache $upstream_cache_status;
}
"""


@contextlib.contextmanager
def nginx(authority, sidecar, location):
    """Yields its origin."""
    directory, (reservation, port) = authority.directory, reserve_port()
    authority.issue()
    temporary = (
        f"{kind}_temp_path {directory}/{kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    )
    (directory / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {directory}/nginx.pid;
        events {{}}
        http {{
            access_log off; {" ".join(temporary)}
            proxy_cache_path {directory}/cache keys_zone=cards:1m;
            upstream research.agents.svc {{ server {sidecar.address}; }}
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate tls.crt; ssl_certificate_key tls.key;
                {location}
            }}
        }}
    """)
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    process = subprocess.Popen([program, "-e", "stderr", "-p", directory, "-c", directory / "nginx.conf"])

    def listens():
        assert process.poll() is None, "nginx exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, "nginx to listen")
        yield f"https://localhost:{port}"
    finally:
        process.kill()
        process.wait()
        reservation.close()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("nginx"))


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared({"plainHttp": "forwarded-https", "trustedProxies": ["127.0.0.1"]})


@pytest.fixture(scope="module")
def origin(authority, sidecar):
    with nginx(authority, sidecar, DOCUMENTED) as origin:
        yield origin


@pytest.mark.parametrize("send", [send_with_python, send_with_js])
def test_an_official_client_discovers_sends_and_streams(origin, authority, send):
    (sent,) = send(origin, "hi", headers=KEY, ca=authority.file)
    assert reply(sent["task"]) == "echo: hi"
    first, *_, artifact, last = send(origin, "hi", stream=True, headers=KEY, ca=authority.file)
    assert "task" in first
    assert artifact["artifactUpdate"]["artifact"]["parts"][0]["text"] == "echo: hi"
    assert state(last["statusUpdate"]) == "COMPLETED"


def test_the_card_names_the_proxy_whatever_the_client_claims(origin, authority):
    claimed = {"X-Forwarded-Proto": "http", "X-Forwarded-Port": "1337", "X-Forwarded-Host": "other.example.com"}
    card = httpx.get(origin + CARD, headers=claimed, verify=authority.client_context(), trust_env=False).json()
    assert card["supportedInterfaces"][0]["url"] == f"{origin}/a2a"


def test_events_are_not_held_back_and_large_bodies_pass(origin, authority, agent):
    word, gate = agent.holds()
    client = Client(f"{origin}/a2a", {**KEY, "Origin": origin}, verify=authority.client_context())
    with client.http, client.stream(word, {"raw": "AAAA" * 300_000}) as stream:
        stream.until("WORKING")
        gate.open()
        stream.until("COMPLETED")


def test_a_blocking_send_outlasts_the_proxys_read_timeout(launch, tmp_path, agent):
    authority, (word, gate) = Authority(tmp_path), agent.holds("Tea time")
    sidecar = launch({"plainHttp": "forwarded-https"}, env={"A2A_HEARTBEAT_MS": "100"})
    with nginx(authority, sidecar, f"proxy_read_timeout 2s; {DOCUMENTED}") as origin:
        client = Client(f"{origin}/a2a", KEY, verify=authority.client_context())
        body, padding = client.post("SendMessage", {"message": message(word)}, stream=True).iter_bytes(), b""
        # A space comes every 100 ms.
        while len(padding) < 30:
            padding += next(body)
        gate.open()
        assert reply(json.loads(padding + b"".join(body))["result"]["task"]) == "Tea time"


@pytest.mark.parametrize(
    ("settings", "expected", "cache"),
    [
        ({"plainHttp": "forwarded-https"}, None, "MISS"),
        ({"plainHttp": "allow"}, None, "MISS"),
        ({"plainHttp": "loopback"}, None, "MISS"),
        (
            {"plainHttp": "forwarded-https", "publicOrigin": "https://agents.example.com"},
            "https://agents.example.com",
            "HIT",
        ),
    ],
)
def test_no_caller_can_poison_a_cached_card(launch, tmp_path, settings, expected, cache):
    authority, sidecar = Authority(tmp_path), launch({**settings, "allowedHosts": ["agents.internal"]})
    with (
        nginx(authority, sidecar, CARELESS_CACHE) as origin,
        httpx.Client(verify=authority.client_context(), trust_env=False, timeout=TIMEOUT) as http,
    ):
        for host in ["other.example.com", "agents.internal:1337", "localhost:1337", "agents.example.com:1337"]:
            http.get(origin + CARD, headers={"Host": host, "X-Forwarded-Port": "1337"})
        response = http.get(origin + CARD)
    own = origin.replace("https", "http") if settings["plainHttp"] == "loopback" else origin
    assert response.json()["supportedInterfaces"][0]["url"] == f"{expected or own}/a2a"
    assert response.headers["x-cache"] == cache
