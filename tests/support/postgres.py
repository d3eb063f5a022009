"""Runs the machine's own PostgreSQL on a free port, in a temporary folder."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from .server import reserve_port
from .wait import TIMEOUT, wait_until

PASSWORD = "password-of-the-test-database"
# A crash of the server loses nothing without fsync; only one of the machine would.
SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off", "shared_buffers": "16MB"}


def program(name):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if versions:
        return versions[-1].with_name(name)
    assert shutil.which("pg_config"), "PostgreSQL is missing: install the package postgresql"
    return Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip()) / name


def _as_owner():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """A server that can restart on the same port. `settings` are those of postgresql.conf."""

    def __init__(self, **settings):
        self.settings, self.process = SETTINGS | settings, None
        # pytest's folders are closed to other users.
        self.directory = Path(tempfile.mkdtemp(prefix="a2a-postgres-"))
        self.data_dir, self.log_file = self.directory / "data", self.directory / "postgres.log"
        self._reservation, self.port = reserve_port()
        self._give(self.directory)
        password = self.write("password", PASSWORD.encode())
        flags = ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", "-A", "password", "--pwfile", password]
        command = [program("initdb"), *flags, self.data_dir]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.directory, **_as_owner())

    def _give(self, path):
        if owner := _as_owner():
            os.chown(path, owner["user"], owner["group"])

    def write(self, name, content):
        """Makes a file that only the server can read, and returns its path."""
        path = self.directory / name
        path.write_bytes(content)
        path.chmod(0o600)
        self._give(path)
        return path

    def start(self):
        flags = [f"--{name}={value}" for name, value in {**self.settings, "port": self.port}.items()]
        command = [program("postgres"), "-D", self.data_dir, *flags]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.directory, **_as_owner())
        wait_until(self._is_ready, "PostgreSQL to start", timeout=4 * TIMEOUT)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log_file.read_text()
        status = self.data_dir / "postmaster.pid"
        return status.exists() and "ready" in status.read_text().split()

    def stop(self, crash=True):
        """After a crash, the next start recovers from the write-ahead log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(TIMEOUT)

    def database(self, options=""):
        """Creates an empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        Database(self, "postgres").sql(f"CREATE DATABASE {name} {options}")
        return Database(self, name)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        self._reservation.close()
        shutil.rmtree(self.directory)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def url(self, query="", host="127.0.0.1", port=None):
        address = f"{host}:{port or self.server.port}"
        return f"postgresql://postgres:{PASSWORD}@{address}/{self.name}{'?' if query else ''}{query}"

    def sql(self, text):
        """Runs statements through psql, and returns the lines of their output, with "|" between columns."""
        command = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url()]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    @contextlib.contextmanager
    def session(self):
        """Yields a function like `sql` for one statement, on one lasting connection, which can hold locks."""
        command = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url()]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:

            def run(statement):
                print(f"{statement};\n\\echo done", file=psql.stdin, flush=True)
                lines = []
                for line in psql.stdout:
                    if line == "done\n":
                        return lines
                    lines.append(line.rstrip("\n"))
                raise AssertionError(f"psql failed on {statement}")

            yield run

    def dump(self):
        """The tables and their rows, as SQL that any version of PostgreSQL reads."""
        command = [program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", self.url()]
        lines = subprocess.check_output(command, text=True, timeout=TIMEOUT).split("\n")
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\", "SET ", "SELECT ")))

    def expire_lease(self, sidecar):
        """Spares a test the wait for it."""
        assert self.sql(f"UPDATE a2a_replicas SET expires = 0 WHERE name LIKE '%/{sidecar.address}' RETURNING name")

    def options(self, spec=None, *, url=None, lease=None, secrets=None, **options):
        """What makes a sidecar store here: `launch(**database.options(spec))`."""
        spec = spec or {}
        postgres = {"urlSecretRef": {"name": "db", "key": "uri"}, **({"lease": lease} if lease else {})}
        storage = {"postgres": postgres | spec.get("storage", {}).get("postgres", {})}
        secrets = {"db": {"uri": url or self.url()}, **(secrets or {})}
        return {"spec": {**spec, "storage": storage}, "secrets": secrets, **options}

    def replicas(self, launch, count, spec=None, **options):
        """Starts `count` sidecars at once on this database. `launch` is that fixture, or `launch_shared`.

        Each keeps its port over restarts, so that it is the same replica, as in a Pod whose sidecar restarts.
        """
        sidecars = [launch(start=False, **self.options(spec, **options)).keep_port().spawn() for _ in range(count)]
        return [sidecar.wait_listening().wait_ready() for sidecar in sidecars]
