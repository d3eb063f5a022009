"""Strikes a deployment with seeded faults while callers use it, and checks the history.

For a long run, from the folder tests: ../.venvs/tests/bin/python -m faults.trial --faults 200 --seed 1
"""

import argparse
import contextlib
import dataclasses
import json
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ScriptedAgent, state, wait_until
from support.chain import Chain

from .buyers import Buyers, Market
from .callers import PATIENCE, Callers
from .checker import check
from .deployment import Deployment
from .history import History


def schedule(deployment, seed, count):
    """Yields rounds of up to three (fault, replica, seconds). Every kind comes once before any comes again."""
    choices, deck = random.Random(seed), []
    replicas = range(len(deployment.sidecars))
    while count:
        deck = deck or choices.sample(deployment.faults, len(deployment.faults))
        targets = choices.sample(replicas, min(choices.choice([2, 3]), len(replicas), len(deck), count))
        count -= len(targets)
        yield [(deck.pop(), target, choices.choice([0, 0.5, 1.5 * deployment.lease])) for target in targets]


def wait_for_service(history):
    before = len(history.acknowledged)
    wait_until(lambda: len(history.acknowledged) >= before + 8, "service to resume", PATIENCE)


def strike(deployment, history, seed, count):
    for faults in schedule(deployment, seed, count):
        wait_for_service(history)
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda each: each[0](*each[1:]), faults))
        history.faults += [fault.__name__ for fault, *_ in faults]


def record(store, directory, seed, faults=0, lease=2, spec=None, sabotage=None, chain=None):
    """Returns the History. `sabotage(deployment, callers)` runs after the faults. With a chain, buyers pay too."""
    history, market = History(), chain and Market(chain)
    spec = (spec or {}) | (market.spec() if market else {})
    with ScriptedAgent() as agent, Deployment(store, directory, agent, lease, spec) as deployment:
        callers = Callers(deployment.sidecars, agent, history, seed)
        buyers = market and Buyers(market, deployment.sidecars, agent, history, seed)
        with callers.calling(), buyers.buying() if buyers else contextlib.nullcontext():
            strike(deployment, history, seed, faults)
            if sabotage:
                sabotage(deployment, callers)
            wait_for_service(history)
        callers.wind_up()
        history.sales = buyers and buyers.wind_up()
        history.tasks = {task["id"]: task for task in callers.stored_tasks()}
        history.logs, history.agent_stops = deployment.logs(), deployment.agent_stops
        history.errors += [
            f"{each.log_file} shows a panic" for each in deployment.sidecars if "panicked at" in each.log_text()
        ]
    return history


def summary(history):
    def tally(values):
        counts = Counter(values)
        return f"{counts.total()} ({', '.join(f'{count} {name}' for name, count in sorted(counts.items()))})"

    return "\n".join(
        [
            f"faults: {tally(history.faults)}",
            f"tasks: {tally(map(state, history.tasks.values()))}",
            f"messages acknowledged: {len(dict(history.acknowledged))}, in {len(history.acknowledged)} replies",
            f"requests unanswered: {tally(history.unanswered)}",
            f"runs: {len(history.runs)}; contexts: {len(history.usable_contexts)}",
            f"streams: {len(history.streams)}, with {sum(len(each.items) for each in history.streams)} events",
            f"payments: {tally(entry['status'] for entry in history.sales.ledger) if history.sales else 'none'}",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["postgres", "sqlite"], default="postgres")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="a2a-faults-"))
    print(f"the sidecars' logs and the history go to {directory}", flush=True)
    with Chain() as chain:
        history = record(options.store, directory, options.seed, options.faults, chain=chain)
    (directory / "history.json").write_text(json.dumps(dataclasses.asdict(history), default=list))
    print(summary(history), flush=True)
    broken = check(history)
    for promise, evidence in broken.items():
        print(f"BROKEN: {promise}, {len(evidence)} times", *evidence[:10], sep="\n  ")
    print(f"promises broken: {len(broken)}")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
