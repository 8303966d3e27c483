"""SIGTERM at each stage of start-up. In a container the process is PID 1, for which Linux has no default action."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.patience import PATIENCE
from tests.serving import CODER, THREADYARD, Server, environment, write_app

AS_INIT = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--pid", "--fork", "--kill-child"]
START = [THREADYARD, "start", "--port", "0"]
# Stands in for a slow import. Like a name lookup, it waits in C, where no handler written in Python can run.
BLOCKING = "import ctypes\nprint('waiting', flush=True)\nwhile True: ctypes.CDLL(None).system(b'sleep 600')"
SLEEPING = "import time\nprint('waiting', flush=True)\ntime.sleep(600)"


@contextmanager
def as_init(command, folder, **variables):
    if sys.platform != "linux" or subprocess.run([*AS_INIT, "true"], check=False).returncode:
        pytest.skip("This machine cannot make a PID namespace.")
    with subprocess.Popen([*AS_INIT, *command], cwd=folder, env=environment(**variables), stdout=subprocess.PIPE) as it:
        try:
            yield it
        finally:
            it.kill()


def terminate(unshare):
    os.kill(int(Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text()), signal.SIGTERM)
    unshare.wait(PATIENCE)


@pytest.mark.parametrize(
    ("command", "slow"),
    [
        (START, BLOCKING),
        ([sys.executable, "-m", "threadyard", "start"], BLOCKING),
        ([sys.executable, "-m", "threadyard_operator"], SLEEPING),
    ],
    ids=["runtime", "module", "operator"],
)
def test_sigterm_ends_the_first_import(tmp_path, command, slow):
    write_app(tmp_path, {f"{library}.py": slow for library in ("pydantic", "typer", "kopf")})
    with as_init(command, tmp_path, PYTHONPATH=str(tmp_path)) as process:
        assert process.stdout.readline() == b"waiting\n"
        terminate(process)


def test_sigterm_ends_the_wait_for_a_database_that_does_not_answer(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://app@127.0.0.1:{silent.getsockname()[1]}/app?connect_timeout=600"
        silent.settimeout(120)
        with as_init(START, write_app(tmp_path, CODER), DATABASE_URL=url) as process, silent.accept()[0]:
            terminate(process)


def test_a_replica_that_has_joined_leaves_in_good_order_and_never_serves(tmp_path):
    hook = """
import os, signal
from sqlalchemy import Engine, event

@event.listens_for(Engine, "after_cursor_execute")
def stop_on_joining(connection, cursor, statement, *_):
    if statement.startswith("INSERT INTO replicas"):
        os.kill(os.getpid(), signal.SIGTERM)

def stop() -> None:
    "Does nothing."
"""
    server = Server(write_app(tmp_path, CODER | {"src/tools/stop.py": hook}), "http://127.0.0.1:1").launch()

    assert server.process.wait(120) == 0, server.log
    assert "Serving" not in server.log
    with closing(sqlite3.connect(server.state / "threadyard.db")) as database:
        assert database.execute("SELECT * FROM replicas").fetchall() == []


def test_a_request_that_outlasts_the_shutdown_is_cut_off_and_not_called_a_failure(tmp_path):
    server = Server(write_app(tmp_path, CODER), "http://127.0.0.1:1").start()
    head = "POST /threads/t/runs/wait HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as client:
        client.sendall(f"{head}Content-Length: 100\r\nExpect: 100-continue\r\n\r\n".encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 100")
        assert server.stop() == 0
        assert client.recv(1000) == b""
    assert "Traceback" not in server.log
