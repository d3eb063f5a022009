"""SendMessage, GetTask, ListTasks and CancelTask."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import RpcError, events, reply, state, wait_until
from support.errors import (
    INVALID_PARAMS,
    PUSH_NOT_SUPPORTED,
    TASK_NOT_CANCELABLE,
    TASK_NOT_FOUND,
    UNSUPPORTED_OPERATION,
    refused,
)
from support.official import send_with_js, send_with_python
from support.sidecar import API_KEYS


def texts(task):
    return [each["parts"][0]["text"] for each in task["history"]]


def ids(page):
    return [task["id"] for task in page["tasks"]]


def test_a_send_waits_until_the_task_is_terminal(alice):
    task = alice.send("hello")
    assert state(task) == "COMPLETED"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", task["status"]["timestamp"])
    [artifact] = task["artifacts"]
    assert (artifact["name"], artifact["parts"]) == ("reply", [{"text": "echo: hello", "mediaType": "text/markdown"}])


def test_a_send_waits_until_the_task_is_interrupted(alice, agent):
    assert state(alice.send(agent.pauses(events.question("Which?")))) == "INPUT_REQUIRED"


def test_return_immediately_does_not_wait(alice, agent):
    text, gate = agent.holds()
    task = alice.start(text)
    assert state(task) in {"SUBMITTED", "WORKING"}
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == "released"


def test_past_max_blocking_ms_a_send_returns_the_task_as_it_is(launch, agent):
    alice = launch({"maxBlockingMs": 100}).client()
    text, gate = agent.holds()
    task = alice.send(text)
    assert state(task) in {"SUBMITTED", "WORKING"}
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == "released"


def test_max_blocking_ms_of_zero_waits_without_limit(launch):
    assert reply(launch({"maxBlockingMs": 0}).client().send("hi")) == "echo: hi"


@pytest.mark.parametrize("send", [send_with_python, send_with_js])
def test_the_official_clients_get_a_reply_blocking_and_streamed(sidecar, send):
    headers = {"X-API-Key": API_KEYS["alice"]}
    [response] = send(sidecar.origin, "hi", headers=headers)
    assert reply(response["task"]) == "echo: hi"
    *_, artifact, status = send(sidecar.origin, "hi", stream=True, headers=headers)
    assert artifact["artifactUpdate"]["artifact"]["parts"][0]["text"] == "echo: hi"
    assert state(status["statusUpdate"]) == "COMPLETED"


def test_reading_a_task_again_shows_it_as_it_is_and_only_to_its_owner(sidecar, alice, agent):
    task = alice.send(agent.pauses(events.question("Which?")))
    assert alice.get(task) == alice.get(task) == task
    finished = alice.send("that one", task=task)
    assert state(finished) == "COMPLETED"
    assert alice.get(task) == alice.get(task) == alice.get(task, historyLength=100) == finished
    with refused(TASK_NOT_FOUND):
        sidecar.client("bob").get(task)


def test_history_length_keeps_the_newest_messages(alice, agent):
    text = agent.pauses(events.question("First?"), events.question("Second?"))
    task = alice.send(text)
    alice.send("a", task=task)
    answered = '["a", "b"]'
    assert texts(alice.send("b", task=task, configuration={"historyLength": 2})) == ["b", answered]
    assert texts(alice.get(task)) == texts(alice.get(task, historyLength=9)) == [text, "a", "b", answered]
    assert texts(alice.get(task, historyLength=3)) == ["a", "b", answered]
    assert "history" not in alice.get(task, historyLength=0)
    assert texts(alice.list(contextId=task["contextId"], historyLength=1)["tasks"][0]) == ["b"]
    carried = {(each["role"], each["taskId"], each["contextId"]) for each in alice.get(task)["history"]}
    assert carried == {(role, task["id"], task["contextId"]) for role in ["ROLE_USER", "ROLE_AGENT"]}


def test_an_unknown_task_is_not_found(alice):
    with refused(TASK_NOT_FOUND):
        alice.get({"id": "unknown"})


@pytest.fixture
def five(alice, agent):
    """A context's tasks, newest first. The middle one failed."""
    tasks = [alice.send("one")]
    for text in ["two", agent.does(events.fail("no")), "four", "five"]:
        tasks.insert(0, alice.send(text, context=tasks[0]))
    return tasks


def test_a_listing_is_newest_status_first_and_without_artifacts(alice, five):
    page = alice.list(contextId=five[0]["contextId"])
    assert ids(page) == [task["id"] for task in five]
    assert (page["totalSize"], page["pageSize"], page["nextPageToken"]) == (5, 50, "")
    assert not any("artifacts" in task for task in page["tasks"])
    assert alice.list(contextId=five[0]["contextId"], includeArtifacts=True)["tasks"] == five


