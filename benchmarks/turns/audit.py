"""What the audit trail adds to a turn."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from benchmarks.results import Comparison, Result, Samples
from benchmarks.turns.rig import COMMAND_QUESTION, QUESTION, Server, open_rig
from kind.postgres import running_postgres

_PAIRS, _SAMPLES, _WARM_UP = 4, 150, 30
_UNAUDITED = "benchmarks.turns.unaudited"


async def measure() -> list[Result]:
    with running_postgres() as postgres:
        return [
            await _compare(f"An audited {kind} turn, {database}", question, new_database)
            for question, kind in ((QUESTION, "one-tool"), (COMMAND_QUESTION, "one-command"))
            for database, new_database in (("SQLite", lambda: None), ("Postgres", postgres.new_database))
        ]


async def _compare(name: str, question: str, new_database: Callable[[], str | None]) -> Result:
    audited, bare = Samples(name), Samples("With no trail")
    order = [(audited, None), (bare, _UNAUDITED)]
    # Of identical servers, one that starts earlier can be a few percent slower. So each side starts first in turn.
    for _ in range(_PAIRS):
        async with open_rig(with_workspace=question == COMMAND_QUESTION) as rig, AsyncExitStack() as servers:
            sides = [
                (samples, await servers.enter_async_context(rig.server(f"state-{number}", new_database(), module)))
                for number, (samples, module) in enumerate(order)
            ]
            await _take_turns(sides, question)
            for samples, server in sides:
                if await server.has_audit_entries() != (samples is audited):
                    raise RuntimeError("The baseline must have no audit entries, and the other server must have some.")
        order.reverse()
    return Comparison(audited, bare, 1.05)


async def _take_turns(sides: list[tuple[Samples, Server]], question: str) -> None:
    for number in range(-_WARM_UP, _SAMPLES):
        # A command's thread lasts ten turns, so that the median is not that of making a workspace.
        thread = f"thread-{number // 10}" if question == COMMAND_QUESTION else None
        sides.reverse()
        for samples, server in sides:
            turn = server.turn(thread, question)
            await (samples.time(turn) if number >= 0 else turn)
