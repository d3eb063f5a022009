"""A short trial on each store, and proof that the checker notices each broken promise."""

import copy
import shutil

import pytest

from faults.checker import arrived, check, statuses
from faults.trial import record, summary, wait_for_service
from support import Gate, state

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory, chain):
    return record("sqlite", tmp_path_factory.mktemp("trial"), seed=1, faults=6, chain=chain)


def test_every_promise_holds_on_postgres(tmp_path, chain):
    # On a busy machine, a shorter lease also lapses with no fault, and no turn ever ends.
    history = record("postgres", tmp_path, seed=1, faults=8, lease=6, chain=chain)
    assert check(history) == {}, summary(history)
    assert len(set(history.faults)) == 8 and history.unanswered and history.streams and history.sales.wallet


def test_every_promise_holds_on_sqlite(on_sqlite):
    assert check(on_sqlite) == {}, summary(on_sqlite)
    assert len(set(on_sqlite.faults)) == 6 and on_sqlite.unanswered and on_sqlite.streams and on_sqlite.sales.wallet


def test_the_checker_notices_a_disk_that_forgets(tmp_path):
    def roll_back(deployment, callers):
        sidecar = deployment.sidecars[0]
        sidecar.kill()
        shutil.copytree(sidecar.data_dir, tmp_path / "earlier")
        sidecar.start()
        known = len(dict(callers.history.acknowledged))
        while len(dict(callers.history.acknowledged)) < known + 10:
            wait_for_service(callers.history)
        sidecar.kill()
        shutil.rmtree(sidecar.data_dir)
        shutil.copytree(tmp_path / "earlier", sidecar.data_dir)
        sidecar.start()

    assert "nothing_told_is_lost" in check(record("sqlite", tmp_path, seed=2, sabotage=roll_back))


def test_the_checker_notices_that_on_turn_lost_retry_runs_twice(tmp_path):
    def kill_in_mid_turn(deployment, callers):
        callers.gate = gate = Gate()
        gate.wait_reached(3)
        callers.gate = None
        deployment.kill(0, 0)

    history = record("sqlite", tmp_path, seed=3, spec={"agent": {"onTurnLost": "retry"}}, sabotage=kill_in_mid_turn)
    assert any("ran 2 times" in each for each in check(history)["no_message_runs_twice"])


def longest_stream(history):
    return max((stream.items for stream in history.streams), key=len)


def completed(history):
    return next(task for task in history.tasks.values() if state(task) == "COMPLETED")


def skip_an_event(history):
    del longest_stream(history)[2]


def swap_two_events(history):
    items = longest_stream(history)
    items[1], items[2] = items[2], items[1]


def lose_a_step(history):
    log = history.logs[completed(history)["id"]]
    log.remove(next(event for event in statuses(log) if "message" in event["status"]))


def end_twice(history):
    history.logs[completed(history)["id"]].append({"status": {"state": "TASK_STATE_CANCELED"}})


def hang(history):
    completed(history)["status"] = {"state": "TASK_STATE_WORKING"}


def block_a_context(history):
    history.usable_contexts.pop()


def fail_for_no_reason(history):
    completed(history)["status"] = {"state": "TASK_STATE_FAILED"}


def fail_with_the_agent_up(history):
    completed(history)["status"] = {
        "state": "TASK_STATE_FAILED",
        "message": {"parts": [{"text": "AGENT_BAD_RESPONSE"}]},
    }
    history.agent_stops.clear()


def lose_a_payment(history):
    history.sales.ledger.remove(next(entry for entry in arrived(history.sales) if entry["amount"] != "0"))


def charge_twice(history):
    history.sales.ledger += arrived(history.sales)


@pytest.mark.parametrize(
    ("edit", "promise"),
    [
        (skip_an_event, "streams_have_no_gap"),
        (swap_two_events, "streams_have_no_gap"),
        (lose_a_step, "streams_have_no_gap"),
        (end_twice, "one_terminal_state"),
        (hang, "nothing_is_stuck"),
        (block_a_context, "nothing_is_stuck"),
        (fail_for_no_reason, "only_lost_turns_fail"),
        (fail_with_the_agent_up, "only_lost_turns_fail"),
        (lose_a_payment, "the_ledger_equals_the_wallet"),
        (charge_twice, "one_payment_buys_one_result"),
    ],
)
def test_the_checker_notices_an_edited_history(on_sqlite, edit, promise):
    history = copy.deepcopy(on_sqlite)
    edit(history)
    assert promise in check(history)
