"""Reaches into a sidecar's store, of either kind."""

import contextlib
import sqlite3

from support import TIMEOUT


def sql(sidecar, statement):
    """Runs one statement, and returns its rows with "|" between columns."""
    if hasattr(sidecar, "database"):
        return sidecar.database.sql(statement)
    with contextlib.closing(sqlite3.connect(sidecar.data_dir / "tasks.db", timeout=TIMEOUT)) as file, file:
        return ["|".join(map(str, row)) for row in file.execute(statement)]
