"""Runs benchmarks. Exits with 1 if a target is missed."""

import argparse
import asyncio
import json
import logging
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path

from rich.console import Console

from benchmarks import chart
from benchmarks.langgraph import search, turn
from benchmarks.memory import recall, vector_index
from benchmarks.results import Result, table
from benchmarks.sandboxes import ahead, commands, egress, live_output, shells, sleepers, starts, transfers
from benchmarks.turns import audit, growth, speed, startup, steps, streams, takeover, tokens

# Each sets up all that it needs, and removes it afterwards.
BENCHMARKS: dict[str, Callable[[], Coroutine[None, None, list[Result]]]] = {
    "turn": speed.one_turn,
    "turns": speed.measure,
    "tokens": tokens.measure,
    "streams": streams.measure,
    "steps": steps.measure,
    "audit": audit.measure,
    "startup": startup.measure,
    "takeover": takeover.measure,
    "footprint": growth.memory,
    "writes": growth.writes,
    "storage": growth.storage,
    "recall": recall.measure,
    "vectors": vector_index.measure,
    "langgraph": turn.measure,
    "search": search.measure,
    "commands": commands.measure,
    "shells": shells.measure,
    "transfers": transfers.measure,
    "egress": egress.measure,
    "output": live_output.measure,
    "starts": starts.measure,
    "ahead": ahead.measure,
    "sleepers": sleepers.measure,
    "sleepers-50k": sleepers.measure_most,
}
CHARTED = ("turn", "turns", "tokens", "steps", "ahead", "commands", "startup")
# These run only when they are named. They take gigabytes of the API server's memory.
_ON_REQUEST = ("sleepers-50k", "shells")
log = logging.getLogger("benchmarks")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = f"any of {', '.join(BENCHMARKS)}; by default, all but {', '.join(_ON_REQUEST)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=choices)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    parser.add_argument("--chart", type=Path, metavar="FILE", help=f"draw the results of {', '.join(CHARTED)}")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(BENCHMARKS)}.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    # Only ours: a baseline runs in this process, and must not pay for a line about each request.
    log.setLevel(logging.INFO)
    results, bars = list[Result](), list[chart.Bar]()
    try:
        for name in arguments.names or [each for each in BENCHMARKS if each not in _ON_REQUEST]:
            log.info("Running %s", name)
            results += (found := asyncio.run(BENCHMARKS[name]()))
            bars += chart.bars_of(found) if name in CHARTED else []
    finally:
        # A benchmark that fails does not cost the results of those before it.
        if arguments.json:
            print(json.dumps([result.summary() for result in results], indent=2))
        elif results:
            Console(width=None if sys.stdout.isatty() else 200).print(table(results))
    if arguments.chart and bars:
        chart.draw(bars, arguments.chart)
    sys.exit(1 if any(result.met is False for result in results) else 0)


if __name__ == "__main__":
    main()
