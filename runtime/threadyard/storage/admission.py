"""Transactions that start a run, or refuse to: for a new turn, or with the answers to a parked one."""

import uuid
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from threadyard.specs.base import JsonObject
from threadyard.storage import grants, threads
from threadyard.storage.engines.dialects import take_turns
from threadyard.storage.fence import Lease
from threadyard.storage.ownership import Placement
from threadyard.storage.pauses import Answer, Pause, Resumption
from threadyard.storage.runs import Caller, Run, RunStatus
from threadyard.storage.tables import Now, runs
from threadyard.storage.usage import NOTHING, Usage
from threadyard.storage.workspaces import WorkspaceRecord


class RunInFlight(Exception):
    """The thread already has a run."""


class IdempotencyKeyReused(Exception):
    """The key belongs to a different request."""


class ResumeRequired(Exception):
    """The thread is parked, and takes no new turn."""


class ResumeInProgress(Exception):
    """Another request has answered the prompts."""


class NothingPending(Exception):
    """The thread is not parked."""


class OtherTenant(Exception):
    """The turn was started by another tenant."""


class ServerBusy(Exception):
    """As many runs are in flight as the server takes."""


class TooManyRuns(Exception):
    """As many runs are in flight as one caller may have."""


@dataclass(frozen=True)
class ResumeRequest:
    thread_id: str
    route: str
    """The route that the caller was admitted to."""
    answers: Sequence[Answer]
    caller: Caller
    incarnation: str | None = None
    """Of the thread that the caller was authorised for."""


@dataclass(frozen=True)
class RunRequest:
    thread_id: str
    route: str
    input: JsonObject
    idempotency_key: str | None = None
    caller: Caller = field(default_factory=Caller)
    incarnation: str | None = None
    """Of the thread that the caller was authorised for."""


@dataclass(frozen=True)
class EarlierRun:
    """The run that a repeated request already started."""

    id: str
    incarnation: str
    status: RunStatus
    error: str | None
    output: bytes | None
    usage: Usage = NOTHING
    stop_reason: str | None = None


_INSERT = runs.insert().values(created_at=Now(), status="running", attempts=1, cancelling=False)
_OF_CALLER = select(func.count()).where(runs.c.caller_key == bindparam("key"))
_EARLIER = select(runs).where(runs.c.thread_id == bindparam("thread"))
_BY_ID = _EARLIER.where(runs.c.id == bindparam("run_id"))
_BY_KEY = _EARLIER.where(runs.c.idempotency_key == bindparam("key"))


def admit(
    connection: Connection, request: RunRequest, placement: Placement, routes: Container[str] | None = None
) -> Run | EarlierRun:
    """A turn that is parked on none of the app's `routes` can never go on, and gives way to the new one."""
    found = threads.lock(connection, request.thread_id, placement.routing.incarnation or request.incarnation)
    thread = found or threads.insert(connection, request.thread_id, {})
    if thread.deleting:
        raise threads.ThreadBeingDeleted
    if earlier := _keyed(connection, thread, request) or _started(connection, thread, placement):
        return earlier
    if thread.run_id is not None:
        raise RunInFlight
    if thread.pause and (routes is None or Pause.model_validate(thread.pause).route in routes):
        raise ResumeRequired
    placement.place(connection, thread.owner, found and found.incarnation)
    return _begin(connection, thread, request, placement)


def resume(connection: Connection, request: ResumeRequest, placement: Placement) -> Run | EarlierRun:
    """Take the answers, store their grants and admit the run that acts on them: all or nothing."""
    thread = threads.lock(connection, request.thread_id, placement.routing.incarnation or request.incarnation)
    if thread is not None and (earlier := _started(connection, thread, placement)):
        return earlier
    if thread is not None and thread.run_id is not None:
        resuming = connection.scalar(select(runs.c.resumption).where(runs.c.id == thread.run_id))
        raise ResumeInProgress if resuming else RunInFlight
    if thread is None or not thread.pause or (pause := Pause.model_validate(thread.pause)).route != request.route:
        raise NothingPending
    if pause.tenant != request.caller.tenant:
        raise OtherTenant
    resumption = pause.answered(request.answers)
    placement.place(connection, thread.owner, thread.incarnation)
    for prompt in pause.prompts:
        if prompt.grant and resumption.decisions[prompt.id] == "always":
            grants.add(connection, pause.tenant, *prompt.grant)
    return _begin(
        connection, thread, RunRequest(thread.id, pause.route, {}, None, request.caller), placement, resumption
    )


def _begin(
    connection: Connection,
    thread: Row[Any],
    request: RunRequest,
    placement: Placement,
    resumption: Resumption | None = None,
) -> Run:
    lease = Lease(thread.id, placement.routing.run_id or str(uuid.uuid4()), thread.epoch + 1)
    stored = {
        "caller": vars(request.caller),
        "caller_key": request.caller.key,
        "resumption": resumption and resumption.model_dump(),
    }
    connection.execute(_INSERT, {"id": lease.run_id, **vars(request), **stored})
    threads.update(
        connection,
        thread.id,
        status="busy",
        run_id=lease.run_id,
        owner=placement.id,
        epoch=lease.epoch,
        last_error=None,
        pause=None,
        metadata={**thread.metadata, "route": request.route},
        routes=[*(route for route in thread.routes if route != request.route), request.route],
    )
    workspace = WorkspaceRecord.of(thread)
    given = (request.route, request.input, workspace, request.caller, resumption)
    return Run(lease, thread.incarnation, *given, follows_failure=thread.last_error is not None)


def limit_caller(connection: Connection, run: Run, most: int) -> None:
    """Call it in the transaction that admitted the run, so that a refusal takes all of that back."""
    if key := run.caller.key:
        take_turns(connection, key)
        if connection.execute(_OF_CALLER, {"key": key}).scalar_one() > most:
            raise TooManyRuns


def _keyed(connection: Connection, thread: Row[Any], request: RunRequest) -> EarlierRun | None:
    key = request.idempotency_key
    if key is None or (run := connection.execute(_BY_KEY, {"thread": request.thread_id, "key": key}).first()) is None:
        return None
    if (run.route, run.input) != (request.route, request.input):
        raise IdempotencyKeyReused
    return _earlier(thread, run)


def _started(connection: Connection, thread: Row[Any], placement: Placement) -> EarlierRun | None:
    run_id = placement.routing.run_id
    run = connection.execute(_BY_ID, {"thread": thread.id, "run_id": run_id}).first() if run_id else None
    return _earlier(thread, run) if run else None


def _earlier(thread: Row[Any], run: Row[Any]) -> EarlierRun:
    return EarlierRun(run.id, thread.incarnation, run.status, run.error, run.output, Usage.of(run), run.stop_reason)
