"""Real processes of one app on one Postgres. A shared state folder stands in for the cluster's sandboxes."""

import json

from kind.postgres import query
from tests.serving import Server, until, write_app

TOKEN = "the-token"
TOOL = """\
import asyncio
from pathlib import Path

from threadyard import Context, idempotent


{decorator}
async def {name}(folder: str, ctx: Context) -> str:
    \"Counts its starts, and ends when told to.\"
    with open(f"{{folder}}/starts", "a") as starts:
        starts.write("x\\n")
    while not Path(folder, "go").exists():
        await asyncio.sleep(0.02)
    return ctx.request["team"]
"""
BLOCKING_TOOL = """\
import time
from pathlib import Path


async def block(folder: str) -> str:
    \"Holds the event loop until told to end.\"
    while not Path(folder, "go").exists():
        time.sleep(0.2)
    return "done"
"""
MIDDLEWARE = """\
import os

from threadyard import allow, reject


def middleware(request):
    if request.headers.get("x-refuse-at") == os.environ["NAME"]:
        return reject(418, {"url": request.url})
    if os.path.exists(request.headers.get("x-refuse-after", "")):
        return reject(401)
    return allow({"team": "blue"}, tenant="acme")
"""
APP = {
    "threadyard.yaml": "name: fleet\npermissions: {allow: {bash: [sh]}}\n",
    "workspace/": "",
    "src/middleware.py": MIDDLEWARE,
    "src/tools/charge.py": TOOL.format(name="charge", decorator=""),
    "src/tools/look.py": TOOL.format(name="look", decorator="@idempotent"),
    "src/tools/block.py": BLOCKING_TOOL,
    "src/app/coder/agent.yaml": "model: gpt-5.4-mini\n",
    "src/app/coder/subagents/helper/agent.yaml": "model: gpt-5.4-mini\ntools: {allow: [runBash]}\n",
}


class Fleet:
    def __init__(self, root, database_url, model_url):
        self.root, self.database_url, self.model_url = root, database_url, model_url
        self.servers = []

    def start(self, count, **variables):
        shared = {
            "DATABASE_URL": self.database_url,
            "THREADYARD_DATABASE_SCHEMA": "fleet",
            "THREADYARD_STATE_DIR": str(self.root / "state"),
            "THREADYARD_TOKEN": TOKEN,
        }
        names = [f"replica-{len(self.servers) + number}" for number in range(count)]
        new = [
            Server(write_app(self.root / name, APP), self.model_url, NAME=name, **shared | variables) for name in names
        ]
        self.servers += [server.launch() for server in new]
        return [server.listening() for server in new]

    def close(self):
        for server in self.servers:
            server.kill()
        for server in self.servers:
            assert "Traceback" not in server.log, server.log

    def owner(self, thread):
        sql = "SELECT url FROM fleet.threads t JOIN fleet.replicas r ON r.id = t.owner WHERE t.id = %s"
        urls = query(self.database_url, sql, thread)
        return next((server for server in self.servers if (server.url,) in urls), None)


class Job:
    """Work that counts its starts, and ends when told to."""

    def __init__(self, folder):
        self.folder = str(folder)
        self._path = write_app(
            folder, {"job": "echo x >> starts; echo $$ > pid; until [ -e go ]; do sleep 0.1; done; echo ok"}
        )
        self.command = f"sh -c 'cd {folder} && exec sh job'"

    @property
    def starts(self):
        return len((self._path / "starts").read_text().split()) if (self._path / "starts").exists() else 0

    @property
    def pid(self):
        return int((self._path / "pid").read_text())

    async def started(self):
        await until(lambda: self.starts)

    def finish(self):
        (self._path / "go").touch()


OK = {"stdout": "ok\n", "stderr": "", "exitCode": 0}


async def settled(api, thread):
    async def check():
        response = await api.get(f"/threads/{thread}")
        return response.is_success and response.json()["status"] != "busy" and response.json()

    return await until(check)


async def result_of(api, thread):
    """The tool's result in a thread that has had exactly one whole turn with one call."""
    assert "last_error" not in await settled(api, thread)
    messages = await api.messages(thread)
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"]
    assert messages[2]["tool_call_id"] == messages[1]["tool_calls"][0]["id"]
    text = messages[2]["content"]
    return json.loads(text) if text.startswith("{") else text
