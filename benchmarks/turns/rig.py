"""The model, the app and its servers."""

import asyncio
import os
import re
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml

from threadyard.testing import Script

MODEL = "gpt-5.4-mini"
PROMPT = "You look up orders."
QUESTION = "Where is order 7?"
ANSWER = " ".join(["word"] * 20)
SLOW_QUESTION = "Take your time."
COMMAND_QUESTION = "Is the shell there?"
LONG_QUESTION, LONG_STEPS = "Where are all my orders?", 11
TOOL = '''
async def lookup(order: int) -> str:
    """Find an order."""
    return f"Order {order} has shipped."
'''


def _script() -> Script:
    script = Script().user(QUESTION).call("lookup", order=7).reply(ANSWER)
    script = script.user(COMMAND_QUESTION).call("runBash", command="true").reply(ANSWER)
    script = script.user(SLOW_QUESTION).hold("slow").reply(ANSWER).user(LONG_QUESTION)
    for order in range(LONG_STEPS):
        script = script.call("lookup", order=order)
    return script.reply(ANSWER)


SCRIPT = _script()


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    http: aiohttp.ClientSession

    async def turn(
        self, thread: str | None = None, question: str = QUESTION, how: str = "stream", earlier: Sequence[object] = ()
    ) -> None:
        body = {"route": "/orders#agent", "input": {"messages": [*earlier, {"role": "user", "content": question}]}}
        async with self.http.post(f"{self.url}/threads/{thread or uuid.uuid4()}/runs/{how}", json=body) as response:
            text = await response.text()
        if ANSWER not in text[-1000:]:
            raise RuntimeError(f"A turn failed: {response.status} {text[-500:]}")

    async def has_audit_entries(self) -> bool:
        async with self.http.get(f"{self.url}/audit", params={"limit": 1}) as response:
            return bool((await response.json())["entries"])

    def cpu_seconds(self) -> float:
        """Of all its threads. This is the id that Linux's `clock_getcpuclockid` gives, which Python lacks."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return int(status[field].split()[0]) / 1024


@dataclass(frozen=True)
class Rig:
    folder: Path
    model_url: str
    http: aiohttp.ClientSession

    @asynccontextmanager
    async def server(
        self, state: str, database_url: str | None = None, module: str | None = None, **more: str
    ) -> AsyncIterator[Server]:
        """`module` is run in place of the `threadyard` command."""
        variables = {**more, "OPENAI_BASE_URL": self.model_url, "OPENAI_API_KEY": "unused"}
        variables |= {"THREADYARD_STATE_DIR": str(self.folder / state)}
        variables |= {"DATABASE_URL": database_url} if database_url else {}
        program = [sys.executable, "-m", module] if module else [str(Path(sys.executable).with_name("threadyard"))]
        command = [*program, "start", "--port", "0", "--cwd", str(self.folder)]
        async with serving(command, variables) as (url, pid):
            yield Server(url, pid, self.http)


@asynccontextmanager
async def open_rig(*, with_workspace: bool = False) -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (route := folder / "src/app/orders").joinpath("tools").mkdir(parents=True)
        (route / "agent.yaml").write_text(yaml.safe_dump({"model": MODEL, "systemPrompt": PROMPT}))
        (route / "tools/lookup.py").write_text(TOOL)
        if with_workspace:
            (folder / "workspace").mkdir()
            (folder / "threadyard.yaml").write_text("permissions: {allow: {bash: ['true']}}")
        (script := folder / "script.yaml").write_text(yaml.safe_dump(SCRIPT.wire()))
        command = [sys.executable, "-m", "threadyard.testing", "--port", "0", "--script", str(script)]
        async with (
            serving(command, {}) as (url, _),
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        ):
            yield Rig(folder, url, http)


@asynccontextmanager
async def serving(command: list[str], variables: dict[str, str]) -> AsyncIterator[tuple[str, int]]:
    environment = {"PATH": os.environ["PATH"], **variables}
    # A server logs each run. That is part of its cost, but would bury the results.
    with tempfile.TemporaryFile("w+") as log:
        process = await asyncio.create_subprocess_exec(
            *command, env=environment, stdout=asyncio.subprocess.PIPE, stderr=log
        )
        try:
            assert process.stdout
            if not (url := re.search(r"http://\S+", (await process.stdout.readline()).decode())):
                log.seek(0)
                raise RuntimeError(f"{command} did not start: {log.read()}")
            yield url[0], process.pid
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()
