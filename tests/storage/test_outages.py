"""While the store cannot write, callers get a 503 and nothing runs. Service resumes with no restart."""

import contextlib
import resource
import sqlite3

import pytest

from support import TIMEOUT, RpcError, events, message, reply, wait_until
from support.postgres import PASSWORD, Postgres


def check_outage(sidecar, agent, outage):
    alice, text = sidecar.client(), events.new_id()
    held, gate = agent.holds()
    running = alice.start(held)
    gate.wait_reached()
    with outage:
        gate.open()
        response = alice.post("SendMessage", {"message": message(text, messageId=text)})
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert sidecar.admin("/healthz").is_success and not agent.runs_with(text)

    def resend():
        with contextlib.suppress(RpcError):
            return alice.send(text, messageId=text)

    assert reply(wait_until(resend, "service to resume")) == f"echo: {text}"
    assert reply(alice.wait(running, "COMPLETED")) == "released"
    assert len(agent.runs_with(text)) == len(agent.runs_of(running)) == 1


@pytest.fixture(scope="module")
def own_server():
    with Postgres() as server:
        yield server


@contextlib.contextmanager
def down(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def test_the_database_crashes(launch, agent, own_server):
    sidecar = launch(**own_server.database().options(lease="10m"))

    @contextlib.contextmanager
    def outage():
        with down(own_server):
            wait_until(lambda: "PostgreSQL" in sidecar.admin("/readyz").text, "the sidecar to name the database")
            assert sidecar.metrics()["a2a_store_up"] == 0
            yield

    check_outage(sidecar, agent, outage())
    assert PASSWORD not in sidecar.log_text()


def test_the_database_is_down_at_the_start(launch, own_server):
    options = own_server.database().options()
    with down(own_server):
        sidecar = launch(**options, ready=False)
        assert sidecar.client().post("ListTasks", {}).status_code == 503
        assert sidecar.admin("/healthz").is_success and not sidecar.admin("/readyz").is_success
    assert reply(sidecar.wait_ready().client().send("hi")) == "echo: hi"


def test_the_database_takes_no_writes(launch, agent, database):
    """As when the address leads to a standby for a while. Sessions opened meanwhile stay read-only for good."""

    @contextlib.contextmanager
    def outage():
        with database.session() as run:
            run(f"ALTER DATABASE {database.name} SET default_transaction_read_only = on")
            ours = "datname = current_database() AND application_name LIKE 'a2a-sidecar%'"
            run(f"SELECT pg_terminate_backend(pid, {TIMEOUT}000) FROM pg_stat_activity WHERE {ours}")
            wait_until(lambda: "read-only" in sidecar.log_text(), "the sidecar to name the cause")
            yield
            run(f"ALTER DATABASE {database.name} RESET default_transaction_read_only")

    sidecar = launch(**database.options(lease="10m"))
    check_outage(sidecar, agent, outage())
    assert reply(sidecar.wait_ready().client().send("hi")) == "echo: hi"


def test_the_file_is_locked(launch, agent):
    sidecar = launch()

    @contextlib.contextmanager
    def outage():
        with contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db", timeout=TIMEOUT)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    check_outage(sidecar, agent, outage())


def test_the_disk_is_full(launch, agent):
    """A limit on file size stands in, since only root can mount a small disk."""
    sidecar = launch(start=False)
    command = sidecar.command()
    sidecar.command = lambda: ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", *command]
    sidecar.start()

    @contextlib.contextmanager
    def outage():
        before = resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE)
        size = (sidecar.data_dir / "tasks.db-wal").stat().st_size
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (size + 1000, before[1]))
        yield
        assert sidecar.client().list()["totalSize"] == 1
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, before)

    check_outage(sidecar, agent, outage())
    assert sidecar.restart().client().list()["totalSize"] == 2


def test_a_sidecar_waits_for_the_one_that_holds_its_data(launch):
    first = launch()
    task = first.client().send("hi")
    second = launch(args=["--data-dir", first.data_dir], ready=False)
    wait_until(lambda: "locked by another sidecar" in second.admin("/readyz").text, "the sidecar to name the lock")
    assert second.client().post("GetTask", {"id": task["id"]}).status_code == 503
    first.kill()
    assert second.wait_ready().client().get(task) == task
