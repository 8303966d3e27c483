"""Read the records of a thread's runs, which stay for as long as the thread does."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self, cast

from sqlalchemy import Connection, Row, Select, select

from threadyard.specs.base import JsonObject
from threadyard.storage.options import RunOptions
from threadyard.storage.pauses import Pause
from threadyard.storage.tables import runs
from threadyard.storage.usage import Usage

RunStatus = Literal["pending", "running", "interrupted", "success", "error", "cancelled"]

# The table keeps its first words for these, which a replica of an earlier release still writes during a rollout.
_STATUSES: dict[str, RunStatus] = {"completed": "success", "failed": "error"}
_LAST_POSITION = 2**31 - 1


def shown_status(stored: str, *, is_parked: bool) -> RunStatus:
    return "interrupted" if is_parked else _STATUSES.get(stored, cast(RunStatus, stored))


@dataclass(frozen=True)
class RunRecord:
    id: str
    position: int
    """Its number among the thread's runs, from 1."""
    route: str
    status: RunStatus
    tenant: str | None
    subject: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    usage: Usage
    error: str | None
    stop_reason: str | None
    from_checkpoint: str | None
    checkpoint_id: str | None
    """The thread's state as the run ended."""
    pause: Pause | None
    output: bytes | None
    """The result of a route that keeps no checkpoints."""
    input: JsonObject
    """Kept after the run has ended only if it has options or an idempotency key."""
    options: RunOptions | None
    hidden: bool

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        caller = row.caller or {}
        return cls(
            row.id,
            row.position,
            row.route,
            shown_status(row.status, is_parked=bool(row.pause)),
            caller.get("tenant") or None,
            caller.get("subject"),
            datetime.fromtimestamp(row.created_at, UTC),
            row.started_at and datetime.fromtimestamp(row.started_at, UTC),
            row.ended_at and datetime.fromtimestamp(row.ended_at, UTC),
            Usage.of(row),
            row.error,
            row.stop_reason,
            row.from_checkpoint,
            row.checkpoint_id,
            row.pause and Pause.model_validate(row.pause),
            row.output,
            row.input,
            row.options and RunOptions.model_validate(row.options),
            row.hidden,
        )


def get(connection: Connection, thread_id: str, run_id: str, *, even_hidden: bool = False) -> RunRecord | None:
    row = connection.execute(select(runs).where(runs.c.thread_id == thread_id, runs.c.id == run_id)).first()
    return RunRecord.of(row) if row and (even_hidden or not row.hidden) else None


def page(connection: Connection, thread_id: str, stored: Collection[str], limit: int, offset: int) -> list[RunRecord]:
    """List the runs, newest first, that have one of these `stored` statuses, or any if none is given."""
    query = _shown(thread_id).limit(limit).offset(offset)
    return [*map(RunRecord.of, connection.execute(query.where(runs.c.status.in_(stored)) if stored else query))]


def last_started(connection: Connection, thread_id: str, route: str) -> RunRecord | None:
    """The latest run of this route that has started, hidden or not."""
    started = (runs.c.thread_id == thread_id, runs.c.route == route, runs.c.started_at.is_not(None))
    row = connection.execute(select(runs).where(*started).order_by(runs.c.position.desc()).limit(1)).first()
    return RunRecord.of(row) if row else None


def hide(connection: Connection, thread_id: str, run_id: str) -> bool:
    """Delete the record of a run that has ended. False if it has not."""
    ended = runs.update().where(runs.c.thread_id == thread_id, runs.c.id == run_id, runs.c.ended_at.is_not(None))
    return bool(connection.execute(ended.values(hidden=True, input={}, output=None)).rowcount)


def _shown(thread_id: str) -> Select[Any]:
    return select(runs).where(runs.c.thread_id == thread_id, ~runs.c.hidden).order_by(runs.c.position.desc())


def newest(connection: Connection, thread_id: str, count: int, before: int | None = None) -> list[RunRecord]:
    """List the runs before a position."""
    query = _shown(thread_id).limit(count)
    return [
        *map(
            RunRecord.of,
            connection.execute(query if before is None else query.where(runs.c.position < min(before, _LAST_POSITION))),
        )
    ]
