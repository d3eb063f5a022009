"""The sidecar in front of agents on the official A2A SDK, 1.x and 0.3."""

import json

import pytest

from support import API_KEYS, message, reply, state, status_text, wait_until
from support.process import SERVERS, AgentProcess, unique_name

SDKS = {"1.x": ("on_sdk_1.py", "tests"), "0.3": ("on_sdk_03.py", "agents")}
SPEC = {"agent": {"protocol": "a2a"}}


@pytest.fixture(scope="module", params=SDKS)
def process(request, tmp_path_factory):
    file, venv = SDKS[request.param]
    with AgentProcess(tmp_path_factory.mktemp("sdk"), SERVERS / file, venv) as process:
        yield process


@pytest.fixture(scope="module")
def sidecar(launch_shared, process):
    return launch_shared(SPEC, agent_port=process.port)


def test_reply(alice):
    task = alice.send("hello")
    assert (reply(task), task["artifacts"][0]["name"]) == ("Hello there.", "answer")


def test_a_direct_message_is_passed_on_as_one(alice):
    answer = alice.call("SendMessage", {"message": message("message")})["message"]
    assert (answer["role"], answer["parts"]) == ("ROLE_AGENT", [{"text": "Just a message."}])
    assert reply(alice.send("hello", context=answer)) == "Hello there."


def test_a_final_status_message_is_passed_on(alice):
    task = alice.send("status only")
    assert (state(task), status_text(task)) == ("COMPLETED", "All in the status.")
    assert (task["status"]["message"]["taskId"], task["status"]["message"]["contextId"]) == (
        task["id"],
        task["contextId"],
    )


def test_chunks_are_passed_on_and_stored_joined(alice):
    seen = alice.stream("chunks").all()
    updates = [each["artifactUpdate"] for each in seen if "artifactUpdate" in each]
    chunks = [(u["artifact"]["parts"][0]["text"], u.get("append", False), u.get("lastChunk", False)) for u in updates]
    assert chunks == [("one ", False, False), ("two ", True, False), ("three", True, True)]
    assert reply(alice.get(seen[0]["task"])) == "one two three"


def test_data_and_file_parts_are_passed_on(alice):
    data, file = alice.send("parts")["artifacts"][0]["parts"]
    assert data == {"data": {"count": 42}}
    assert file == {"raw": "Ynl0ZXM=", "filename": "out.txt", "mediaType": "text/plain"}


def test_the_agent_gets_the_message_and_the_callers_identity(alice):
    file = {"raw": "Ynl0ZXM=", "filename": "in.txt", "mediaType": "text/plain"}
    task = alice.send("request", {"data": [1, 2]}, file, messageId="mine", metadata={"trace": "abc"})
    seen = json.loads(reply(task))
    assert (seen["message"]["messageId"], seen["message"]["metadata"]) == ("mine", {"trace": "abc"})
    assert len(seen["message"]["parts"]) == 3 and "Ynl0ZXM=" in str(seen["message"]["parts"][2])
    turn = seen["metadata"]["a2a-operator.dev/turn"]
    assert (turn["caller"]["subject"], turn["taskId"], turn["contextId"]) == ("alice", task["id"], task["contextId"])
    assert API_KEYS["alice"] not in reply(task)


def test_a_caller_cannot_forge_the_turns_facts(alice):
    forged = {"a2a-operator.dev/turn": {"caller": {"subject": "root"}}}
    params = {
        "message": {"messageId": "forged", "role": "ROLE_USER", "parts": [{"text": "request"}]},
        "metadata": forged,
    }
    seen = json.loads(reply(alice.call("SendMessage", params)["task"]))
    assert seen["metadata"]["a2a-operator.dev/turn"]["caller"]["subject"] == "alice"


def test_a_second_turn_is_in_the_agents_same_context(alice):
    assert reply(alice.send("history", context=alice.send("hello"))) == "hello | history"
    assert reply(alice.send("history")) == "history"


def test_the_agents_context_outlives_a_failed_task(alice):
    first = alice.send("hello")
    alice.send("fail", context=first)
    assert reply(alice.send("history", context=first)) == "hello | fail | history"


def test_question(alice):
    task = alice.send("ask")
    assert (state(task), status_text(task)) == ("INPUT_REQUIRED", "Which city?")
    assert reply(alice.send("Paris", task=task)) == "Done: Paris"


def test_an_answer_may_hold_data(alice):
    assert reply(alice.send("Paris", {"data": {"seat": "window"}}, task=alice.send("ask"))) == "Done: Paris"


@pytest.mark.parametrize(("answer", "runs"), [("yes", 1), ("no", 0)])
def test_an_approved_tool_runs_once_and_a_denied_one_never(alice, process, answer, runs):
    name = unique_name()
    task = alice.send(f"delete {name}")
    for _ in range(2):
        assert state(alice.send(answer, task=task, messageId=name)) == "COMPLETED"
    assert process.count(f"DELETED {name}") == runs


