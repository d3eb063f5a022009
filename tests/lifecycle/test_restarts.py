"""What survives the sidecar's death, and how it stops."""

from concurrent.futures import ThreadPoolExecutor

import httpx

from support import TIMEOUT, events, reply, state, status_text, wait_until


def test_a_task_its_context_and_its_message_id_survive_a_kill(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    task = alice.send("one", messageId="kept")
    sidecar.restart()
    assert alice.get(task) == alice.send("one", messageId="kept") == task
    run = agent.runs_of(alice.send("two", context=task))[0]
    assert [each["content"] for each in run.messages] == ["one", "echo: one", "two"]


def test_whatever_a_caller_was_told_survives_a_kill_under_load(launch):
    sidecar = launch()
    alice, told = sidecar.client(), []

    def send_until_killed():
        try:
            while True:
                told.append(alice.send("hi"))
        except httpx.TransportError:
            pass

    with ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(send_until_killed) for _ in range(8)]
        try:
            wait_until(lambda: len(told) >= 100, "100 replies")
        finally:
            sidecar.kill()
    for sender in senders:
        sender.result()
    sidecar.start()
    assert [alice.get(task) for task in told] == told


def test_a_waiting_task_and_its_answers_so_far_survive_a_kill(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    task = alice.send(agent.pauses(events.question("First?"), events.question("Second?")))
    alice.send("a", task=task)
    sidecar.restart()
    assert status_text(alice.get(task)) == "Second?"
    assert reply(alice.send("b", task=task)) == '["a", "b"]'


def test_a_lost_turn_fails_without_waiting_for_a_caller_and_a_submitted_task_runs(launch, agent):
    sidecar = launch({"agent": {"maxConcurrentTurns": 1}})
    alice = sidecar.client()
    text, gate = agent.holds()
    lost = alice.start(text)
    gate.wait_reached()
    submitted = alice.start("later")
    sidecar.restart()
    wait_until(lambda: sidecar.logs(code="TURN_LOST") and agent.runs_of(submitted), "recovery")
    assert sidecar.failure(alice.get(lost))["code"] == "TURN_LOST"
    assert reply(alice.wait(submitted, "COMPLETED")) == "echo: later"
    assert len(agent.runs_of(lost)) == 1


def test_on_turn_lost_retry_runs_the_turn_again(launch, agent):
    sidecar = launch({"agent": {"onTurnLost": "retry"}})
    alice = sidecar.client()
    text, gate = agent.holds()
    task = alice.start(text)
    gate.wait_reached()
    sidecar.restart()
    gate.wait_reached(2)
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == "released"
    assert [each["content"] for each in agent.runs_of(task)[1].messages] == [text]


def test_a_second_sidecar_on_the_same_data_touches_nothing(launch, agent):
    first = launch()
    alice = first.client()
    text, gate = agent.holds()
    task = alice.start(text)
    gate.wait_reached()
    second = launch(args=["--data-dir", first.data_dir], start=False).spawn()
    wait_until(lambda: "lock" in second.log_text(), "the second sidecar to name the lock")
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == "released"
    assert not second.logs(code="TURN_LOST")


def test_sigterm_finishes_running_turns_and_keeps_new_tasks_for_the_next_start(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    text, gate = agent.holds()
    with alice.stream(text) as stream:
        gate.wait_reached()
        sidecar.terminate()
        wait_until(lambda: sidecar.admin("/status").json()["draining"], "the drain to begin")
        later = alice.start("later")
        gate.open()
        stream.until("COMPLETED")
    assert sidecar.process.wait(TIMEOUT) == 0
    assert state(later) == "SUBMITTED" and not agent.runs_of(later)
    sidecar.start()
    assert reply(alice.wait(later, "COMPLETED")) == "echo: later"


def test_a_turn_that_outlasts_drain_timeout_is_lost(launch, agent):
    sidecar = launch({"drainTimeout": "1s"})
    alice = sidecar.client()
    text, gate = agent.holds()
    task = alice.start(text)
    gate.wait_reached()
    assert sidecar.stop() == 0
    sidecar.start()
    assert sidecar.failure(alice.wait(task, "FAILED"))["code"] == "TURN_LOST"


def test_an_open_subscription_does_not_hold_up_a_stop(launch, agent):
    sidecar = launch()
    alice = sidecar.client()
    task = alice.send(agent.pauses(events.question("Which?")))
    with alice.subscribe(task):
        assert sidecar.stop() == 0
    sidecar.start()
    assert alice.get(task) == task
