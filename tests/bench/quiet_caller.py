"""Times a quiet caller alone, and then beside each abusive one, on both stores and in the default memory limit.

Fails if the quiet caller loses a task, waits longer than one turn for a slot, or is otherwise slowed past the target.
"""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from support import message, state, wait_until
from support.cgroup import resident_mib
from support.crowd import MB, BulkAgent, Caller, limited_sidecar
from support.postgres import Postgres

TARGET = 5
# The backlog's turns, and what the sidecar may add to one between its end and the next one's start.
TURN_SECONDS, HANDOVER_SECONDS = 1, 0.1
PAUSE_SECONDS, ALONE_SECONDS, WARM_UP_SECONDS = 0.03, 1.5, 3
UPLOAD = b"A" * 30 * MB


def submit(port, count, **steps):
    with ThreadPoolExecutor(16) as pool:
        callers = [Caller(port, "alice") for _ in range(16)]
        list(pool.map(lambda caller: [caller.send(**steps) for _ in range(count // 16)], callers))


# Each prepares what it needs, and returns a number of connections and what each of them does in a loop.
def backlog(port):
    submit(port, 5000, wait=False, sleep=TURN_SECONDS)
    return 1, lambda caller: caller.send(wait=False, sleep=TURN_SECONDS)


def large_replies(_):
    return 128, lambda caller: caller.send(text=2 * MB)


def uploads(_):
    return 8, lambda caller: caller.send(upload=UPLOAD)


def lists(port):
    submit(port, 5000)
    return 20, lambda caller: caller.skim("ListTasks", {"pageSize": 100})


def stalled_reads(port):
    task = Caller(port, "alice").send(text=10 * MB)

    def stall(caller):
        caller.ask("GetTask", {"id": task["id"]})
        time.sleep(5)
        caller.close()

    return 100, stall


def wrong_keys(_):
    def guess(caller):
        caller.headers["X-API-Key"] = os.urandom(16).hex()
        assert caller.skim("GetTask", {"id": "any"})[0] in (401, 429)

    return 32, guess


ABUSES = {abuse.__name__: abuse for abuse in [backlog, large_replies, uploads, lists, stalled_reads, wrong_keys]}


def abuse(name, port, ready, calls, seconds):
    # A real caller has their own machine, and takes no CPU time from the sidecar.
    os.nice(19)
    connections, step = ABUSES[name](port)

    def loop(caller):
        while True:
            try:
                step(caller)
            except (OSError, http.client.HTTPException):
                caller.close()
            calls.value += 1

    threading.excepthook = lambda failure: (print(repr(failure.exc_value), file=sys.stderr), os._exit(1))
    for _ in range(connections):
        threading.Thread(target=loop, args=[Caller(port, "alice")], daemon=True).start()
    ready.set()
    time.sleep(seconds)


@dataclass
class Sample:
    completed: bool
    slot_seconds: float = 0
    other_seconds: float = 0


def quiet_send(bob):
    began = time.perf_counter()
    text = bob.ask("SendStreamingMessage", {"message": message("hi")}).http.getresponse().read().decode()
    seconds = time.perf_counter() - began
    results = [json.loads(line[5:]).get("result", {}) for line in text.splitlines() if line.startswith("data:")]
    updates = [update for result in results if (update := result.get("task") or result.get("statusUpdate"))]
    times = {state(update): datetime.fromisoformat(update["status"]["timestamp"]) for update in reversed(updates)}
    if "COMPLETED" not in times:
        return Sample(completed=False)
    slot = (times["WORKING"] - times["SUBMITTED"]).total_seconds()
    return Sample(True, slot, seconds - slot)


def quiet_sends(bob, seconds):
    samples, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        samples.append(quiet_send(bob))
        time.sleep(PAUSE_SECONDS)
    return samples


def median_ms(samples):
    return 1000 * statistics.median(sample.other_seconds for sample in samples if sample.completed)


def measure(name, store, sidecar, seconds):
    """Prints one row, and says whether it meets the targets."""
    bob, ready, calls = Caller(sidecar.port, "bob"), multiprocessing.Event(), multiprocessing.Value("q", 0, lock=False)
    alone = quiet_sends(bob, ALONE_SECONDS)
    alice = multiprocessing.Process(target=abuse, args=[name, sidecar.port, ready, calls, seconds + 120], daemon=True)
    alice.start()
    try:
        assert ready.wait(300), "the abusive caller did not start"
        warm_up, beside = quiet_sends(bob, WARM_UP_SECONDS), quiet_sends(bob, seconds)
        assert alice.is_alive(), f"the abusive caller stopped with {alice.exitcode}"
        # Paced uploads can all be under way still. They end once the quiet caller stops.
        wait_until(lambda: calls.value, "the abusive caller to finish a call")
    finally:
        alice.kill()
    lost = sum(not sample.completed for sample in warm_up + beside)
    slot, ratio = max(sample.slot_seconds for sample in warm_up + beside), median_ms(beside) / median_ms(alone)
    met = not lost and slot <= TURN_SECONDS + HANDOVER_SECONDS and ratio <= TARGET
    cells = [
        name.replace("_", " ").capitalize(),
        store,
        f"{calls.value:,}",
        f"{lost} of {len(warm_up + beside)}",
        f"{slot:.2f} s",
        f"{ratio:.1f} times: {median_ms(beside):.1f} ms against {median_ms(alone):.1f}",
        f"{resident_mib(sidecar.process, 'VmHWM'):.0f} MiB",
        "Met" if met else "Missed",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ABUSES, default=ABUSES)
    parser.add_argument("--stores", nargs="+", choices=["SQLite", "PostgreSQL"], default=["SQLite", "PostgreSQL"])
    parser.add_argument("--seconds", type=float, default=6, help="for which the quiet caller is timed beside each")
    options, met = parser.parse_args(), []
    print("| Beside | Store | Its calls | Tasks lost | Longest wait for a slot | Median | Peak memory | Verdict |")
    print("|---" * 8 + "|")
    for store in options.stores:
        for name in options.only:
            with contextlib.ExitStack() as stack:
                directory, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
                if store == "PostgreSQL":
                    settings = stack.enter_context(Postgres(fsync="on", shared_buffers="128MB")).database().options()
                agent = stack.enter_context(contextlib.closing(BulkAgent(directory).start()))
                sidecar = stack.enter_context(limited_sidecar(directory, agent, **settings))
                met.append(measure(name, store, sidecar, options.seconds))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
