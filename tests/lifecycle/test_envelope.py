"""JSON-RPC requests, malformed or only unusual."""

import pytest

from support import errors, message, reply
from support.errors import refused

MALFORMED = {
    "not json": (b"{oops", errors.PARSE_ERROR),
    "empty": (b"", errors.PARSE_ERROR),
    "not utf-8": (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', errors.PARSE_ERROR),
    "batch": (b'[{"jsonrpc":"2.0","id":1,"method":"ListTasks"}]', errors.INVALID_REQUEST),
    "scalar": (b"42", errors.INVALID_REQUEST),
    "no jsonrpc": (b'{"id":1,"method":"ListTasks"}', errors.INVALID_REQUEST),
    "wrong jsonrpc": (b'{"jsonrpc":"1.0","id":1,"method":"ListTasks"}', errors.INVALID_REQUEST),
    "no method": (b'{"jsonrpc":"2.0","id":1}', errors.INVALID_REQUEST),
    "object as id": (b'{"jsonrpc":"2.0","id":{},"method":"ListTasks"}', errors.INVALID_REQUEST),
    "unknown method": (b'{"jsonrpc":"2.0","id":1,"method":"Nope"}', errors.METHOD_NOT_FOUND),
    "no params": (b'{"jsonrpc":"2.0","id":1,"method":"SendMessage"}', errors.INVALID_PARAMS),
    "text as params": (b'{"jsonrpc":"2.0","id":1,"method":"GetTask","params":"x"}', errors.INVALID_PARAMS),
}
BAD_MESSAGES = {
    "no id": ({"messageId": ""}, "messageId"),
    "long id": ({"messageId": "x" * 257}, "messageId"),
    "long context id": ({"contextId": "x" * 257}, "contextId"),
    "agent role": ({"role": "ROLE_AGENT"}, "role"),
    "no parts": ({"parts": []}, "parts"),
    "65 parts": ({"parts": [{"text": "x"}] * 65}, "parts"),
    "empty part": ({"parts": [{}]}, "parts"),
    "part of two kinds": ({"parts": [{"text": "x", "data": 1}]}, "parts"),
    "bad base64": ({"parts": [{"raw": "***"}]}, "parts"),
    "number as text": ({"parts": [{"text": 5}]}, "parts"),
}


@pytest.mark.parametrize(("body", "code"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_gets_the_specified_error(alice, body, code):
    response = alice.http.post(alice.url, content=body, headers={"content-type": "application/json"})
    envelope = response.json()
    assert (response.status_code, envelope["jsonrpc"], envelope["error"]["code"]) == (200, "2.0", code)
    assert envelope["id"] in {1, None}


@pytest.mark.parametrize(("fields", "named"), BAD_MESSAGES.values(), ids=BAD_MESSAGES)
def test_a_bad_message_is_invalid_with_the_field_named(alice, fields, named):
    with refused(errors.INVALID_PARAMS, named) as caught:
        alice.call("SendMessage", {"message": message("hi") | fields})
    [details] = [each for each in caught.value.data if each["@type"].endswith("google.rpc.BadRequest")]
    assert named in details["fieldViolations"][0]["field"]


def nested(depth):
    parts = f'[{{"data":{"[" * depth}{"]" * depth}}}]'
    params = f'{{"message":{{"messageId":"{depth} deep","role":"ROLE_USER","parts":{parts}}}}}'
    return f'{{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{params}}}'


@pytest.mark.parametrize("depth", [60, 100_000])
def test_a_request_nested_past_64_levels_is_refused(alice, depth):
    assert alice.http.post(alice.url, content=nested(depth)).json()["error"]["code"] == errors.INVALID_REQUEST


def test_data_at_the_deepest_level_reads_back(alice):
    task = alice.http.post(alice.url, content=nested(59)).json()["result"]["task"]
    assert reply(task) == "echo: " + "[" * 59 + "]" * 59
    assert alice.get(task) == task


@pytest.mark.parametrize("request_id", ["abc", 0, 2**70], ids=repr)
def test_the_request_id_comes_back(alice, request_id):
    body = {"jsonrpc": "2.0", "id": request_id, "method": "GetTask", "params": {"id": "unknown"}}
    assert alice.http.post(alice.url, json=body).json()["id"] == request_id


def test_an_a2a_error_carries_error_info(alice):
    with refused(errors.TASK_NOT_FOUND) as caught:
        alice.get({"id": "unknown"})
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": "TASK_NOT_FOUND",
        "domain": "a2a-protocol.org",
    }
    assert caught.value.data[0].items() >= info.items()


@pytest.mark.parametrize("version", ["", "0.3", "1.1", "2.0"])
def test_another_version_than_1_0_is_refused(alice, version):
    with refused(errors.VERSION_NOT_SUPPORTED):
        alice.call("ListTasks", {}, {"A2A-Version": version})


def test_the_version_may_come_in_the_query(sidecar):
    alice = sidecar.client()
    del alice.http.headers["A2A-Version"]
    with refused(errors.VERSION_NOT_SUPPORTED):
        alice.list()
    body = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}
    assert "result" in alice.http.post(f"{alice.url}?A2A-Version=1.0", json=body).json()


def test_the_content_type_must_be_json(alice):
    with refused(errors.CONTENT_TYPE_NOT_SUPPORTED):
        alice.call("ListTasks", {}, {"content-type": "text/plain"})
    for accepted in ["application/a2a+json", "application/json; charset=utf-8"]:
        assert "tasks" in alice.call("ListTasks", {}, {"content-type": accepted})


def test_the_route_takes_a_trailing_slash(alice):
    assert "result" in alice.http.post(f"{alice.url}/", json={"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}).json()


def test_every_protojson_spelling_is_read(alice):
    sent = {"message_id": "snake", "role": 1, "task_id": None, "context_id": "", "parts": [{"text": "hi"}], "new": 1}
    task = alice.call("SendMessage", {"message": sent, "configuration": {"history_length": "0"}})["task"]
    assert reply(task) == "echo: hi" and "history" not in task
    assert alice.list(context_id=task["contextId"], status=3, page_size="1")["totalSize"] == 1


def test_null_is_a_data_part(alice):
    assert alice.send({"data": None})["history"][0]["parts"] == [{"data": None}]
