"""A thin A2A 1.0 JSON-RPC client that shows what is on the wire."""

import json
import uuid

import httpx

from .wait import TIMEOUT, wait_until

# Without it, the card has the fields for 0.3 too.
V1 = {"A2A-Version": "1.0"}


class RpcError(Exception):
    def __init__(self, error, response):
        super().__init__(f"{error['code']} (HTTP {response.status_code}): {error['message']}")
        self.code, self.message, self.data = error["code"], error["message"], error.get("data")
        self.response = response


def message(*parts, task=None, context=None, **fields):
    """A user message. A part may be a str. `task` and `context` are tasks whose id or contextId it carries."""
    return {
        "messageId": str(uuid.uuid4()),
        "role": "ROLE_USER",
        "parts": [{"text": part} if isinstance(part, str) else part for part in parts],
        **({"taskId": task["id"]} if task else {}),
        **({"contextId": context["contextId"]} if context else {}),
        **fields,
    }


def state(task):
    """The state of a task or a status update, without its prefix: "COMPLETED"."""
    return task["status"]["state"].removeprefix("TASK_STATE_")


def status_text(task):
    return "".join(part.get("text", "") for part in task["status"].get("message", {}).get("parts", []))


def reply(task):
    """The text of a task's artifacts, one a line. The task must have completed."""
    assert state(task) == "COMPLETED", task["status"]
    return "\n".join("".join(part.get("text", "") for part in each["parts"]) for each in task.get("artifacts", []))


def without_outcome(task):
    """The task without the agent's message that ends its history, which is made when the task is read."""
    return task | {"history": [each for each in task["history"] if each["role"] == "ROLE_USER"]}


def _result(envelope, response):
    if "error" in envelope:
        raise RpcError(envelope["error"], response)
    return envelope["result"]


def _lines(response):
    # httpx's own iter_lines also splits at U+2028, which JSON may hold.
    pending = b""
    for chunk in response.iter_bytes():
        *lines, pending = (pending + chunk).split(b"\n")
        yield from (line.decode() for line in lines)


class Stream:
    """Iterates over an open stream's results. `seen` keeps them, and `lines` has the raw lines."""

    def __init__(self, response):
        self.response, self.lines, self.seen = response, _lines(response), []

    def __iter__(self):
        return self

    def __next__(self):
        data = next(line for line in self.lines if line.startswith("data:"))
        self.seen.append(_result(json.loads(data.removeprefix("data:")), self.response))
        return self.seen[-1]

    def until(self, wanted):
        """Reads up to the task or status update in state `wanted`, and returns it."""
        for event in self:
            if (update := event.get("task") or event.get("statusUpdate")) and state(update) == wanted:
                return update
        raise AssertionError(f"the stream ended before {wanted}: {self.seen}")

    def all(self):
        """Reads to the end, and returns every event since the start."""
        list(self)
        return self.seen

    def close(self):
        self.response.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class Client:
    """`url` is the JSON-RPC endpoint, or a function that returns it. Other options go to httpx."""

    def __init__(self, url, headers=None, **options):
        self._url = url if callable(url) else lambda: url
        options = {"timeout": TIMEOUT, "trust_env": False, "limits": httpx.Limits(max_connections=None), **options}
        # Loading the CA roots costs more than most tests do.
        options.setdefault("verify", self._url().startswith("https:"))
        self.http = httpx.Client(headers={**V1, **(headers or {})}, **options)

    @property
    def url(self):
        return self._url()

    def post(self, method, params=None, headers=None, stream=False):
        """Returns the HTTP response, whatever it is."""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, **({} if params is None else {"params": params})}
        return self.http.send(self.http.build_request("POST", self.url, json=body, headers=headers), stream=stream)

    def call(self, method, params=None, headers=None):
        """Returns the result, or raises RpcError."""
        response = self.post(method, params, headers)
        return _result(response.json(), response)

    def open(self, method, params, headers=None):
        response = self.post(method, params, headers, stream=True)
        if not response.headers["content-type"].startswith("text/event-stream"):
            raise AssertionError(f"not a stream: {_result(json.loads(response.read()), response)}")
        return Stream(response)

    def send(self, *parts, configuration=None, **fields):
        """A blocking send of `message(*parts, **fields)`. Returns the task."""
        params = {"message": message(*parts, **fields), **({"configuration": configuration} if configuration else {})}
        return self.call("SendMessage", params)["task"]

    def start(self, *parts, **fields):
        return self.send(*parts, configuration={"returnImmediately": True}, **fields)

    def stream(self, *parts, **fields):
        return self.open("SendStreamingMessage", {"message": message(*parts, **fields)})

    def subscribe(self, task):
        return self.open("SubscribeToTask", {"id": task["id"]})

    def get(self, task, **params):
        return self.call("GetTask", {"id": task["id"], **params})

    def cancel(self, task):
        return self.call("CancelTask", {"id": task["id"]})

    def list(self, **params):
        return self.call("ListTasks", params)

    def wait(self, task, wanted, timeout=TIMEOUT):
        """Polls until the task is in state `wanted`, and returns it. Fails at once if it ends otherwise."""

        def arrived():
            now = self.get(task)
            assert state(now) in {wanted, "SUBMITTED", "WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED"}, now["status"]
            return state(now) == wanted and now

        return wait_until(arrived, f"task {task['id']} to be {wanted}", timeout)
