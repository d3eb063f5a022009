"""What a message does, by the ids that it carries."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Gate, Response, RpcError, events, reply, state
from support.errors import INVALID_PARAMS, TASK_NOT_FOUND, UNSUPPORTED_OPERATION, refused


def at_once(count, call):
    """Calls from `count` threads. Returns each result or RpcError."""

    def attempt(_):
        try:
            return call()
        except RpcError as error:
            return error

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


def test_no_ids_start_a_new_context_and_its_first_task(alice):
    first, second = alice.send("one"), alice.send("two")
    assert (reply(first), reply(second)) == ("echo: one", "echo: two")
    assert len({first["id"], second["id"], first["contextId"], second["contextId"]}) == 4


def test_a_context_id_starts_a_new_task_that_sees_the_earlier_ones(alice, agent):
    first = alice.send("one")
    second = alice.send("two", context=first)
    assert second["contextId"] == first["contextId"] and second["id"] != first["id"]
    seen = [(each["role"], each["content"]) for each in agent.runs_of(second)[0].messages]
    assert seen == [("user", "one"), ("assistant", "echo: one"), ("user", "two")]


def test_a_context_refuses_a_new_task_while_one_is_working(alice, agent):
    text, gate = agent.holds()
    task = alice.start(text)
    with refused(UNSUPPORTED_OPERATION):
        alice.send("another", context=task)
    gate.open()
    alice.wait(task, "COMPLETED")
    assert reply(alice.send("another", context=task)) == "echo: another"


def test_a_context_refuses_a_new_task_while_one_waits_for_input(alice, agent):
    task = alice.send(agent.pauses(events.question("Which?")))
    with refused(UNSUPPORTED_OPERATION):
        alice.send("another", context=task)
    assert state(alice.get(task)) == "INPUT_REQUIRED"


def test_of_simultaneous_new_tasks_in_a_context_exactly_one_wins(alice, agent):
    first = alice.send("one")
    text, gate = agent.holds()
    results = at_once(12, lambda: alice.start(text, context=first))
    assert [each.code for each in results if isinstance(each, RpcError)] == [UNSUPPORTED_OPERATION] * 11
    gate.open()
    alice.wait(next(each for each in results if isinstance(each, dict)), "COMPLETED")
    assert len(agent.runs_with(text)) == 1


def test_a_submitted_task_refuses_messages(launch, agent):
    alice = launch({"agent": {"maxConcurrentTurns": 1}}).client()
    text, gate = agent.holds()
    alice.start(text)
    gate.wait_reached()
    waiting = alice.start("later")
    assert state(waiting) == "SUBMITTED"
    with refused(UNSUPPORTED_OPERATION):
        alice.send("more", task=waiting)


def test_a_follow_up_to_a_working_task_runs_next_within_it(alice, agent):
    text, gate = agent.holds("first")
    task = alice.start(text)
    gate.wait_reached()
    assert alice.start("and this", task=task)["id"] == task["id"]
    gate.open()
    done = alice.wait(task, "COMPLETED")
    assert [each["artifactId"] for each in done["artifacts"]] == ["reply", "reply-2"]
    assert reply(done) == "first\necho: and this"
    assert [each["content"] for each in agent.runs_of(task)[1].messages] == [text, "first", "and this"]


def test_a_follow_up_sent_before_a_pause_is_not_taken_as_its_answer(alice, agent):
    gate = Gate()
    text = agent.script(
        lambda run: [str(run.answers)] if run.resume else [gate, events.pause(events.approval("Sure?"))]
    )
    task = alice.start(text)
    gate.wait_reached()
    alice.start("yes", task=task)
    gate.open()
    alice.wait(task, "INPUT_REQUIRED")
    assert reply(alice.send("no", task=task)) == "[{'approved': False}]\necho: yes"


@pytest.mark.parametrize(("status", "replies"), [(204, "first"), (409, "first\necho: and this")])
def test_a_follow_up_joins_the_turn_if_the_agent_takes_it(launch, agent, status, replies):
    text, gate = agent.holds("first")
    taken = Gate()

    def follow_up(request):
        taken.arrivals.append(request.json)
        return Response(status=status)

    agent.routes[f"/{text}"] = follow_up
    sidecar = launch({"agent": {"followUpPath": f"/{text}"}})
    alice = sidecar.client()
    task = alice.start(text)
    gate.wait_reached()
    alice.start("and this", task=task)
    taken.wait_reached()
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == replies
    sent, run = taken.arrivals[0], agent.runs_of(task)[0].input
    assert (sent["threadId"], sent["runId"], sent["message"]["content"]) == (run["threadId"], run["runId"], "and this")
    later = agent.runs_of(alice.send("next", context=task))[0]
    assert [each["content"] for each in later.messages].count("and this") == 1


def test_a_terminal_task_refuses_messages(alice):
    task = alice.send("one")
    with refused(UNSUPPORTED_OPERATION):
        alice.send("more", task=task)
    assert alice.get(task) == task


def test_an_unknown_task_id_is_not_found(alice):
    with refused(TASK_NOT_FOUND):
        alice.send("hello", taskId="no-such-task")


def test_a_context_id_that_contradicts_the_task_is_invalid(alice, agent):
    task, other = alice.send(agent.pauses(events.question("Which?"))), alice.send("other")
    with refused(INVALID_PARAMS):
        alice.send("this", task=task, context=other)
    assert reply(alice.send("this", task=task, context=task)) == '["this"]'


def test_an_unknown_or_foreign_context_is_refused_alike_and_never_replaced(alice, bob, agent):
    text = agent.does("ran")
    with refused(INVALID_PARAMS) as unknown:
        bob.send(text, contextId="invented")
    with refused(INVALID_PARAMS) as foreign:
        bob.send(text, context=alice.send("mine"))
    assert unknown.value.message == foreign.value.message
    assert not agent.runs_with(text)


def test_a_retried_message_is_the_same_task(alice, agent):
    text = agent.does("once")
    assert alice.send(text, messageId=text) == alice.send(text, messageId=text)
    assert len(agent.runs_with(text)) == 1


def test_concurrent_retries_make_one_task_and_one_run(alice, agent):
    text = agent.does("once")
    tasks = at_once(16, lambda: alice.send(text, messageId=text))
    assert len({task["id"] for task in tasks}) == 1
    assert {reply(task) for task in tasks} == {"once"}
    assert len(agent.runs_with(text)) == 1


def test_a_retry_is_recognised_while_its_context_is_busy(alice, agent):
    first = alice.send("one")
    text, _ = agent.holds()
    task = alice.start(text, context=first, messageId=text)
    assert alice.start(text, context=first, messageId=text)["id"] == task["id"]


def test_a_retried_answer_returns_the_finished_task(alice, agent):
    task = alice.send(agent.pauses(events.approval("Sure?")))
    done = alice.send("1", task=task, messageId=task["id"])
    assert alice.send("1", task=task, messageId=task["id"]) == done
    assert len(agent.runs_of(task)) == 2


def test_a_retried_answer_does_not_answer_the_next_prompt(alice, agent):
    task = alice.send(agent.pauses(events.approval("First?"), events.approval("Second?")))
    results = at_once(8, lambda: alice.send("1", task=task, messageId=task["id"]))
    assert {state(each) for each in results} == {"INPUT_REQUIRED"}
    assert reply(alice.send("2", task=task)) == '[{"approved": true}, {"approved": false}]'


def test_a_message_id_reused_with_other_parts_is_invalid(alice):
    message_id = events.new_id()
    alice.send("one", messageId=message_id)
    with refused(INVALID_PARAMS, "messageId"):
        alice.send("two", messageId=message_id)


def test_a_message_id_is_scoped_to_its_caller(alice, bob):
    message_id = events.new_id()
    assert alice.send("one", messageId=message_id)["id"] != bob.send("one", messageId=message_id)["id"]


def test_a_queueing_context_runs_its_tasks_one_by_one_in_order(launch, agent):
    alice = launch({"contexts": {"whenBusy": "queue"}}).client()
    text, gate = agent.holds("first")
    first = alice.start(text)
    gate.wait_reached()
    second, dropped, third = (alice.start(text, context=first) for text in ["two", "dropped", "three"])
    assert {state(alice.get(task)) for task in (second, dropped, third)} == {"SUBMITTED"}
    assert state(alice.cancel(dropped)) == "CANCELED"
    gate.open()
    alice.wait(third, "COMPLETED")
    seen = [each["content"] for each in agent.runs_of(third)[0].messages]
    assert seen == [text, "first", "two", "echo: two", "three"]


def test_client_chosen_context_ids_are_kept_and_scoped_to_the_caller(launch, agent):
    sidecar = launch({"contexts": {"clientChosenIds": True}})
    mine = sidecar.client("alice").send("secret", contextId="chat")
    theirs = sidecar.client("bob").send("hello", contextId="chat")
    assert mine["contextId"] == theirs["contextId"] == "chat"
    first, second = agent.runs_of(mine)[0], agent.runs_of(theirs)[0]
    assert [each["content"] for each in second.messages] == ["hello"]
    assert first.input["threadId"] != second.input["threadId"]
