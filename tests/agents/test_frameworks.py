"""The sidecar in front of real Pydantic AI, LangGraph and ADK agents. Only their model is scripted."""

import base64
import contextlib
import functools

import pytest

from support import reply, state, status_text, wait_until
from support.errors import INVALID_PARAMS, refused
from support.process import IMPORT_TIMEOUT, SERVERS, AgentProcess, unique_name

# LangGraph's pauses do not say whether they ask for text.
QUESTIONS = {"langgraph": [{"text": "Which *"}]}
DEFAULTS = ["pydantic_ai", "langgraph", "adk"]
VARIANTS = [*DEFAULTS, "langgraph/outcome", "adk/resumable", "adk/outcome"]
GUARDED = [*VARIANTS, "langgraph/middleware"]


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    @functools.cache
    def process(framework):
        return running.enter_context(AgentProcess(tmp_path_factory.mktemp(framework), SERVERS / f"on_{framework}.py"))

    with contextlib.ExitStack() as running:
        yield process


@pytest.fixture(scope="module")
def sidecars(processes, launch_shared):
    """`sidecars("adk/resumable")` is the sidecar in front of that framework's route."""
    started = {}

    def sidecar(variant):
        framework, _, route = variant.partition("/")
        if variant not in started:
            spec = {"agent": {"path": f"/{route}", "questions": QUESTIONS.get(framework, [])}}
            started[variant] = launch_shared(spec, agent_port=processes(framework).port)
        return started[variant]

    return sidecar


@pytest.fixture
def alice(sidecars, variant):
    return sidecars(variant).client(timeout=IMPORT_TIMEOUT)


@pytest.fixture
def process(processes, variant):
    return processes(variant.partition("/")[0])


def on(variants):
    return pytest.mark.parametrize("variant", variants)


@on(VARIANTS)
def test_reply(alice):
    assert reply(alice.send("hello")) == "Hello there."


@on(VARIANTS)
def test_tool(alice):
    text = reply(alice.send("weather"))
    assert text.startswith("Done: ") and "sunny in Paris" in text


@on(VARIANTS)
def test_later_turns_see_the_earlier_ones_once(alice):
    first = alice.send("weather")
    alice.send("hello", context=first)
    roles = [each.partition(":")[0] for each in reply(alice.send("history", context=first)).split(" | ")]
    assert roles == ["user", "assistant", "call", "tool", "assistant", "user", "assistant", "user"]


@on(VARIANTS)
def test_the_same_text_twice_gets_two_replies(alice):
    assert reply(alice.send("hello", context=alice.send("hello"))) == "Hello there."


@on(DEFAULTS)
def test_a_message_with_a_file(alice):
    file = {"raw": base64.b64encode(b"\x89PNG").decode(), "mediaType": "image/png", "filename": "cat.png"}
    task = alice.send("hello", file)
    assert reply(task) == reply(alice.send("hello", context=task)) == "Hello there."


@on(VARIANTS)
def test_question(alice):
    task = alice.send("ask")
    assert (state(task), status_text(task)) == ("INPUT_REQUIRED", "Which city?")
    assert "Paris" in reply(alice.send("Paris", task=task))
    assert reply(alice.send("hello", context=task)) == "Hello there."


@on(GUARDED)
def test_an_approved_tool_runs_once(alice, process):
    name = unique_name()
    task = alice.send(f"delete {name}")
    assert state(task) == "INPUT_REQUIRED"
    assert name in status_text(task) and status_text(task).endswith("1. Approve\n2. Deny")
    assert status_text(task).count("Approve\n") == 1
    assert process.count(f"DELETED {name}") == 0
    for _ in range(2):
        assert f"deleted {name}" in reply(alice.send("1", task=task, messageId=name))
    history = reply(alice.send("history", context=task))
    assert history.count("call:delete_file") == 1
    assert process.count(f"DELETED {name}") == 1


@on(GUARDED)
def test_a_denied_tool_never_runs(alice, process):
    name = unique_name()
    task = alice.send(f"delete {name}")
    with refused(INVALID_PARAMS):
        alice.send("rather not", task=task)
    assert reply(alice.send("no", task=task)).startswith("Done: ")
    assert reply(alice.send("hello", context=task)) == "Hello there."
    assert process.count(f"DELETED {name}") == 0


@on(GUARDED)
@pytest.mark.parametrize("answers", [("yes", "no"), ("no", "yes"), ("yes", "yes")], ids="-".join)
def test_two_approvals_each_get_their_own_answer(alice, process, answers):
    names = [unique_name(), unique_name()]
    task = alice.send(f"delete {' '.join(names)}")
    shown = sorted(names, key=status_text(task).index)
    assert state(alice.send(answers[0], task=task)) == "INPUT_REQUIRED"
    assert state(alice.send(answers[1], task=task)) == "COMPLETED"
    assert [process.count(f"DELETED {name}") for name in shown] == [answer == "yes" for answer in answers]


@on(GUARDED)
@pytest.mark.parametrize("answers", [("yes", "no"), ("no", "yes")], ids="-".join)
def test_two_approvals_in_a_row_each_get_their_own_answer(alice, process, answers):
    name = unique_name()
    task = alice.send(answers[0], task=alice.send(f"again {name}"))
    assert f"{name}-2" in status_text(task) and f"{name}-1" not in status_text(task)
    assert state(alice.send(answers[1], task=task)) == "COMPLETED"
    assert [process.count(f"DELETED {name}-{n}") for n in (1, 2)] == [answer == "yes" for answer in answers]


