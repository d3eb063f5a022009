"""Stores that other versions of the sidecar wrote."""

import contextlib
import json
import re
import sqlite3

import pytest

from storage.formats.make import FOLDER, SPEC
from storage.stores import sql
from support import Response, Server, reply, state, status_text, wait_until
from support.client import without_outcome


@pytest.fixture
def receiver():
    with Server(lambda request: Response()) as receiver:
        yield receiver


def fixture_text(file, receiver):
    """With its webhook pointed at this receiver."""
    return re.sub(r"http://127\.0\.0\.1:\d+", receiver.url, (FOLDER / file).read_text())


def restore(launch_on, name, receiver):
    """A sidecar on a copy of this store, not started yet."""
    store, dump = name.partition("-")[2], fixture_text(f"{name}.sql", receiver)
    sidecar = launch_on(store, SPEC | {"egress": {"allowedHosts": ["127.0.0.1"]}}, start=False)
    if store == "postgres":
        sidecar.database.sql(dump)
    else:
        sidecar.data_dir.mkdir()
        with contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db")) as file:
            file.executescript(dump)
    return sidecar


def told_of(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def test_a_store_of_format_1_opens_and_its_tasks_go_on(launch_on, agent, store, receiver):
    sidecar = restore(launch_on, f"1-{store}", receiver)
    finished = "SELECT id, version, body FROM a2a_tasks WHERE state IN (3, 4, 5) AND work = 0 ORDER BY id"
    before = sql(sidecar, finished)
    sidecar.start()
    wait_until(lambda: sidecar.logs(message="the store is upgraded"), "the upgrade")
    assert set(before) <= set(sql(sidecar, finished)), "a finished task was rewritten"
    assert sql(sidecar, "SELECT id FROM a2a_tasks WHERE due IS NOT NULL AND body LIKE '%prompts%'") == []
    check_tasks_go_on(sidecar, told_of(f"1-{store}"), agent, receiver)


def test_an_export_of_format_1_imports_and_its_tasks_go_on(launch_on, agent, store, receiver):
    sidecar = launch_on(store, SPEC | {"egress": {"allowedHosts": ["127.0.0.1"]}}, start=False)
    sidecar.run("import", input=fixture_text("1-sqlite.jsonl", receiver), check=True)
    check_tasks_go_on(sidecar.start(), told_of("1-sqlite"), agent, receiver)


def test_a_sigkill_in_mid_migration_loses_nothing(launch_on, agent, store, receiver):
    sidecar, waiting = restore(launch_on, f"1-{store}", receiver), told_of(f"1-{store}")["half answered"]
    copies, padding = 400, "x" * 30_000
    numbers = f"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies}) SELECT i FROM n) n"
    task_id, context_id = waiting["id"], waiting["contextId"]
    body = "REPLACE(REPLACE(body, id, id || i), context, context || i)"
    # The first prompt has its answer, so the padding is in no status.
    body = f"REPLACE({body}, 'Which city?', 'Which city? {padding}')"
    sql(
        sidecar,
        f"""INSERT INTO a2a_tasks SELECT agent, id || i, owner, context || i, ordinal, version, state, updated, work,
            home, lease, due, unpaid, {body} FROM a2a_tasks, {numbers} WHERE id = '{task_id}'""",
    )
    events = f"REPLACE(REPLACE(events, task, task || i), '{context_id}', '{context_id}' || i)"
    sql(
        sidecar,
        f"""INSERT INTO a2a_log SELECT agent, task || i, version, content, NULL, NULL, notes, {events}
            FROM a2a_log, {numbers} WHERE task = '{task_id}'""",
    )

    def left():
        return int(sql(sidecar, f"SELECT COUNT(*) FROM a2a_tasks WHERE LENGTH(body) > {len(padding)}")[0])

    kills = 0
    while before := left():
        sidecar.spawn()
        wait_until(lambda before=before: left() < before, "a batch to be converted")
        sidecar.kill()
        kills += left() > 0
        if kills == 3:
            break
    assert kills, "the migration was never caught midway"
    alice = sidecar.start().client()
    wait_until(lambda: left() == 0, "the rest to be converted")
    whole = "SELECT COUNT(DISTINCT task) FROM a2a_log WHERE hidden LIKE '%Which city? xxx%Book it?%'"
    assert sql(sidecar, whole) == [str(copies)]
    for number in range(1, copies + 1, 57):
        [run] = agent.runs_of(alice.send("yes", task={"id": f"{task_id}{number}"}))
        assert run.answers[0] == "Rome"


def check_tasks_go_on(sidecar, tasks, agent, receiver):
    alice = sidecar.client()
    assert sidecar.failure(alice.wait(tasks.pop("working"), "FAILED"))["code"] == "TURN_LOST"
    assert reply(alice.wait(tasks.pop("submitted"), "COMPLETED")) == "echo: later"
    assert {name: without_outcome(alice.get(task)) for name, task in tasks.items()} == tasks
    assert sidecar.client("bob").list()["totalSize"] == 0

    # The fixtures are used more than once, and their tasks keep their ids.
    agent.runs.clear()
    first = tasks["completed"]
    assert without_outcome(alice.send(*first["history"][0]["parts"], messageId="kept")) == first
    [run] = agent.runs_of(alice.send("three", context=first))
    assert [each["content"] for each in run.messages][2:] == ["two", "echo: two", "three"]

    assert "Book it?" in status_text(tasks["half answered"])
    [run] = agent.runs_of(alice.send("yes", task=tasks["half answered"]))
    assert run.answers[0] == "Rome"

    [entry] = json.loads(sidecar.run("ledger", "--format", "json").stdout)
    assert (entry["taskId"], entry["status"]) == (tasks["paid"]["id"], "paid")
    webhook = alice.call("GetTaskPushNotificationConfig", {"taskId": tasks["signing in"]["id"], "id": "kept"})
    assert webhook["url"].startswith("http://127.0.0.1:")
    alice.cancel(tasks["signing in"])
    [posted] = wait_until(lambda: [each for each in receiver.requests if b"CANCELED" in each.body], "the webhook")
    assert (state(posted.json["statusUpdate"]), posted.headers["a2a-notification-token"]) == ("CANCELED", "a-token")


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


def test_an_agent_of_a_newer_format_is_refused_and_its_neighbours_serve(launch, database):
    newer = launch(**database.options(name="newer"))
    newer.stop()
    database.sql("UPDATE a2a_schema SET version = 99; UPDATE a2a_agents SET format = 99")
    check_refused(newer)
    assert reply(launch(**database.options(name="neighbour")).client().send("hi")) == "echo: hi"


def check_refused(sidecar):
    for subcommand in [(), ("export",), ("import",)]:
        done = sidecar.run(*subcommand, input='{"format":1}\n{"end":0}\n')
        assert done.returncode == 1 and "format 99" in done.stderr
