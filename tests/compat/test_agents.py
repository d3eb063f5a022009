"""Real frameworks as the agent. Each manifest has only the protocol, port and paths."""

import functools
import json
from dataclasses import dataclass, field

import pytest

from compat.model import SECRET, unique
from support import reply as exact_reply
from support import state, status_text
from support.process import IMPORT_TIMEOUT


@dataclass(eq=False)
class Agent:
    id: str
    title: str
    file: str
    packages: str
    manifest: dict = field(default_factory=dict)
    # Why the framework cannot do this, if it cannot.
    no_approvals: str = ""
    tool_outlives_cancel: bool = False
    remembers_by_thread: bool = False


A2A = {"protocol": "a2a"}
AGENTS = [
    Agent("pydantic", "Pydantic AI", "on_pydantic_ai.py", "agents"),
    Agent("langgraph", "LangGraph", "on_langgraph.py", "agents", tool_outlives_cancel=True),
    Agent("adk-agui", "ADK, AG-UI", "on_adk.py", "adk", {"path": "/agui"}, tool_outlives_cancel=True),
    Agent("adk-a2a", "ADK, `to_a2a`", "on_adk.py", "adk", A2A),
    Agent("strands-agui", "Strands, AG-UI", "on_strands.py", "strands", {"path": "/agui/"}),
    Agent("strands-a2a", "Strands, A2A", "on_strands.py", "strands", A2A),
    Agent("crewai", "CrewAI", "on_crewai.py", "crewai"),
    Agent("agno-agui", "Agno, AG-UI", "on_agno.py", "agno", {"path": "/agui"}, remembers_by_thread=True),
    Agent(
        "agno-a2a",
        "Agno, A2A",
        "on_agno.py",
        "agno",
        A2A | {"cardPath": "/a2a/agents/orders/.well-known/agent-card.json"},
        no_approvals="Agno's A2A server reports a paused run as completed and empty. The task fails.",
    ),
    Agent("microsoft", "Microsoft Agent Framework", "on_microsoft.py", "microsoft"),
    Agent(
        "mastra",
        "Mastra, A2A",
        "mastra/agent.js",
        "mastra",
        A2A | {"cardPath": "/api/.well-known/orders/agent-card.json"},
    ),
]


def on(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.id)


def column(title):
    return lambda test: on(AGENTS)(pytest.mark.cell("agent", title)(test))


@pytest.fixture
def process(programs, row):
    return programs(f"agents/{row.file}", row.packages)


@pytest.fixture(scope="module")
def sidecars(launch_shared):
    return functools.cache(lambda row, port: launch_shared({"agent": row.manifest}, agent_port=port))


@pytest.fixture
def alice(sidecars, row, process):
    return sidecars(row, process.port).client(timeout=IMPORT_TIMEOUT)


def reply(task):
    """Strands ends each reply with a line break."""
    return exact_reply(task).removesuffix("\n")


@column("Reply")
def test_reply(alice):
    assert reply(alice.send("my name is Ada")) == "Model saw: my name is Ada"


@column("Memory")
def test_memory(alice):
    first = alice.send("my name is Ada")
    assert reply(alice.send("who am I", context=first)) == "Model saw: my name is Ada | who am I"
    assert reply(alice.send("who am I")) == "Model saw: who am I"


@column("Tool")
def test_tool(alice, process):
    city = unique("city")
    text = reply(alice.send(f"weather {city}"))
    assert text.startswith("Tool said: ") and text.count(f"Sunny in {city}") == 1
    assert process.count(f"weather {city}") == 1


@column("Error")
def test_error(alice):
    """The model fails before it answers, and then in the middle of its answer."""
    for task in map(alice.send, ["crash", "break"]):
        assert state(task) == "FAILED" and SECRET not in json.dumps(task)


@column("Memory after an error")
def test_memory_after_an_error(alice):
    first = alice.send("my name is Ada")
    assert state(alice.send("crash", context=first)) == "FAILED"
    text = reply(alice.send("who am I", context=first))
    assert text.startswith("Model saw: my name is Ada | ") and text.endswith("who am I")


