"""Queued tasks, context ids that callers choose, and direct replies."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from bindings.clients import acting
from support import events, reply, state
from support.errors import INVALID_PARAMS, UNSUPPORTED_OPERATION, refused

SPEC = {"contexts": {"whenBusy": "queue", "clientChosenIds": True}}


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared(SPEC)


def said(run):
    return [each["content"] for each in run.messages]


def test_queued_tasks_run_in_order_and_see_what_came_before(agent, alice):
    text, gate = agent.holds()
    first = alice.start(text)
    queued = [alice.start(word, context=first) for word in ["one", "two", "three"]]
    gate.wait_reached()
    assert [state(alice.get(task)) for task in queued] == ["SUBMITTED"] * 3
    alice.cancel(queued[1])
    gate.open()
    alice.wait(queued[2], "COMPLETED")
    assert said(*agent.runs_of(queued[2])) == [text, "released", "one", "echo: one", "three"]
    assert not agent.runs_of(queued[1])


def test_a_canceled_task_lets_nothing_jump_the_queue(agent, alice):
    text, gate = agent.holds()
    first = alice.start(text)
    alice.cancel(alice.start("withdrawn", context=first))
    last = alice.start("last", context=first)
    alice.send("another context")
    assert state(alice.get(last)) == "SUBMITTED"
    gate.open()
    assert reply(alice.wait(last, "COMPLETED")) == "echo: last"


def test_the_queue_waits_behind_a_question_and_goes_on_after_a_failure(agent, alice):
    asked = alice.send(agent.pauses(events.question("Which?")))
    failing = alice.start(agent.does(events.fail("broken")), context=asked)
    with alice.stream("last", context=asked) as last:
        assert state(next(last)["task"]) == state(alice.get(failing)) == "SUBMITTED"
        alice.send("blue", task=asked)
        last.until("COMPLETED")
    assert state(alice.get(failing)) == "FAILED"


def test_the_queue_is_bounded_and_survives_a_crash(agent, launch):
    sidecar = launch(SPEC)
    alice, (text, gate) = sidecar.client(), agent.holds()
    first = alice.start(text)
    gate.wait_reached()
    queued = [alice.start(f"number {number}", context=first) for number in range(31)]
    with refused(UNSUPPORTED_OPERATION, "32"):
        alice.start("one too many", context=first)
    sidecar.restart()
    alice.wait(queued[-1], "COMPLETED")
    ran = [run.a2a["taskId"] for run in agent.runs if run.a2a["contextId"] == first["contextId"]]
    assert ran == [task["id"] for task in [first, *queued]]


def test_simultaneous_messages_open_one_context_and_take_turns(agent, alice):
    chosen = str(uuid.uuid4())
    with ThreadPoolExecutor(6) as pool:
        tasks = list(pool.map(lambda number: alice.send(f"number {number}", contextId=chosen), range(6)))
    assert sorted(len(agent.runs_of(task)[0].messages) for task in tasks) == [1, 3, 5, 7, 9, 11]


def test_a_chosen_id_is_kept_and_scoped_to_its_owner(agent, alice, bob):
    chosen = f"chat/{uuid.uuid4()} é"
    hers, his = alice.send("her secret", contextId=chosen), bob.send("his turn", contextId=chosen)
    assert hers["contextId"] == his["contextId"] == chosen
    [her_run], [his_run] = agent.runs_of(hers), agent.runs_of(his)
    assert said(his_run) == ["his turn"] and his_run.input["threadId"] != her_run.input["threadId"]
    assert [task["id"] for task in bob.list(contextId=chosen)["tasks"]] == [his["id"]]
    assert said(*agent.runs_of(alice.send("again", contextId=chosen))) == ["her secret", "echo: her secret", "again"]


def test_choosing_anothers_context_id_gives_neither_their_thread_nor_their_queue(agent, alice, bob):
    text, gate = agent.holds()
    hers = alice.start(text)
    gate.wait_reached()
    his = bob.send("mine", context=hers)
    assert reply(his) == "echo: mine"
    assert agent.runs_of(his)[0].input["threadId"] != agent.runs_of(hers)[0].input["threadId"]
    gate.open()


def test_a_chosen_id_is_not_the_agents_thread_even_if_its_first_task_never_ran(agent, launch):
    sidecar = launch({**SPEC, "agent": {"maxConcurrentTurns": 1}})
    alice, bob, (text, gate) = sidecar.client(), sidecar.client("bob"), agent.holds()
    hers = alice.start(text)
    gate.wait_reached()
    bob.cancel(bob.start("never runs", context=hers))
    gate.open()
    [run] = agent.runs_of(bob.send("mine", context=hers))
    assert run.input["threadId"] != agent.runs_of(hers)[0].input["threadId"]


@pytest.mark.parametrize("chosen", ["x" * 257, "a\0b"], ids=["long", "control"])
def test_an_unusable_id_is_refused(alice, chosen):
    with refused(INVALID_PARAMS, "message.contextId"):
        alice.send("hello", contextId=chosen)


def test_a_direct_reply_is_a_task_for_callers_who_were_promised_one(launch, scenarios):
    alice = launch({**SPEC, "agent": {"protocol": "a2a", "port": scenarios.port}}).client()
    with alice.open("SendStreamingMessage", {"message": acting("tck-message-response")}) as stream:
        task = stream.all()[0]["task"]
    assert reply(alice.get(task)) == "Direct message response"
    asked = alice.call("SendMessage", {"message": acting("tck-input-required")})["task"]
    answered = alice.call("SendMessage", {"message": acting("tck-message-response", task=asked)})["task"]
    assert (answered["id"], reply(answered)) == (asked["id"], "Direct message response")
