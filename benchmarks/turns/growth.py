"""What grows with use: a step's writes, a thread's storage, and a replica's memory."""

import asyncio
import logging
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.results import Amount, Ratio, Result
from benchmarks.turns.rig import LONG_QUESTION, LONG_STEPS, QUESTION, SLOW_QUESTION, Rig, Server, open_rig

log = logging.getLogger(__name__)

_WAITING = 1000
MESSAGES, _MESSAGE_BYTES = 400, 3700


async def writes() -> list[Result]:
    async with open_rig() as rig, rig.server("state") as server:
        await server.turn("long", how="wait", earlier=long_conversation())
        # Whatever a format does once after so large an input must not count against the shorter turn.
        await server.turn("long", how="wait")
        database = rig.folder / "state/threadyard.db"
        # The difference leaves out what a turn writes once, however many steps it has.
        short, long = [await _written_by_turn(server, database, question) for question in (QUESTION, LONG_QUESTION)]
    return [
        Amount(
            f"Written by one step of a {MESSAGES}-message thread", (long - short) / (LONG_STEPS - 1) / 1e3, "KB", 100
        )
    ]


def long_conversation() -> list[dict[str, str]]:
    """Random text, since one word repeated would compress to nothing."""
    roles = ["user", "assistant"] * (MESSAGES // 2)
    return [{"role": role, "content": secrets.token_hex(_MESSAGE_BYTES // 2)} for role in roles]


async def _written_by_turn(server: Server, database: Path, question: str) -> int:
    """The size of SQLite's log, which is emptied first. While a reader is open it only grows, by each page written."""
    with closing(sqlite3.connect(database, isolation_level=None)) as reader:
        if reader.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise RuntimeError("SQLite's log could not be emptied, since the server kept the database busy.")
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_master").fetchone()
        await server.turn("long", question, "wait")
        return database.with_name(f"{database.name}-wal").stat().st_size


async def storage() -> list[Result]:
    async with open_rig() as rig:
        hundred = await _megabytes_after(rig, range(100))
        thousand = await _megabytes_after(rig, range(100, 1000))
    return [
        Amount("Storage for a thread of 100 turns, with history", hundred, "MB", 3),
        Ratio("The same, of 1,000 turns", thousand, "100 turns", hundred, "MB", 12),
    ]


async def _megabytes_after(rig: Rig, turns: range) -> float:
    async with rig.server("state") as server:
        for number in turns:
            await server.turn("one", how="wait")
            if number % 100 == 99:
                log.info("%d turns", number + 1)
    return sum(file.stat().st_size for file in (rig.folder / "state").glob("threadyard.db*")) / 1e6


async def memory() -> list[Result]:
    async with open_rig() as rig:
        return [*await _waiting(rig), await _finished(rig)]


async def _waiting(rig: Rig) -> list[Result]:
    hold = f"{rig.model_url.removesuffix('/v1')}/holds/slow"
    async with rig.server("waiting") as server:
        turns = asyncio.gather(*(server.turn(question=SLOW_QUESTION) for _ in range(_WAITING)), return_exceptions=True)
        await rig.http.get(hold, params={"count": _WAITING, "timeout": 120}, raise_for_status=True)
        await rig.http.post(f"{hold}/release", raise_for_status=True)
        dropped = sum(outcome is not None for outcome in await turns)
        return [
            Amount(f"{_WAITING:,} runs waiting on a slow model: dropped", dropped, "runs", 0),
            Amount("The same: peak memory", server.mebibytes("VmHWM"), "MiB", 600),
        ]


async def _finished(rig: Rig) -> Result:
    sizes = []
    async with rig.server("finished") as server:
        for count in (500, 4500):
            for _ in range(count // 10):
                await asyncio.gather(*(server.turn() for _ in range(10)))
            sizes.append(server.mebibytes())
    return Ratio("Memory after 5,000 threads", sizes[1], "After 500", sizes[0], "MiB", 1.2)
