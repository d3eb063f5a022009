"""Times an event on its way from the agent beside one replica to a subscriber on another.

Run it with `make bench`. The time includes the commit, which PostgreSQL syncs to disk. A subscriber on the
agent's own replica is timed in the same run, for comparison. Fails if the other replica's p99 reaches 25 ms.
"""

import contextlib
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import TIMEOUT, Gate, ScriptedAgent, Sidecar, events, status_text
from support.postgres import Postgres

WARM_UP, EVENTS, TARGET_MS = 50, 1000, 25


def measure(agent, runner, subscriber):
    """Milliseconds for each event. The agent sends the next once the last has arrived."""
    gate, arrived, sent, latencies = Gate(), threading.Semaphore(0), {}, []

    def script(run):
        yield gate
        for number in range(WARM_UP + EVENTS):
            time.sleep(0.005)
            sent[f"Running tool-{number}"] = time.perf_counter()
            yield events.tool_call(events.new_id(), f"tool-{number}")
            arrived.acquire(timeout=TIMEOUT)
        yield "done"

    with subscriber.subscribe(runner.start(agent.script(script))) as stream:
        gate.open()
        for event in stream:
            if "statusUpdate" in event and (began := sent.get(status_text(event["statusUpdate"]))):
                latencies.append((time.perf_counter() - began) * 1000)
                arrived.release()
    assert len(latencies) == WARM_UP + EVENTS, f"only {len(latencies)} events arrived"
    return latencies[WARM_UP:]


def report(name, latencies):
    percentiles = statistics.quantiles(latencies, n=100)
    print(f"{name:14} p50 {percentiles[49]:5.1f} ms, p99 {percentiles[98]:5.1f} ms, over {len(latencies)} events")
    return percentiles[98]


with contextlib.ExitStack() as stack:
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    agent, database = stack.enter_context(ScriptedAgent()), stack.enter_context(Postgres(fsync="on")).database()
    sidecars = [Sidecar(directory / name, agent_port=agent.port, **database.options()) for name in ("home", "away")]
    home, away = (stack.enter_context(contextlib.closing(each)).start().client() for each in sidecars)
    same = report("same replica", measure(agent, home, home))
    other = report("other replica", measure(agent, home, away))
print(f"p99, other over same: {other / same:.2f}")
print(f"{'PASS' if other < TARGET_MS else 'FAIL'}: the target is a p99 under {TARGET_MS} ms across replicas")
sys.exit(other >= TARGET_MS)
