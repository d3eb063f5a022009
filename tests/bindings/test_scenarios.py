"""One table of scenarios. Every official client must see the same on every binding."""

import base64

import pytest

from bindings.clients import ALL_PROTOCOLS, CURRENT, Refused, acting
from support import Gate, Response, Server, reply, state, status_text, wait_until

EXTENSION = "https://example.com/extensions/citations/v1"
SKILL = {"id": "audit", "name": "Audit", "description": "For staff only"}
DATA = {"count": 42, "ratio": 0.30000000000000004, "below": -7, "nested": [[], {}, "", False, {"é": "\n\U0001f600"}]}
PARTS = [
    {"text": "héllo", "metadata": {"n": 1}},
    {"data": DATA},
    # Long enough to pass the flow-control window of HTTP/2.
    {"raw": base64.b64encode(bytes(range(256)) * 400).decode(), "filename": "a.bin", "mediaType": "image/png"},
]
only_current = pytest.mark.parametrize("client", CURRENT, ids="-".join, indirect=True)


def spec(scenarios):
    return {
        **ALL_PROTOCOLS,
        "tenant": "acme",
        "agent": {"protocol": "a2a", "port": scenarios.port},
        "uploadPolicy": {"allowedMediaTypes": ["image/*"]},
        "card": {"extensions": [{"uri": EXTENSION}], "extended": {"skills": [SKILL]}},
        "pushNotifications": {"enabled": True},
        "egress": {"allowedHosts": ["127.0.0.1"]},
    }


@pytest.fixture(scope="module")
def sidecar(launch_shared, scenarios):
    return launch_shared(spec(scenarios))


@pytest.fixture(scope="module")
def receiver():
    with Server(lambda request: Response()) as server:
        yield server


def outline(items):
    return [(kind, state(body) if "status" in body else None) for item in items for kind, body in item.items()]


def refusal(call, *arguments, **params):
    with pytest.raises(Refused) as caught:
        call(*arguments, **params)
    return caught.value


def test_parts_go_there_and_back_unchanged(client, scenarios, alice):
    sent = acting("mirror", *PARTS, metadata={"trace": [1, 2.5]})
    task = client.send(sent)
    assert (state(task), task["artifacts"]) == ("COMPLETED", [{"artifactId": "result", "parts": PARTS}])
    assert task["history"][:-1] == [{**sent, "taskId": task["id"], "contextId": task["contextId"]}]
    stored = alice.get(task)
    for each in [task, stored]:
        # Each SDK has its own way to write a time.
        assert each["status"].pop("timestamp").endswith("Z")
    assert task == stored


def test_a_stream_gives_the_task_and_then_its_updates(client):
    items = list(client.results("SendStreamingMessage", {"message": acting("tck-artifact-text")}))
    assert outline(items) == [
        ("task", "SUBMITTED"),
        ("statusUpdate", "WORKING"),
        ("artifactUpdate", None),
        ("statusUpdate", "COMPLETED"),
    ]
    assert items[2]["artifactUpdate"]["artifact"]["parts"] == [{"text": "Generated text content"}]
    assert items[2]["artifactUpdate"]["lastChunk"]


def test_a_question_is_answered_within_its_task(client):
    asked = client.send(acting("tck-input-required"))
    assert state(asked) == "INPUT_REQUIRED"
    answered = client.send(acting("mirror", "blue", task=asked))
    assert (answered["id"], reply(answered)) == (asked["id"], "blue")
    newest = client.call("GetTask", id=asked["id"], historyLength=1)["history"]
    assert [each["parts"] for each in newest] == [[{"text": "blue"}]]


def test_a_subscriber_follows_a_task_that_was_only_started(client, scenarios):
    sent = acting("mirror")
    gate = scenarios.gates[sent["messageId"]] = Gate()
    task = client.send(sent, returnImmediately=True)
    gate.wait_reached()
    items = client.results("SubscribeToTask", {"id": task["id"]})
    assert outline([next(items)]) == [("task", "WORKING")]
    gate.open()
    assert outline(items) == [("artifactUpdate", None), ("statusUpdate", "COMPLETED")]
    assert refusal(list, client.results("SubscribeToTask", {"id": task["id"]})).reason == "UNSUPPORTED_OPERATION"


def test_a_task_is_canceled_once(client):
    task = client.send(acting("tck-input-required"))
    assert state(client.call("CancelTask", id=task["id"])) == "CANCELED"
    assert refusal(client.call, "CancelTask", id=task["id"]).reason == "TASK_NOT_CANCELABLE"
    assert refusal(client.send, acting("mirror", task=task)).reason == "UNSUPPORTED_OPERATION"


def test_failure_and_rejection_are_states(client):
    assert state(client.send(acting("tck-reject-task"))) == "REJECTED"
    failed = client.send(acting("fail"))
    assert state(failed) == "FAILED" and status_text(failed)


def test_a_direct_reply_is_a_message_whose_context_goes_on(client, scenarios):
    sent = acting("tck-message-response")
    direct = client.call("SendMessage", message=sent)["message"]
    assert (direct["role"], direct["parts"]) == ("ROLE_AGENT", [{"text": "Direct message response"}])
    assert "taskId" not in direct
    assert client.call("SendMessage", message=sent) == {"message": direct}
    assert len(scenarios.deliveries(sent)) == 1
    assert client.send(acting("mirror", context=direct))["contextId"] == direct["contextId"]


def test_a_retry_on_another_binding_is_the_same_task(client, scenarios, alice):
    sent = acting("mirror", {"data": dict.fromkeys("keys in any order", 0.5)})
    first = alice.call("SendMessage", {"message": sent})["task"]
    assert client.send(sent)["id"] == first["id"]
    assert len(scenarios.deliveries(sent)) == 1


