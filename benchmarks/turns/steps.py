"""The CPU time of one step of a long thread."""

import time
import uuid
from collections.abc import Awaitable, Callable
from statistics import median

import yaml

from benchmarks.results import Ratio, Result
from benchmarks.turns.apis import APIS, Api, anthropic_variables
from benchmarks.turns.baseline import Baseline, open_baseline
from benchmarks.turns.growth import MESSAGES, long_conversation
from benchmarks.turns.rig import LONG_QUESTION, LONG_STEPS, PROMPT, QUESTION, Rig, Server, open_rig

_ROUNDS, _TARGET = 3, 0.35


async def measure() -> list[Result]:
    return [await _of(api) for api in APIS]


async def _of(api: Api) -> Result:
    async with open_rig() as rig:
        # With the model's own window the thread would be compacted, and we would send less than the baseline.
        agent = {**api.agent, "systemPrompt": PROMPT, "contextWindow": 1_000_000}
        (rig.folder / "src/app/orders/agent.yaml").write_text(yaml.safe_dump(agent))
        async with (
            rig.server("state", None, None, **anthropic_variables(rig.model_url)) as server,
            open_baseline(rig, None, api.bare(rig.model_url)) as baseline,
        ):
            rounds = [
                (await _step(rig, server, server.cpu_seconds), await _step(rig, baseline, time.process_time))
                for _ in range(_ROUNDS)
            ]
    ours, bare = (median(each) for each in zip(*rounds, strict=True))
    return Ratio(
        f"CPU for a step of a {MESSAGES}-message thread, {api.name}", ours, "create_agent", bare, "ms", _TARGET
    )


async def _step(rig: Rig, side: Server | Baseline, cpu_seconds: Callable[[], float]) -> float:
    """The difference between a turn of many steps and a turn of one leaves out what a turn does once."""

    async def cost(turn: Awaitable[None]) -> float:
        before = cpu_seconds()
        await turn
        return (cpu_seconds() - before) * 1000

    thread, earlier = str(uuid.uuid4()), long_conversation()
    await side.turn(thread, earlier=earlier)
    short, long = [await cost(side.turn(thread, question)) for question in (QUESTION, LONG_QUESTION)]
    async with rig.http.get(f"{rig.model_url.removesuffix('/v1')}/requests") as response:
        last = str((await response.json())[-1])
    if not all(message["content"] in last for message in earlier[::20]):
        raise RuntimeError("The model was not sent the whole conversation.")
    return (long - short) / (LONG_STEPS - 1)
