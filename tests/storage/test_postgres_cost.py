"""What a replica asks of PostgreSQL: next to nothing when idle, and the same for a newcomer as for anyone."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import reply, wait_until
from support.chain import new_address
from support.postgres import Postgres

CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'a2a%'"
COPY = """
CREATE TEMP TABLE n AS SELECT lpad(to_hex({first} + i), 12, '0') || md5(i::text) AS a, {first} + i AS t
    FROM generate_series(1, {count}) i;
INSERT INTO a2a_log (agent, task, version, content, notes, events)
    SELECT agent, a, version, content, notes, events FROM n, a2a_log WHERE task = '{id}';
INSERT INTO a2a_tasks SELECT agent, a, owner, a, ordinal, version, state, t, work, home, lease, due, unpaid,
    replace(body, id, a) FROM n, a2a_tasks WHERE id = '{id}';
"""
COSTLIEST = r"""
SELECT (shared_blks_hit + shared_blks_read) / calls, regexp_replace(query, '\s+', ' ', 'g') FROM pg_stat_statements
WHERE query LIKE '%a2a\_%' ORDER BY 1 DESC LIMIT 1
"""


def test_45_idle_agents_are_ready_on_a_database_with_default_settings(launch):
    with Postgres() as server:
        database = server.database()
        # Opened first, because sidecars that start together can take every connection for a moment.
        with database.session() as sql:
            sql("SELECT 1")
            sidecars = [launch(**database.options(name=f"agent{number}"), start=False).spawn() for number in range(45)]
            for sidecar in sidecars:
                sidecar.wait_listening().wait_ready()
            wait_until(lambda: sql(CONNECTIONS) == ["90"], "two connections each")
        assert reply(sidecars[0].client().send("hi")) == "echo: hi"
        for sidecar in sidecars:
            sidecar.wait_ready()


def test_an_idle_replica_gives_its_connections_back_and_asks_little(launch, chain):
    with Postgres(log_statement="all") as server:
        database = server.database()
        payments = chain.payments(new_address(), freeFor=[{"issuer": "keys", "subject": "*"}])
        sidecar = launch(**database.options({"payments": payments}))
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda _: sidecar.client().list() and sidecar.client().send("hi"), range(16)))
        wait_until(lambda: database.sql(CONNECTIONS) == ["2"], "the unused connections to close")

        def statements():
            return server.log_file.read_text().split("LOG:  ")

        # A rate needs a length of time. A slow machine only lowers it.
        before, began = len(statements()), time.monotonic()
        time.sleep(10)
        logged, seconds = statements()[before:], time.monotonic() - began
        transactions = [each for each in logged if not each.startswith(("statement: BEGIN", "statement: COMMIT"))]
        assert 0 < len(transactions) <= 2 * seconds, transactions
        assert database.sql(CONNECTIONS) == ["2"]


@pytest.mark.parametrize("newcomer", ["agent", "caller"])
def test_no_statement_reads_all_of_a_newcomers_tasks(launch, newcomer):
    with Postgres(shared_preload_libraries="pg_stat_statements", autovacuum="off") as server:
        database = server.database()
        database.sql("CREATE EXTENSION pg_stat_statements")
        now, spec = int(time.time() * 1000), {"agent": {"maxConcurrentTurns": 1}, "contexts": {"whenBusy": "queue"}}
        sidecar = launch(**database.options(spec))
        database.sql(COPY.format(first=now - 900_000, count=20_000, id=sidecar.client().send("hi")["id"]) + "ANALYZE")
        if newcomer == "agent":
            sidecar.stop()
            sidecar = launch(**database.options(spec, name="new"))
        bob = sidecar.client("bob")
        database.sql(COPY.format(first=now - 500_000, count=10_000, id=bob.send("hi")["id"]))

        database.sql("SELECT pg_stat_statements_reset()")
        first, *_ = [bob.start("hi") for _ in range(3)]
        bob.wait(bob.start("again", context=first), "COMPLETED")
        for filters in ({}, {"status": "TASK_STATE_FAILED"}, {"contextId": first["contextId"]}):
            bob.list(pageSize=1, **filters)
        pages, _, statement = database.sql(COSTLIEST)[0].partition("|")
        assert int(pages) < 100, statement
