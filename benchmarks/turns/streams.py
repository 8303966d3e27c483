"""How many replies one replica streams at a model's pace. The figures go in docs/scaling.md."""

import asyncio
import json
import logging
import math
import os
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import random

import aiohttp
import yaml

from benchmarks.results import Beside, Result, Samples
from benchmarks.turns.rig import MODEL, PROMPT, Server
from benchmarks.turns.talker import TOKENS_A_SECOND, Ask
from benchmarks.turns.tokens import children, open_talking_rig

log = logging.getLogger("benchmarks")

_REPLY_SECONDS, _WINDOW_SECONDS, _RAMP_SECONDS = 10, 5, 140
_FEWEST, _MOST = 25, 1500
_TOKENS = _REPLY_SECONDS * TOKENS_A_SECOND
_FULL_CORE, _SLOWEST_P95_MS, _LEAST_PACE = 0.9, 100, 0.95
_REPLICA = "the replica"
_EVENT = b"event: chunk\n"


class _Readers:
    """Each asks for one reply after another, on new threads, and notes how late each token is."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.lags = Samples("A token's lag")
        self.errors: list[str] = []

    async def read(self, delay: float) -> None:
        await asyncio.sleep(delay)
        try:
            while True:
                await self._read_reply()
        except (aiohttp.ClientError, RuntimeError) as error:
            self.errors.append(str(error))

    async def _read_reply(self) -> None:
        question = {"role": "user", "content": json.dumps(Ask("text", _TOKENS, is_paced=True))}
        body = {"route": "/orders#agent", "input": {"messages": [question]}}
        url = f"{self._server.url}/threads/{uuid.uuid4()}/runs/stream"
        tokens, began, rest = 0, math.inf, b""
        async with self._server.http.post(url, json=body, raise_for_status=True) as response:
            # Counted and not parsed, since the readers share the cores with what they measure.
            async for received in response.content.iter_any():
                now, text = time.monotonic(), rest + received
                first, tokens, rest = tokens, tokens + text.count(_EVENT), text[1 - len(_EVENT) :]
                if tokens > first:
                    # The promptest token so far says when the model began.
                    began = min(began, now - (tokens - 1) / TOKENS_A_SECOND)
                    self.lags.milliseconds += [(now - began - n / TOKENS_A_SECOND) * 1000 for n in range(first, tokens)]
        if tokens != _TOKENS:
            raise RuntimeError(f"a reply had {tokens} of its {_TOKENS} tokens")


@dataclass(frozen=True)
class _Step:
    streams: int
    cores: Mapping[str, float]
    """How much of one core each process took."""
    pace: float
    """The share of the tokens that were due, which came."""
    p95: float
    error: str | None

    @property
    def failure(self) -> str | None:
        if self.error:
            return f"an error ({self.error})"
        if self.cores[_REPLICA] >= _FULL_CORE:
            return "the replica's core being full"
        if self.p95 <= _SLOWEST_P95_MS and self.pace >= _LEAST_PACE:
            return None
        busiest = max(self.cores, key=self.cores.__getitem__)
        if self.cores[busiest] >= _FULL_CORE:
            return f"lag, from the full core of {busiest} and not the replica's"
        return f"lag, with no core full and {sum(self.cores.values()):.2f} of the machine's {os.cpu_count()} in use"

    def figures(self) -> list[Result]:
        at = f"At {self.streams} streams"
        return [
            Beside(f"{at}, a token's lag, p95", self.p95, "ms"),
            Beside(f"{at}, tokens that came", self.pace * 100, "% of those due"),
            *(Beside(f"{at}, {name}", share * 100, "% of a core") for name, share in self.cores.items()),
        ]


async def measure() -> list[Result]:
    before = children()
    async with open_talking_rig() as rig:
        [model] = children() - before
        (rig.folder / "src/app/orders/agent.yaml").write_text(yaml.safe_dump({"model": MODEL, "systemPrompt": PROMPT}))
        async with rig.server("state") as server:
            clocks = {_REPLICA: server.cpu_seconds, "the model": Server(rig.model_url, model, rig.http).cpu_seconds}
            steps = await _ramp(_Readers(server), clocks | {"the readers": time.process_time})
    held, last = [step for step in steps if not step.failure][-1:], steps[-1]
    reason = f"{last.failure} at {last.streams}" if last.failure else "its own bounds, short of any ceiling"
    return [
        Beside(f"Streams kept up with. Stopped by {reason}", held[0].streams if held else 0, "streams"),
        *(figure for step in held for figure in step.figures()),
        *(last.figures() if last.failure else []),
    ]


async def _ramp(readers: _Readers, clocks: Mapping[str, Callable[[], float]]) -> list[_Step]:
    steps, tasks = list[_Step](), list[asyncio.Task[None]]()
    streams, deadline = _FEWEST, time.monotonic() + _RAMP_SECONDS
    try:
        while streams <= _MOST and time.monotonic() < deadline:
            # Spread over a reply's length, so that turns start at an even rate, and tokens are out of step.
            more = streams - len(tasks)
            tasks += [asyncio.create_task(readers.read(_REPLY_SECONDS * (n + random()) / more)) for n in range(more)]
            await asyncio.sleep(_REPLY_SECONDS)
            if (step := await _watch(readers, streams, clocks)).failure:
                # One stall of the machine is not a ceiling.
                step = await _watch(readers, streams, clocks)
            steps.append(step)
            log.info("%s", step)
            if step.failure:
                break
            # Smaller steps as the core fills.
            streams = round(streams * min(max(_FULL_CORE / step.cores[_REPLICA] * 0.85, 1.15), 2))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    return steps


async def _watch(readers: _Readers, streams: int, clocks: Mapping[str, Callable[[], float]]) -> _Step:
    readers.lags.milliseconds.clear()
    began, before = time.monotonic(), {name: clock() for name, clock in clocks.items()}
    await asyncio.sleep(_WINDOW_SECONDS)
    seconds, tokens = time.monotonic() - began, len(readers.lags.milliseconds)
    cores = {name: (clock() - before[name]) / seconds for name, clock in clocks.items()}
    p95 = readers.lags.p95 if tokens > 1 else math.inf
    return _Step(streams, cores, tokens / (streams * TOKENS_A_SECOND * seconds), p95, next(iter(readers.errors), None))
