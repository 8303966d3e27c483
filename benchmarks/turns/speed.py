"""What a turn costs: alone, beside others, and through a second replica."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from statistics import median

from benchmarks.results import Comparison, Ratio, Result, Samples
from benchmarks.turns.baseline import open_baseline
from benchmarks.turns.rig import Rig, open_rig
from kind.postgres import running_postgres

Turn = Callable[[], Awaitable[None]]

_SAMPLES, _THREADS, _ROUNDS = 200, 16, 5


async def one_turn() -> list[Result]:
    with running_postgres() as postgres:
        async with open_rig() as rig:
            return [await _alone(rig, "SQLite", None), await _alone(rig, "Postgres", postgres.new_database())]


async def measure() -> list[Result]:
    with running_postgres() as postgres:
        async with open_rig() as rig:
            return [
                await _beside_others(rig, "SQLite", None),
                await _beside_others(rig, "Postgres", postgres.new_database()),
                await _forwarded(rig, postgres.new_database()),
            ]


async def _alone(rig: Rig, name: str, url: str | None) -> Result:
    ours, theirs = Samples(f"A one-tool turn, {name}"), Samples("create_agent")
    async with _warmed_up(rig, name, url) as (turn, bare):
        for _ in range(_SAMPLES):
            await ours.time(turn())
            await theirs.time(bare())
    return Comparison(ours, theirs, 1.0)


async def _beside_others(rig: Rig, name: str, url: str | None) -> Result:
    async with _warmed_up(rig, name, url) as turns:
        rounds = [[await _per_second(turn, 8) for turn in turns] for _ in range(_ROUNDS)]
    rate, bare = (median(rates) for rates in zip(*rounds, strict=True))
    return Ratio(f"Turns at {_THREADS} threads, {name}", rate, "create_agent", bare, "a second", 1.1, at_least=True)


@asynccontextmanager
async def _warmed_up(rig: Rig, name: str, url: str | None) -> AsyncIterator[tuple[Turn, Turn]]:
    """A turn of ours, and one of the baseline."""
    async with rig.server(name, url) as server, open_baseline(rig, url) as baseline:
        await _per_second(server.turn, 2)
        await _per_second(baseline.turn, 2)
        yield server.turn, baseline.turn


async def _per_second(turn: Turn, each: int) -> float:
    async def work() -> None:
        for _ in range(each):
            await turn()

    started = time.perf_counter()
    await asyncio.gather(*(work() for _ in range(_THREADS)))
    return _THREADS * each / (time.perf_counter() - started)


async def _forwarded(rig: Rig, url: str) -> Result:
    forwarded, direct = Samples("A forwarded turn"), Samples("Direct")
    async with rig.server("owner", url) as owner, rig.server("other", url) as other:
        for _ in range(_SAMPLES):
            for samples, server in ((forwarded, other), (direct, owner)):
                await owner.turn(thread := str(uuid.uuid4()))
                await samples.time(server.turn(thread))
    return Comparison(forwarded, direct, 1.25)
