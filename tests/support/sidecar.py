"""Runs the real a2a-sidecar binary."""

import json
import os
import signal
import subprocess
from pathlib import Path

import httpx

from .client import Client
from .server import reserve_port
from .wait import TIMEOUT, wait_until

ROOT = Path(__file__).resolve().parents[2]
API_KEYS = {"alice": "key-of-alice-0123456789abcdef", "bob": "key-of-bob-0123456789abcdef"}


def binary(name):
    path = Path(os.environ.get("A2A_BIN_DIR", ROOT / "target/debug")).resolve() / name
    assert path.exists(), f"{path} is missing: run cargo build"
    return path


class Sidecar:
    """One sidecar, with its manifest, Secrets, data and log in `directory`.

    `spec` needs neither `agent.image` nor `auth`: the default is the API keys of alice and bob, in the Secret
    "keys". `secrets` is {name: {key: value}}. `args` come on top of the usual flags, and replace those they name.
    """

    def __init__(
        self, directory, spec=None, *, agent_port=None, secrets=None, args=(), env=None, name="test", program=None
    ):
        self.program = program or binary("a2a-sidecar")
        self.directory, self.name, self.args, self.env = Path(directory), name, list(args), env or {}
        self.manifest, self.data_dir = self.directory / "agent.json", self.directory / "data"
        self.secrets_dir, self.log_file = self.directory / "secrets", self.directory / "sidecar.log"
        self.process = self.address = self.admin_address = None
        self.http = httpx.Client(timeout=TIMEOUT, trust_env=False, verify=False)
        self._clients = []
        self.directory.mkdir(parents=True, exist_ok=True)
        self.log_file.touch()
        self.spec = {"auth": [{"apiKey": {"secretName": "keys"}}], **(spec or {})}
        port = {"port": agent_port} if agent_port else {}
        self.spec["agent"] = {"image": "example.com/test:1.2.3", **self.spec.get("agent", {}), **port}
        self.write_manifest()
        for secret, values in {"keys": API_KEYS, **(secrets or {})}.items():
            self.write_secret(secret, values)

    def write_manifest(self):
        """Saves `self.spec`, for the next start."""
        head = {"apiVersion": "a2a-operator.dev/v1alpha1", "kind": "A2AAgent", "metadata": {"name": self.name}}
        self.manifest.write_text(json.dumps({**head, "spec": self.spec}))

    def write_secret(self, name, values):
        """Creates or replaces a Secret. Each value changes at once, as under a kubelet."""
        folder = self.secrets_dir / name
        folder.mkdir(parents=True, exist_ok=True)
        for key, value in values.items():
            staged = self.directory / "staged-secret"
            staged.write_bytes(value if isinstance(value, bytes) else value.encode())
            staged.replace(folder / key)
        for stale in [path for path in folder.iterdir() if path.name not in values]:
            stale.unlink()

    def command(self, *subcommand):
        usual = {
            "--manifest": self.manifest,
            "--listen": "127.0.0.1:0",
            "--admin-listen": "127.0.0.1:0",
            "--data-dir": self.data_dir,
            "--secrets-dir": self.secrets_dir,
        }
        flags = [word for flag in usual.items() if flag[0] not in self.args for word in flag]
        return [str(word) for word in (self.program, *flags, *self.args, *subcommand)]

    def run(self, *subcommand, **options):
        """Runs to its end, for a subcommand or a start that should fail. Returns the CompletedProcess."""
        options = {"capture_output": True, "text": True, "timeout": TIMEOUT, "env": os.environ | self.env, **options}
        return subprocess.run(self.command(*subcommand), **options)

    def spawn(self):
        """Starts the process and waits for nothing."""
        self._earlier_starts = len(self.logs(message="listening"))
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, env=os.environ | self.env)
        return self

    def wait_listening(self):
        def listening():
            assert self.process.poll() is None, f"the sidecar exited:\n{self.log_text()}"
            return self.logs(message="listening")[self._earlier_starts :]

        line = wait_until(listening, "the sidecar to listen")[0]
        self.address, self.admin_address = line["listen"], line["admin"]
        return self

    def start(self, ready=True):
        """Starts on new ports. Clients from `client()` follow."""
        self.spawn().wait_listening()
        return self.wait_ready() if ready else self

    def wait_ready(self):
        wait_until(lambda: self.admin("/readyz").is_success, "the sidecar to be ready")
        return self

    def keep_port(self):
        """Makes every start listen on one port, which is part of a replica's name."""
        self._reservation, port = reserve_port()
        self.args += ["--listen", f"127.0.0.1:{port}"]
        return self

    def terminate(self):
        """Sends SIGTERM, without waiting."""
        self.process.send_signal(signal.SIGTERM)

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.terminate()
        return self.process.wait(TIMEOUT)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(TIMEOUT)

    def restart(self, ready=True):
        """SIGKILL, then a start on the same data."""
        self.kill()
        return self.start(ready)

    def close(self):
        self.kill()
        for http in [self.http, *(client.http for client in self._clients)]:
            http.close()

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    @property
    def origin(self):
        return f"{'https' if 'tls' in self.spec else 'http'}://127.0.0.1:{self.port}"

    @property
    def url(self):
        return self.origin + self.spec.get("route", "/a2a")

    def client(self, caller="alice", headers=None, **options):
        """A client with the API key of `caller`. With None, it sends only `headers`."""
        key = {"X-API-Key": API_KEYS[caller]} if caller else {}
        self._clients.append(Client(lambda: self.url, {**key, **(headers or {})}, **options))
        return self._clients[-1]

    def card(self, headers=None):
        """The HTTP response."""
        return self.http.get(f"{self.origin}/.well-known/agent-card.json", headers=headers)

    def admin(self, path):
        return self.http.get(f"http://127.0.0.1:{self.admin_address.rpartition(':')[2]}{path}")

    def metrics(self):
        """{'name{label="value"}': number}"""
        lines = [line for line in self.admin("/metrics").text.splitlines() if line and not line.startswith("#")]
        return {series: float(value) for series, _, value in (line.rpartition(" ") for line in lines)}

    def log_text(self):
        return self.log_file.read_text()

    def logs(self, **fields):
        """The log lines, over all starts, that have these fields."""
        whole_lines = self.log_text().split("\n")[:-1]
        lines = [json.loads(line) for line in whole_lines if line.startswith("{")]
        return [line for line in lines if fields.items() <= line.items()]

    def failure(self, task):
        """The log line that a failed task's support id leads to."""
        assert task["status"]["state"] == "TASK_STATE_FAILED", task["status"]
        shown = json.dumps(task["status"]["message"]["parts"])
        found = wait_until(
            lambda: [line for line in self.logs() if "support_id" in line and line["support_id"] in shown],
            f"a log line with the support id in {shown}",
        )
        return found[0]
