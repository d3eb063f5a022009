"""Questions, approvals and sign-ins."""

import json

import httpx
import pytest

from support import Gate, ScriptedAgent, events, reply, state, status_text, wait_until
from support.errors import INVALID_PARAMS, refused


def answers(task):
    return json.loads(reply(task))


def test_the_status_lists_each_open_prompt_with_numbered_options(alice, agent):
    task = alice.send(agent.pauses(events.question("Which city?", "Paris", "Rome"), events.approval("Book it?")))
    assert state(task) == "INPUT_REQUIRED"
    lines = [line for line in status_text(task).splitlines() if line]
    assert lines == ["Which city?", "1. Paris", "2. Rome", "Book it?", "1. Approve", "2. Deny"]
    shown = task["status"]["message"]
    assert (shown["role"], shown["taskId"], shown["contextId"]) == ("ROLE_AGENT", task["id"], task["contextId"])


@pytest.mark.parametrize("text", ["2", "Rome", "  rOME\n"])
def test_an_answer_matches_an_option_by_number_or_label(alice, agent, text):
    task = alice.send(agent.pauses(events.question("Which city?", "Paris", "Rome")))
    assert answers(alice.send(text, task=task)) == ["Rome"]


def test_a_label_outranks_a_number(alice, agent):
    task = alice.send(agent.pauses(events.question("How many?", "2", "1")))
    assert answers(alice.send("1", task=task)) == ["1"]


def test_a_question_without_options_takes_free_text(alice, agent):
    task = alice.send(agent.pauses(events.question("Which city?")))
    assert answers(alice.send("Ålesund", task=task)) == ["Ålesund"]


@pytest.mark.parametrize(
    ("text", "approved"), [("1", True), ("approve", True), ("Yes", True), ("2", False), ("DENY", False), ("no", False)]
)
def test_an_approval_is_answered_true_or_false(alice, agent, text, approved):
    prompt = events.approval("Sure?")
    task = alice.send(agent.pauses(prompt))
    alice.send(text, task=task)
    resume = {"interruptId": prompt["id"], "status": "resolved", "payload": {"approved": approved}}
    assert agent.runs_of(task)[1].resume == [resume]


@pytest.mark.parametrize("text", ["maybe", "0", "3", "yes, but only if", " "])
def test_an_unmatched_answer_is_refused_naming_the_options_and_the_task_keeps_waiting(alice, agent, text):
    task = alice.send(agent.pauses(events.approval("Sure?")))
    with refused(INVALID_PARAMS, "Approve", "Deny"):
        alice.send(text, task=task)
    assert alice.get(task) == task
    assert len(agent.runs_of(task)) == 1


def test_an_answer_carries_only_text_parts(alice, agent):
    task = alice.send(agent.pauses(events.question("Which?")))
    with refused(INVALID_PARAMS, "text"):
        alice.send("this", {"data": {"and": "that"}}, task=task)
    assert alice.get(task) == task


def test_an_answers_text_parts_are_joined_and_recorded_as_one(alice, agent):
    task = alice.send(agent.pauses(events.question("Address?")))
    done = alice.send("1 Main St", "Paris", task=task)
    assert answers(done) == ["1 Main St\nParis"]
    assert done["history"][-2]["parts"] == [{"text": "1 Main St\nParis"}]


def test_each_message_answers_the_first_open_prompt_and_the_rest_stay_open(alice, agent):
    task = alice.send(agent.pauses(events.approval("First?"), events.question("Second?")))
    rest = alice.send("2", task=task)
    assert state(rest) == "INPUT_REQUIRED"
    assert "First?" not in status_text(rest) and "Second?" in status_text(rest)
    assert len(agent.runs_of(task)) == 1
    assert answers(alice.send("2", task=task)) == [{"approved": False}, "2"]


def test_a_task_returns_to_working_once_answered(alice, agent):
    gate = Gate()
    task = alice.send(agent.script(lambda run: [gate, "done"] if run.resume else [events.pause(events.question("?"))]))
    alice.start("this", task=task)
    gate.wait_reached()
    assert state(alice.get(task)) == "WORKING"
    gate.open()


def test_a_resume_keeps_the_thread_and_has_a_new_run_id(alice, agent):
    task = alice.send(agent.pauses(events.question("Which?")))
    alice.send("this", task=task)
    first, second = (run.input for run in agent.runs_of(task))
    assert first["threadId"] == second["threadId"] and first["runId"] != second["runId"]


def test_an_answer_is_stored_until_the_agent_can_take_it(launch):
    with ScriptedAgent() as agent:
        sidecar = launch(agent_port=agent.port)
        alice = sidecar.client()
        task = alice.send(agent.pauses(events.approval("Sure?")))
        agent.stop()
        alice.start("1", task=task)
        wait_until(lambda: not sidecar.admin("/readyz").is_success, "the sidecar to miss the agent")
        agent.start()
        assert answers(alice.wait(task, "COMPLETED")) == [{"approved": True}]


def test_a_pause_of_unknown_kind_is_an_approval_answered_with_a_boolean(alice, agent):
    task = alice.send(agent.pauses({"id": "i", "reason": "acme:check", "message": "Which city?"}))
    with refused(INVALID_PARAMS):
        alice.send("Paris", task=task)
    assert answers(alice.send("no", task=task)) == [False]


