"""Writes the fixtures of the current format: a dump of each database, an export, and what callers were told.

Run it once for each new format, from the folder tests: ../.venvs/tests/bin/python -m storage.formats.make
The fixtures of a released format are never made again.
"""

import contextlib
import json
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

from support import Response, ScriptedAgent, Server, Sidecar, events
from support.chain import ACTIVATE, Chain, new_address
from support.postgres import Postgres

FOLDER = Path(__file__).parent
# Nothing in a fixture may expire.
SPEC = {
    "agent": {"inputTimeout": "36500d"},
    "contexts": {"retention": "36500d"},
    "pushNotifications": {"enabled": True},
}


def paid_task(sidecar, chain):
    alice = sidecar.client(headers=ACTIVATE)
    return alice.call("SendMessage", {"message": chain.payment(chain.payer(), alice.send("paid for"))})["task"]


def free_tasks(sidecar, agent, receiver):
    alice = sidecar.client()
    file = {"raw": "aGVsbG8=", "mediaType": "text/plain", "filename": "hello.txt"}
    tasks = {"completed": alice.send("quote ' crab 🦀", {"data": {"count": 42}}, file, messageId="kept")}
    tasks["second in its context"] = alice.send("two", context=tasks["completed"])
    tasks["failed"] = alice.send(agent.does(events.fail("broken")))
    tasks["canceled"] = alice.cancel(alice.send(agent.pauses(events.approval("Sure?"))))
    asking = alice.send(agent.pauses(events.question("Which city?"), events.approval("Book it?")))
    tasks["half answered"] = alice.send("Rome", task=asking)
    webhook = {"taskPushNotificationConfig": {"id": "kept", "url": receiver.url, "token": "a-token"}}
    tasks["signing in"] = alice.send(agent.pauses(events.sign_in("Sign in first.")), configuration=webhook)
    text, gate = agent.holds()
    tasks["working"] = alice.start(text)
    gate.wait_reached()
    tasks["submitted"] = alice.start("later")
    return {name: alice.get(task) for name, task in tasks.items()}


def fill(options, directory, agent, chain, receiver):
    """Runs a paid agent, then a free one, on one store. Returns the stopped sidecar, and its tasks by name."""
    spec = SPEC | {"agent": SPEC["agent"] | {"maxConcurrentTurns": 1}, "egress": {"allowedHosts": ["127.0.0.1"]}}
    paid = spec | {"payments": chain.payments(new_address())}
    with contextlib.closing(Sidecar(directory, agent_port=agent.port, **options(paid))) as sidecar:
        tasks = {"paid": paid_task(sidecar.start(), chain)}
        sidecar.stop()
    with contextlib.closing(Sidecar(directory, agent_port=agent.port, **options(spec))) as sidecar:
        return sidecar, tasks | free_tasks(sidecar.start(), agent, receiver)


def save(name, dump, tasks):
    if (FOLDER / f"{name}.sql").exists():
        sys.exit(f"{name}.sql exists already")
    (FOLDER / f"{name}.sql").write_text(dump.replace(f"{socket.gethostname()}/127.0.0.1", "pod/127.0.0.1"))
    (FOLDER / f"{name}.json").write_text(json.dumps(tasks, indent=1, ensure_ascii=False) + "\n")


def main():
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        parts = [stack.enter_context(each) for each in (ScriptedAgent(), Chain(), Server(lambda request: Response()))]

        sidecar, tasks = fill(lambda spec: {"spec": spec}, directory / "sqlite", *parts)
        file = stack.enter_context(contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db")))
        [version] = file.execute("PRAGMA user_version").fetchone()
        save(f"{version}-sqlite", "\n".join([*file.iterdump(), f"PRAGMA user_version = {version};\n"]), tasks)
        (FOLDER / f"{version}-sqlite.jsonl").write_text(sidecar.run("export", check=True).stdout)

        database = stack.enter_context(Postgres()).database()
        sidecar, tasks = fill(database.options, directory / "postgres", *parts)
        database.expire_lease(sidecar)
        save(f"{version}-postgres", database.dump(), tasks)


if __name__ == "__main__":
    main()
