"""Stores that other versions of the sidecar wrote."""

import contextlib
import sqlite3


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
