"""`make bench`: the sidecar beside echo agents on the official SDKs, with a verdict for each target.

docs/performance.md has the method. Linux only.
"""

import argparse
import contextlib
import resource
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import rig
from chart import draw

from support.client import reply
from support.postgres import Postgres
from support.sidecar import ROOT, binary
from support.wait import wait_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seconds", type=float, default=3, help="of load on each server in each round")
parser.add_argument("--tasks", type=int, default=1_000_000, help="in the large store")
parser.add_argument("--chart", type=Path, help="writes the README's chart to this SVG file")
options = parser.parse_args()
rows = []


def say(text):
    print(text, file=sys.stderr, flush=True)


def spread(values, form="{:,.0f}"):
    median, least, most = (form.format(pick(values)) for pick in (statistics.median, min, max))
    return f"{median} ({least} to {most})"


def judge(measure, target, result, met):
    rows.append(f"| {measure} | {target} | {result} | {'met' if met else 'MISSED'} |")
    say(rows[-1])


def at_most(measure, value, limit, unit):
    judge(measure, f"≤ {limit:g}{unit}", f"{value:.1f}{unit}", value <= limit)


def faster(measure, ours, theirs, least):
    """Each ratio is of two runs in the same round."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    judge(measure, f"≥ {least:g}x", spread(ratios, "{:.2f}x"), statistics.median(ratios) >= least)


def fill(large):
    """Stores the tasks through real sends, timing a page of ListTasks on the way."""
    client, whole, newest, by_state = large.client(), [], [], []
    for count in (10_000, options.tasks - 10_000):
        rig.load(large.port, requests=count)
        since = client.list(pageSize=100)["tasks"][-1]["status"]["timestamp"]
        whole.append(rig.median_ms(client.list, 21))
        newest.append(rig.median_ms(lambda since=since: client.list(statusTimestampAfter=since), 21))
        by_state.append(rig.median_ms(lambda: client.list(status="TASK_STATE_WORKING"), 21))
    assert client.list()["totalSize"] == options.tasks
    for measure, (few, many) in {
        f"A ListTasks page at {options.tasks:,} tasks, against 10,000": whole,
        "The same, filtered so that totalSize counts about 100": newest,
        "The same, filtered to a state that no task has": by_state,
    }.items():
        judge(measure, "≤ 2x", f"{many / few:.1f}x: {many:.1f} ms against {few:.1f} ms", many <= 2 * few)
    at_most(f"RSS after {options.tasks:,} tasks", rig.rss_mib(large), 40, " MiB")
    starts = [rig.start_to_ready_ms(large) for _ in range(5)]
    at_most(f"Start to ready with {options.tasks:,} tasks", statistics.median(starts), 200, " ms")


def race(directory, agent, large, postgres):
    """Every round starts each server afresh, apart from the one with the large store."""
    rates = defaultdict(list)
    for number in range(options.rounds):
        say(f"round {number + 1} of {options.rounds}")
        with contextlib.ExitStack() as stack:
            here = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=directory)))
            start = stack.enter_context
            ports = {
                "Sidecar, SQLite": start(rig.sidecar(here / "sqlite", agent)).port,
                "Sidecar, SQLite, large store": large.port,
                "Sidecar, PostgreSQL": start(rig.sidecar(here / "pg", agent, **postgres.database().options())).port,
                "Rust SDK, in memory": start(rig.rust_sdk()),
                "JS SDK, in memory": start(rig.js_sdk()),
                "Python SDK, SQLite": start(rig.python_sdk(here)),
            }
            for name, port in list(ports.items())[:: -1 if number % 2 else 1]:
                rig.load(port, connections=4, seconds=0.5)
                rates[name].append(rig.load(port, seconds=options.seconds)["rate"])
            for name in ("Sidecar, SQLite", "Rust SDK, in memory"):
                rates[f"GetTask: {name}"].append(rig.load(ports[name], seconds=options.seconds, read=10_000)["rate"])
            # A historyLength takes the read past the cache of finished tasks.
            stored = rig.load(ports["Sidecar, SQLite"], seconds=options.seconds, read=10_000, history_length=100)
            rates["GetTask: Sidecar, SQLite, not cached"].append(stored["rate"])
    ours = rates["Sidecar, SQLite"]
    faster("SendMessage, against the in-memory Rust SDK", ours, rates["Rust SDK, in memory"], 0.35)
    faster("SendMessage, against the in-memory JS SDK", ours, rates["JS SDK, in memory"], 2)
    faster("SendMessage, against the Python SDK on SQLite", ours, rates["Python SDK, SQLite"], 100)
    faster(f"With {options.tasks:,} tasks, against an empty store", rates["Sidecar, SQLite, large store"], ours, 0.8)
    faster("On PostgreSQL, against the JS SDK", rates["Sidecar, PostgreSQL"], rates["JS SDK, in memory"], 0.5)
    reads = rates["GetTask: Sidecar, SQLite"], rates["GetTask: Rust SDK, in memory"]
    faster("GetTask, against the Rust SDK", *reads, 1)
    return rates


def streams(server):
    client = server.client()
    tasks = [client.start("hold") for _ in range(100)]
    before = rig.rss_mib(server)
    with rig.subscriptions(server, tasks, 10_000):
        held = rig.rss_mib(server) - before
    wait_until(lambda: server.metrics()["a2a_streams"] == 0)
    # The sidecar gives memory back every two seconds.
    time.sleep(5)
    at_most("Each of 10,000 open streams", held * 1024 / 10_000, 20, " KiB")
    at_most("Of that, still held after they close", (rig.rss_mib(server) - before) / held * 100, 10, "%")


def growth(directory, agent):
    for name, spec in {"whole": {}, "streamed": {"streamTokens": True}}.items():
        with rig.sidecar(directory / name, agent, spec) as server:
            client = server.client()

            def send(count, client=client):
                assert reply(client.send(f"deltas {count}")) == "word " * count

            few, many = (rig.median_ms(lambda count=count: send(count), 9) for count in (10_000, 100_000))
            at_most(f"Time for 100,000 deltas against 10,000, {name}", many / few, 12, "x")
    with rig.sidecar(directory / "turns", agent) as server:
        client, task, sizes = server.client(), None, []
        for turns in (100, 900):
            for _ in range(turns):
                task = client.send("hello", context=task)
            sizes.append(rig.stored_bytes(server))
        at_most("Bytes stored for 1,000 turns against 100", sizes[1] / sizes[0], 10.5, "x")


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
# Not the system's temporary folder, which may be in memory.
with tempfile.TemporaryDirectory(dir=ROOT / "target") as name, rig.serving(rig.TOOLS, "agent", "PORT") as agent:
    directory = Path(name)
    sync = rig.sync_ms(directory)
    with rig.sidecar(directory / "idle", agent) as server:
        at_most("RSS, idle", rig.rss_mib(server), 12, " MiB")
        latency = rig.load(server.port, connections=1, seconds=options.seconds)["median_ms"]
        result = f"{latency:.2f} ms, the agent's time included"
        judge(
            "Latency on one connection", f"≤ two syncs + 1 ms = {2 * sync + 1:.2f} ms", result, latency <= 2 * sync + 1
        )
        streams(server)
    growth(directory, agent)
    files = [binary("a2a-sidecar"), Path("/etc/ssl/certs/ca-certificates.crt"), ROOT / "LICENSE"]
    at_most("The image's files", sum(file.stat().st_size for file in files) / 1e6, 20, " MB")
    with rig.sidecar(directory / "large", agent) as large, Postgres(fsync="on") as postgres:
        say(f"storing {options.tasks:,} tasks")
        fill(large)
        rates = race(directory, agent, large, postgres)

print(f"Disk sync: {sync:.2f} ms\n\n| Server | Requests a second: median (range) |\n|---|---|")
print(*(f"| {name} | {spread(values)} |" for name, values in rates.items()), sep="\n")
print("\n| Measure | Target | Result | Verdict |\n|---|---|---|---|", *rows, sep="\n")
if options.chart:
    shown = {name: statistics.median(values) for name, values in rates.items() if not name.startswith("GetTask")}
    options.chart.write_text(draw("Blocking SendMessage, requests a second", shown, highlight="Sidecar"))