def test_a_cancel_while_waiting_reaches_the_agent_and_the_context_goes_on(alice, process):
    name = unique_name()
    task = alice.send(f"delete {name}")
    assert state(alice.cancel(task)) == "CANCELED"
    process.wait_for(f"cancelled delete {name}")
    assert reply(alice.send("yes", context=task)) == "Hello there."
    assert process.count(f"DELETED {name}") == 0


def test_a_cancel_while_working_stops_the_work(alice, process):
    name = unique_name()
    task = alice.start(f"slow {name}")
    process.wait_for(f"started {name}")
    assert state(alice.cancel(task)) == "CANCELED"
    process.wait_for(f"stopped {name}")


def test_a_turn_past_its_time_is_cancelled_in_the_agent(launch, process):
    name = unique_name()
    sidecar = launch({"agent": {"protocol": "a2a", "turnTimeout": "3s"}}, agent_port=process.port)
    assert sidecar.failure(sidecar.client().send(f"slow {name}"))["code"] == "TURN_TIMEOUT"
    process.wait_for(f"stopped {name}")


def test_a_follow_up_runs_next(alice, process):
    name = unique_name()
    task = alice.start(f"slow {name}")
    process.wait_for(f"started {name}")
    alice.start("hello", task=task)
    process.release(name)
    assert reply(alice.wait(task, "COMPLETED")) == "slept\nHello there."


def test_a_sign_in_that_completes_out_of_band_resumes_the_task(alice, process):
    name = unique_name()
    task = alice.send(f"sign-in {name}")
    assert (state(task), status_text(task)) == ("AUTH_REQUIRED", "Open https://id.example.com/device")
    process.release(name)
    assert reply(alice.wait(task, "COMPLETED")) == "Signed in."


def test_a_sign_in_can_be_completed_by_a_message(alice):
    task = alice.send("sign-in by message")
    assert state(task) == "AUTH_REQUIRED"
    assert reply(alice.send("code 1234", task=task)) == "Done: code 1234"


def test_a_rejection_is_passed_on(alice):
    task = alice.send("reject")
    assert (state(task), status_text(task)) == ("REJECTED", "Not my job.")


@pytest.mark.parametrize("text", ["fail", "crash"])
def test_a_failure_is_kept_from_the_caller(sidecar, alice, process, text):
    task = alice.send(text)
    # On an exception, SDK 0.3 cuts its stream and reports nothing.
    cut = text == "crash" and process.file.name == "on_sdk_03.py"
    assert sidecar.failure(task)["code"] == ("AGENT_BAD_RESPONSE" if cut else "AGENT_ERROR")
    assert "not-a-real-secret" not in str(task)
    assert reply(alice.send("hello", context=task)) == "Hello there."


def test_the_card_takes_the_agents_own_fields_but_not_its_address(sidecar):
    card = wait_until(lambda: (card := sidecar.card().json())["name"] == "SDK agent" and card, "the agent's card")
    assert (card["version"], [skill["id"] for skill in card["skills"]]) == ("9.8.7", ["files"])
    assert {each["url"] for each in card["supportedInterfaces"]} == {sidecar.url}


def test_the_manifest_outranks_the_agents_card(launch, process):
    sidecar = launch({**SPEC, "card": {"name": "Ours"}}, agent_port=process.port)
    wait_until(lambda: sidecar.card().json()["description"] == "Built on the official SDK", "the agent's card")
    assert sidecar.card().json()["name"] == "Ours"


def test_a_question_outlives_the_sidecar(launch, process):
    sidecar = launch(SPEC, agent_port=process.port)
    task = sidecar.client().send("ask")
    assert reply(sidecar.restart().client().send("Rome", task=task)) == "Done: Rome"


def test_after_an_agent_restart_an_answer_fails_the_task_and_the_context_goes_on(sidecar, alice, process):
    name = unique_name()
    done, task = alice.send("hello"), alice.send(f"delete {name}")
    process.restart()
    assert sidecar.failure(alice.send("yes", task=task))["code"] == "PAUSE_LOST"
    assert process.count(f"DELETED {name}") == 0
    assert alice.get(done) == done
    assert reply(alice.send("hello", context=task)) == "Hello there."


def test_an_agent_that_cannot_stream(launch, tmp_path):
    with AgentProcess(tmp_path, SERVERS / "on_sdk_1.py", "tests", {"STREAMING": "no"}) as process:
        alice = launch(SPEC, agent_port=process.port).client()
        assert reply(alice.send("chunks")) == "one two three"
        assert reply(alice.send("Paris", task=alice.send("ask"))) == "Done: Paris"
        task = alice.start("slow job")
        process.wait_for("started job")
        alice.cancel(task)
        process.wait_for("stopped job")
