"""`send`, `tasks`, `cancel`, `card` and `status`, by URL, against the real sidecar."""

import base64
import json
import time

import jwt
import pytest
import yaml

from support import API_KEYS, Response, Server, events, free_port, reply, state
from support.client import V1
from support.plugin import Terminal, a2a, self_signed

CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b31m\x08\x7f\u202e"


def is_harmless(text):
    return not set(text) & set("\x1b\x07\x9b\x08\x7f\u202e")


def test_send_prints_only_the_reply(target):
    done = a2a("send", *target, "hello", "there")
    assert (done.stdout, done.stderr) == ("echo: hello there\n", "")
    assert a2a("send", *target, "-", stdin="\ufefftwo\nlines\r\n").stdout == "echo: two\nlines\n"


def test_send_prints_the_task_and_goes_on_with_its_context(agent, target):
    first = json.loads(a2a("send", *target, "one", "-o", "json").stdout)
    second = yaml.safe_load(a2a("send", *target, "two", "--context-id", first["contextId"], "-oyaml").stdout)
    assert (reply(first), reply(second)) == ("echo: one", "echo: two")
    assert [each["content"] for each in agent.runs_of(second)[0].messages] == ["one", "echo: one", "two"]


def test_files_and_data_are_attached(target, tmp_path):
    (tmp_path / "chart.png").write_bytes(b"\x89PNG\xff")
    task = json.loads(a2a("send", *target, "-f", tmp_path / "chart.png", "--data", '{"n": 42}', "-o", "json").stdout)
    file = {"raw": base64.b64encode(b"\x89PNG\xff").decode(), "filename": "chart.png", "mediaType": "image/png"}
    assert task["history"][0]["parts"] == [{"data": {"n": 42}}, file]
    assert "cannot read" in a2a("send", *target, "-f", tmp_path / "absent", code=1).stderr


