"""A send's metadata and output modes reach the agent from every official client, on every binding."""

import pytest

from bindings.clients import ALL_PROTOCOLS
from support import message


@pytest.fixture(scope="module")
def sidecar(launch_shared):
    return launch_shared(ALL_PROTOCOLS)


def test_they_reach_the_agent(client, agent):
    options = {"metadata": {"locale": "fr-CA"}, "configuration": {"acceptedOutputModes": ["image/png"]}}
    [run] = agent.runs_of(client.call("SendMessage", message=message("hi"), **options)["task"])
    assert (run.a2a["requestMetadata"], run.a2a["acceptedOutputModes"]) == ({"locale": "fr-CA"}, ["image/png"])