def test_the_manifest_can_mark_such_a_pause_as_a_question(launch, agent):
    alice = launch({"agent": {"questions": [{"text": "Which *"}]}}).client()
    pauses = [{"id": text, "reason": "acme:check", "message": text} for text in ["Which city?", "Delete it?"]]
    task = alice.send(agent.pauses(*pauses))
    alice.send("Paris", task=task)
    assert answers(alice.send("no", task=task)) == ["Paris", False]


def test_an_unanswered_tool_call_is_a_question_answered_by_a_tool_message(alice, agent):
    ask = events.tool_call("c", "ask_user", question="Which city?", options=["Paris", "Rome"])
    task = alice.send(agent.script(lambda run: ["done" if run.messages[-1]["role"] == "tool" else ask]))
    assert status_text(task).splitlines() == ["Which city?", "1. Paris", "2. Rome"]
    assert reply(alice.send("2", task=task)) == "done"
    last = agent.runs_of(task)[1].messages[-1]
    assert (last["toolCallId"], last["content"]) == ("c", "Rome")


SIGN_IN = events.sign_in("Sign in to GitHub", url="https://id.example.com/device", code="ABCD-1234")


def callback(agent, task):
    return agent.runs_of(task)[0].a2a["signInCallback"]


def test_a_sign_in_is_auth_required_with_its_link_and_code(alice, agent):
    task = alice.send(agent.pauses(SIGN_IN))
    assert state(task) == "AUTH_REQUIRED"
    assert all(
        text in status_text(task) for text in ["Sign in to GitHub", "https://id.example.com/device", "ABCD-1234"]
    )


def test_a_task_returns_to_working_when_its_sign_in_completes(alice, agent):
    task = alice.send(agent.pauses(SIGN_IN))
    with alice.subscribe(task) as stream:
        assert httpx.post(callback(agent, task)).is_success
        stream.until("WORKING")
        stream.until("COMPLETED")
    assert answers(alice.get(task)) == [{"signedIn": True}]


def test_a_message_to_an_auth_required_task_reaches_the_agent_without_signing_in(alice, agent):
    task = alice.send(agent.pauses(SIGN_IN))
    assert answers(alice.send("skip it", task=task)) == [{"signedIn": False, "message": "skip it"}]


def test_a_question_outranks_a_sign_in(alice, agent):
    task = alice.send(agent.pauses(SIGN_IN, events.question("Which?")))
    assert state(task) == "INPUT_REQUIRED"
    assert state(alice.send("this", task=task)) == "AUTH_REQUIRED"
    httpx.post(callback(agent, task))
    assert answers(alice.wait(task, "COMPLETED")) == [{"signedIn": True}, "this"]


def test_the_sign_in_callback_answers_no_approval(alice, agent):
    task = alice.send(agent.pauses(events.approval("Sure?")))
    httpx.post(callback(agent, task))
    assert alice.get(task) == task


def test_the_sign_in_callback_is_not_on_the_public_port(sidecar, alice, agent):
    task = alice.send(agent.pauses(SIGN_IN))
    assert alice.http.post(sidecar.origin + httpx.URL(callback(agent, task)).path).status_code == 404
    assert alice.get(task) == task


def test_a_very_long_question_reads_back_whole_by_every_method(alice, agent):
    question = "Which city? " * 10_000
    task = alice.send(agent.pauses(events.question(question)))
    [listed] = alice.list(contextId=task["contextId"], historyLength=0)["tasks"]
    assert status_text(task) == status_text(alice.get(task)) == status_text(listed) == question
    assert reply(alice.send("Paris", task=task)) == '["Paris"]'


ADK_CONTEXT = ["For context: below is a transcript of what another agent did.", "[planner] said:\nno"]


def from_adk_user(text):
    return {"text": text, "metadata": {"is_user_input": True}}


@pytest.mark.parametrize(
    ("prompt", "text", "answer"),
    [
        (events.approval("Sure?"), "yes", {"approved": True}),
        (events.approval("Sure?"), "no", {"approved": False}),
        (events.question("Which city?", "Paris", "Rome"), "2", "Rome"),
        (events.question("Which city?"), "Oslo", "Oslo"),
        (events.sign_in("Sign in"), "later", {"signedIn": False, "message": "later"}),
    ],
)
def test_the_context_that_adk_adds_is_no_part_of_an_answer(alice, agent, prompt, text, answer):
    task = alice.send(agent.pauses(prompt))
    assert answers(alice.send(from_adk_user(text), *ADK_CONTEXT, *ADK_CONTEXT, task=task)) == [answer]


@pytest.mark.parametrize(
    "parts",
    [
        ["yes", "no"],
        ["no", "yes"],
        ["yes", "actually, wait"],
        ["yes", "[not really]"],
        ["yes", *ADK_CONTEXT, "no"],
        ["yes", *ADK_CONTEXT, from_adk_user("[scratch that]")],
        ["yes", from_adk_user("For context: I did not mean it")],
        ["yes", *ADK_CONTEXT, {"data": {"approved": False}}],
        ["For context:", "[planner] said: yes"],
    ],
    ids=str,
)
def test_conflicting_parts_never_approve(alice, agent, parts):
    task = alice.send(agent.pauses(events.approval("Sure?")))
    with refused(INVALID_PARAMS, "message.parts"):
        alice.send(*parts, task=task)
    assert alice.get(task) == task and len(agent.runs_of(task)) == 1
