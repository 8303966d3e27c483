"""Read a thread's state from its checkpoints, as a route's clients see it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from threadyard.agents.programs.program import Program
from threadyard.runs.graphs.opening import opened
from threadyard.runs.services import Services
from threadyard.storage import records
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpointer import address
from threadyard.storage.runs import Caller, Run
from threadyard.storage.threads import Thread


async def read_state(services: Services, thread: Thread) -> StateSnapshot | None:
    return await read_latest(services, thread.route or "", thread.id)


async def read_latest(services: Services, route: str, thread_id: str) -> StateSnapshot | None:
    return await _read(services, route, {"configurable": {"thread_id": thread_id}})


async def read_at(services: Services, route: str | None, thread_id: str, checkpoint_id: str) -> StateSnapshot | None:
    return await _read(services, route or "", address(thread_id, "", checkpoint_id))


async def read_before(services: Services, run: Run) -> StateSnapshot | None:
    """The state that a run in flight started from."""
    thread_id, run_id = run.lease.thread_id, run.lease.run_id
    found = await services.database.transact(checkpoints.id_before, thread_id, run_id)
    return await read_at(services, run.route, thread_id, found) if found else None


@asynccontextmanager
async def reading(
    services: Services, route: str, thread_id: str, caller: Caller | None = None
) -> AsyncIterator[Program | None]:
    """The route's program, opened to read a thread. None if the route has left the app, or keeps no state.

    A factory gets the config of the route's last run on the thread, and that run's caller if no other is given.
    """
    if not (program := services.programs.get(route)) or not program.checkpointed:
        yield None
        return
    last = await services.database.transact(records.last_started, thread_id, route) if program.factory else None
    caller = caller or (Caller(last.tenant or "", subject=last.subject) if last else Caller())
    options, checkpointer = last.options if last else None, services.checkpointer()
    async with opened(services, program, "threads.read", options, caller, checkpointer, thread_id=thread_id) as made:
        yield made


async def read_messages(services: Services, config: RunnableConfig) -> StateSnapshot | None:
    """The conversation alone, for which no graph is needed. It does not tell what comes next."""
    if (saved := await services.checkpointer().aget_tuple(config)) is None:
        return None
    values = {"messages": saved.checkpoint["channel_values"].get("messages", [])}
    return StateSnapshot(values, (), saved.config, saved.metadata, saved.checkpoint["ts"], saved.parent_config, (), ())


async def snapshot_at(program: Program, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
    """LangGraph's `aget_state`, which does not fail for a node's result that the state's reducers refuse."""
    try:
        return await program.graph.aget_state(config, subgraphs=subgraphs)
    except DatabaseUnavailable:
        raise
    except Exception:
        if "checkpoint_id" in config["configurable"]:
            raise
        # History leaves out the results of the step in hand.
        if not (latest := [each async for each in program.graph.aget_state_history(config, limit=1)]):
            raise
        return latest[0]


async def read_with(program: Program, config: RunnableConfig) -> StateSnapshot | None:
    """The state, by a program that has been opened."""
    snapshot = await snapshot_at(program, config)
    return snapshot._replace(values=cast(Any, program.present(snapshot.values))) if snapshot.created_at else None


async def _read(services: Services, route: str, config: RunnableConfig) -> StateSnapshot | None:
    async with reading(services, route, config["configurable"]["thread_id"]) as program:
        return await (read_with(program, config) if program else read_messages(services, config))
