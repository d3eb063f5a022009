"""Leaves a store as format 1's sidecar could: written until neither log nor database can grow, then killed.

Takes the database's path, a dump to start from, and the id of a task to copy. Prints the number of copies.
"""

import os
import sqlite3
import sys
from pathlib import Path

path, dump, task = sys.argv[1:]
file = sqlite3.connect(path, isolation_level=None)
file.executescript(Path(dump).read_text() + "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4000;")
copies = 0
for size in (200_000, 100):
    try:
        while True:
            name = f"{copies:044x}"
            file.executescript(f"""BEGIN;
                INSERT INTO a2a_tasks SELECT agent, '{name}', 'hog', '{name}', 0, 1, 3, 1, 0, NULL, NULL, NULL, NULL,
                    REPLACE(body, id, '{name}') FROM a2a_tasks WHERE id = '{task}';
                INSERT INTO a2a_log VALUES (1, '{name}', 1, 0, NULL, NULL, HEX(RANDOMBLOB({size})), '[]'); COMMIT""")
            copies += 1
    except sqlite3.OperationalError:
        file.rollback()
print(copies, flush=True)
os._exit(0)
