"""An A2A 1.0 agent whose behaviour is chosen by how a message's id starts.

The official conformance suite asks for the `tck-` behaviours, and tests/bindings uses them all.
As a program, from tests/: python -m conformance.agent PORT
"""

import base64
import json
import sys
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from support import Gate, Request, Response, Server

Json = dict[str, Any]

FILE = {"filename": "output.txt", "mediaType": "text/plain"}
ARTIFACTS: dict[str, Json] = {
    "tck-artifact-text": {"text": "Generated text content"},
    "tck-artifact-file": {"raw": base64.b64encode(b"Generated file content").decode(), **FILE},
    "tck-artifact-file-url": {"url": "https://files.invalid/output.txt", **FILE},
    "tck-artifact-data": {"data": {"key": "value", "count": 42}},
    "tck-stream-001": {"text": "Streamed text"},
    "tck-stream-003": {"text": "Streamed text"},
    "tck-stream-ordering-001": {"text": "Streamed text"},
}
ENDINGS = {"tck-input-required": "INPUT_REQUIRED", "tck-reject-task": "REJECTED", "fail": "FAILED"}
BEHAVIOURS = [*ARTIFACTS, *ENDINGS, "tck-message-response", "mirror"]


def said(text: str) -> Json:
    return {"messageId": uuid.uuid4().hex, "role": "ROLE_AGENT", "parts": [{"text": text}]}


class ScenarioAgent(Server):
    """`mirror` replies with the message's own parts. A message whose id is in `gates` waits at that gate."""

    def __init__(self, port: int = 0, extensions: list[Json] | None = None) -> None:
        super().__init__(self._respond, port)
        self.gates: dict[str, Gate] = {}
        self.card = {
            "name": "Scenarios",
            "description": "Acts out the scenario that a message's id names",
            "supportedInterfaces": [{"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
            "capabilities": {"streaming": True, "extensions": extensions or []},
        }

    def deliveries(self, message: Json) -> list[Request]:
        """The requests in which the agent was given this message."""
        return [request for request in self.requests if message["messageId"].encode() in request.body]

    def _respond(self, request: Request) -> Response:
        if request.method == "GET":
            return Response(self.card)
        params = request.json["params"]
        if "message" not in params:
            task = {"id": params["id"], "status": {"state": "TASK_STATE_CANCELED"}}
            return Response({"jsonrpc": "2.0", "id": request.json["id"], "result": task})
        replies = ({"jsonrpc": "2.0", "id": request.json["id"], "result": item} for item in self._act(request))
        frames = (b"data: %b\n\n" % json.dumps(reply).encode() for reply in replies)
        return Response(frames, headers={"content-type": "text/event-stream"})

    def _act(self, request: Request) -> Iterator[Json]:
        message = request.json["params"]["message"]
        behaviour = max((each for each in BEHAVIOURS if message["messageId"].startswith(each)), key=len, default="")
        context_id = message.get("contextId") or uuid.uuid4().hex
        if behaviour == "tck-message-response":
            yield {"message": {**said("Direct message response"), "contextId": context_id}}
            return
        ids = {"taskId": message.get("taskId") or uuid.uuid4().hex, "contextId": context_id}
        yield {"task": {"id": ids["taskId"], "contextId": context_id, "status": {"state": "TASK_STATE_WORKING"}}}
        if gate := self.gates.get(message["messageId"]):
            gate.hold(request)
        if behaviour in ARTIFACTS or behaviour == "mirror":
            parts = [ARTIFACTS[behaviour]] if behaviour in ARTIFACTS else message["parts"]
            yield {"artifactUpdate": {**ids, "artifact": {"artifactId": "result", "parts": parts}, "lastChunk": True}}
        state = ENDINGS.get(behaviour, "COMPLETED")
        words = {"message": said("Hello from TCK")} if state == "COMPLETED" else {}
        yield {"statusUpdate": {**ids, "status": {"state": f"TASK_STATE_{state}", **words}}}


if __name__ == "__main__":
    with ScenarioAgent(int(sys.argv[1])):
        threading.Event().wait()
