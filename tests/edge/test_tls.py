"""The sidecar's own TLS."""

import json
import subprocess

import pytest

from edge.certificates import Authority
from edge.wire import connect
from support import API_KEYS, ROOT, TIMEOUT, message, reply, state, wait_until

SPEC = {"tls": {"secretName": "tls"}}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def served_name(sidecar, authority):
    with authority.client_context().wrap_socket(connect(sidecar), server_hostname="localhost") as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_http2_serves_the_card_and_streams(launch, authority):
    sidecar = launch(SPEC, secrets={"tls": authority.issue()})
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message("x" * 100_000)}}
    command = ["node", ROOT / "tests/js/http2.js", sidecar.origin, authority.file, API_KEYS["alice"]]
    done = subprocess.run(command, input=json.dumps(call), capture_output=True, text=True, timeout=2 * TIMEOUT)
    assert done.returncode == 0, done.stderr
    got = json.loads(done.stdout)
    assert got["protocol"] == "h2"
    assert json.loads(got["card"]["body"])["supportedInterfaces"][0]["url"] == f"https://127.0.0.1:{sidecar.port}/a2a"
    last = json.loads(got["call"]["body"].strip().splitlines()[-1].removeprefix("data:"))
    assert state(last["result"]["statusUpdate"]) == "COMPLETED"
    assert (got["otherHost"]["status"], got["largeHeaders"]["status"]) == (403, 431)


def test_a_renewed_certificate_is_served_and_open_streams_go_on(launch, authority, agent):
    sidecar = launch(SPEC, secrets={"tls": authority.issue("first")})
    alice, (word, gate) = sidecar.client(verify=authority.client_context()), agent.holds()
    renewed = authority.issue("second")
    with alice.stream(word) as stream:
        sidecar.write_secret("tls", {**renewed, "tls.key": authority.issue("unrelated")["tls.key"]})
        wait_until(lambda: "are not a pair" in sidecar.log_text())
        assert served_name(sidecar, authority) == "first"

        sidecar.write_secret("tls", {key: value.replace(b"\n", b"\r\n") for key, value in renewed.items()})
        wait_until(lambda: served_name(sidecar, authority) == "second")
        gate.open()
        stream.until("COMPLETED")
    assert reply(alice.send("hi")) == "echo: hi"
    assert renewed["tls.key"].decode().splitlines()[1] not in sidecar.log_text()


def test_a_handshake_that_never_comes_is_dropped(launch, authority):
    sidecar = launch({**SPEC, "limits": {"headerTimeout": "200ms"}}, secrets={"tls": authority.issue()})
    with connect(sidecar) as connection:
        assert connection.recv(1) == b""


def test_an_unusable_secret_stops_the_start(launch, authority):
    done = launch(SPEC, secrets={"tls": {**authority.issue(), "tls.key": "oops"}}, start=False).run()
    assert done.returncode == 1
    assert "spec.tls: Secret tls: tls.key is not an unencrypted PEM private key" in done.stderr
