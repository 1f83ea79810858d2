"""A throw-away PostgreSQL cluster, and `database_url` on each kind of database in turn.

To run a folder's tests on both, import `database_url` and `postgres` in its conftest.py.
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest


class Cluster:
    """Listens only on a socket in its own folder."""

    def __init__(self, programs, folder):
        self._folder = folder
        user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        data, self._log = folder / "data", folder / "log"
        initdb = ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [programs / "initdb", *initdb],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd=folder,
            **user,
        )
        # The tests kill clients, never the machine, so the server need not wait for the disk.
        serve = ["-D", data, "-k", folder, "-c", "listen_addresses=", "-c", "fsync=off"]
        with self._log.open("w") as log:
            self._server = subprocess.Popen(
                [programs / "postgres", *serve, "-p", "5432"], stderr=log, cwd=folder, **user
            )

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while "ready to accept connections" not in self._log.read_text():
            if self._server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"PostgreSQL did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def url(self, database):
        return f"postgresql://test@/{database}?host={self._folder}&port=5432"

    def stop(self):
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()


def _find_programs():
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return Path(initdb).resolve().parent if initdb else None


@pytest.fixture(scope="session")
def postgres():
    programs = _find_programs()
    if programs is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL is not installed (apt-get install postgresql)")
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="lamarck-pg-") as folder:
        cluster = Cluster(programs, Path(folder))
        try:
            cluster.wait_until_ready()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/colony.db"
        return
    cluster, name = request.getfixturevalue("postgres"), f"test_{uuid.uuid4().hex}"
    cluster.execute(f"CREATE DATABASE {name}")
    yield cluster.url(name)
    cluster.execute(f"DROP DATABASE {name} WITH (FORCE)")