def test_a_task_belongs_to_its_owner(client):
    task, bob = client.send(acting("tck-input-required")), client.but(caller="bob")
    assert refusal(bob.call, "GetTask", id=task["id"]).reason == "TASK_NOT_FOUND"
    assert refusal(bob.call, "CancelTask", id=task["id"]).reason == "TASK_NOT_FOUND"
    assert refusal(bob.send, acting("mirror", task=task)).reason == "TASK_NOT_FOUND"
    assert refusal(list, bob.results("SubscribeToTask", {"id": task["id"]})).reason == "TASK_NOT_FOUND"


def test_a_stranger_gets_no_work_done(client, scenarios):
    sent = acting("mirror")
    text = refusal(client.but(caller=None).send, sent).text
    assert "401" in text or "Authentication is required" in text
    assert not scenarios.deliveries(sent)


def test_bad_input_is_named(client):
    pdf = {"raw": "AAAA", "mediaType": "application/pdf"}
    assert refusal(client.send, acting("mirror", pdf)).reason == "CONTENT_TYPE_NOT_SUPPORTED"
    invented = refusal(client.send, acting("mirror", contextId="mine"))
    assert invented.reason == "INVALID_PARAMS" and "message.contextId" in invented.text


def test_extensions_reach_the_agent_and_credentials_do_not(client, scenarios):
    sent = acting("mirror")
    client.but(extensions=f"{EXTENSION}, urn:other").send(sent)
    [delivery] = scenarios.deliveries(sent)
    assert delivery.headers["A2A-Extensions"] == f"{EXTENSION},urn:other"
    assert "X-API-Key" not in delivery.headers


def test_the_extended_card_has_more_skills(client):
    card = client.call("GetExtendedAgentCard")
    assert [skill["id"] for skill in card["skills"]] == ["default", "audit"]
    assert card["securitySchemes"] == {"apiKey": {"apiKeySecurityScheme": {"location": "header", "name": "X-API-Key"}}}


def test_a_webhook_is_set_and_read(client, receiver):
    task = client.send(acting("tck-input-required"))
    authentication = {"scheme": "Bearer", "credentials": "for-the-hook"}
    config = {"taskId": task["id"], "id": "a/b", "url": receiver.url, "token": "t", "authentication": authentication}
    assert client.call("CreateTaskPushNotificationConfig", **config) == config
    assert client.call("GetTaskPushNotificationConfig", taskId=task["id"], id="a/b") == config
    assert refusal(client.call, "GetTaskPushNotificationConfig", taskId=task["id"], id="c").reason == "TASK_NOT_FOUND"


def test_an_inline_webhook_hears_of_the_end(client, receiver):
    sent = acting("mirror")
    client.send(sent, taskPushNotificationConfig={"url": f"{receiver.url}/{sent['messageId']}"})
    # A 0.3 caller's webhook gets 0.3 shapes.
    end = b'"completed"' if client.extensions_header.startswith("X-") else b'"TASK_STATE_COMPLETED"'
    wait_until(lambda: any(sent["messageId"] in each.path and end in each.body for each in receiver.requests))


@only_current
def test_webhooks_are_listed_and_deleted(client, receiver):
    task = {"taskId": client.send(acting("tck-input-required"))["id"]}
    for name in "abc":
        client.call("CreateTaskPushNotificationConfig", **task, id=name, url=receiver.url)
    for _ in range(2):
        assert client.call("DeleteTaskPushNotificationConfig", **task, id="b") == {}
    assert [each["id"] for each in client.call("ListTaskPushNotificationConfigs", **task)["configs"]] == ["a", "c"]


# The JavaScript SDK leaves this method's page size out of its HTTP+JSON request.
@pytest.mark.parametrize("client", CURRENT[:3], ids="-".join, indirect=True)
def test_webhooks_are_listed_in_pages(client, receiver):
    task = {"taskId": client.send(acting("tck-input-required"))["id"]}
    for name in "cab":
        client.call("CreateTaskPushNotificationConfig", **task, id=name, url=receiver.url)
    first = client.call("ListTaskPushNotificationConfigs", **task, pageSize=2)
    rest = client.call("ListTaskPushNotificationConfigs", **task, pageSize=2, pageToken=first["nextPageToken"])
    assert [[each["id"] for each in page["configs"]] for page in [first, rest]] == [["a", "b"], ["c"]]
    assert "nextPageToken" not in rest


@only_current
def test_tasks_are_listed_by_filter_and_page(client):
    first = client.send(acting("mirror", "one"))
    second = client.send(acting("mirror", "two", context=first))
    client.send(acting("tck-input-required", context=first))
    filters = {"contextId": first["contextId"], "status": "TASK_STATE_COMPLETED", "pageSize": 1}
    page = client.call("ListTasks", **filters, includeArtifacts=True, historyLength=0)
    assert (page["totalSize"], reply(page["tasks"][0]), "history" in page["tasks"][0]) == (2, "two", False)
    [last] = client.call("ListTasks", **filters, pageToken=page["nextPageToken"])["tasks"]
    assert (last["id"], "artifacts" in last) == (first["id"], False)
    assert client.call("ListTasks", **filters, statusTimestampAfter=second["status"]["timestamp"])["totalSize"] == 1


@only_current
def test_another_tenant_is_refused(client):
    refused = refusal(client.call, "ListTasks", tenant="other")
    assert refused.reason == "INVALID_PARAMS" and "acme" in refused.text
