"""An exception in a real FastAPI agent fails no task but its own."""

import pytest

from support import state
from support.process import SERVERS, AgentProcess

ROUNDS = 15


@pytest.mark.parametrize(("bug", "outcome"), [("raise now", "FAILED"), ("raise later", "COMPLETED")])
def test_the_next_task_completes_and_runs_once(launch, tmp_path, bug, outcome):
    with AgentProcess(tmp_path, SERVERS / "raising.py") as process:
        sidecar = launch(agent_port=process.port)
        alice, bob = sidecar.client("alice"), sidecar.client("bob")
        states = [(state(alice.send(bug)), state(bob.send("good"))) for _ in range(ROUNDS)]
        assert states == [(outcome, "COMPLETED")] * ROUNDS
        assert (process.count(bug), process.count("good")) == (ROUNDS, ROUNDS)
