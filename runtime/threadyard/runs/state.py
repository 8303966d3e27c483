"""Read a thread's state from its checkpoints, as a route's clients see it."""

from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from threadyard.runs.services import Services
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpointer import Checkpointer, address
from threadyard.storage.runs import Run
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


async def _read(services: Services, route: str, config: RunnableConfig) -> StateSnapshot | None:
    checkpointer = Checkpointer(services.database)
    if (program := services.programs.get(route)) and program.checkpointed:
        snapshot = await program.graph.copy({"checkpointer": checkpointer}).aget_state(config)
        return snapshot._replace(values=cast(Any, program.present(snapshot.values))) if snapshot.created_at else None
    # The route has left the app, or keeps no state. The conversation can still be read, but not what comes next.
    if (saved := await checkpointer.aget_tuple(config)) is None:
        return None
    values = {"messages": saved.checkpoint["channel_values"].get("messages", [])}
    return StateSnapshot(values, (), saved.config, saved.metadata, saved.checkpoint["ts"], saved.parent_config, (), ())
