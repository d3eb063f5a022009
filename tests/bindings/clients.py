"""The official clients, each on each of its bindings, behind one interface that speaks 1.0 JSON.

Each SDK runs in a driver process. A driver reads a line {origin, binding, headers, method, params}, and writes
a line {result} for each response, then {end} or {error, text}.
"""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

from a2a import types
from a2a.compat.v0_3 import conversions as convert
from a2a.compat.v0_3 import types as old
from google.protobuf.json_format import MessageToDict, ParseDict

from support import API_KEYS, ROOT, message

HERE = Path(__file__).parent
DRIVERS = {
    "python": [sys.executable, HERE / "driver.py"],
    "js": ["node", ROOT / "tests/js/driver.js"],
    "python-0.3": [ROOT / ".venvs/agents/bin/python", HERE / "driver_v03.py"],
}
CURRENT = [(sdk, binding) for sdk in ["python", "js"] for binding in ["JSONRPC", "HTTP+JSON", "GRPC"]]
EVERY = [*CURRENT, ("python-0.3", "JSONRPC")]
ALL_PROTOCOLS = {"protocols": {"v03": True, "rest": True, "grpc": True}}

CODES = {
    -32001: "TASK_NOT_FOUND",
    -32002: "TASK_NOT_CANCELABLE",
    -32003: "PUSH_NOTIFICATION_NOT_SUPPORTED",
    -32004: "UNSUPPORTED_OPERATION",
    -32005: "CONTENT_TYPE_NOT_SUPPORTED",
    -32008: "EXTENSION_SUPPORT_REQUIRED",
    -32602: "INVALID_PARAMS",
}


def acting(behaviour, *parts, **fields):
    """A message that makes the scenario agent act out `behaviour`."""
    return message(*parts or ["hello"], messageId=f"{behaviour}-{uuid.uuid4()}", **fields)


class Refused(Exception):
    """`reason` is the protocol's name for the error that the SDK raised."""

    def __init__(self, error, text):
        super().__init__(f"{error}: {text}")
        words = re.sub("(?<=[a-z])(?=[A-Z])", "_", str(error).removesuffix("Error")).upper()
        self.reason, self.text = CODES.get(error, words), text


class Driver:
    def __init__(self, sdk):
        self.process = subprocess.Popen(DRIVERS[sdk], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.busy = False

    def results(self, **call):
        # A failed test can leave a call's lines unread.
        while self.busy:
            self._read()
        print(json.dumps(call), file=self.process.stdin, flush=True)
        while "result" in (line := self._read()):
            yield line["result"]
        if "error" in line:
            raise Refused(**line)

    def _read(self):
        line = json.loads(self.process.stdout.readline())
        self.busy = "result" in line
        return line

    def close(self):
        self.process.kill()
        self.process.communicate()


class Official:
    def __init__(self, driver, binding, sidecar, caller="alice", extensions=None):
        self.driver, self.binding, self.sidecar = driver, binding, sidecar
        self.headers = {"X-API-Key": API_KEYS[caller]} if caller else {}
        self.headers |= {self.extensions_header: extensions} if extensions else {}

    extensions_header = "A2A-Extensions"

    def but(self, **options):
        return type(self)(self.driver, self.binding, **{"sidecar": self.sidecar, **options})

    def results(self, method, params):
        where = {"origin": self.sidecar.origin, "binding": self.binding, "headers": self.headers}
        return self.driver.results(**where, method=method, params=params)

    def call(self, method, **params):
        [result] = self.results(method, params)
        return result

    def send(self, message, **configuration):
        return self.call("SendMessage", message=message, configuration=configuration)["task"]


class OfficialV03(Official):
    """Translates with the 1.x SDK's converters, so that the sidecar's own translation is checked by another."""

    extensions_header = "X-A2A-Extensions"

    def results(self, method, params):
        request_type, to_old = OLD_REQUESTS[method]
        request = to_old(ParseDict(params, request_type()), 1).model_dump(mode="json", exclude_none=True)
        name = "message/stream" if method == "SendStreamingMessage" else request["method"]
        self.raw = []
        for result in super().results(name, request.get("params")):
            self.raw.append(result)
            key, old_type, to_current = OLD_RESULTS[result.get("kind", "card" if "skills" in result else "config")]
            current = MessageToDict(to_current(old_type.model_validate(result)))
            yield {key: current} if method.startswith(("Send", "Subscribe")) else current


OLD_REQUESTS = {
    "SendMessage": (types.SendMessageRequest, convert.to_compat_send_message_request),
    "SendStreamingMessage": (types.SendMessageRequest, convert.to_compat_send_message_request),
    "GetTask": (types.GetTaskRequest, convert.to_compat_get_task_request),
    "CancelTask": (types.CancelTaskRequest, convert.to_compat_cancel_task_request),
    "SubscribeToTask": (types.SubscribeToTaskRequest, convert.to_compat_subscribe_to_task_request),
    "CreateTaskPushNotificationConfig": (
        types.TaskPushNotificationConfig,
        convert.to_compat_create_task_push_notification_config_request,
    ),
    "GetTaskPushNotificationConfig": (
        types.GetTaskPushNotificationConfigRequest,
        convert.to_compat_get_task_push_notification_config_request,
    ),
    "GetExtendedAgentCard": (types.GetExtendedAgentCardRequest, convert.to_compat_get_extended_agent_card_request),
}
OLD_RESULTS = {
    "task": ("task", old.Task, convert.to_core_task),
    "message": ("message", old.Message, convert.to_core_message),
    "status-update": ("statusUpdate", old.TaskStatusUpdateEvent, convert.to_core_task_status_update_event),
    "artifact-update": ("artifactUpdate", old.TaskArtifactUpdateEvent, convert.to_core_task_artifact_update_event),
    "config": (None, old.TaskPushNotificationConfig, convert.to_core_task_push_notification_config),
    "card": (None, old.AgentCard, convert.to_core_agent_card),
}
