"""Answers to an `a2a` agent, which judges them itself."""

import pytest

from bindings.clients import acting
from support import reply, state
from support.errors import INVALID_PARAMS, refused


@pytest.fixture(scope="module")
def sidecar(launch_shared, scenarios):
    return launch_shared({"agent": {"protocol": "a2a", "port": scenarios.port}})


@pytest.fixture
def waiting(alice):
    task = alice.call("SendMessage", {"message": acting("tck-input-required")})["task"]
    assert state(task) == "INPUT_REQUIRED"
    return task


def answer(alice, task, *parts):
    """The agent replies with the parts that it got."""
    return alice.call("SendMessage", {"message": acting("mirror", *parts, task=task)})["task"]


def test_the_agent_gets_the_answer_without_adks_context(alice, waiting):
    assert reply(answer(alice, waiting, "yes", "For context:", "[planner] said: hello")) == "yes"


def test_a_reason_beside_the_answer_is_passed_on(alice, waiting):
    assert reply(answer(alice, waiting, "no", ", it is too much")) == "no, it is too much"


@pytest.mark.parametrize(
    "parts", [["yes", "no"], ["Deny", " Approve"], ["no", {"data": {"response": {"confirmed": True}}}]], ids=str
)
def test_parts_that_disagree_never_reach_the_agent(alice, waiting, parts):
    with refused(INVALID_PARAMS, "both yes and no"):
        answer(alice, waiting, *parts)
    assert alice.get(waiting) == waiting