def test_saved_files_stay_in_their_folder_and_replace_nothing(agent, target, tmp_path):
    folder = tmp_path / "saved"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    files = [events.file(raw="bmV3", filename=name) for name in ["../notes.txt", ".profile", ".."]]
    assert "[file: " in a2a("send", *target, agent.does("here", *files), "--save-files", folder).stdout
    saved = {path.name: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert saved == {"notes.txt": "mine", "2-notes.txt": "new", "profile": "new", "file": "new"}


def test_a_question_exits_3_and_says_how_to_answer(agent, target):
    asked = a2a("send", *target, agent.pauses(events.question("Which?", "red", "blue")), code=3)
    assert asked.stdout == "" and "Which?\n1. red\n2. blue\n" in asked.stderr
    task_id = asked.stderr.split("--task-id ")[1].split()[0]
    assert "answer with one of" in a2a("send", *target, "--task-id", task_id, "green", code=1).stderr
    assert a2a("send", *target, "--task-id", task_id, "2").stdout == '["blue"]\n'


def test_a_failure_exits_1_and_a_usage_mistake_2(agent, target):
    failed = a2a("send", *target, agent.does(events.fail("broke")), code=1)
    assert failed.stdout == "" and failed.stderr.endswith(": failed\n")
    a2a("send", *target, code=2)


def test_a_task_is_started_listed_shown_and_cancelled(agent, target, alice):
    text, gate = agent.holds()
    task_id = a2a("send", *target, text, "--no-wait").stdout.strip()
    gate.wait_reached()
    head, row = (line.split() for line in a2a("tasks", *target, "--state", "working").stdout.splitlines())
    assert (head[:2], row[:2]) == (["ID", "STATE"], [task_id, "working"])
    assert f"Caller:\n  {text}\n" in a2a("tasks", *target, task_id).stdout
    assert a2a("cancel", *target, task_id).stdout == f"task {task_id} canceled\n"
    assert state(alice.get({"id": task_id})) == "CANCELED"
    assert "already canceled" in a2a("cancel", *target, task_id, code=1).stderr


def test_tasks_are_listed_across_pages(sidecar, bob):
    as_bob = [sidecar.origin, "--api-key", API_KEYS["bob"]]
    assert "No tasks found" in a2a("tasks", *as_bob).stderr
    sent = {bob.send("hello")["id"] for _ in range(101)}
    assert {task["id"] for task in json.loads(a2a("tasks", *as_bob, "--limit=0", "-ojson").stdout)["tasks"]} == sent
    few = a2a("tasks", *as_bob, "--limit=3")
    assert len(few.stdout.splitlines()) == 4 and "newest 3" in few.stderr


def test_a_timeout_leaves_the_task_running(agent, target, alice):
    text, gate = agent.holds()
    task = alice.start(text)
    gate.wait_reached()
    assert "--timeout passed" in a2a("send", *target, "more", "--task-id", task["id"], "--timeout=1s", code=1).stderr
    assert state(alice.get(task)) == "WORKING"
    alice.cancel(task)


def test_send_outlasts_a_restart_of_the_sidecar(agent, launch):
    sidecar = launch({"agent": {"onTurnLost": "retry"}}, args=["--listen", f"127.0.0.1:{free_port()}"])
    text, gate = agent.holds("made it")
    with Terminal("send", sidecar.origin, text, env={"A2A_API_KEY": API_KEYS["alice"]}) as terminal:
        terminal.expect("working (")
        sidecar.restart()
        gate.open()
        assert terminal.expect("made it").exit_code() == 0


def test_an_agents_text_cannot_steer_the_terminal(agent, launch):
    sidecar = launch({"card": {"name": f"a{CONTROLS}", "description": "one\nName: forged"}})
    target = [sidecar.origin, "--api-key", API_KEYS["alice"]]
    said = a2a("send", *target, agent.does(CONTROLS))
    assert said.stdout.startswith("\\u001b]0;title\\u0007")
    asked = a2a("send", *target, agent.pauses(events.question(f"q{CONTROLS}")), code=3)
    card = a2a("card", *target)
    assert "\nName: forged" not in card.stdout
    for done in [said, asked, card, a2a("tasks", *target), a2a("status", *target)]:
        assert is_harmless(done.stdout + done.stderr)
    for form, load in [("json", json.loads), ("yaml", yaml.safe_load)]:
        printed = a2a("send", *target, agent.does(CONTROLS + "\r\n"), "-o", form).stdout
        assert is_harmless(printed) and reply(load(printed)) == CONTROLS + "\r\n"


def test_each_kind_of_credential_works_and_none_is_printed(launch):
    key, password, secret = API_KEYS["alice"], "carols-password-0123", "s" * 32
    hmac = {"algorithm": "HS256", "issuer": "corp", "audiences": ["test"], "subjects": ["*"], "secretName": "jwt"}
    auth = [
        {"apiKey": {"secretName": "keys", "header": "X-Key"}},
        {"basic": {"secretName": "users"}},
        {"jwtHmac": hmac},
    ]
    url = launch({"auth": auth}, secrets={"users": {"carol": password}, "jwt": {"key": secret}}).origin
    token = jwt.encode({"iss": "corp", "aud": "test", "sub": "dave", "exp": int(time.time()) + 600}, secret)
    variables = {"A2A_API_KEY": key + "\n", "A2A_BASIC": f"carol:{password}", "A2A_BEARER": token}
    for name, value in variables.items():
        a2a("tasks", url, env={name: value})
        a2a("tasks", url, "--" + name[4:].lower().replace("_", "-"), value, env={"A2A_API_KEY": "stale"})
    a2a("tasks", url, "-H", f"X-Key: {key}")
    assert "--api-key" in a2a("tasks", url, code=1).stderr

    for done in [
        a2a("tasks", url, "--api-key", "hunter2", code=1),
        a2a("tasks", url, "--bearer", "hunter2\nmore", code=1),
        a2a("tasks", url, "-H", "hunter2", code=1),
        a2a("tasks", url.replace("//", "//user:hunter2@"), code=1),
        a2a("tasks", url, "--api-key", "hunter2", "--bearer", "hunter2", code=2),
        a2a("send", "--help", env=dict.fromkeys(variables, "hunter2")),
        a2a("search", "--help", env={"A2A_REGISTRY_TOKEN": "hunter2"}),
    ]:
        assert "hunter2" not in done.stdout + done.stderr


def test_credentials_go_to_no_origin_but_the_one_named(sidecar):
    with Server(lambda request: Response()) as elsewhere:
        card = sidecar.card(V1).json()
        card["supportedInterfaces"][0]["url"] = f"{elsewhere.url}/a2a"
        redirect = Response(status=307, headers={"location": f"{elsewhere.url}/a2a"})
        with Server(lambda request: Response(card) if request.method == "GET" else redirect) as named:
            assert "redirects to" in a2a("tasks", named.url, "--api-key", "k", code=1).stderr
            # As a proxy, the same server gives the card an origin that is not loopback.
            through = {"http_proxy": named.url, "HTTP_PROXY": named.url, "no_proxy": "", "NO_PROXY": ""}
            assert "--endpoint" in a2a("tasks", "http://agent.invalid", "--api-key", "k", env=through, code=1).stderr
            a2a("tasks", named.url, "--api-key", API_KEYS["alice"], "--endpoint", sidecar.url)
        assert elsewhere.requests == []


def test_an_agent_that_cannot_stream_is_polled(sidecar):
    card = sidecar.card(V1).json() | {"capabilities": {}}
    with Server(lambda request: Response(card)) as named:
        done = a2a("send", named.url, "hello", "--api-key", API_KEYS["alice"], "--endpoint", sidecar.url)
    assert done.stdout == "echo: hello\n"


@pytest.mark.parametrize("path", ["", "/", "/a2a", "/.well-known/agent-card.json"])
def test_the_card_is_found_from_any_of_an_agents_urls(sidecar, path):
    assert json.loads(a2a("card", sidecar.origin + path, "-o", "json").stdout) == sidecar.card(V1).json()


def test_the_card_is_readable(sidecar):
    lines = [line.split() for line in a2a("card", sidecar.origin).stdout.splitlines()]
    assert ["Interfaces:", sidecar.url, "(JSONRPC", "1.0)"] in lines and ["Security:", "apiKey"] in lines


def test_status_of_a_url(sidecar, target):
    assert "accepts your calls" in a2a("status", *target).stdout
    assert "asks for a credential" in a2a("status", sidecar.origin).stdout
    refused = json.loads(a2a("status", sidecar.origin, "--api-key", "wrong", "-o", "json", code=1).stdout)
    assert [(check["verdict"], "next" in check) for check in refused["checks"]] == [("ok", False), ("problem", True)]
    with Server(lambda request: Response(status=404)) as other:
        assert "no Agent Card" in a2a("status", other.url, code=1).stdout
    assert "not served over HTTP" in a2a("ledger", sidecar.origin, code=1).stderr


def test_a_private_authority_is_trusted_only_when_named(launch):
    sidecar = launch({"tls": {"secretName": "tls"}}, secrets={"tls": self_signed("IP:127.0.0.1")})
    assert "certificate" in a2a("card", sidecar.origin, code=1).stderr
    assert sidecar.url in a2a("card", sidecar.origin, "--ca-file", sidecar.secrets_dir / "tls/tls.crt").stdout


def test_a_task_that_wants_payment_exits_3(launch):
    with Server(lambda request: Response(status=503)) as stand_in:
        offer = {"network": "base-sepolia", "asset": "USDC", "price": "0.01", "payTo": "0x" + "1" * 40}
        payments = {"facilitator": {"url": stand_in.url}, "accepts": [{**offer, "rpcUrl": stand_in.url}]}
        target = [launch({"payments": payments}).origin, "--api-key", API_KEYS["alice"]]
        assert "--max-price" in a2a("send", *target, "hello", code=3).stderr
        offered = json.loads(a2a("send", *target, "hello", "-o", "json", code=3).stdout)
        assert offered["status"]["message"]["metadata"]["x402.payment.status"] == "payment-required"
