"""The CPU time of one token: in a burst, in a tool's arguments, and at a model's pace on many streams."""

import asyncio
import json
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import aiohttp
import yaml
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.langgraph import aegra, dev
from benchmarks.results import Beside, Ratio, Result
from benchmarks.turns.apis import APIS, Api, anthropic_variables
from benchmarks.turns.rig import MODEL, PROMPT, Rig, Server, serving
from benchmarks.turns.talker import TOKEN, TOKENS_A_SECOND, Ask
from kind.postgres import running_postgres

_SHORT, _STREAMS = 10, 20
_TOOL = '''
async def save(text: str) -> str:
    """Save a text."""
    return f"Saved {len(text)} characters."
'''
_GRAPH = f"""from langchain.agents import create_agent
{_TOOL}
graph = create_agent("openai:{MODEL}", [save], system_prompt={PROMPT!r})
"""


async def save(text: str) -> str:
    """Save a text."""
    return f"Saved {len(text)} characters."


class _Row(NamedTuple):
    name: str
    ask: Ask
    streams: int
    rounds: int
    target: float


_ROWS = (
    _Row("a token, 4,000 in a burst", Ask("text", 4000), 1, 3, 0.2),
    _Row("a chunk of tool arguments", Ask("arguments", 4000), 1, 3, 0.3),
    _Row(f"a token at {TOKENS_A_SECOND} a second on {_STREAMS} streams", Ask("text", 310, True), _STREAMS, 1, 0.5),
)


class _Side(NamedTuple):
    turn: Callable[[str], Awaitable[list[str]]]
    """Asks a question on a new thread, and gives the pieces of the model's text as they were streamed."""
    cpu_seconds: Callable[[], float]


async def measure() -> list[Result]:
    aegra.require_installed()
    dev.require_installed()
    async with open_talking_rig() as rig:
        by_api = [await _of(rig, api) for api in APIS]
        return [
            *(each for rows in by_api for each in rows),
            *await _of_others(rig, [row.baseline for row in by_api[0]]),
        ]


async def _of(rig: Rig, api: Api) -> list[Ratio]:
    (rig.folder / "src/app/orders/agent.yaml").write_text(yaml.safe_dump({**api.agent, "systemPrompt": PROMPT}))
    results = []
    async with (
        rig.server("state", None, None, **anthropic_variables(rig.model_url)) as server,
        _bare(rig, api) as bare,
    ):
        sides = _Side(partial(_own_turn, server), server.cpu_seconds), bare
        for row in _ROWS:
            ours, theirs = await _microseconds(row, *sides)
            results.append(Ratio(f"CPU for {row.name}, {api.name}", ours, "create_agent", theirs, "µs", row.target))
    return results


async def _of_others(rig: Rig, bare: list[float]) -> list[Result]:
    """Each serves the baseline's graph, on Chat Completions."""
    (folder := rig.folder / "langgraph").mkdir()
    (folder / "orders.py").write_text(_GRAPH)
    config = {"dependencies": ["."], "graphs": {"orders": "./orders.py:graph"}}
    (folder / "langgraph.json").write_text(json.dumps(config))
    rig, results = replace(rig, folder=folder), list[Result]()
    with running_postgres() as postgres:
        servers = {"Aegra": aegra.serving(rig, postgres.new_database()), "langgraph dev": dev.serving(rig, _STREAMS)}
        for name, server in servers.items():
            async with _other(rig, server) as side:
                for row, baseline in zip(_ROWS, bare, strict=True):
                    [cost] = await _microseconds(row._replace(rounds=1), side)
                    results.append(Beside(f"{name}: CPU for {row.name}", cost, "µs", "create_agent", baseline))
    return results


async def _microseconds(row: _Row, *sides: _Side) -> list[float]:
    """Each side's cost for a token. The difference between a long and a short reply leaves out what is done once."""
    short = row.ask._replace(tokens=_SHORT)

    async def once(side: _Side) -> float:
        fixed = await _cost(side, short, row.streams)
        return (await _cost(side, row.ask, row.streams) - fixed) / (row.ask.tokens - _SHORT) / row.streams * 1e6

    for side in sides:
        await _cost(side, short, row.streams)
    rounds = [[await once(side) for side in sides] for _ in range(row.rounds)]
    return [median(each) for each in zip(*rounds, strict=True)]


async def _cost(side: _Side, ask: Ask, streams: int) -> float:
    async def turn(position: int) -> list[str]:
        # Out of step, as people are. Tokens that came together would share their wake-ups.
        await asyncio.sleep(position / streams / TOKENS_A_SECOND)
        return await side.turn(json.dumps(ask))

    before = side.cpu_seconds()
    replies = await asyncio.gather(*map(turn, range(streams)))
    spent = side.cpu_seconds() - before
    wanted = [TOKEN] * ask.tokens if ask.what == "text" else ["Saved", f" {len(TOKEN) * ask.tokens}", " characters."]
    for pieces in replies:
        if [*filter(None, pieces)] != wanted:
            raise RuntimeError(f"The reply to {ask} did not come token by token: {str(pieces)[-500:]}")
    return spent


async def _own_turn(server: Server, question: str) -> list[str]:
    body = {"route": "/orders#agent", "input": {"messages": [{"role": "user", "content": question}]}}
    return await _streamed(server, body, "chunk")


async def _other_turn(server: Server, question: str) -> list[str]:
    given = {"messages": [{"role": "user", "content": question}]}
    body = {"assistant_id": "orders", "input": given, "stream_mode": ["messages-tuple"], "if_not_exists": "create"}
    return [each["content"] for each, _ in await _streamed(server, body, "messages") if "tool_call_id" not in each]


async def _streamed(server: Server, body: object, name: str) -> list[Any]:
    """The data of a run's events of one name."""
    async with server.http.post(f"{server.url}/threads/{uuid.uuid4()}/runs/stream", json=body) as response:
        response.raise_for_status()
        frames = (await response.text()).replace("\r\n", "\n").split("\n\n")
    events = (dict(line.partition(": ")[::2] for line in frame.split("\n")) for frame in frames)
    return [json.loads(event["data"]) for event in events if event.get("event") == name]


@asynccontextmanager
async def _bare(rig: Rig, api: Api) -> AsyncIterator[_Side]:
    async with AsyncSqliteSaver.from_conn_string(str(rig.folder / "baseline.db")) as sqlite:
        await sqlite.conn.execute("PRAGMA synchronous=NORMAL")
        agent: Any = create_agent(api.bare(rig.model_url), [save], system_prompt=PROMPT, checkpointer=sqlite)

        async def turn(question: str) -> list[str]:
            given, config = {"messages": [("user", question)]}, {"configurable": {"thread_id": str(uuid.uuid4())}}
            stream = agent.astream(given, config, stream_mode="messages", durability="sync")
            return [str(message.text) async for message, _ in stream if message.type != "tool"]

        yield _Side(turn, time.process_time)


@asynccontextmanager
async def _other(rig: Rig, server: AbstractAsyncContextManager[str]) -> AsyncIterator[_Side]:
    before = children()
    async with server as url:
        [pid] = children() - before
        yield _Side(partial(_other_turn, other := Server(url, pid, rig.http)), other.cpu_seconds)


def children() -> set[int]:
    return {int(pid) for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()}


@asynccontextmanager
async def open_talking_rig() -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory() as name:
        (tools := Path(name, "src/app/orders/tools")).mkdir(parents=True)
        (tools / "save.py").write_text(_TOOL)
        async with (
            serving([sys.executable, "-m", "benchmarks.turns.talker"], {}) as (url, _),
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        ):
            yield Rig(Path(name), url, http)