def test_a_listing_orders_by_status_time_not_by_creation(alice, agent):
    older = alice.send(agent.pauses(events.question("Which?")))
    newer = alice.send("newer")
    alice.send("this", task=older)
    assert ids(alice.list(pageSize=2)) == [older["id"], newer["id"]]


def test_a_listing_filters_by_status_and_by_time(alice, five):
    context = five[0]["contextId"]
    failed = alice.list(contextId=context, status="TASK_STATE_FAILED")
    assert (ids(failed), failed["totalSize"]) == ([five[2]["id"]], 1)
    since = five[1]["status"]["timestamp"]
    expected = [task["id"] for task in five if task["status"]["timestamp"] >= since]
    assert ids(alice.list(contextId=context, statusTimestampAfter=since)) == expected


def test_a_cursor_stays_put_when_new_tasks_arrive(alice, five):
    seen, token = [], ""
    for _ in range(3):
        page = alice.list(contextId=five[0]["contextId"], pageSize=2, pageToken=token)
        seen, token = seen + ids(page), page["nextPageToken"]
        alice.send("meanwhile", context=five[0])
    assert (seen, token) == ([task["id"] for task in five], "")


def test_a_full_last_page_has_an_empty_token(alice, five):
    assert alice.list(contextId=five[0]["contextId"], pageSize=5)["nextPageToken"] == ""


@pytest.mark.parametrize(
    "params",
    [
        {"pageSize": 0},
        {"pageSize": 101},
        {"pageToken": "not a token"},
        {"status": "TASK_STATE_BUSY"},
        {"statusTimestampAfter": "yesterday"},
        {"historyLength": -1},
    ],
    ids=str,
)
def test_a_bad_filter_is_invalid_and_named(alice, params):
    with refused(INVALID_PARAMS, *params):
        alice.list(**params)


def test_cancelling_a_working_task_hangs_up_on_the_agent_and_frees_the_context(alice, agent):
    text, gate = agent.holds()
    task = alice.start(text)
    gate.wait_reached()
    assert state(alice.cancel(task)) == "CANCELED"
    wait_until(lambda: gate.arrivals[0].abandoned, "the agent to see the hang-up")
    assert reply(alice.send("next", context=task)) == "echo: next"


@pytest.mark.parametrize("prompt", [events.approval("Sure?"), events.sign_in("Sign in")], ids=["input", "sign-in"])
def test_an_interrupted_task_can_be_cancelled(alice, agent, prompt):
    task = alice.send(agent.pauses(prompt))
    assert state(alice.cancel(task)) == "CANCELED"
    with refused(UNSUPPORTED_OPERATION):
        alice.send("1", task=task)


def test_a_submitted_task_can_be_cancelled_and_never_runs(launch, agent):
    alice = launch({"agent": {"maxConcurrentTurns": 1}}).client()
    text, gate = agent.holds()
    alice.start(text)
    gate.wait_reached()
    waiting = alice.start("never")
    assert state(alice.cancel(waiting)) == "CANCELED"
    gate.open()
    assert reply(alice.send("after")) == "echo: after"
    assert not agent.runs_of(waiting)


def test_a_finished_task_cannot_be_cancelled(alice):
    task = alice.send("done")
    with refused(TASK_NOT_CANCELABLE):
        alice.cancel(task)
    assert alice.get(task) == task


def test_cancel_against_completion_has_one_winner(alice):
    def race(_):
        task = alice.start("quick")
        try:
            return task, state(alice.cancel(task))
        except RpcError as error:
            assert error.code == TASK_NOT_CANCELABLE
            return task, "COMPLETED"

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(race, range(60)))
    for task, told in outcomes:
        final = alice.get(task)
        assert (state(final), "artifacts" in final) == (told, told == "COMPLETED")


@pytest.mark.parametrize(
    "method",
    [
        "CreateTaskPushNotificationConfig",
        "GetTaskPushNotificationConfig",
        "ListTaskPushNotificationConfigs",
        "DeleteTaskPushNotificationConfig",
    ],
)
def test_push_notification_methods_are_refused_by_default(alice, agent, method):
    with refused(PUSH_NOT_SUPPORTED):
        alice.call(method, {"taskId": alice.send("hi")["id"], "id": "one", "url": agent.url})


def test_there_is_no_extended_card_by_default(alice):
    with refused(UNSUPPORTED_OPERATION):
        alice.call("GetExtendedAgentCard")
