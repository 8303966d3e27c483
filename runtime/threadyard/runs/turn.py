"""Drive a graph through one run of a turn."""

import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.runtime import RunControl
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from threadyard.agents.capabilities.steps import step_limit
from threadyard.agents.context import RunContext
from threadyard.agents.events import Event
from threadyard.agents.programs.builder import Program
from threadyard.runs.events.draft import Draft
from threadyard.runs.events.endings import Completed, Parked
from threadyard.runs.events.stream_parts import reader_for
from threadyard.storage.admission import RunRequest
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.pauses import Pause, Prompt, Resumption
from threadyard.storage.runs import Run


class CannotPause(Exception):
    """A route with no checkpoints was interrupted."""


def config_of(program: Program, run: Run) -> RunnableConfig:
    return {
        "configurable": {"thread_id": run.lease.thread_id},
        # When the latest checkpoint carries this id, LangGraph goes on from there and does not apply the input again.
        "metadata": {"run_id": run.lease.run_id},
        "recursion_limit": step_limit(program.route),
    }


def regenerates(program: Program, run: Run | RunRequest) -> bool:
    """Whether a run branches with no input but the values of its route's dynamic segments."""
    return run.from_checkpoint is not None and run.input.keys() <= {*program.route.params}


def input_of(program: Program, run: Run) -> object:
    """The graph's input. With None, it goes on from its checkpoint."""
    return None if regenerates(program, run) else program.prepare(run.input)


async def take_turn(
    program: Program,
    run: Run,
    checkpointer: Checkpointer,
    context: RunContext,
    publish: Callable[[Event], None],
    control: RunControl,
    observer: BaseCallbackHandler,
    draft: Draft,
) -> Completed | Parked:
    """Start the run or go on with it."""
    config = config_of(program, run)
    graph = program.graph.copy({"checkpointer": checkpointer if program.checkpointed else None})
    reader = reader_for(program, publish, draft)
    stream = graph.astream(
        await _answers(graph, config, run.resumption) if run.resumption else input_of(program, run),
        {**config, "callbacks": [observer], "run_name": run.route},
        context=program.context(context),
        stream_mode=[*reader.modes],
        subgraphs=reader.subgraphs,
        # A tool call must be stored before it starts, or a takeover would not know of it.
        durability="sync" if program.checkpointed else None,
        control=control if program.checkpointed else None,
    )
    async with aclosing(cast(AsyncGenerator[tuple[Any, ...], None], stream)) as parts:
        async for part in parts:
            reader.read(part)
    if not (interrupts := reader.interrupts):
        return Completed(program.present(reader.state))
    if not program.checkpointed:
        raise CannotPause(f"{run.route} called interrupt(), and keeps no checkpoints to resume from. Make it a graph.")
    pause = Pause(
        route=run.route,
        tenant=run.caller.tenant,
        params=context.params,
        decisions=run.resumption.decisions if run.resumption else {},
        prompts=[context.gate.asked.get(key) or _own_prompt(interrupt) for key, interrupt in interrupts.items()],
    )
    # Unlike the stream, this has the results of the calls that finished beside the paused ones.
    return Parked(program.present((await graph.aget_state(config)).values), pause)


async def _answers(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, resumption: Resumption) -> object:
    """The input that goes on from a pause. The gate finds its own answers, so None is enough for those."""
    if not resumption.values:
        return None
    # After a takeover an answer may be spent already, and LangGraph would give it to the node's next interrupt.
    pending = {interrupt.id for interrupt in (await graph.aget_state(config)).interrupts}
    unspent = {key: value for key, value in resumption.values.items() if key in pending}
    return Command(resume=unspent) if unspent else None


def _own_prompt(interrupt: Interrupt) -> Prompt:
    # A pydantic model keeps its own NaNs, which are not JSON.
    detail = json.loads(json.dumps(to_jsonable_python(interrupt.value, fallback=str)), parse_constant=lambda _: None)
    value = {"interruptId": interrupt.id, "type": "graph-interrupt", "kind": "input", "detail": detail}
    return Prompt(id=interrupt.id, key=interrupt.id, value=value)
