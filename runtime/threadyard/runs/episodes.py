"""A record of what a turn did, for later turns to recall."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from threadyard.agents.capabilities.memory import remembered_in
from threadyard.agents.capabilities.memory_scope import namespace_of
from threadyard.agents.documents.markdown import one_line
from threadyard.memory.namespaces import NoScope
from threadyard.memory.of_run import RunMemory
from threadyard.memory.records import Record, Source, storable
from threadyard.runs.events.endings import Completed, Ending, Failed
from threadyard.runs.services import Services
from threadyard.runs.state import read_latest
from threadyard.storage.fence import LeaseLost
from threadyard.storage.runs import Run

log = logging.getLogger(__name__)

_INPUT_CHARS = 500


def keeps_episodes(services: Services, run: Run) -> bool:
    config, program = services.app.config.memory, services.programs.get(run.route)
    is_wanted = config.episodes.enabled and config.writes != "off" and not run.only_updates
    return bool(is_wanted and program and program.route.memory)


async def record_episode(services: Services, memory: RunMemory, run: Run, ending: Ending, began: datetime) -> None:
    """It never fails the run."""
    config, program = services.app.config.memory, services.programs.get(run.route)
    settled = isinstance(ending, Completed) or (isinstance(ending, Failed) and config.episodes.include_failed_runs)
    if not (settled and program and keeps_episodes(services, run)):
        return
    try:
        if (declared := program.route.memory) and (
            state := await read_latest(services, run.route, run.lease.thread_id)
        ):
            namespace = namespace_of(memory, declared, program.route.path)
            turn = _last_turn(state.values["messages"])
            episode = _episode(namespace, run, turn, isinstance(ending, Completed), began)
            expiring = episode.model_copy(update={"expires_at": began + config.episodes.ttl})
            await memory.record_episode(expiring, remembered_in(turn))
    except (NoScope, LeaseLost):
        return
    except Exception:
        log.exception("The run left no episode")


def _last_turn(history: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    start = max((at for at, message in enumerate(history) if isinstance(message, HumanMessage)), default=0)
    return history[start:]


def _episode(namespace: str, run: Run, turn: Sequence[AnyMessage], ok: bool, began: datetime) -> Record:
    asked = storable(str(turn[0].text)[:_INPUT_CHARS])
    calls = [call["name"] for each in turn if isinstance(each, AIMessage) for call in each.tool_calls]
    tools, outcome = list(dict.fromkeys(calls)), "ok" if ok else "error"
    seconds = ((now := datetime.now(UTC)) - began).total_seconds()
    return Record(
        id=run.lease.run_id,
        kind="episodic",
        namespace=namespace,
        content=f"run {outcome}: {one_line(asked)} ({len(tools)} tool{'s' * (len(tools) != 1)}, {seconds:.1f}s)",
        data={
            "input": asked,
            "outcome": outcome,
            "toolsUsed": [*tools],
            "durationMs": round(seconds * 1000),
            "threadId": run.lease.thread_id,
            "runId": run.lease.run_id,
        },
        source=Source(type="run", id=run.lease.run_id),
        created_at=now,
        effective_at=began,
    )
