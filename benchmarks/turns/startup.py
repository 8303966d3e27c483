"""How long `threadyard start` takes until it is ready, beside the imports of bare `create_agent`."""

import asyncio
import os
import sys
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeVar

from benchmarks.langgraph import aegra, dev
from benchmarks.langgraph.turn import open_app, turn_through
from benchmarks.results import Beside, Comparison, Result, Samples
from benchmarks.turns.rig import Rig, Server, open_rig
from kind.postgres import Postgres, running_postgres

T = TypeVar("T")

_ROUNDS, _OTHERS_ROUNDS, _TARGET = 5, 3, 1.15
# What baseline.py needs of other packages for each database. It builds no agent, and opens no database.
_AGENT = "from langchain.agents import create_agent; from langchain_openai import ChatOpenAI"
_CHECKPOINTERS = {
    "SQLite": "from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver",
    "Postgres": "from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver; import psycopg_pool",
}


async def measure() -> list[Result]:
    aegra.require_installed()
    dev.require_installed()
    with running_postgres() as postgres:
        async with open_rig() as rig:
            results = [*await _beside_bare(rig, None), *await _beside_bare(rig, postgres), await _on_responses(rig)]
        async with open_app() as rig:
            return results + await _beside_others(rig, postgres)


async def _beside_bare(rig: Rig, postgres: Postgres | None) -> list[Result]:
    name = "Postgres" if postgres else "SQLite"
    again, new = Samples(f"Start until ready, {name}"), Samples(f"Start until ready on a new database, {name}")
    bare, first, second, lazy = Samples("Bare's imports"), Samples("first"), Samples("second"), Samples("lazy")
    # Untimed, so that each side finds its bytecode compiled and its files cached.
    await _import_bare(Samples("warm-up"), name)
    async with _ready(rig, "warm-up", None):
        pass
    for _ in range(_ROUNDS):
        state, url = str(uuid.uuid4()), postgres.new_database() if postgres else None
        async with _timed(new, _ready(rig, state, url)) as server:
            await server.turn()
        await _import_bare(bare, name)
        async with _timed(again, _ready(rig, state, url)) as server:
            await first.time(server.turn())
            await second.time(server.turn())
            await lazy.time(_get(server, "/langgraph/ok"))
    return [
        Comparison(again, bare, _TARGET),
        Comparison(new, bare, _TARGET),
        Beside(f"The first turn after that, {name}", first.p50, "ms", "The second", second.p50),
        Beside(f"The first request to /langgraph, which imports it, {name}", lazy.p50, "ms"),
    ]


async def _on_responses(rig: Rig) -> Result:
    """At OpenAI's own address an agent takes this API, for which other modules are imported."""
    with (rig.folder / "src/app/orders/agent.yaml").open("a") as agent:
        agent.write("api: responses\n")
    ours, bare = Samples("Start until ready, SQLite and Responses"), Samples("Bare's imports")
    for _ in range(_ROUNDS):
        async with _timed(ours, _ready(rig, "warm-up", None)) as server:
            await server.turn()
        await _import_bare(bare, "SQLite")
    return Comparison(ours, bare, _TARGET)


async def _beside_others(rig: Rig, postgres: Postgres) -> list[Result]:
    """Each serves the same langgraph.json. The first round makes the databases, and is left out."""
    own_database, aegras_database = postgres.new_database(), postgres.new_database()
    ours, aegras, devs = Samples("Threadyard"), Samples("Aegra"), Samples("langgraph dev")
    for _ in range(1 + _OTHERS_ROUNDS):
        async with _timed(ours, _ready(rig, "state", own_database)) as server:
            await turn_through(rig.http, f"{server.url}/langgraph")
        for samples, serving in ((aegras, aegra.serving(rig, aegras_database)), (devs, dev.serving(rig))):
            async with _timed(samples, serving) as url:
                await turn_through(rig.http, url)
    for each in (ours, aegras, devs):
        del each.milliseconds[0]
    return [Beside("Start of a langgraph.json app", ours.p50, "ms", each.name, each.p50) for each in (aegras, devs)]


@asynccontextmanager
async def _timed(samples: Samples, serving: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
    started = time.perf_counter()
    async with serving as served:
        samples.milliseconds.append((time.perf_counter() - started) * 1000)
        yield served


@asynccontextmanager
async def _ready(rig: Rig, state: str, database_url: str | None) -> AsyncIterator[Server]:
    async with rig.server(state, database_url) as server:
        await _get(server, "/readyz")
        yield server


async def _get(server: Server, path: str) -> None:
    async with server.http.get(server.url + path, raise_for_status=True) as response:
        await response.read()


async def _import_bare(samples: Samples, database: str) -> None:
    """Time a fresh Python until its imports are done. Its exit is not timed."""
    code = f"{_AGENT}; {_CHECKPOINTERS[database]}; print('imported', flush=True)"
    started = time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, env={"PATH": os.environ["PATH"]}, stdout=asyncio.subprocess.PIPE
    )
    assert process.stdout
    said = await process.stdout.readline()
    samples.milliseconds.append((time.perf_counter() - started) * 1000)
    if await process.wait() or said != b"imported\n":
        raise RuntimeError("The baseline's imports failed.")
