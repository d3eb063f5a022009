"""What each binding puts on the wire, where the official clients hide it."""

import json

import grpc
import pytest
from a2a import types
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from google.protobuf.json_format import MessageToDict, ParseDict
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status

from bindings.clients import ALL_PROTOCOLS, acting
from support import API_KEYS, TIMEOUT, Gate, reply, state
from support.errors import METHOD_NOT_FOUND, PUSH_NOT_SUPPORTED, VERSION_NOT_SUPPORTED, refused

EXTENSION = "urn:declared"
METADATA = {"a2a-version": "1.0", "x-api-key": API_KEYS["alice"]}


@pytest.fixture(scope="module")
def sidecar(launch_shared, scenarios):
    agent = {"protocol": "a2a", "port": scenarios.port}
    return launch_shared({**ALL_PROTOCOLS, "agent": agent, "card": {"extensions": [{"uri": EXTENSION}]}})


@pytest.fixture(scope="module")
def channel(sidecar):
    with grpc.insecure_channel(sidecar.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@pytest.fixture(scope="module")
def old(sidecar):
    client = sidecar.client()
    del client.http.headers["A2A-Version"]
    return client


def over_grpc(channel, method, body, metadata=METADATA, **options):
    """Gives the response's bytes and the call."""
    call = channel.unary_unary(f"/lf.a2a.v1.A2AService/{method}")
    return call.with_call(body, metadata=list(metadata.items()), timeout=TIMEOUT, **options)


def grpc_refusal(*arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        over_grpc(*arguments, **options)
    return caught.value


def sending(message):
    return ParseDict({"message": message}, types.SendMessageRequest())


def old_message(behaviour, **fields):
    return {"message": {**acting(behaviour, {"kind": "text", "text": "hello"}, **fields), "role": "user"}}


def test_declared_extensions_are_echoed_on_every_binding(alice, old, channel):
    asked = f"urn:unknown, {EXTENSION}"
    header, params = {"A2A-Extensions": asked}, {"message": acting("mirror")}
    for method in ["SendMessage", "SendStreamingMessage"]:
        assert alice.post(method, params, header).headers["a2a-extensions"] == EXTENSION
    assert (
        alice.http.post(f"{alice.url}/message:send", json=params, headers=header).headers["a2a-extensions"] == EXTENSION
    )
    echoed = old.post("message/send", old_message("mirror"), {"X-A2A-Extensions": asked}).headers
    assert echoed["x-a2a-extensions"] == EXTENSION
    _, call = over_grpc(channel, "ListTasks", b"", {**METADATA, "a2a-extensions": asked})
    assert dict(call.initial_metadata())["a2a-extensions"] == EXTENSION
    assert "a2a-extensions" not in alice.post("ListTasks").headers


def test_each_version_has_its_own_method_names(alice, old):
    with refused(VERSION_NOT_SUPPORTED, "A2A-Version: 1.0"):
        old.call("GetTask", {"id": "1"})
    with refused(METHOD_NOT_FOUND):
        alice.call("tasks/get", {"id": "1"})
    assert old.http.get(f"{old.url}/tasks").json()["error"]["details"][0]["reason"] == "VERSION_NOT_SUPPORTED"
    assert old.http.get(f"{old.url}/tasks?A2A-Version=1.0").is_success


def test_an_old_stream_marks_its_last_update_and_ends_at_a_question(old, scenarios):
    params = old_message("tck-input-required")
    gate = scenarios.gates[params["message"]["messageId"]] = Gate()
    with old.open("message/stream", params) as sent:
        task = next(sent)
        with old.open("tasks/resubscribe", {"id": task["id"]}) as followed:
            gate.open()
            for events in [sent.all(), followed.all()]:
                assert [each["status"]["state"] for each in events if each.get("final")] == ["input-required"]
                assert events[-1]["final"]


def test_push_methods_are_refused_while_off(alice, old, channel):
    with refused(PUSH_NOT_SUPPORTED):
        old.call("tasks/pushNotificationConfig/list", {"id": "1"})
    with refused(PUSH_NOT_SUPPORTED):
        alice.call("GetTaskPushNotificationConfig", {})
    error = alice.http.get(f"{alice.url}/tasks/1/pushNotificationConfigs").json()["error"]
    assert (error["code"], error["details"][0]["reason"]) == (400, "PUSH_NOTIFICATION_NOT_SUPPORTED")
    assert grpc_refusal(channel, "DeleteTaskPushNotificationConfig", b"").code() == grpc.StatusCode.FAILED_PRECONDITION


def test_old_webhooks_are_listed_and_deleted(launch, agent):
    spec = {**ALL_PROTOCOLS, "pushNotifications": {"enabled": True}, "egress": {"allowedHosts": ["127.0.0.1"]}}
    old = launch(spec).client(headers={"A2A-Version": "0.3"})
    task = {"id": old.call("message/send", old_message("any"))["id"]}
    config = {"taskId": task["id"], "pushNotificationConfig": {"url": f"{agent.url}/hook"}}
    stored = old.call("tasks/pushNotificationConfig/set", config)
    assert old.call("tasks/pushNotificationConfig/get", task) == stored
    assert old.call("tasks/pushNotificationConfig/list", task) == [stored]
    which = {**task, "pushNotificationConfigId": stored["pushNotificationConfig"]["id"]}
    assert old.call("tasks/pushNotificationConfig/delete", which) is None
    assert old.call("tasks/pushNotificationConfig/list", task) == []


@pytest.mark.parametrize(
    ("verb", "path", "options", "status", "reason"),
    [
        ("GET", "/tasks/unknown", {}, 404, "TASK_NOT_FOUND"),
        ("GET", "/tasks/%00%ff", {}, 404, "TASK_NOT_FOUND"),
        ("GET", "/nothing", {}, 404, "METHOD_NOT_FOUND"),
        ("GET", "/tasks/1:cancel", {}, 404, "METHOD_NOT_FOUND"),
        ("GET", "/tasks?pageSize=many", {}, 400, "INVALID_PARAMS"),
        ("POST", "/message:send", {"content": "{"}, 400, "PARSE_ERROR"),
        ("POST", "/message:send", {"content": "[" * 100}, 400, "INVALID_REQUEST"),
        ("POST", "/message:send", {"json": {}}, 400, "INVALID_PARAMS"),
        ("POST", "/message:send", {"headers": {"content-type": "text/plain"}}, 415, "CONTENT_TYPE_NOT_SUPPORTED"),
        ("GET", "/tasks", {"headers": {"X-API-Key": "wrong"}}, 401, "UNAUTHENTICATED"),
        ("GET", "/tasks", {"headers": {"Origin": "https://elsewhere.example.com"}}, 403, "FORBIDDEN"),
    ],
)
def test_rest_errors(alice, verb, path, options, status, reason):
    response = alice.http.request(verb, alice.url + path, **options)
    error = response.json()["error"]
    assert (response.status_code, error["code"], error["details"][0]["reason"]) == (status, status, reason)


def test_rest_answers_in_the_media_type_asked_for(alice):
    a2a_json = {"content-type": "application/a2a+json", "accept": "application/a2a+json"}
    sent = alice.http.post(
        f"{alice.url}/message:send", content=json.dumps({"message": acting("mirror")}), headers=a2a_json
    )
    assert sent.headers["content-type"] == "application/a2a+json"
    read = alice.http.get(f"{alice.url}/any-tenant/tasks/{sent.json()['task']['id']}")
    assert (read.headers["content-type"], reply(read.json())) == ("application/json", "hello")


@pytest.mark.parametrize("verb", ["GET", "POST"])
def test_rest_subscribes_by_either_verb(alice, verb):
    task = alice.call("SendMessage", {"message": acting("tck-input-required")})["task"]
    with alice.http.stream(verb, f"{alice.url}/tasks/{task['id']}:subscribe") as response:
        alice.cancel(task)
        events = [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]
    assert [state(*each.values()) for each in events] == ["INPUT_REQUIRED", "CANCELED"]


def test_whole_numbers_from_grpc_reach_the_agent_as_integers(channel, scenarios):
    numbers = [42, -3, 2**53, 0.5, 1e300, None]
    sent = acting("mirror", {"data": numbers}, {"data": None}, {"text": ""})
    response, _ = over_grpc(channel, "SendMessage", sending(sent).SerializeToString())
    assert b'{"data":[42,-3,9007199254740992,0.5,1e+300,null]}' in scenarios.deliveries(sent)[0].body
    assert (
        MessageToDict(types.SendMessageResponse.FromString(response))["task"]["artifacts"][0]["parts"] == sent["parts"]
    )


def test_grpc_errors_carry_details(channel):
    error = grpc_refusal(channel, "ListTasks", types.ListTasksRequest(page_size=-1).SerializeToString())
    status, fields = Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"]), BadRequest()
    assert (error.code(), status.code, status.message) == (grpc.StatusCode.INVALID_ARGUMENT, 3, error.details())
    assert status.details[1].Unpack(fields) and fields.field_violations[0].field == "pageSize"


@pytest.mark.parametrize(
    ("method", "body", "options", "code"),
    [
        ("GetTask", b"\x12\x7fcut", {}, "INVALID_ARGUMENT"),
        ("GetTask", b"\x12\x01\xff", {}, "INVALID_ARGUMENT"),
        ("GetTask", b"\x10\x01", {}, "INVALID_ARGUMENT"),
        ("GetTask", b"\x78\x01\x12\x01x", {}, "NOT_FOUND"),
        ("Unknown", b"", {}, "UNIMPLEMENTED"),
        ("GetTask", b"\x12\x7f" + b"x" * 127, {"compression": grpc.Compression.Gzip}, "UNIMPLEMENTED"),
        ("ListTasks", b"", {"metadata": {"a2a-version": "1.0"}}, "UNAUTHENTICATED"),
        ("ListTasks", b"", {"metadata": {**METADATA, "a2a-version": "2.0"}}, "FAILED_PRECONDITION"),
    ],
    ids=["cut", "not-utf8", "wire-type", "unknown-field", "unknown-method", "gzip", "stranger", "version"],
)
def test_grpc_refusals(channel, method, body, options, code):
    assert grpc_refusal(channel, method, body, **options).code().name == code


def test_grpc_has_the_limits_of_json(channel):
    deep = sending(acting("mirror", {"data": []}))
    value = deep.message.parts[0].data
    for _ in range(64):
        value = value.list_value.values.add()
    assert "nests deeper" in grpc_refusal(channel, "SendMessage", deep.SerializeToString()).details()
    too_long = grpc_refusal(channel, "SendMessage", bytes(40 * 2**20))
    assert too_long.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_grpc_caller_who_hangs_up_stops_nothing(channel, scenarios, alice):
    sent = acting("mirror")
    gate = scenarios.gates[sent["messageId"]] = Gate()
    stream = A2AServiceStub(channel).SendStreamingMessage(sending(sent), metadata=list(METADATA.items()))
    task = {"id": next(stream).task.id}
    stream.cancel()
    gate.open()
    assert reply(alice.wait(task, "COMPLETED")) == "hello"
