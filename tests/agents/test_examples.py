"""Runs each example's agent behind its own manifest, with a scripted server in place of the model provider."""

import re

import pytest
import yaml

from support import ROOT, Response, Server, reply, state, status_text
from support.models import chat_stream, gemini_stream
from support.process import IMPORT_TIMEOUT, AgentProcess

EXAMPLES = {"pydantic-ai": "agents", "langgraph": "agents", "adk": "agents", "a2a-sdk": "tests"}


def model(request):
    """Calls `refund`, then repeats what it returned."""
    if "contents" in request.json:
        if result := request.json["contents"][-1]["parts"][-1].get("functionResponse"):
            return gemini_stream({"text": str(result["response"])})
        return gemini_stream({"functionCall": {"name": "refund", "args": {"order": "A17"}}})
    last = request.json["messages"][-1]
    if last["role"] == "tool":
        return chat_stream(last["content"])
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "refund", "arguments": ""}}
    arguments = {"index": 0, "function": {"arguments": '{"order": "A17"}'}}
    return chat_stream({"tool_calls": [call]}, {"tool_calls": [arguments]}, finish_reason="tool_calls")


def spec_of(example):
    return yaml.safe_load((ROOT / "examples" / example / "a2aagent.yaml").read_text())["spec"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_example_refunds_only_when_approved(example, launch, tmp_path):
    with Server(model) as provider:
        env = {"OPENAI_BASE_URL": provider.url, "GOOGLE_GEMINI_BASE_URL": provider.url}
        env |= {"OPENAI_API_KEY": "unused", "GOOGLE_API_KEY": "unused", "GOOGLE_GENAI_USE_VERTEXAI": "false"}
        with AgentProcess(tmp_path, ROOT / "examples" / example / "agent.py", EXAMPLES[example], env) as process:
            sidecar = launch(spec_of(example), agent_port=process.port)
            alice = sidecar.client(timeout=IMPORT_TIMEOUT)
            for answer in ["yes", "no"]:
                task = alice.send("Refund order A17")
                assert state(task) == "INPUT_REQUIRED" and "A17" in status_text(task)
                assert ("Refunded order A17." in reply(alice.send(answer, task=task))) == (answer == "yes")


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_example_pins_the_versions_that_are_tested(example):
    tested = (ROOT / ".venvs" / EXAMPLES[example] / "installed.txt").read_text().split()
    pinned = re.sub(r"\[.*\]", "", (ROOT / "examples" / example / "requirements.txt").read_text()).split()
    assert pinned and set(pinned) <= set(tested)


def test_the_llama_cpp_manifest_sends_its_system_prompt(launch):
    def repeat_the_prompt(request):
        return chat_stream(request.json["messages"][0]["content"]) if request.body else Response()

    with Server(repeat_the_prompt) as server:
        assert (
            reply(launch(spec_of("llama-cpp"), agent_port=server.port).client().send("hi")) == "Answer in one sentence."
        )
