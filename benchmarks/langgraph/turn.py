"""What a turn costs through the LangGraph API, beside our own API and beside Aegra and `langgraph dev`."""

import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import aiohttp

from benchmarks.langgraph import aegra, dev
from benchmarks.results import Beside, Comparison, Result, Samples
from benchmarks.turns.rig import ANSWER, MODEL, PROMPT, QUESTION, TOOL, Rig, open_rig
from kind.postgres import running_postgres

Turn = Callable[[], Awaitable[None]]

_SAMPLES, _WARM_UP = 200, 20
# `langgraph dev` takes far longer for a turn.
_DEV_SAMPLES, _DEV_WARM_UP = 20, 3
_GRAPH = f"""from langchain.agents import create_agent
{TOOL}
graph = create_agent("openai:{MODEL}", [lookup], system_prompt={PROMPT!r})
"""
_INPUT = {"messages": [{"role": "user", "content": QUESTION}]}
_OWN_RUN = {"route": "/orders#graph", "input": _INPUT}
# What a chat page asks for: the tokens, and the state.
_RUN = {
    "assistant_id": "orders",
    "input": _INPUT,
    "stream_mode": ["messages-tuple", "values"],
    "if_not_exists": "create",
}


async def measure() -> list[Result]:
    aegra.require_installed()
    dev.require_installed()
    results: list[Result] = []
    with running_postgres() as postgres:
        async with open_app() as rig:
            for name, url in (("SQLite", None), ("Postgres", postgres.new_database())):
                async with rig.server(name, url) as server:
                    measured = f"A turn through /langgraph, {name}"
                    turn = partial(turn_through, rig.http, f"{server.url}/langgraph")
                    own = partial(turn_through, rig.http, server.url, _OWN_RUN)
                    results.append(await _compare(measured, turn, "Our own API", own, 1.15))
                    if url:
                        async with aegra.serving(rig, postgres.new_database()) as other:
                            results.append(
                                await _compare(measured, turn, "Aegra", partial(turn_through, rig.http, other), 0.6)
                            )
                        results.append(await _beside_dev(rig, measured, turn))
    return results


async def _beside_dev(rig: Rig, name: str, turn: Turn) -> Result:
    async with dev.serving(rig) as url:
        other = partial(turn_through, rig.http, url)
        ours, theirs = await _alternate(name, turn, "langgraph dev", other, _DEV_WARM_UP, _DEV_SAMPLES)
    return Beside(ours.name, ours.p50, "ms", theirs.name, theirs.p50)


@asynccontextmanager
async def open_app() -> AsyncIterator[Rig]:
    """The rig's agent, as a langgraph.json app."""
    async with open_rig() as rig:
        (folder := rig.folder / "langgraph").mkdir()
        (folder / "orders.py").write_text(_GRAPH)
        (folder / "langgraph.json").write_text(
            json.dumps({"dependencies": ["."], "graphs": {"orders": "./orders.py:graph"}})
        )
        yield replace(rig, folder=folder)


async def _compare(name: str, turn: Turn, baseline_name: str, baseline: Turn, target: float) -> Result:
    return Comparison(*await _alternate(name, turn, baseline_name, baseline, _WARM_UP, _SAMPLES), target)


async def _alternate(
    name: str, turn: Turn, baseline_name: str, baseline: Turn, warm_up: int, samples: int
) -> tuple[Samples, Samples]:
    ours, theirs = Samples(name), Samples(baseline_name)
    for _ in range(warm_up):
        await turn()
        await baseline()
    for _ in range(samples):
        await ours.time(turn())
        await theirs.time(baseline())
    return ours, theirs


async def turn_through(http: aiohttp.ClientSession, url: str, body: object = _RUN) -> None:
    async with http.post(f"{url}/threads/{uuid.uuid4()}/runs/stream", json=body) as response:
        text = await response.text()
    # Each token comes by itself, and then the whole answer.
    if ANSWER not in text or text.replace(ANSWER, "").count("word") < len(ANSWER.split()):
        raise RuntimeError(f"A turn on {url} failed: {response.status} {text[-500:]}")
