"""What the audit trail adds to a turn."""

from benchmarks.results import Comparison, Result, Samples
from benchmarks.turns.rig import COMMAND_QUESTION, QUESTION, Rig, open_rig
from kind.postgres import running_postgres

_SAMPLES, _WARM_UP = 300, 30
_UNAUDITED = "benchmarks.turns.unaudited"


async def measure() -> list[Result]:
    results: list[Result] = []
    with running_postgres() as postgres:
        for question, kind in ((QUESTION, "one-tool"), (COMMAND_QUESTION, "one-command")):
            async with open_rig(with_workspace=question == COMMAND_QUESTION) as rig:
                urls = postgres.new_database(), postgres.new_database()
                results.append(await _compare(rig, f"An audited {kind} turn, SQLite", question, None, None))
                results.append(await _compare(rig, f"An audited {kind} turn, Postgres", question, *urls))
    return results


async def _compare(rig: Rig, name: str, question: str, url: str | None, other_url: str | None) -> Result:
    audited, bare = Samples(name), Samples("With no trail")
    async with rig.server("audited", url) as ours, rig.server("bare", other_url, module=_UNAUDITED) as theirs:
        sides = [(audited, ours), (bare, theirs)]
        for number in range(-_WARM_UP, _SAMPLES):
            # A command's thread lasts ten turns, so that the median is not that of making a workspace.
            thread = f"thread-{number // 10}" if question == COMMAND_QUESTION else None
            sides.reverse()
            for samples, server in sides:
                turn = server.turn(thread, question)
                await (samples.time(turn) if number >= 0 else turn)
        if await theirs.has_audit_entries() or not await ours.has_audit_entries():
            raise RuntimeError("The baseline must have no audit entries, and the other server must have some.")
    return Comparison(audited, bare, 1.05)
