"""The `ag-ui` protocol, against the shapes of event that the frameworks' adapters send."""

import json

import pytest

from support import Response, ScriptedAgent, events, message, reply, state, status_text, wait_until

AGNO = {"type": "RAW", "source": "agno", "event": {"event": "RunStarted"}}
REFUND = events.tool_call("a", "refund", order=7)
APPROVAL = {"id": "i", "reason": "tool_call", "message": "Go on?", "toolCallId": "a"}


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    rules = [{"tool": "ship", "approve": {"decision": "go"}, "deny": "halt"}]
    return launch_shared({"agent": {"approvals": rules, "questions": [{"tool": "look_up"}]}})


def test_text_beside_a_result_is_kept_after_it(alice, agent):
    result, text = alice.send(agent.does("Tea time", events.finish(result={"traceId": "0af7"})))["artifacts"]
    assert (result["parts"][0]["data"], text["parts"][0]["text"]) == ({"traceId": "0af7"}, "Tea time")


def with_snapshot(content):
    last = {"id": "m", "role": "assistant", "content": content, "toolCalls": None}
    return lambda run: [{"type": "MESSAGES_SNAPSHOT", "messages": [*run.messages, last]}]


BLOCKS = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Tea "}, {"type": "text", "text": "🍵"}]
REPLIES = {
    "cut inside an emoji": lambda run: [events.say("Tea \ud83c", "\udf75")],
    "content in blocks": with_snapshot(BLOCKS),
    "after reasoning": lambda run: [events.say("<thi", "nk>Hmm.</think>\n", "Tea 🍵")],
    "an outcome that is a string": lambda run: ["Tea 🍵", events.finish(outcome="success")],
    "snake case": lambda run: [
        {"type": "TEXT_MESSAGE_CHUNK", "message_id": "1", "delta": "Draft"},
        {"type": "TEXT_MESSAGE_CHUNK", "message_id": "2", "delta": "Tea 🍵"},
    ],
}


@pytest.mark.parametrize("name", REPLIES)
def test_the_reply_is_whole(alice, agent, name):
    assert reply(alice.send(agent.script(REPLIES[name]))) == "Tea 🍵"


