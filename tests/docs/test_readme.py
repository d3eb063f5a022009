"""The README's own manifest and call."""

import json
import re
import subprocess

import yaml

from support import ROOT, reply

README = (ROOT / "README.md").read_text()


def test_the_manifest_shown_is_the_one_that_is_applied():
    shown = re.search(r"```yaml\n(.*?)```", README, re.DOTALL)[1]
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "examples/echo/a2aagent.yaml").read_text())


def test_the_curl_command_gets_a_reply(launch):
    sidecar = launch(secrets={"keys": {"alice": "my-key\n"}})
    command = re.search(r"^curl .*?(?=```)", README, re.DOTALL | re.MULTILINE)[0]
    output = subprocess.check_output(["sh", "-c", command.replace("127.0.0.1:7410", sidecar.address)])
    assert reply(json.loads(output)["result"]["task"]) == "echo: Hello"
