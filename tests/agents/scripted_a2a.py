"""An A2A 0.3 agent that says exactly what a test tells it to, for shapes that no installed server produces."""

from support import Response, Server
from support.agent import EVENT_STREAM, frame
from support.events import new_id

CARD = {"name": "Scripted", "url": "/", "capabilities": {"streaming": True}}


def parts(*contents):
    return [{"kind": "text", "text": each} if isinstance(each, str) else each for each in contents]


def said(*contents, **fields):
    return {"kind": "message", "role": "agent", "messageId": new_id(), "parts": parts(*contents), **fields}


def asked(text):
    return {**said(text), "role": "user"}


def snapshot(state, message=None, **fields):
    return {"kind": "task", "status": {"state": state, "message": message}, **fields}


def status(state, message=None, **fields):
    return {"kind": "status-update", "status": {"state": state, "message": message}, **fields}


def artifact(*contents, **fields):
    return {"artifactId": "a", "parts": parts(*contents), **fields}


def chunk(*contents, **fields):
    return {"kind": "artifact-update", "artifact": artifact(*contents), **fields}


def error(code, text, http=200):
    return {"error": {"code": code, "message": text}, "http": http}


class Script:
    """`streams` answer a task's sends in order, and `stored` its polls. The last of each repeats."""

    def __init__(self, streams, stored):
        self.id, self.streams, self.stored = new_id(), list(streams), list(stored)
        self.calls = []

    def params_of(self, method):
        return [call["params"] for call in self.calls if call["method"] == method]

    def envelope(self, item):
        if "error" in item:
            return {"jsonrpc": "2.0", "id": 1, "error": item["error"]}
        ids = {"id" if item["kind"] == "task" else "taskId": self.id, "contextId": f"context-{self.id}"}
        return {"jsonrpc": "2.0", "id": 1, "result": ids | item}

    def respond(self, call):
        self.calls.append(call)
        match call["method"]:
            case "tasks/cancel":
                answer = snapshot("canceled")
            case "tasks/get":
                answer = self.stored.pop(0) if len(self.stored) > 1 else self.stored[0]
            case _:
                answer = self.streams.pop(0) if len(self.streams) > 1 else self.streams[0]
        if isinstance(answer, list):
            return Response([frame(self.envelope(item)) for item in answer], headers=EVENT_STREAM)
        return Response(self.envelope(answer), answer.get("http", 200))


class ScriptedA2A(Server):
    def __init__(self, card_path="/.well-known/agent-card.json", card=CARD):
        super().__init__(self._respond)
        self.card_path, self.card, self._scripts = card_path, card, {}

    def script(self, *streams, stored=({"kind": "task", "status": {"state": "completed"}},)):
        """The agent plays it for a message whose text is the script's `id`."""
        script = Script(streams, stored)
        self._scripts[script.id] = script
        return script

    def _respond(self, request):
        if request.method == "GET":
            return Response(self.card) if request.path == self.card_path else Response(status=404)
        params = request.json["params"]
        message = params.get("message", {})
        return self._scripts[params.get("id") or message.get("taskId") or message["parts"][0]["text"]].respond(
            request.json
        )