FAILURES = {
    "a numeric code": (lambda run: ["Half a", events.fail("limit", 429)], "429"),
    "an error after the end": (lambda run: ["Half a", [events.finish(), events.fail("late")]], "AGENT_ERROR"),
    "a block that is not text": (with_snapshot([*BLOCKS, {"type": "image"}]), "AGENT_BAD_RESPONSE"),
    "a call with no id": (
        lambda run: ["Wait.", {"type": "TOOL_CALL_START", "toolCallName": "x"}],
        "AGENT_BAD_RESPONSE",
    ),
    "only reasoning": (lambda run: ["<think>Hmm."], "EMPTY_REPLY"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_what_cannot_be_read_whole_fails_the_task(sidecar, alice, agent, name):
    script, code = FAILURES[name]
    assert sidecar.failure(alice.send(agent.script(script)))["code"] == code


def test_a_tool_result_goes_back_as_the_string_that_strict_servers_want(alice, agent):
    first = alice.send(agent.does(REFUND, events.tool_result("a", {"ok": True}), "Done"))
    [run] = agent.runs_of(alice.send("next", context=first))
    assert [json.loads(each["content"]) for each in run.messages if each["role"] == "tool"] == [{"ok": True}]


def pausing(*steps):
    """Pauses, and then replies with the answers that it got, in either form."""

    def script(run):
        results = [each["content"] for each in run.messages if each["role"] == "tool"]
        return [json.dumps(run.answers + results)] if run.resume or results else steps

    return script


CREWAI = {"id": "f", "reason": "crewai:human_feedback", "message": "Go on?", "metadata": {"crewai": {"output": "Plan"}}}
LEGACY_CREWAI = {"type": "CUSTOM", "name": "on_interrupt", "value": CREWAI}
MASTRA = {"mastra": {"toolName": "refund", "args": {"order": 7}}}
APPROVALS = {
    "Microsoft's second call": (
        [REFUND, events.tool_call("b", "confirm_changes"), events.pause(APPROVAL)],
        {"approved": False},
    ),
    "Strands, inside a tool": (
        [REFUND, events.tool_call("b", "other"), events.pause({"id": "v1:tool_call:a:9f", "reason": "confirm_charge"})],
        False,
    ),
    "Mastra, in metadata": (
        [events.pause({"id": "i", "reason": "mastra:tool_approval", "toolCallId": "a", "metadata": MASTRA})],
        {"approved": False},
    ),
    "CrewAI": ([REFUND, LEGACY_CREWAI], "no"),
    "CrewAI, with an outcome": ([REFUND, LEGACY_CREWAI, events.pause(CREWAI)], "no"),
    "Agno": ([AGNO, "Let me see.", REFUND], '{"accepted":false}'),
}


@pytest.mark.parametrize("name", APPROVALS)
def test_one_approval_is_one_prompt_that_names_its_call(alice, agent, name):
    steps, denial = APPROVALS[name]
    task = alice.send(agent.script(pausing(*steps)))
    assert 'refund({"order":7})' in status_text(task).replace(" ", "")
    assert status_text(task).count("1. Approve\n2. Deny") == 1
    assert json.loads(reply(alice.send("no", task=task))) == [denial]


@pytest.mark.parametrize(
    ("answer", "as_payload", "as_result"), [("yes", {"decision": "go"}, '{"decision":"go"}'), ("no", "halt", "halt")]
)
def test_the_manifest_says_what_a_yes_and_a_no_are(alice, agent, answer, as_payload, as_result):
    ship = events.tool_call("a", "ship")
    for steps, expected in [([ship, events.pause(APPROVAL)], as_payload), ([ship], as_result)]:
        task = alice.send(agent.script(pausing(*steps)))
        assert json.loads(reply(alice.send(answer, task=task))) == [expected]


@pytest.mark.parametrize(
    "steps",
    [
        [AGNO, events.tool_call("a", "look_up")],
        [AGNO, "I have tools to execute, but it needs external execution.", REFUND],
    ],
)
def test_a_call_that_agno_wants_the_result_of_is_a_question(alice, agent, steps):
    assert json.loads(reply(alice.send("42", task=alice.send(agent.script(pausing(*steps)))))) == ["42"]


def thread(agent, task):
    return agent.runs_of(task)[0].input["threadId"]


@pytest.mark.parametrize(
    ("setting", "marks", "kept"), [(None, [], False), (None, [AGNO], True), ("new", [AGNO], False), ("keep", [], True)]
)
def test_who_keeps_the_thread_after_a_failure(launch, agent, setting, marks, kept):
    sidecar = launch({"agent": {"threadAfterFailure": setting} if setting else {}})
    alice = sidecar.client()
    first = alice.send(agent.does(marks, "Hello"))
    assert state(alice.send(agent.does(events.fail("down")), context=first)) == "FAILED"
    sidecar.restart()
    assert (thread(agent, alice.send("next", context=first)) == thread(agent, first)) == kept


@pytest.mark.parametrize("end", ["cancel", "failed resume"])
def test_a_thread_with_an_approval_open_is_never_kept(launch, agent, end):
    alice = launch({"agent": {"threadAfterFailure": "keep"}}).client()
    first = alice.send("hello")
    script = agent.script(lambda run: [events.fail("down") if run.resume else events.pause(APPROVAL)])
    task = alice.send(script, context=first)
    assert state(alice.cancel(task) if end == "cancel" else alice.send("yes", task=task)) in {"CANCELED", "FAILED"}
    assert thread(agent, alice.send("yes", context=first)) != thread(agent, first)


def test_the_sends_options_and_the_callers_own_references_reach_the_agent(alice, bob, agent):
    own = alice.send("one")
    sent = message("two", referenceTaskIds=[own["id"], bob.send("secret")["id"]], metadata={"a2a-operator.dev/x": 1})
    metadata = {"locale": "fr-CA", "x402.payment.status": "payment-completed"}
    options = {"metadata": metadata, "configuration": {"acceptedOutputModes": ["image/png"]}}
    [run] = agent.runs_of(alice.call("SendMessage", {"message": sent, **options})["task"])
    assert (run.a2a["requestMetadata"], run.a2a["acceptedOutputModes"]) == ({"locale": "fr-CA"}, ["image/png"])
    ids = {"taskId": own["id"], "contextId": own["contextId"]}
    assert run.a2a["referenceTasks"] == [{**ids, "state": "TASK_STATE_COMPLETED", "artifacts": own["artifacts"]}]
    assert "metadata" not in run.a2a


def test_the_runs_metadata_becomes_the_tasks(alice, agent):
    task = alice.send(agent.does("Tea", events.finish(metadata={"cost": 2, "x402.payment.receipts": []})))
    assert task["metadata"] == alice.get(task)["metadata"] == {"cost": 2}
    assert set(task["status"]) == {"state", "timestamp"} and reply(task) == "Tea"


def test_a_task_waits_while_the_health_path_fails(launch):
    with ScriptedAgent() as agent:
        sidecar = launch({"agent": {"healthPath": "/ping"}}, agent_port=agent.port, ready=False)
        for _ in ["at the start", "later"]:
            agent.routes["/ping"] = lambda request: Response(status=503)
            wait_until(lambda: "GET /ping with 503" in sidecar.admin("/readyz").text, "the cause")
            task = sidecar.client().start("hello")
            assert state(task) == "SUBMITTED" and not agent.runs_of(task)
            agent.routes["/ping"] = lambda request: Response()
            assert reply(sidecar.client().wait(task, "COMPLETED")) == "echo: hello"
