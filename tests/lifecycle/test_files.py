"""Files in and out. Every URL here leads to a server that the test runs on loopback."""

import base64
import itertools

import pytest

from support import Gate, Response, Server, events, reply, state
from support.errors import CONTENT_TYPE_NOT_SUPPORTED, INVALID_PARAMS, refused

PNG = {"content-type": "image/png"}


def encoded(content):
    return base64.b64encode(content).decode()


def inline(content, media_type="image/png"):
    return {"raw": encoded(content), "mediaType": media_type, "filename": "file.bin"}


def serve(request):
    path, _, query = request.path.partition("?")
    return {
        "/cat.png": Response(b"meow", headers=PNG),
        "/large.png": Response(b"x" * 1001, headers=PNG),
        "/endless.png": Response(itertools.repeat(b"x" * 500), headers=PNG),
        "/page.png": Response(b"<html>", headers={"content-type": "text/html"}),
        "/redirect": Response(status=302, headers={"location": query}),
        "/loop": Response(status=302, headers={"location": "/loop"}),
    }.get(path, Response(status=404))


@pytest.fixture
def files():
    with Server(serve) as server:
        yield server


@pytest.fixture(scope="module")
def strict(launch_shared):
    """Small images and PDFs only, which may come from the host name `localhost`."""
    policy = {"maxBytes": 1000, "allowedMediaTypes": ["image/*", "application/pdf"]}
    return launch_shared({"uploadPolicy": policy, "egress": {"allowedHosts": ["localhost"]}}).client()


def received(agent, task):
    """The files that reached the agent, as (kind, media type, bytes)."""
    assert state(task) == "COMPLETED"
    content = agent.runs_of(task)[0].content
    parts = [] if isinstance(content, str) else [part for part in content if part["type"] != "text"]
    return [(part["type"], part["source"]["mimeType"], base64.b64decode(part["source"]["value"])) for part in parts]


def assert_only_a_note(agent, task):
    assert received(agent, task) == []
    assert "not accepted" in agent.runs_of(task)[0].text


def test_inline_files_reach_the_agent(alice, agent):
    task = alice.send("look", inline(b"\x00\xff"), inline(b"%PDF", "application/pdf"))
    assert received(agent, task) == [("image", "image/png", b"\x00\xff"), ("document", "application/pdf", b"%PDF")]


def test_url_safe_base64_without_padding_is_read(alice, agent):
    task = alice.send({"raw": "-_8", "mediaType": "image/png"})
    assert received(agent, task) == [("image", "image/png", b"\xfb\xff")]


def test_a_file_of_some_megabytes_passes(alice, agent):
    content = b"\xfe" * 2_000_000
    task = alice.send("look", inline(content), configuration={"historyLength": 0})
    assert received(agent, task) == [("image", "image/png", content)]


def test_an_inline_file_past_max_bytes_is_refused(strict):
    assert state(strict.send(inline(b"x" * 1000))) == "COMPLETED"
    with refused(INVALID_PARAMS, "1000"):
        strict.send(inline(b"x" * 1001))


def test_a_disallowed_media_type_is_refused(strict, files):
    for part in [inline(b"x", "text/html"), {"raw": "eA=="}, {"url": f"{files.url}/cat.png", "mediaType": "text/html"}]:
        with refused(CONTENT_TYPE_NOT_SUPPORTED):
            strict.send(part)
    assert state(strict.send(inline(b"x", "Application/PDF; version=2"))) == "COMPLETED"


@pytest.mark.parametrize("url", ["file:///no/such/file", "data:text/plain,hi", "not a url"])
def test_a_file_url_must_be_http_or_https(alice, url):
    with refused(INVALID_PARAMS):
        alice.send({"url": url})


def test_a_file_url_is_downloaded_once_for_the_agent(strict, agent, files):
    task = strict.send("look", {"url": f"http://localhost:{files.port}/redirect?/cat.png"})
    assert received(agent, task) == [("image", "image/png", b"meow")]
    later = agent.runs_of(strict.send("again", context=task))[0]
    assert later.messages[0] == agent.runs_of(task)[0].messages[0]
    assert [request.path for request in files.requests] == ["/redirect?/cat.png", "/cat.png"]
    assert not any("x-api-key" in request.headers for request in files.requests)


