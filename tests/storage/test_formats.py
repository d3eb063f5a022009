"""Stores that other versions of the sidecar wrote."""

import contextlib
import json
import sqlite3

import pytest

from storage.formats.make import FOLDER, SPEC
from support import reply, status_text


def load(launch_on, name):
    store, dump = name.partition("-")[2], (FOLDER / f"{name}.sql").read_text()
    sidecar = launch_on(store, SPEC, start=False)
    if store == "postgres":
        sidecar.database.sql(dump)
    else:
        sidecar.data_dir.mkdir()
        with contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db")) as file:
            file.executescript(dump)
    return sidecar.start()


@pytest.mark.parametrize("name", ["1-sqlite", "1-postgres"])
def test_a_store_of_each_format_opens_and_its_tasks_go_on(launch_on, agent, name):
    sidecar, tasks = load(launch_on, name), json.loads((FOLDER / f"{name}.json").read_text())
    alice = sidecar.client()
    assert sidecar.failure(alice.wait(tasks.pop("working"), "FAILED"))["code"] == "TURN_LOST"
    assert reply(alice.wait(tasks.pop("submitted"), "COMPLETED")) == "echo: later"
    assert {name: alice.get(task) for name, task in tasks.items()} == tasks
    assert sidecar.client("bob").list()["totalSize"] == 0

    first = tasks["completed"]
    assert alice.send(*first["history"][0]["parts"], messageId="kept") == first
    [run] = agent.runs_of(alice.send("three", context=first))
    assert [each["content"] for each in run.messages][2:] == ["two", "echo: two", "three"]

    assert "Book it?" in status_text(tasks["half answered"])
    [run] = agent.runs_of(alice.send("yes", task=tasks["half answered"]))
    assert run.answers[0] == "Rome"

    [entry] = json.loads(sidecar.run("ledger", "--format", "json").stdout)
    assert (entry["taskId"], entry["status"]) == (tasks["paid"]["id"], "paid")
    webhook = alice.call("GetTaskPushNotificationConfig", {"taskId": tasks["signing in"]["id"], "id": "kept"})
    assert webhook["url"].startswith("http://127.0.0.1:")


def test_a_newer_sqlite_store_is_refused_untouched(launch):
    sidecar = launch()
    sidecar.client().send("hi")
    with contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db")) as newer:
        newer.execute("PRAGMA user_version = 99")
    sidecar.kill()

    def contents():
        return [(sidecar.data_dir / name).read_bytes() for name in ("tasks.db", "tasks.db-wal")]

    before = contents()
    check_refused(sidecar)
    assert contents() == before


def test_a_newer_postgres_store_is_refused_untouched(launch, database):
    sidecar = launch(**database.options())
    sidecar.client().send("hi")
    sidecar.stop()
    database.sql("UPDATE a2a_format SET version = 99")
    before = database.dump()
    check_refused(launch(**database.options(name="newcomer"), start=False))
    assert database.dump() == before


def check_refused(sidecar):
    for subcommand in [(), ("export",), ("import",)]:
        done = sidecar.run(*subcommand, input='{"format":1}\n{"end":0}\n')
        assert done.returncode == 1 and "format 99" in done.stderr
