"""Peak memory of a sidecar with default limits, under 200 simultaneous 30 MB bodies and as many reads of large tasks.

Usage: PYTHONPATH=tests .venvs/tests/bin/python tests/edge/bench_memory.py [--cgroup DIR] [--running N] [--reads N]
With --cgroup, the sidecar is moved into that memory cgroup, whose limit is yours to set.
"""

import argparse
import collections
import contextlib
import http.client
import itertools
import json
import re
import select
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edge.wire import call, connect, head, read_response, request, send_call
from support import API_KEYS, Gate, ScriptedAgent, Sidecar, wait_until

CALLERS = 200
FILE = b"A" * 30_000_000
PATIENCE = 600


def upload(sidecar, word, caller):
    before, after = send_call(word, {"raw": "FILE"}).split(b"FILE")
    with connect(sidecar) as connection:
        connection.settimeout(PATIENCE)
        # A refusal can be there to read even if the sidecar stopped listening to the rest.
        with contextlib.suppress(ConnectionError):
            for piece in [
                head(f"Content-Length: {len(before) + len(FILE) + len(after)}", caller=caller),
                before,
                FILE,
                after,
            ]:
                connection.sendall(piece)
        try:
            response = read_response(connection)
        except ConnectionError:
            return "reset", None
    return response.status, json.loads(response.text).get("result", {}).get("task")


def read(sidecar, tasks, count):
    """Asks for 200 large tasks at once, and reads the first `count` replies. The other callers never read."""
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(connect(sidecar)) for _ in range(CALLERS)]
        for connection, task in zip(waiting, itertools.cycle(tasks)):
            connection.settimeout(PATIENCE)
            connection.sendall(request(call("GetTask", id=task["id"])))
        for _ in range(count):
            connection = select.select(waiting, [], [], PATIENCE)[0][0]
            waiting.remove(connection)
            try:
                assert len(read_response(connection).text) > len(FILE)
                yield "read whole"
            except http.client.IncompleteRead:
                yield "read cut"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cgroup", type=Path)
    parser.add_argument("--running", type=int, default=20, help="large tasks whose turns are kept running")
    parser.add_argument("--reads", type=int, default=CALLERS, help="replies that are read to their end")
    options = parser.parse_args()
    with ScriptedAgent() as agent, tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(CALLERS) as pool:
        gate, running = Gate(), threading.Semaphore(0)

        def echo_and_hold(run):
            """As LangGraph does, sends the caller's message back, and then takes its time."""
            yield {"type": "MESSAGES_SNAPSHOT", "messages": run.messages}
            run.request.body = run.input["messages"] = run.messages = run.content = None
            running.release()
            yield from [gate, "done"]

        word, sidecar = agent.script(echo_and_hold), Sidecar(directory, agent_port=agent.port).start()

        def report(phase, outcomes):
            counts = dict(collections.Counter(outcomes))
            assert sidecar.process.poll() is None, f"the sidecar died in: {phase}"
            status = Path(f"/proc/{sidecar.process.pid}/status").read_text()
            peak, now = (int(re.search(rf"{field}:\s*(\d+)", status)[1]) // 1024 for field in ["VmHWM", "VmRSS"])
            print(f"{phase}: {counts}; resident {now} MiB, peak so far {peak} MiB", flush=True)

        def uploads():
            return [pool.submit(upload, sidecar, word, list(API_KEYS)[number % 2]) for number in range(CALLERS)]

        try:
            if options.cgroup:
                (options.cgroup / "cgroup.procs").write_text(str(sidecar.process.pid))
            report("idle", [])
            # Anything that a running turn keeps adds up here.
            tasks = []
            while len(tasks) < options.running:
                tasks += filter(None, [upload(sidecar, word, "alice")[1]])
            for _ in tasks:
                assert running.acquire(timeout=PATIENCE)
            report("large turns still running", [200] * len(tasks))
            sent = uploads()
            served = list(read(sidecar, tasks, options.reads))
            report("200 bodies and 200 reads", served + [each.result()[0] for each in sent])
            gate.open()
            alice = sidecar.client()
            wait_until(
                lambda: not alice.list(status="TASK_STATE_WORKING", historyLength=0)["totalSize"], timeout=PATIENCE
            )
            report("afterwards", [alice.send("hi")["status"]["state"]])
        finally:
            sidecar.close()


if __name__ == "__main__":
    main()