@pytest.mark.parametrize("path", ["/large.png", "/endless.png", "/page.png", "/missing.png", "/loop"])
def test_a_download_that_fails_or_breaks_the_policy_reaches_the_agent_as_a_note(strict, agent, files, path):
    assert_only_a_note(agent, strict.send({"url": f"http://localhost:{files.port}{path}", "mediaType": "image/png"}))
    assert files.requests


def test_a_download_from_a_stopped_server_reaches_the_agent_as_a_note(strict, agent, files):
    files.stop()
    assert_only_a_note(agent, strict.send({"url": f"http://localhost:{files.port}/cat.png"}))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1"])
def test_a_download_reaches_no_loopback_address_by_default(alice, agent, files, host):
    assert_only_a_note(agent, alice.send({"url": f"http://{host}:{files.port}/cat.png"}))
    assert not files.requests


def test_each_redirect_is_judged_again(strict, agent, files):
    assert_only_a_note(agent, strict.send({"url": f"http://localhost:{files.port}/redirect?{files.url}/cat.png"}))
    assert len(files.requests) == 1


def test_an_allowed_range_is_judged_on_the_resolved_address(launch, agent, files):
    alice = launch({"egress": {"allowedHosts": ["127.0.0.0/8"]}}).client()
    task = alice.send({"url": f"http://localhost:{files.port}/cat.png"})
    assert received(agent, task) == [("image", "image/png", b"meow")]


def test_a_proxy_in_the_environment_does_not_get_around_the_guard(launch, agent, files):
    with Server(serve) as proxy:
        alice = launch(env={"HTTP_PROXY": proxy.url, "http_proxy": proxy.url, "NO_PROXY": "", "no_proxy": ""}).client()
        assert_only_a_note(agent, alice.send({"url": f"http://localhost:{files.port}/cat.png"}))
    assert not proxy.requests and not files.requests


def test_files_from_the_agent_become_artifacts(alice, agent, files):
    raw = {"raw": encoded(b"a,b"), "filename": "out.csv", "mediaType": "text/csv"}
    link = {"url": f"{files.url}/cat.png", "filename": "cat.png", "mediaType": "image/png"}
    task = alice.send(agent.does(events.file(**raw), events.file(**link), "Here."))
    parts = [part for artifact in task["artifacts"] for part in artifact["parts"]]
    assert raw in parts and link in parts and reply(task).strip() == "Here."
    assert len({artifact["artifactId"] for artifact in task["artifacts"]}) == len(task["artifacts"])
    assert not files.requests


def test_a_file_alone_is_a_reply(alice, agent):
    assert alice.send(agent.does(events.file(raw="eA==")))["artifacts"][0]["parts"] == [{"raw": "eA=="}]


def test_a_file_sent_before_a_pause_is_kept(alice, agent):
    first = [events.file(raw="eA=="), events.pause(events.approval("Sure?"))]
    task = alice.send(agent.script(lambda run: [events.file(raw="eQ==")] if run.resume else first))
    assert [each["parts"][0]["raw"] for each in alice.send("1", task=task)["artifacts"]] == ["eA==", "eQ=="]


def test_a_malformed_file_from_the_agent_fails_the_task(sidecar, alice, agent):
    assert sidecar.failure(alice.send(agent.does(events.file(raw="***"), "Here.")))["code"] == "AGENT_BAD_RESPONSE"


def test_a_host_that_never_answers_holds_up_no_other_download(launch):
    gate, client = Gate(), launch({"egress": {"allowedHosts": ["127.0.0.1"]}}).client()
    with Server(gate.hold) as silent, Server(serve) as working:
        for _ in range(3):
            client.start("look", {"url": f"{silent.url}/cat.png"})
        gate.wait_reached(3)
        assert reply(client.send("look", {"url": f"{working.url}/cat.png"})) == "echo: look"
