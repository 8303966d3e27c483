"""Drive a graph through one run of a turn."""

import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, nullcontext
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import RunControl
from langgraph.types import StreamMode

from threadyard.agents.context import RunContext
from threadyard.agents.programs.builder import Program
from threadyard.agents.refusals import InputRefused
from threadyard.runs.events.draft import Draft
from threadyard.runs.events.endings import Completed, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.events.progress import Progress
from threadyard.runs.events.sinks import Sinks
from threadyard.runs.events.stream_parts import Part, reader_for
from threadyard.runs.events.unstreamed import Unstreamed
from threadyard.runs.graphs import durability
from threadyard.runs.graphs.config import config_of
from threadyard.runs.graphs.inputs import graph_input, has_bad_input
from threadyard.runs.graphs.pauses import is_at_breakpoint, pause_at
from threadyard.runs.modes.writer import ModeWriter
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.options import graph_id_of
from threadyard.storage.runs import Run


class CannotPause(Exception):
    """A route with no checkpoints was interrupted."""


async def take_turn(
    program: Program,
    run: Run,
    checkpointer: Checkpointer,
    context: RunContext,
    feed: Feed,
    control: RunControl,
    callbacks: list[BaseCallbackHandler],
    draft: Draft,
) -> Completed | Parked:
    """Start the run or go on with it. `program` is one that has been opened."""
    config, graph = config_of(program, run), program.graph
    reader, writer = reader_for(program, feed.publish, draft), ModeWriter(feed.modes, program, context.redact)
    progress = Progress(program, feed.publish) if run.caller.front_end else None
    readers = [reader.read, Sinks(feed, draft, progress).read, *_front_end_readers(program, feed, progress)]
    breakpoints = run.options.model_dump(include={"interrupt_before", "interrupt_after"}) if run.options else {}
    if run.taken_over and await is_at_breakpoint(graph, config, run):
        reader.is_at_breakpoint = True
    else:
        arguments: dict[str, Any] = {
            "input": await graph_input(program, run, checkpointer, config),
            "config": {**config, "callbacks": callbacks, **_trace_names(program, run)},
            "context": program.context(context),
            "stream_mode": _stream_modes(program, run, feed, {*reader.modes, *writer.needs}),
            "subgraphs": reader.subgraphs or writer.needs_subgraphs,
            # A tool call must be stored before it starts, or a takeover would not know of it.
            "durability": durability.SYNC if program.checkpointed else None,
            "control": control if program.checkpointed else None,
            **breakpoints,
        }
        try:
            with writer.ending_subgraphs():
                async with (
                    # A client that is told of a checkpoint may ask for it at once.
                    nullcontext() if writer.shows_checkpoints else checkpointer.holding_last(graph.trigger_to_nodes),
                    checkpointer.starting_purely() if _starts_purely(program) else nullcontext(),
                ):
                    await _follow(program, arguments, writer, readers)
        except Exception as error:
            if run.options and program.checkpointed and await has_bad_input(program, run, checkpointer, config):
                raise InputRefused from error
            raise
    if not (reader.interrupts or reader.is_at_breakpoint):
        return Completed(program.present(reader.state), values=reader.state)
    if not program.checkpointed:
        raise CannotPause(f"{run.route} called interrupt(), and keeps no checkpoints to resume from. Make it a graph.")
    # Unlike the stream, this has the results of the calls that finished beside the paused ones.
    state = await graph.aget_state(config)
    if not (reader.interrupts or state.next):
        return Completed(program.present(state.values), values=state.values)
    interrupts = [*reader.interrupts.values()]
    pause = pause_at(run, context.params, state, interrupts, context.gate.asked)
    return Parked(program.present(state.values), pause, values=state.values, interrupts=interrupts)


def _starts_purely(program: Program) -> bool:
    """Whether an app's own graph only takes in its input at first. A conditional edge could run any code."""
    graph = program.graph
    is_own = program.checkpointed and program.route.kind != "agent"
    return is_own and isinstance(graph, CompiledStateGraph) and not graph.builder.branches.get(START)


def _front_end_readers(program: Program, feed: Feed, progress: Progress | None) -> list[Callable[[Part], None]]:
    """Other clients find all of this in the run's output."""
    if progress is None:
        return []
    replies = [Unstreamed(program, feed.publish).read] if program.route.kind == "graph" else []
    return [*replies, progress.read]


def _trace_names(program: Program, run: Run) -> RunnableConfig:
    """LangGraph's clients know a run's trace by the run's id. A takeover starts a trace of its own."""
    if not (run.options and program.full_access):
        return {"run_name": run.route}
    return {
        "run_name": graph_id_of(run.route),
        "run_id": uuid.uuid4() if run.taken_over else uuid.UUID(run.lease.run_id),
    }


def _stream_modes(program: Program, run: Run, feed: Feed, needed: set[StreamMode]) -> list[StreamMode]:
    # Only an update tells of a breakpoint.
    if run.options and (run.options.interrupt_before or run.options.interrupt_after):
        needed.add("updates")
    # Asking for tokens makes a graph's models stream, and some then report no usage.
    if run.options and program.full_access and program.route.kind == "graph" and not feed.modes.has_tokens():
        needed.discard("messages")
    return [*needed]


async def _follow(
    program: Program, arguments: dict[str, Any], writer: ModeWriter, readers: Sequence[Callable[[Part], None]]
) -> None:
    def take(chunk: tuple[Any, ...]) -> None:
        part = Part(*chunk) if arguments["subgraphs"] else Part((), *chunk)
        for read in readers:
            read(part)
        writer.write(part)

    with_events = writer.needs_events
    stream = program.graph.astream_events(**arguments) if with_events else program.graph.astream(**arguments)
    async with aclosing(cast(AsyncGenerator[Any, None], stream)) as items:
        async for item in items:
            if not with_events:
                take(item)
            elif item["event"] == "on_chain_stream" and not item["parent_ids"]:
                take(item["data"]["chunk"])
            else:
                writer.write(Part((), "events", item))
