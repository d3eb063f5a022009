"""Runs the examples in the pages on tasks and agents."""

import json
import os
import re
import subprocess

from support import API_KEYS, ROOT, events, reply, state, status_text
from support.process import AgentProcess


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def test_the_curl_command_gets_a_reply(sidecar):
    env = os.environ | {"ORIGIN": sidecar.origin, "KEY": API_KEYS["alice"]}
    output = subprocess.run(["sh", "-c", blocks("tasks", "sh")[0]], env=env, capture_output=True, check=True).stdout
    assert reply(json.loads(output)["result"]["task"]) == "echo: Hello"


def test_the_prompts_read_as_shown(alice, agent):
    task = alice.send(agent.pauses(events.question("Which city?", "Paris", "Rome"), events.approval("Book it?")))
    assert status_text(task) == blocks("tasks", "text")[0].strip()


def test_the_table_of_limits_has_the_references_defaults():
    rows = re.findall(r"^\| `([\w.]+)` \| `(\w+)` \|", page("tasks").partition("## Limits")[2], re.MULTILINE)
    assert rows
    for path, default in rows:
        section, _, name = f"spec.{path}".rpartition(".")
        fields = page("reference").partition(f"# `{section}`\n")[2].partition("\n#")[0]
        assert re.search(rf"^\| `{name}` \|[^|]*\| `{default}` \|", fields, re.MULTILINE), path


def test_the_agent_from_scratch_works(launch, tmp_path):
    (tmp_path / "scratch.py").write_text(blocks("agent-contract", "python")[0])
    with AgentProcess(tmp_path, tmp_path / "scratch.py", "tests") as process:
        alice = launch(agent_port=process.port).client()
        assert [reply(alice.send(text, task=alice.send("go"))) for text in "12"] == ["Done, alice.", "Left alone."]


def test_the_contracts_json_is_what_travels(alice, agent):
    sign_in, file_in, file_out = map(json.loads, blocks("agent-contract", "json"))
    task = alice.send(agent.pauses(sign_in))
    assert state(task) == "AUTH_REQUIRED" and sign_in["metadata"]["code"] in status_text(task)
    task = alice.send({"raw": "bWVvdw==", "mediaType": "image/png", "filename": "cat.png"})
    assert agent.runs_of(task)[0].content == [file_in]
    assert alice.send(agent.does(file_out))["artifacts"][0]["parts"] == [file_out["value"]]
