"""Real frameworks' clients, calling a sidecar with default settings."""

import functools
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
import pytest

from compat import planner
from compat.frameworks import HERE
from compat.model import unique
from compat.worker import Worker
from support import API_KEYS, ROOT
from support.process import IMPORT_TIMEOUT


@dataclass(eq=False)
class Caller:
    id: str
    title: str
    file: str = ""
    packages: str = ""
    client: str = ""
    # Why the client cannot do this, if it cannot.
    no_second_turn: str = ""
    no_approvals: str = ""


NO_IDS = "It sends no context id or task id, so each message starts a new conversation."
NO_TASK_ID = "It sends no context id or task id. The question is shown, but an answer starts a new task."
NO_TASK_ID_IN_CONTEXT = "It sends no task id. The question is shown, but an answer is refused with an error."
CALLERS = [
    Caller("adk", "ADK `RemoteA2aAgent`", "with_adk.py", "adk", "alone"),
    Caller("adk-sub-agent", "ADK, as a sub-agent", "with_adk.py", "adk", "sub_agent"),
    Caller("strands-client", "Strands `A2AAgent`", "with_strands.py", "strands", "client", NO_IDS, NO_IDS),
    Caller("strands-tool", "Strands' A2A tool", "with_strands.py", "strands", "tool", NO_IDS, NO_IDS),
    Caller("crewai", "CrewAI", "with_crewai.py", "crewai", "planner"),
    Caller("microsoft", "Microsoft Agent Framework", "with_microsoft.py", "microsoft", "blocking"),
    Caller("microsoft-stream", "Microsoft Agent Framework, streaming", "with_microsoft.py", "microsoft", "streaming"),
    Caller("agno", "Agno `RemoteAgent`", "with_agno.py", "agno", "blocking", no_approvals=NO_TASK_ID_IN_CONTEXT),
    Caller(
        "agno-stream",
        "Agno `RemoteAgent`, streaming",
        "with_agno.py",
        "agno",
        "streaming",
        no_approvals=NO_TASK_ID_IN_CONTEXT,
    ),
    Caller("litellm", "LiteLLM", "with_litellm.py", "adk", "blocking", no_approvals=NO_TASK_ID),
    Caller("litellm-stream", "LiteLLM, streaming", "with_litellm.py", "adk", "streaming", no_approvals=NO_TASK_ID),
    Caller("rust", "The official Rust client"),
]


def column(name):
    every_caller = pytest.mark.parametrize("row", CALLERS, ids=lambda row: row.id)
    return lambda test: every_caller(pytest.mark.cell("caller", name)(test))


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture(scope="module")
def sidecar(launch_shared, worker):
    return launch_shared(agent_port=worker.port)


@pytest.fixture(scope="module")
def token_sidecar(launch_shared, worker):
    return launch_shared({"streamTokens": True}, agent_port=worker.port)


@functools.cache
def rust_client():
    manifest, target = HERE / "callers/rust/Cargo.toml", ROOT / "target"
    subprocess.run(["cargo", "build", "--locked", "--manifest-path", manifest, "--target-dir", target], check=True)
    return target / "debug/compat-rust-client"


@pytest.fixture(scope="module")
def connect(programs):
    """`connect(row)(sidecar, *turns)` holds one conversation, and returns each turn's outcome."""

    def through_rust(program, sidecar, *turns):
        command = [program, sidecar.origin, API_KEYS["alice"], *turns]
        return list(map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()))

    def through_python(url, sidecar, *turns):
        job = {"origin": sidecar.origin, "key": API_KEYS["alice"], "turns": turns}
        return httpx.post(url, json=job, timeout=IMPORT_TIMEOUT, trust_env=False).raise_for_status().json()

    def connect(row, client=None):
        if row.id == "rust":
            return functools.partial(through_rust, rust_client())
        program = programs(f"callers/{row.file}", row.packages, planner.respond)
        return functools.partial(through_python, f"http://127.0.0.1:{program.port}/{client or row.client}")

    return connect


@pytest.fixture(scope="module")
def long_turns(connect, sidecar):
    """`long_turns(row)` is the future of that caller's 30 s turn. It starts once, and runs beside the other tests."""
    with ThreadPoolExecutor(len(CALLERS)) as pool:
        yield functools.cache(lambda row: pool.submit(connect(row), sidecar, "wait Ada"))


@pytest.fixture
def converse(connect, row, sidecar):
    return functools.partial(connect(row), sidecar)


def texts(*expected):
    return [{"text": text} for text in expected]


@column("Reply")
def test_reply(converse, row, long_turns):
    assert converse("greet Ada") == texts("Hello there, Ada")
    long_turns(row)


@column("Reply with `streamTokens`")
def test_reply_with_stream_tokens(connect, row, token_sidecar):
    assert connect(row)(token_sidecar, "greet Ada") == texts("Hello there, Ada")


@column("Second turn")
def test_second_turn(converse, row, cell):
    if row.no_second_turn:
        cell.no(row.no_second_turn)
    name = "a stranger" if row.no_second_turn else "Ada"
    assert converse("greet Ada", "recall") == texts("Hello there, Ada", f"You are {name}")


@column("Failure")
def test_failure(converse, sidecar):
    [outcome] = converse("fail")
    support_ids = [line["support_id"] for line in sidecar.logs() if "support_id" in line]
    assert len(re.findall("|".join(support_ids) or "$^", outcome.get("text") or outcome["raised"])) == 1, outcome


@column("Approval")
def test_approval(converse, row, worker, cell):
    approved, denied = unique("order"), unique("order")
    question, after_yes = converse(f"refund {approved}", "yes")
    assert question["text"].count(f"Pay back {approved}?") == 1
    if row.no_approvals:
        cell.no(row.no_approvals)
        refused = row.no_approvals == NO_TASK_ID_IN_CONTEXT
        assert "400 Bad Request" in after_yes["raised"] if refused else after_yes == {"text": "Nothing was asked"}
        assert approved not in worker.refunded
        return
    assert after_yes == {"text": f"Paid back {approved}"} and worker.refunded.count(approved) == 1
    assert converse(f"refund {denied}", "no")[1] == {"text": "Left alone"} and denied not in worker.refunded


@column("30 s turn")
def test_long_turn(row, long_turns):
    assert long_turns(row).result() == texts("At last, Ada")


def caller(wanted):
    return next(row for row in CALLERS if row.id == wanted)


def test_agno_needs_a_setting_for_a_session_id_of_its_own(connect, sidecar, launch, worker):
    converse = connect(caller("agno"), "own_session")
    assert "400 Bad Request" in converse(sidecar, "greet Ada")[0].get("raised", "")
    lenient = launch({"contexts": {"clientChosenIds": True}}, agent_port=worker.port)
    assert converse(lenient, "greet Ada", "recall") == texts("Hello there, Ada", "You are Ada")


def test_crewai_that_trusts_the_agent_returns_the_reply_as_it_is(connect, sidecar, token_sidecar):
    for each in [sidecar, token_sidecar]:
        assert connect(caller("crewai"), "trusting")(each, "greet Ada") == texts("Hello there, Ada")


def test_microsoft_hides_a_failure_behind_an_artifact_unless_it_streams(connect, token_sidecar):
    assert connect(caller("microsoft"))(token_sidecar, "fail halfway") == texts("halfway")
    assert "The task failed" in connect(caller("microsoft-stream"))(token_sidecar, "fail halfway")[0]["text"]
