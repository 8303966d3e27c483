"""Run another project's server on a rig's app."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from benchmarks.turns.rig import Rig
from kind.ports import reserved_port

TOOLS = Path(__file__).parents[2] / ".tools"


def require(name: str, program: Path, make_target: str) -> None:
    if not program.exists():
        raise RuntimeError(f"{name} is not installed. Run `make {make_target}`.")
    # One build of Python can be a third faster than another.
    if (theirs := program.with_name("python").resolve()) != Path(sys.executable).resolve():
        raise RuntimeError(f"{name} runs on another Python. Run `PYTHON={theirs} make venv-bench`.")


@asynccontextmanager
async def serving(rig: Rig, command: Sequence[str | Path], health: str, **more: str) -> AsyncIterator[str]:
    """Its URL, once the path `health` answers."""
    port = reserved_port()
    url = f"http://127.0.0.1:{port}"
    variables = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": rig.model_url, "OPENAI_API_KEY": "unused", **more}
    with tempfile.TemporaryFile("w+") as log:
        process = await asyncio.create_subprocess_exec(
            *command, "--host", "127.0.0.1", "--port", str(port), cwd=rig.folder, env=variables, stdout=log, stderr=log
        )
        try:
            async with asyncio.timeout(300):
                while not await _answers(rig.http, url + health):
                    if process.returncode is not None:
                        log.seek(0)
                        raise RuntimeError(f"{command[0]} did not start: {log.read()}")
                    await asyncio.sleep(0.02)
            yield url
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()


async def _answers(http: aiohttp.ClientSession, url: str) -> bool:
    with suppress(aiohttp.ClientConnectionError):
        async with http.get(url) as response:
            return response.ok
    return False
