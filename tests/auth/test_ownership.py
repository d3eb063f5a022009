"""Another owner's ids get the very answer that made-up ids get."""

import jwt
import pytest

from auth.issuers import RULES, SHARED_KEY, bearer, claims
from support import events, message, reply, state
from support.errors import INVALID_PARAMS, TASK_NOT_FOUND, refused

AUTH = [
    {"apiKey": {"secretName": "keys"}},
    {"apiKey": {"secretName": "partners", "header": "X-Partner-Key"}},
    # An issuer with the name of alice's realm.
    {"jwtHmac": {**RULES, "issuer": "keys", "subjects": ["*"], "secretName": "jwt"}},
]
SECRETS = {"partners": {"alice": "key-of-the-other-alice"}, "jwt": {"key": SHARED_KEY}}
PUSH = {"pushNotifications": {"enabled": True}, "egress": {"allowedHosts": ["127.0.0.1"]}}
HOOK = "http://127.0.0.1/never-called"


def sends(fields, code):
    return [(method, lambda task: {"message": message("yes", **fields(task))}, code) for method in SENDS]


SENDS = ["SendMessage", "SendStreamingMessage"]
# Each: the method, its parameters for a task, and the error code, where every setting gives the same.
CALLS = [
    *(
        (method, lambda task: {"id": task["id"]}, TASK_NOT_FOUND)
        for method in ["GetTask", "CancelTask", "SubscribeToTask"]
    ),
    *sends(lambda task: {"task": task}, TASK_NOT_FOUND),
    *sends(lambda task: {"task": task, "context": task}, TASK_NOT_FOUND),
    *sends(lambda task: {"context": task}, INVALID_PARAMS),
    ("ListTasks", lambda task: {"contextId": task["contextId"]}, None),
    ("CreateTaskPushNotificationConfig", lambda task: {"taskId": task["id"], "url": HOOK}, None),
    ("GetTaskPushNotificationConfig", lambda task: {"taskId": task["id"], "id": "hook"}, None),
    ("ListTaskPushNotificationConfigs", lambda task: {"taskId": task["id"]}, None),
    ("DeleteTaskPushNotificationConfig", lambda task: {"taskId": task["id"], "id": "hook"}, None),
]


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared({"auth": [*AUTH, {"none": {}}], **PUSH}, secrets=SECRETS)


@pytest.fixture(scope="module")
def tasks(alice, agent):
    word, gate = agent.holds()
    working = alice.start(word)
    gate.wait_reached()
    yield [alice.wait(working, "WORKING"), alice.send(agent.pauses(events.approval("Pay?"))), alice.send("done")]
    gate.open()


@pytest.fixture(scope="module", params=["bob", "alice of another realm", "alice of an issuer", "anonymous"])
def stranger(request, sidecar):
    if request.param == "bob":
        return sidecar.client("bob")
    headers = {
        "alice of another realm": {"X-Partner-Key": SECRETS["partners"]["alice"]},
        "alice of an issuer": bearer(jwt.encode(claims("keys", sub="alice"), SHARED_KEY)),
    }
    return sidecar.client(None, headers.get(request.param))


def answer(client, method, params):
    response = client.post(method, params)
    return response.status_code, sorted(response.headers), response.json()


def altered(text):
    return text[:-1] + ("1" if text.endswith("0") else "0")


@pytest.mark.parametrize(("method", "params", "code"), CALLS, ids=[call[0] for call in CALLS])
def test_every_method_treats_them_as_unknown(alice, stranger, tasks, method, params, code):
    for task in tasks:
        made_up = {name: altered(task[name]) for name in ["id", "contextId"]}
        got = answer(stranger, method, params(task))
        assert got == answer(stranger, method, params(made_up))
        assert code is None or got[2]["error"]["code"] == code
        assert alice.get(task) == task
    assert [state(task) for task in tasks] == ["WORKING", "INPUT_REQUIRED", "COMPLETED"]


def test_a_listing_and_its_cursor_are_the_owner_s(alice, stranger, tasks):
    own = stranger.send("mine")
    assert not any(task["id"] in stranger.post("ListTasks", {}).text for task in tasks)
    cursor = alice.list(pageSize=1)["nextPageToken"]
    assert alice.list(pageToken=cursor)["tasks"]
    stolen, made_up = ({"contextId": own["contextId"], "pageToken": token} for token in [cursor, "bWFkZS11cA"])
    assert answer(stranger, "ListTasks", stolen) == answer(stranger, "ListTasks", made_up)
    with refused(INVALID_PARAMS, "pageToken"):
        stranger.list(**stolen)


@pytest.mark.parametrize("text", ["the same", "different"])
def test_a_message_id_is_the_owner_s(alice, stranger, text):
    message_id = events.new_id()
    first = alice.send("the same", messageId=message_id)
    second = stranger.send(text, messageId=message_id)
    assert second["id"] != first["id"] and reply(second) == f"echo: {text}"


def test_a_referenced_task_is_not_read(stranger, tasks, agent):
    run = agent.runs_of(stranger.send("hi", referenceTaskIds=[tasks[-1]["id"]]))[0]
    assert [each["content"] for each in run.messages] == ["hi"]


def test_a_chosen_context_id_opens_a_context_of_one_s_own(launch, agent):
    sidecar = launch({"contexts": {"clientChosenIds": True}})
    hers = sidecar.client("alice").send("private")
    his = sidecar.client("bob").send("hi", context=hers)
    (her_run,), (his_run,) = agent.runs_of(hers), agent.runs_of(his)
    assert [each["content"] for each in his_run.messages] == ["hi"]
    assert his_run.input["threadId"] != her_run.input["threadId"]


def test_the_owner_survives_a_reordered_list_and_a_renamed_secret(launch):
    sidecar = launch({"auth": AUTH}, secrets={**SECRETS, "renamed": {"alice": "new-key"}})
    task = sidecar.client("alice").send("hi")
    sidecar.spec["auth"] = [*AUTH[:0:-1], {"apiKey": {"secretName": "renamed", "realm": "keys"}}]
    sidecar.write_manifest()
    assert sidecar.restart().client(None, {"X-API-Key": "new-key"}).get(task) == task
