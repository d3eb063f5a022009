"""Tasks and contexts belong to the caller who started them."""

import pytest

from support import events, reply, state
from support.errors import INVALID_PARAMS, TASK_NOT_FOUND, refused

CALLS = {
    "get": lambda client, task: client.get(task),
    "cancel": lambda client, task: client.cancel(task),
    "subscribe": lambda client, task: client.subscribe(task),
    "answer": lambda client, task: client.send("1", task=task),
    "streamed answer": lambda client, task: client.stream("1", task=task),
}


@pytest.fixture(scope="module")
def public(launch_shared):
    return launch_shared({"auth": [{"apiKey": {"secretName": "keys"}}, {"none": {}}]})


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_another_callers_task_reads_like_an_unknown_one(alice, bob, agent, call):
    task = alice.send(agent.pauses(events.approval("Sure?")))
    with refused(TASK_NOT_FOUND) as foreign:
        call(bob, task)
    with refused(TASK_NOT_FOUND) as unknown:
        call(bob, {"id": "unknown"})
    assert foreign.value.message.replace(task["id"], "unknown") == unknown.value.message
    assert alice.get(task) == task


def test_listing_shows_only_the_callers_own_tasks(alice, bob):
    mine, theirs = alice.send("mine"), bob.send("theirs")
    assert bob.list(contextId=mine["contextId"]) == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    assert [task["id"] for task in bob.list()["tasks"]] == [theirs["id"]]


@pytest.mark.parametrize("headers", [{}, {"X-API-Key": "wrong"}, {"X-API-Key": ""}])
def test_a_request_that_no_strategy_accepts_gets_401(sidecar, headers):
    assert sidecar.client(None, headers).post("GetTask", {"id": "any"}).status_code == 401


def test_local_dev_accepts_only_under_dev(launch):
    spec = {"auth": [{"localDev": {}}]}
    assert launch(spec).client(None).post("GetTask", {"id": "any"}).status_code == 401
    assert reply(launch(spec, args=["--dev"]).client(None).send("hi")) == "echo: hi"


def test_anonymous_ids_are_bearer_capabilities(public, agent):
    task = public.client(None).send(agent.pauses(events.question("Which?")))
    assert state(public.client(None).send("this", task=task)) == "COMPLETED"


def test_anonymous_callers_cannot_reach_a_named_callers_task(public):
    task = public.client("alice").send("mine")
    with refused(TASK_NOT_FOUND):
        public.client(None).get(task)


def test_an_anonymous_message_without_a_context_always_starts_a_new_one(public):
    first, second = (public.client(None).send("hi", messageId="same") for _ in range(2))
    assert first["contextId"] != second["contextId"]


def test_an_anonymous_retry_within_a_context_is_the_same_task(public):
    anyone = public.client(None)
    context, other = anyone.send("one"), anyone.send("other")
    task = anyone.send("two", context=context, messageId="again")
    assert anyone.send("two", context=context, messageId="again") == task
    assert anyone.send("two", context=other, messageId="again")["id"] != task["id"]
    assert reply(anyone.send("three", context=context, messageId="again")) == "echo: three"


def test_an_anonymous_listing_needs_a_context_id(public):
    anyone = public.client(None)
    task = anyone.send("one")
    with refused(INVALID_PARAMS, "contextId"):
        anyone.list()
    assert anyone.list(contextId=task["contextId"])["totalSize"] == 1
