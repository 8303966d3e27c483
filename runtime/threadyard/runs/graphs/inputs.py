"""Decide what a run passes to its graph. After a takeover, nothing that the graph has already taken is passed again."""

from copy import deepcopy
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NO_WRITES, NULL_TASK_ID
from langgraph.channels import BinaryOperatorAggregate
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.pregel._checkpoint import achannels_from_checkpoint
from langgraph.types import Command, Overwrite, Send
from pydantic import JsonValue

from threadyard.agents.capabilities.state import UNCHANGED, StateField
from threadyard.agents.programs.program import Program
from threadyard.storage import options as stored
from threadyard.storage.admission import RunRequest
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.options import ROOT, GraphCommand
from threadyard.storage.pauses import Resumption, by_interrupt_id
from threadyard.storage.runs import Run


def has_input(program: Program, run: Run | RunRequest) -> bool:
    """A run that branches has none if it gives only the values of its route's dynamic segments."""
    if run.options:
        return run.options.has_input
    return run.from_checkpoint is None or not run.input.keys() <= {*program.route.params}


def regenerates(program: Program, run: Run | RunRequest) -> bool:
    """Whether a run takes the steps that followed an earlier checkpoint again."""
    return run.from_checkpoint is not None and not has_input(program, run) and not (run.options and run.options.updates)


def input_of(program: Program, run: Run | RunRequest) -> object:
    """The input of a new turn. With None, the graph goes on from its checkpoint."""
    if not has_input(program, run):
        return None
    is_wrapped = run.options is not None and program.full_access and run.input.keys() == {ROOT}
    if is_wrapped:
        return run.input[ROOT]
    given = program.prepare(run.input)
    return _replacing(program, given) if run.caller.front_end and isinstance(given, dict) else given


def _replacing(program: Program, given: dict[str, object]) -> dict[str, object]:
    """An AG-UI client sends a field's whole value, which a reducer would add to what the field has."""
    channels = program.compiled.channels if program.compiled else {}
    reduced = {key for key in given if isinstance(channels.get(key), BinaryOperatorAggregate | StateField)}
    changed = {key for key in reduced - {"messages"} if given[key] is not UNCHANGED}
    return {key: Overwrite(value) if key in changed else value for key, value in given.items()}


async def graph_input(program: Program, run: Run, checkpointer: Checkpointer, config: RunnableConfig) -> object:
    if run.resumption is None:
        return input_of(program, run)
    command = (run.options and run.options.command) or GraphCommand()
    answers = await _unspent_answers(program, config, run.resumption)
    once = command_of(command, _unmatched_answer(run.resumption))
    if not (once.update or once.goto or once.resume is not None) or (
        run.taken_over and _has_taken(await checkpointer.aget_tuple(config), run.lease.run_id)
    ):
        return Command(resume=answers) if answers else None
    if once.update:
        await _check_update(program, checkpointer, config, once.update)
    # Stored in one write with the rest of the command, and otherwise ignored, so it tells a takeover what was stored.
    update = [*(once.update or ()), (NO_WRITES, run.lease.run_id)]
    return Command(update=update, goto=once.goto, resume=answers or once.resume)


async def _check_update(
    program: Program, checkpointer: Checkpointer, config: RunnableConfig, update: list[tuple[str, Any]]
) -> None:
    """Raise if the state cannot take an update. LangGraph would store it first, and then fail every read and run."""
    latest = await checkpointer.aget_tuple(config)
    checkpoint, at = (latest.checkpoint, latest.config) if latest else (empty_checkpoint(), config)
    channels, _ = await achannels_from_checkpoint(program.graph.channels, checkpoint, saver=checkpointer, config=at)
    # Those of earlier commands in the same step are applied with it.
    stored_writes = (latest and latest.pending_writes) or ()
    writes = [*((key, value) for task, key, value in stored_writes if task == NULL_TASK_ID), *deepcopy(update)]
    for name in channels.keys() & {key for key, _ in update}:
        channels[name].update([value for key, value in writes if key == name])


async def has_bad_input(program: Program, run: Run, checkpointer: Checkpointer, config: RunnableConfig) -> bool:
    """Whether a run that failed has left input that the state cannot take, so that the state cannot be read."""
    latest = await checkpointer.aget_tuple(config)
    if not (latest and latest.metadata.get("run_id") == run.lease.run_id and latest.metadata.get("source") == "input"):
        return False
    try:
        await program.graph.aget_state(config)
    except DatabaseUnavailable:
        raise
    except Exception:  # noqa: BLE001 - a graph's reducer may raise anything
        return True
    return False


def command_of(command: GraphCommand, resume: JsonValue = None) -> Command[Any]:
    """A client's command as LangGraph takes it, with its update as pairs."""
    targets = command.goto if isinstance(command.goto, list) else [command.goto] if command.goto else []
    goto = [Send(each.node, each.input) if isinstance(each, stored.Send) else each for each in targets]
    update = [*command.update.items()] if isinstance(command.update, dict) else command.update
    return Command(update=update or None, goto=goto, resume=resume)


async def _unspent_answers(program: Program, config: RunnableConfig, resumption: Resumption) -> dict[str, JsonValue]:
    """The gate finds its own answers, so these are for the graph's interrupts alone."""
    if not resumption.values:
        return {}
    # After a takeover an answer may be spent already, and LangGraph would give it to the node's next interrupt.
    pending = {interrupt.id for interrupt in (await program.graph.aget_state(config)).interrupts}
    return {key: value for key, value in resumption.values.items() if key in pending}


def _unmatched_answer(resumption: Resumption) -> JsonValue:
    # A branch or an update of the state gives each interrupt a new id, which the client cannot know.
    by_id = by_interrupt_id(resumption.unmatched)
    return next(iter(by_id.values())) if by_id and len(by_id) == 1 else resumption.unmatched


def _has_taken(latest: CheckpointTuple | None, run_id: str) -> bool:
    if latest is None:
        return False
    marks = (value for _, channel, value in latest.pending_writes or () if channel == NO_WRITES)
    return latest.metadata.get("run_id") == run_id or run_id in marks
