"""Finds the promises that a History breaks."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from support import state, status_text

from .history import STEPS, TERMINAL


def check(history):
    """Returns {promise: [evidence]} for each broken one."""
    promises = [
        nothing_told_is_lost,
        no_message_runs_twice,
        one_terminal_state,
        nothing_is_stuck,
        streams_have_no_gap,
        only_lost_turns_fail,
        the_ledger_equals_the_wallet,
        one_payment_buys_one_result,
    ]
    return {promise.__name__: found for promise in promises if (found := list(promise(history)))}


def message_ids(task):
    return [each["messageId"] for each in task.get("history", []) if each["role"] == "ROLE_USER"]


def statuses(log):
    return [event for event in log if "status" in event]


def nothing_told_is_lost(history):
    for message_id, task_id in history.acknowledged:
        if message_id not in message_ids(history.tasks.get(task_id, {})):
            yield f"message {message_id} was acknowledged, and is not in task {task_id}"
    for told in history.told:
        final = history.tasks.get(told["id"], {})
        if {"status": told["status"]} not in history.logs.get(told["id"], []):
            yield f"task {told['id']} was shown as {told['status']}, which is not stored"
        for name in ("history", "artifacts"):
            if (shown := told.get(name, [])) != final.get(name, [])[: len(shown)]:
                yield f"task {told['id']} was shown with {name} that it no longer has"


def no_message_runs_twice(history):
    yield from (f"message {each} ran {count} times" for each, count in Counter(history.runs).items() if count > 1)
    stored = Counter(each for task in history.tasks.values() for each in message_ids(task))
    yield from (f"message {each} is stored {count} times" for each, count in stored.items() if count > 1)
    yield from (f"message {each} ran, and is not stored" for each in history.runs if each not in stored)
    homes = defaultdict(set)
    for message_id, task_id in history.acknowledged:
        homes[message_id].add(task_id)
    yield from (f"message {each} was acknowledged by {tasks}" for each, tasks in homes.items() if len(tasks) > 1)


def one_terminal_state(history):
    for task_id, log in history.logs.items():
        if any(state(event) in TERMINAL for event in statuses(log[:-1])):
            yield f"task {task_id} changed after it ended"
    for told in history.told:
        final = history.tasks.get(told["id"], told)
        if state(told) in TERMINAL and told["status"] != final["status"]:
            yield f"task {told['id']} was shown as {state(told)}, and ended as {state(final)}"


def nothing_is_stuck(history):
    for task in history.tasks.values():
        if state(task) not in TERMINAL:
            yield f"task {task['id']} is still {state(task)}"
        if task["contextId"] not in history.usable_contexts:
            yield f"context {task['contextId']} completes no more tasks"


def _update(item):
    """A stream's update or a stored event, in one form."""
    body = item.get("statusUpdate") or item.get("artifactUpdate") or item.get("artifact") or item
    return {"status": body["status"]} if "status" in body else {"artifact": body["artifact"]}


def _follows(task, updates, log):
    """Whether the log folds to `task` at some point, and goes on from there with `updates`."""
    status, artifacts = None, []
    for position, event in enumerate(log, start=1):
        status = event.get("status", status)
        artifacts += [event["artifact"]] if "artifact" in event else []
        there = (status, artifacts) == (task["status"], task.get("artifacts", []))
        if there and log[position : position + len(updates)] == updates:
            return True
    return False


def streams_have_no_gap(history):
    for stream in history.streams:
        task, updates = stream.items[0]["task"], [_update(item) for item in stream.items[1:]]
        log = [_update(event) for event in history.logs.get(task["id"], []) if "message" not in event]
        if not _follows(task, updates, log):
            yield f"a stream of task {task['id']} is no unbroken piece of its log"
        if stream.whole and state(statuses([task, *updates])[-1]) not in {*TERMINAL, "INPUT_REQUIRED"}:
            yield f"a stream of task {task['id']} ended early, with no error"
    # The log itself is checked against what the agent sent.
    for task in filter(lambda task: state(task) == "COMPLETED", history.tasks.values()):
        shown = [status_text(event) for event in statuses(history.logs[task["id"]])]
        for each in message_ids(task):
            steps = [text for text in shown if text.startswith(f"Running {each}-")]
            if steps != [f"Running {each}-{step}" for step in range(STEPS)]:
                yield f"task {task['id']} completed with the steps {steps} of message {each}"


def was_cut_by_the_agent(task, history):
    """Whether the agent stopped during the task's last turn. A task that only waited for it must not fail."""
    if status_text(task) != "AGENT_BAD_RESPONSE":
        return False
    log = [each["status"] for each in statuses(history.logs[task["id"]])]
    starts = [now for before, now in pairwise(log) if before["state"] != now["state"] == "TASK_STATE_WORKING"]
    began, ended = (datetime.fromisoformat(status["timestamp"]).timestamp() for status in (starts[-1], log[-1]))
    return any(began <= stopped and stopping <= ended + 0.001 for stopping, stopped in history.agent_stops)


def only_lost_turns_fail(history):
    yield from history.errors
    for task in history.tasks.values():
        if (
            state(task) in {"FAILED", "REJECTED"}
            and status_text(task) != "TURN_LOST"
            and not was_cut_by_the_agent(task, history)
        ):
            yield f"task {task['id']} failed with {status_text(task)}"


def arrived(sales):
    return [entry for entry in sales.ledger if entry["status"] in {"paid", "refund-due"}]


def the_ledger_equals_the_wallet(history):
    if sales := history.sales:
        yield from map(str, sales.differences)
        if (booked := sum(int(entry["amount"]) for entry in arrived(sales))) != sales.wallet:
            yield f"the ledger has {booked}, and the wallet {sales.wallet}"
        for entry in sales.ledger:
            if entry["status"] not in {"paid", "refund-due", "unpaid"}:
                yield f"the payment for task {entry['taskId']} is {entry['status']}"


def one_payment_buys_one_result(history):
    if not (sales := history.sales):
        return
    yield from (f"task {each} ran {count} times" for each, count in Counter(sales.runs).items() if count > 1)
    for task_id, task in sales.tasks.items():
        kept = [entry["status"] for entry in arrived(sales) if entry["taskId"] == task_id and entry["amount"] != "0"]
        booked = [entry["status"] for entry in arrived(sales) if entry["taskId"] == task_id]
        if state(task) == "COMPLETED":
            is_fair = booked == ["paid"]
        else:
            is_fair = state(task) in TERMINAL and kept in ([], ["refund-due"]) and not task.get("artifacts")
        if not is_fair:
            yield f"task {task_id} is {state(task)}, and its payments are {booked}"
