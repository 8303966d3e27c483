"""A real Postgres server on loopback, for tests and benchmarks. `make postgres` installs it."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from kind.ports import reserved_port

PROGRAMS = Path(__file__).parents[1] / ".tools/postgres/bin"
# Postgres refuses to run as root. In a user namespace it is someone else, and can still read root's folders.
_AS_USER = ["unshare", "--user", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []


class Postgres:
    def __init__(self, folder: str, *settings: str) -> None:
        self._folder, self._settings = folder, settings
        self.port = reserved_port()

    def run(self, program: str, *arguments: str) -> str:
        assert PROGRAMS.is_dir(), "Postgres is not installed. Run: make postgres"
        done = subprocess.run([*_AS_USER, PROGRAMS / program, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self) -> None:
        options = " -c ".join([f"-p {self.port} -h 127.0.0.1 -k ''", *self._settings])
        self.run("pg_ctl", "start", "-D", self._folder, "-l", f"{self._folder}/log", "-o", options)

    def stop(self) -> None:
        self.run("pg_ctl", "stop", "-D", self._folder, "-m", "immediate")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self, template: str = "template1") -> str:
        name = f"test_{secrets.token_hex(4)}"
        query(self.url(), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


def query(url: str, sql: str, *parameters: object) -> list[Any]:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def running_postgres(*settings: str) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="threadyard-postgres-") as folder:
        server = Postgres(folder, *settings)
        server.run("initdb", "-D", folder, "-U", "postgres", "-E", "UTF8", "--locale=C", "--auth=trust", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