@on(VARIANTS)
@pytest.mark.parametrize("answer", ["yes", "no"])
def test_an_approval_and_a_question_at_once(alice, process, answer):
    name = unique_name()
    task = alice.send(f"both {name}")
    for _ in range(2):
        task = alice.send("Paris" if status_text(task).startswith("Which") else answer, task=task)
    assert state(task) == "COMPLETED"
    assert process.count(f"DELETED {name}") == (answer == "yes")


@on(["langgraph"])
def test_a_question_rule_by_tool_never_makes_a_question_of_another_tools_approval(launch, process):
    alice = launch({"agent": {"questions": [{"tool": "ask_*"}]}}, agent_port=process.port).client()
    assert "Paris" in reply(alice.send("Paris", task=alice.send("ask")))
    assert "Delete x?\n1. Approve" in status_text(alice.send("both x"))


@on(GUARDED)
def test_a_cancel_while_waiting_never_runs_the_tool_and_the_context_goes_on(alice, process):
    name, first = unique_name(), alice.send("hello")
    assert state(alice.cancel(alice.send(f"delete {name}", context=first))) == "CANCELED"
    assert reply(alice.send("history", context=first)) == "user:hello | assistant:Hello there. | user:history"
    assert process.count(f"DELETED {name}") == 0


@on(GUARDED)
def test_a_cancel_after_one_of_two_approvals_runs_neither_tool(alice, process):
    names = [unique_name(), unique_name()]
    task = alice.send(f"delete {' '.join(names)}")
    alice.send("yes", task=task)
    alice.cancel(task)
    assert reply(alice.send("hello", context=task)) == "Hello there."
    assert [process.count(f"DELETED {name}") for name in names] == [0, 0]


@on(["adk", "adk/resumable", "adk/outcome"])
@pytest.mark.parametrize("text", ["delete never", "ask"])
def test_cancelled_pauses_do_not_use_up_adks_ten_execution_slots(alice, process, text):
    for _ in range(12):
        task = alice.send(text)
        assert state(task) == "INPUT_REQUIRED"
        alice.cancel(task)
    assert reply(alice.send("hello")) == "Hello there."
    assert process.count("DELETED never") == 0


@on(DEFAULTS)
def test_a_cancel_while_working_stops_the_tool_only_in_pydantic_ai(alice, process, variant):
    name = unique_name()
    task = alice.start(f"slow {name}")
    process.wait_for(f"started {name}")
    wait_until(lambda: "slow" in status_text(alice.get(task)), "the tool's name in the status")
    assert state(alice.cancel(task)) == "CANCELED"
    assert reply(alice.send("history", context=task)) == "user:history"
    if variant == "pydantic_ai":
        process.wait_for(f"stopped {name}")
    else:
        process.release(name)
        process.wait_for(f"finished {name}")


@on(DEFAULTS)
def test_a_follow_up_runs_next(alice, process):
    name = unique_name()
    task = alice.start(f"slow {name}")
    process.wait_for(f"started {name}")
    alice.start("hello", task=task)
    process.release(name)
    assert reply(alice.wait(task, "COMPLETED")).endswith("\nHello there.")


@on(DEFAULTS)
@pytest.mark.parametrize("text", ["crash", "model crash"])
def test_an_exception_fails_the_task_and_only_the_log_quotes_it(alice, sidecars, variant, text):
    task = alice.send(text)
    assert "not-a-real-secret" in sidecars(variant).failure(task)["error"]
    assert "not-a-real-secret" not in str(task)
    assert reply(alice.send("history", context=task)) == "user:history"


@on(["langgraph/graded"])
def test_an_internal_model_call_is_not_the_reply(alice):
    assert reply(alice.send("hello")) == "Hello there."


@on(["langgraph/no-model"])
def test_a_reply_without_a_model_is_found_and_graph_state_is_kept(alice):
    first = alice.send("hello")
    assert (reply(first), reply(alice.send("hello", context=first))) == ("Turn 1.", "Turn 2.")


@on(["adk/pipeline"])
def test_the_last_of_several_agents_gives_the_reply(alice):
    assert reply(alice.send("hello")) == "Final."


@pytest.mark.parametrize("framework", DEFAULTS)
def test_after_an_agent_restart_history_is_whole_and_no_lost_answer_completes(processes, sidecars, framework):
    process, before = processes(framework), []
    for variant in [each for each in GUARDED if each.partition("/")[0] == framework]:
        alice = sidecars(variant).client(timeout=IMPORT_TIMEOUT)
        names = {(answer, turn): unique_name() for answer in ["yes", "no"] for turn in [1, 2]}
        paused = [
            (name, answer, alice.send(f"delete {name}", context=alice.send("hello") if turn == 2 else None))
            for (answer, turn), name in names.items()
        ]
        asked = alice.send("ask") if variant in VARIANTS else None
        before.append((variant, alice, alice.send("hello"), asked, paused))
    process.restart()

    for variant, alice, greeted, asked, paused in before:
        assert reply(alice.send("history", context=greeted)) == "user:hello | assistant:Hello there. | user:history"
        if asked and state(task := alice.send("Paris", task=asked)) == "COMPLETED":
            assert "Paris" in reply(task), variant
        for name, answer, task in paused:
            task = alice.send(answer, task=task)
            if state(task) == "INPUT_REQUIRED":
                assert process.count(f"DELETED {name}") == 0, variant
                task = alice.send(answer, task=task)
            if state(task) == "FAILED":
                assert framework != "pydantic_ai"
                assert sidecars(variant).failure(task)["code"] == "PAUSE_LOST", variant
                assert process.count(f"DELETED {name}") == 0, variant
            else:
                assert reply(task).startswith("Done: "), variant
                assert process.count(f"DELETED {name}") == (answer == "yes"), variant
            assert reply(alice.send("hello", context=task)) == "Hello there.", variant
