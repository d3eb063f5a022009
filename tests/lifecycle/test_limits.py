"""The limits under `agent`, and retention."""

import contextlib
import itertools
import sqlite3
import time

import pytest

from support import Gate, RpcError, events, reply, state, status_text, wait_until
from support.errors import INVALID_PARAMS, TASK_NOT_FOUND, UNSUPPORTED_OPERATION, refused


def test_a_turn_that_keeps_talking_ends_at_turn_timeout(launch, agent):
    def chatter(run):
        for _ in itertools.count():
            yield {"type": "STEP_STARTED", "stepName": "thinking"}
            time.sleep(0.02)

    sidecar = launch({"agent": {"turnTimeout": "1s"}})
    line = sidecar.failure(sidecar.client().send(agent.script(chatter)))
    assert line["code"] == "TURN_TIMEOUT" and "turnTimeout" in line["error"]


@pytest.mark.parametrize("prompt", [events.approval("Sure?"), events.sign_in("Sign in")], ids=["input", "sign-in"])
def test_a_task_that_waits_past_input_timeout_fails_and_frees_its_context(launch, agent, prompt):
    sidecar = launch({"agent": {"inputTimeout": "1s"}})
    alice = sidecar.client()
    task = alice.wait(alice.send(agent.pauses(prompt)), "FAILED")
    assert sidecar.failure(task)["code"] == "INPUT_TIMEOUT"
    assert reply(alice.send("next", context=task)) == "echo: next"


def test_tasks_past_max_concurrent_turns_wait_as_submitted(launch, agent):
    alice = launch({"agent": {"maxConcurrentTurns": 2}}).client()
    text, gate = agent.holds()
    tasks = [alice.start(text) for _ in range(5)]
    gate.wait_reached(2)
    assert [state(alice.get(task)) for task in tasks] == ["WORKING"] * 2 + ["SUBMITTED"] * 3
    assert len(agent.runs_with(text)) == 2
    gate.open()
    assert [reply(alice.wait(task, "COMPLETED")) for task in tasks] == ["released"] * 5


def test_a_waiting_task_holds_no_turn(launch, agent):
    alice = launch({"agent": {"maxConcurrentTurns": 1}}).client()
    alice.send(agent.pauses(events.question("Which?")))
    assert reply(alice.send("other")) == "echo: other"


def test_a_reply_just_under_the_limits_passes(launch, agent):
    alice = launch({"agent": {"maxReplyBytes": 100_000, "maxFrameBytes": 100_000}}).client()
    assert reply(alice.send(agent.does(events.say(*["x" * 10] * 9_900)))) == "x" * 99_000


def test_a_frame_may_echo_the_request_on_top_of_its_limit(launch, agent):
    alice = launch({"agent": {"maxReplyBytes": 2048, "maxFrameBytes": 2048}}).client()

    def snapshot(run):
        yield {
            "type": "MESSAGES_SNAPSHOT",
            "messages": [*run.messages, {"id": "r", "role": "assistant", "content": "ok"}],
        }

    assert reply(alice.send(f"{agent.script(snapshot)} {'x' * 50_000}")) == "ok"


def test_a_task_past_max_transcript_bytes_is_rejected_without_a_turn(launch, agent):
    alice = launch({"agent": {"maxTranscriptBytes": 10_000}}).client()
    first = alice.send("x" * 4_000)
    task = alice.send("y" * 4_000, context=first)
    assert state(task) == "REJECTED" and "context" in status_text(task)
    assert not agent.runs_of(task)
    assert state(alice.send("y" * 4_000)) == "COMPLETED"


def test_a_task_takes_a_bounded_number_of_follow_ups(alice, agent):
    gate = Gate()
    task = alice.start(agent.does(gate, "done"))
    gate.wait_reached()
    for _ in range(32):
        alice.start("more", task=task)
    with refused(UNSUPPORTED_OPERATION, "32"):
        alice.start("more", task=task)
    assert state(alice.cancel(task)) == "CANCELED"


def is_gone(client, task):
    try:
        client.get(task)
    except RpcError as error:
        return error.code == TASK_NOT_FOUND
    return False


def test_retention_deletes_expired_contexts_but_none_with_an_unfinished_task(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    kept = alice.send("kept")
    waiting = alice.send(agent.pauses(events.question("Which?")), context=kept)
    expired = alice.send("expired", messageId="reused")
    sidecar.spec["contexts"] = {"retention": "2s"}
    sidecar.write_manifest()
    sidecar.restart()
    wait_until(lambda: is_gone(alice, expired), "the task to expire")
    with refused(INVALID_PARAMS):
        alice.send("more", context=expired)
    assert [task["id"] for task in alice.list()["tasks"]] == [waiting["id"], kept["id"]]
    assert alice.start("anew", messageId="reused")["id"] != expired["id"]


def test_retention_reuses_the_space_of_expired_contexts(launch):
    sidecar = launch({"contexts": {"retention": "1s"}})
    alice, sizes = sidecar.client(), []
    for _ in range(4):
        for _ in range(4):
            alice.start("x" * 100_000)
        wait_until(lambda: alice.list(historyLength=0)["totalSize"] == 0, "all tasks to expire")
        with contextlib.closing(sqlite3.connect(f"file:{sidecar.data_dir}/tasks.db?mode=ro", uri=True)) as database:
            [(size,)] = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        sizes.append(size)
    # A round stores each text four times: as message and reply, in the task and in the transcript.
    assert sizes[-1] < 2 * (4 * 4 * 100_000), sizes
