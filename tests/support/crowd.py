"""Many callers who move many bytes, for the tests and benchmarks of memory and fairness."""

import contextlib
import http.client
import json
import resource
import selectors
import socket
import sys
from pathlib import Path

import httpx

from .bulk_agent import order
from .cgroup import AS_IN_A_POD, DEFAULT_LIMIT_MIB, MemoryCgroup
from .process import AgentProcess
from .sidecar import API_KEYS, Sidecar
from .wait import wait_until

MB = 1_000_000
# Back-pressure makes a heavy caller wait, and a debug build makes that long.
PATIENCE = 280
KEYS = API_KEYS | {f"caller-{number}": f"key-of-caller-{number}-0123456789abcdef" for number in range(16)}


class BulkAgent(AgentProcess):
    """Runs bulk_agent.py."""

    def __init__(self, directory):
        super().__init__(directory, Path(__file__).with_name("bulk_agent.py"))
        self.origin = f"http://127.0.0.1:{self.port}"

    def command(self):
        return [sys.executable, "-P", self.file, str(self.port)]

    def close(self):
        self.kill()
        self._reservation.close()

    def counts(self):
        return httpx.get(f"{self.origin}/counts", trust_env=False).json()

    def wait_reached(self, gate, count):
        wait_until(lambda: self.counts().get(gate, 0) >= count, f"{count} turn(s) at the gate {gate}", PATIENCE / 2)

    def open(self, gate):
        httpx.get(f"{self.origin}/open/{gate}", trust_env=False)


@contextlib.contextmanager
def limited_sidecar(directory, agent, spec=None, *, secrets=None, limit_mib=DEFAULT_LIMIT_MIB):
    """A sidecar for the callers in KEYS, in a memory cgroup. It is an error if it was killed there."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    secrets = {"keys": KEYS, **(secrets or {})}
    sidecar = Sidecar(directory, spec, agent_port=agent.port, secrets=secrets, env=AS_IN_A_POD)
    with MemoryCgroup(limit_mib) as cgroup, contextlib.closing(sidecar):
        cgroup.add(sidecar.spawn().process)
        yield sidecar.wait_listening().wait_ready()


class Caller:
    """One connection, which does as little with the bytes as it can."""

    def __init__(self, port, name):
        self.http = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.headers = {"X-API-Key": KEYS.get(name, name), "A2A-Version": "1.0"}

    def ask(self, method, params, upload=b""):
        """Sends a request, with `upload` in place of UPLOAD, and reads nothing."""
        call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        before, _, after = call.partition(b"UPLOAD")
        length = {"Content-Length": len(before) + len(upload) + len(after)}
        self.http.request("POST", "/a2a", [before, upload, after] if upload else call, self.headers | length)
        return self

    def call(self, method, params, upload=b""):
        """The result, or None if the sidecar says to retry."""
        response = self.ask(method, params, upload).http.getresponse()
        answer = json.loads(response.read())
        if response.status in (429, 503):
            self.close()
            return None
        assert "result" in answer, answer
        return answer["result"]

    def skim(self, method, params):
        """Reads a response without keeping it, and returns its status and length."""
        response = self.ask(method, params).http.getresponse()
        return response.status, sum(map(len, iter(lambda: response.read(MB), b"")))

    def send(self, *, wait=True, after=None, part=None, upload=b"", webhook=None, **steps):
        """Returns the task, or None. `steps` go to `order`, and `after` is a task whose context this continues."""
        parts = [{"raw": "UPLOAD"} if upload else part or {"text": "hi"}]
        message = {"messageId": order(**steps), "role": "ROLE_USER", "parts": parts}
        message |= {"contextId": after["contextId"]} if after else {}
        configuration = {"returnImmediately": not wait, "historyLength": 0}
        configuration |= {"taskPushNotificationConfig": {"url": webhook}} if webhook else {}
        result = self.call("SendMessage", {"message": message, "configuration": configuration}, upload)
        return result and result["task"]

    def count(self, state):
        listing = {"status": f"TASK_STATE_{state}", "pageSize": 1, "historyLength": 0}
        return self.call("ListTasks", listing)["totalSize"]

    def wait_until_idle(self):
        wait_until(lambda: not self.count("SUBMITTED") and not self.count("WORKING"), "all tasks to end", PATIENCE)

    def has_response(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self.http.sock, selectors.EVENT_READ)
            return bool(selector.select(0))

    def wait_for_response(self):
        """Returns when the response has begun, and reads none of it."""
        assert self.http.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        return self

    def close(self):
        self.http.close()
