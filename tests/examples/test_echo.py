"""The echo example, run with no cluster from a directory outside the checkout."""

import os
import subprocess
import sys

import yaml

from support import API_KEYS, ROOT, free_port, reply


def test_the_example_manifest_serves_the_example_agent(launch, tmp_path, monkeypatch):
    example, port = ROOT / "examples/echo", free_port()
    spec = yaml.safe_load((example / "a2aagent.yaml").read_text())["spec"]
    monkeypatch.chdir(tmp_path)
    with subprocess.Popen([sys.executable, example / "agent.py"], env=os.environ | {"PORT": str(port)}) as agent:
        try:
            alice = launch(spec, agent_port=port, secrets={"echo-keys": API_KEYS}).client("alice")
            first = alice.send("hello")
            assert reply(first) == "You said: hello"
            assert reply(alice.send("wait 0", context=first)) == "You said: wait 0"
        finally:
            agent.terminate()