def answer_a_refund(alice, process, order, answer):
    """Asks for a refund, checks that one prompt says what it is, and returns the task after the answer."""
    task = alice.send(f"refund {order}")
    assert state(task) == "INPUT_REQUIRED", task["status"]
    assert "refund" in status_text(task) and order in status_text(task)
    assert process.count(f"refunded {order}") == 0
    return alice.send(answer, task=task)


def check_that_a_refund_fails(alice, process, order):
    assert state(alice.send(f"refund {order}")) == "FAILED"
    assert process.count(f"refunded {order}") == 0


@column("Approve")
def test_approve(alice, process, row, cell):
    order = unique("order")
    if row.no_approvals:
        cell.no(row.no_approvals)
        return check_that_a_refund_fails(alice, process, order)
    task = answer_a_refund(alice, process, order, "yes")
    assert f"Refunded {order}" in reply(task)
    assert reply(alice.send("thanks", context=task)).endswith("thanks")
    assert process.count(f"refunded {order}") == 1


@column("Deny")
def test_deny(alice, process, row, cell):
    order = unique("order")
    if row.no_approvals:
        cell.no(row.no_approvals)
        return check_that_a_refund_fails(alice, process, order)
    task = answer_a_refund(alice, process, order, "no")
    assert f"Refunded {order}" not in reply(task)
    assert reply(alice.send("yes", context=task)).endswith("yes")
    assert process.count(f"refunded {order}") == 0


# The CrewAI flow here asks about one call only.
@on([row for row in AGENTS if not row.no_approvals and row.id != "crewai"])
def test_two_approvals_each_get_their_own_answer(alice, process, row):
    wanted, unwanted = unique("order"), unique("order")
    task = alice.send(f"refund {unwanted} {wanted}")
    for _ in range(2):
        assert state(task) == "INPUT_REQUIRED", task["status"]
        first_prompt = status_text(task).partition("1. Approve")[0]
        task = alice.send("yes" if wanted in first_prompt else "no", task=task)
    runs = [process.count(f"refunded {order}") for order in (wanted, unwanted)]
    # Microsoft Agent Framework cannot resume from a yes and a no together.
    assert (state(task), runs) == (("FAILED", [0, 0]) if row.id == "microsoft" else ("COMPLETED", [1, 0]))


@on([row for row in AGENTS if row.packages == "strands"])
@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_tools_own_interrupt_is_one_prompt(alice, process, answer):
    order = unique("order")
    task = alice.send(f"wire {order}")
    assert order in status_text(task)
    assert state(alice.send(answer, task=task)) == "COMPLETED"
    assert process.count(f"refunded {order}") == (answer == "yes")


@column("Cancel while waiting")
def test_cancel_while_waiting(alice, process, row, cell):
    order = unique("order")
    if row.no_approvals:
        cell.no(row.no_approvals)
        return check_that_a_refund_fails(alice, process, order)
    task = alice.send(f"refund {order}", context=alice.send("my name is Ada"))
    assert (state(task), state(alice.cancel(task))) == ("INPUT_REQUIRED", "CANCELED")
    text = reply(alice.send("yes", context=task))
    assert text.endswith("yes") and process.count(f"refunded {order}") == 0
    if row.remembers_by_thread:
        cell.partly("The tool never runs, but the conversation moves to a new thread, where Agno remembers nothing.")
    assert ("my name is Ada" in text) != row.remembers_by_thread


@column("Cancel")
def test_cancel(alice, process, row, cell):
    name = unique("work")
    first = alice.send("my name is Ada")
    task = alice.start(f"slow {name}", context=first)
    process.wait_for(f"started {name}")
    assert state(alice.cancel(task)) == "CANCELED"
    if row.tool_outlives_cancel:
        cell.partly("The task is cancelled, but the framework lets a tool that is running finish.")
        process.release(name)
    process.wait_for(f"{'finished' if row.tool_outlives_cancel else 'stopped'} {name}")
    text = reply(alice.send("who am I", context=first))
    assert text.startswith("Model saw: my name is Ada | ") and text.endswith("who am I")
