"""SQLite on a small volume: it keeps a reserve, frees itself, and bounds its write-ahead log."""

import contextlib
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from storage.formats.make import FOLDER, SPEC
from storage.stores import sql
from support import TIMEOUT, RpcError, events, reply, state, wait_until
from support.client import without_outcome
from support.volume import MIB

LARGE = "x" * 300_000


def fill(client, agent):
    """Sends until that is refused, and returns the refusal."""
    script = agent.does("ok")
    with pytest.raises(RpcError) as refusal:
        for _ in range(1_000):
            client.send(f"{script} {LARGE}", configuration={"historyLength": 0})
            agent.runs.pop()
    return refusal.value


def level(sidecar):
    return (sidecar.admin("/status").json()["store"] or {}).get("level")


def log_size(sidecar):
    return (sidecar.data_dir / "tasks.db-wal").stat().st_size


def restart_with_retention(sidecar, retention):
    sidecar.spec["contexts"] = {"retention": retention}
    sidecar.write_manifest()
    sidecar.restart()


def test_the_heaviest_caller_is_refused_first_and_work_that_has_begun_always_ends(launch, agent, volume):
    keys = {f"caller{number}": f"key-of-caller-{number}-0123456789abcdef" for number in range(50)}
    auth = [{"apiKey": {"secretName": "keys"}}, {"apiKey": {"secretName": "more"}}]
    sidecar = volume.hold(launch({"auth": auth}, secrets={"more": keys}, start=False)).start()
    alice, bob = sidecar.client(), sidecar.client("bob")
    text, gate = agent.holds("y" * 500_000)
    running, asking, unwanted = alice.start(text), *(alice.send(agent.pauses(events.approval("Sure?"))) for _ in "ab")

    refusal = fill(alice, agent)
    assert refusal.response.status_code == 429 and "your share" in refusal.message
    assert reply(bob.send("hi")) == "echo: hi"
    wait_until(lambda: level(sidecar) == "nearlyFull", "the status to say so")

    for key in keys.values():
        refusal = fill(sidecar.client(None, headers={"X-API-Key": key}), agent)
        if refusal.response.status_code == 503:
            break
    assert "volume is full" in refusal.message and volume.free > 2 * MIB
    gate.open()
    assert len(reply(alice.wait(running, "COMPLETED"))) == 500_000
    assert state(alice.send("yes", task=asking)) == "COMPLETED" and state(alice.cancel(unwanted)) == "CANCELED"
    metrics = sidecar.metrics()
    assert metrics["a2a_store_free_bytes"] < metrics["a2a_store_capacity_bytes"] / 4 < metrics["a2a_store_size_bytes"]
    assert metrics['a2a_tasks_refused_total{limit="share"}'] and metrics['a2a_tasks_refused_total{limit="full"}']

    restart_with_retention(sidecar, "1s")
    wait_until(lambda: level(sidecar) == "ok", "retention to free the volume")
    assert state(alice.send(LARGE)) == "COMPLETED"


def test_output_that_does_not_fit_waits_and_can_be_cancelled(launch, agent, volume):
    sidecar = volume.hold(launch(start=False)).start()
    alice, bob, (text, gate) = sidecar.client(), sidecar.client("bob"), agent.holds("y" * 4_000_000)
    kept, unwanted = alice.start(text), bob.start(text)
    gate.wait_reached(2)
    with volume.filled():
        wait_until(lambda: level(sidecar) == "full", "the status to say so")
        gate.open()
        wait_until(lambda: sidecar.metrics()["a2a_store_errors_total"] >= 2, "the replies to find no room")
        assert state(bob.cancel(unwanted)) == "CANCELED"
        wait_until(lambda: sidecar.metrics()["a2a_turns"] == 1, "the cancelled turn to end")
    assert len(reply(alice.wait(kept, "COMPLETED"))) == 4_000_000


def test_retention_frees_a_volume_that_another_file_has_filled(launch, agent, volume):
    sidecar = volume.hold(launch(start=False)).start()
    tasks = [sidecar.client().send(f"{agent.does('ok')} {LARGE}") for _ in range(8)]
    with volume.filled():
        restart_with_retention(sidecar, "1s")
        wait_until(lambda: sidecar.metrics()["a2a_contexts_expired_total"] == len(tasks), "retention")
    assert sql(sidecar, "PRAGMA integrity_check") == ["ok"]


@pytest.mark.parametrize("killed", [False, True], ids=["at once", "killed midway"])
def test_a_store_that_was_left_full_recovers_by_itself(launch, volume, killed):
    sidecar = volume.hold(launch(SPEC, start=False))
    told = json.loads((FOLDER / "1-sqlite.json").read_text())
    sidecar.data_dir.mkdir()
    arguments = [sidecar.data_dir / "tasks.db", FOLDER / "1-sqlite.sql", told["completed"]["id"]]
    copies = int(subprocess.check_output([sys.executable, FOLDER.parent / "wedge.py", *arguments], timeout=4 * TIMEOUT))
    assert volume.free < 64 * 1024 and log_size(sidecar) > 8 * MIB

    if killed:
        moving, size = sidecar.data_dir / "tasks.db-moving", log_size(sidecar)
        sidecar.spawn()
        wait_until(lambda: moving.exists() and moving.stat().st_size < size - 100_000, "the move to begin")
        sidecar.kill()
        assert moving.exists()
    alice = sidecar.start().client()
    assert sql(sidecar, "PRAGMA integrity_check") == ["ok"]
    assert sql(sidecar, "SELECT COUNT(*) FROM a2a_tasks WHERE owner = 'hog'") == [str(copies)]
    assert without_outcome(alice.get(told["completed"])) == told["completed"]

    restart_with_retention(sidecar, "4s")
    wait_until(lambda: level(sidecar) == "ok", "retention to free the volume")
    assert reply(sidecar.client("bob").send("hi")) == "echo: hi"


def test_an_export_that_is_not_read_does_not_hold_the_log(launch, volume):
    sidecar = volume.hold(launch(start=False)).start()
    alice = sidecar.client()
    before = [alice.send(f"{number} {'x' * 2_000}") for number in range(150)]
    with subprocess.Popen(sidecar.command("export"), stdout=subprocess.PIPE) as export:
        first = export.stdout.readline()
        for _ in range(200):
            assert state(alice.send("hi")) == "COMPLETED" and log_size(sidecar) < 6 * MIB
        rest = export.stdout.read()
    assert export.returncode == 0
    copy = launch()
    copy.run("import", input=(first + rest).decode(), check=True)
    assert copy.client().list()["totalSize"] == len(before)
    assert copy.client().get(before[-1]) == before[-1]


def test_reads_that_overlap_do_not_hold_the_log(launch, volume):
    sidecar = volume.hold(launch(start=False)).start()
    alice, sending = sidecar.client(), True

    def read_in_relays():
        """Each read begins before the last has ended, so the log is never without one."""
        files = [sqlite3.connect(sidecar.data_dir / "tasks.db", isolation_level=None) for _ in range(2)]
        with contextlib.closing(files[0]), contextlib.closing(files[1]):
            while sending:
                files[0].execute("BEGIN").execute("SELECT COUNT(*) FROM a2a_log").fetchall()
                files[1].rollback()
                files.reverse()

    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_in_relays)
        try:
            for _ in range(200):
                assert state(alice.send("hi")) == "COMPLETED" and log_size(sidecar) < 8 * MIB
        finally:
            sending = False
        reading.result()
