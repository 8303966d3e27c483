"""Apps on disk, and real `threadyard start` processes that serve them."""

import asyncio
import inspect
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.client import Client
from tests.forking import Forked
from tests.patience import PATIENCE

THREADYARD = Path(sys.executable).with_name("threadyard")
MODEL_KEY = "sk-scripted-0123456789"
CODER = {
    "src/app/coder/agent.yaml": "model: gpt-5.4-mini\nsystemPrompt: You write code.\n",
    "workspace/": "",
    "threadyard.yaml": 'permissions: {allow: {bash: ["*"]}}\n',
}


def write_app(root: Path, files: dict[str, str | bytes]) -> Path:
    """A name that ends in a slash is an empty folder."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def environment(**variables: str | None) -> dict[str, str]:
    """Nothing is inherited that could point a server at a real model, a database or a tracing service."""
    return {"PATH": os.environ["PATH"]} | {name: value for name, value in variables.items() if value is not None}


def forget_requests(model) -> None:
    """Each look at a scripted model's `requests` parses all that it has kept, up to a thousand."""

    def forget():
        model._stage.requests.clear()
        model._stage._kept_bytes = 0

    model._on_loop(forget)


async def until(condition, timeout: float = PATIENCE):
    """The first true value of a function, which may be async."""
    pause = 0.02
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(pause)
            # A look may open a connection to Postgres, and take the processor from what it waits for.
            pause = min(pause * 1.2, 0.2)


class Server:
    """It can be stopped and started again on the same state, and has a new port each time."""

    spawn = Forked

    def __init__(self, root: Path, model_url: str, *arguments: str, **variables: str | None):
        self.root = root
        self.state = root / ".threadyard"
        self._command = [THREADYARD, "start", "--port", "0", *arguments]
        self._environment = environment(
            **{"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": MODEL_KEY, "THREADYARD_DRAIN_TIMEOUT": "0s", **variables}
        )
        self._log = root / "server.log"

    def start(self) -> "Server":
        return self.launch().listening()

    def launch(self) -> "Server":
        with self._log.open("w") as log:
            self.process = self.spawn(self._command, cwd=self.root, env=self._environment, stdout=log, stderr=log)
        return self

    def listening(self) -> "Server":
        deadline = time.monotonic() + 2 * PATIENCE
        while not (address := re.search(r' on (http://[^\s"]+)["\n]', self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"The server did not start:\n{self.log}")
            time.sleep(0.05)
        self.url = address[1]
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def client(self, token: str | None = None) -> Client:
        return Client(self.url, token)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def query(self, sql: str, *parameters: object) -> list[tuple]:
        with closing(sqlite3.connect(self.state / "threadyard.db")) as database, database:
            return database.execute(sql, parameters).fetchall()

    def sandbox(self, thread_id: str) -> Path | None:
        """The folder of the thread's sandbox, which holds `workspace`."""
        [(name,)] = self.query("SELECT sandbox_name FROM threads WHERE id = ?", thread_id)
        return name and self.state / "workspaces" / name


class FreshServer(Server):
    """Started as a user starts it, for tests of starting, of stopping and of what is installed."""

    spawn = subprocess.Popen
