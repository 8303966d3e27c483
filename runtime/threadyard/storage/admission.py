"""Transactions that start a run, queue it or refuse it: for a new turn, or with the answers to a parked one."""

import uuid
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Connection, Double, Row, bindparam, func, select

from threadyard.specs.base import JsonObject
from threadyard.storage import audit, ledger, queue, threads
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import take_turns
from threadyard.storage.fence import Lease
from threadyard.storage.history import checkpoints
from threadyard.storage.options import RunOptions, Strategy
from threadyard.storage.ownership import Placement, request_cancel_all
from threadyard.storage.pauses import Answer, Pause, Resumption
from threadyard.storage.records import RunRecord
from threadyard.storage.runs import Caller, Run, cancel_queued, positioned, start, starting_columns
from threadyard.storage.tables import Now, runs
from threadyard.storage.workspaces import WorkspaceRecord

MAX_QUEUED = 100

OnBusy = Literal["reject", "enqueue", "interrupt"]


class QueueFull(Exception):
    """As many runs wait on the thread as may."""


class NoSuchCheckpoint(Exception):
    """The thread's history has no checkpoint of that id."""


class CannotRegenerate(Exception):
    """The checkpoint is another route's, or the thread has a subgraph with a memory of its own."""


class RunInFlight(Exception):
    """The thread already has a run."""


class CannotQueue(Exception):
    """The run would have to wait, and nothing would be there to start it."""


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
    on_busy: Strategy = "reject"
    from_checkpoint: str | None = None
    regenerates: bool = False
    """It adds no input, and takes the steps that followed the checkpoint again."""
    options: RunOptions | None = None
    delay: float | None = None
    """In seconds. With any, even 0, the run is queued, and starts on whichever replica is first to find it due."""
    creates_thread: bool = True


@dataclass(frozen=True)
class Admitted:
    """A run that does not start now: it is queued, or an earlier try of the request has already made it."""

    record: RunRecord
    incarnation: str


_NEXT_POSITION = select(func.coalesce(func.max(runs.c.position), 0) + 1).where(runs.c.thread_id == bindparam("thread"))
_INSERT = runs.insert().values(
    created_at=Now(), attempts=1, cancelling=False, position=_NEXT_POSITION.scalar_subquery()
)
_GIVEN = "id thread_id route input idempotency_key caller caller_key options hidden resumption from_checkpoint"
_START = _INSERT.values(status="running", started_at=Now()).values(
    {name: bindparam(name, type_=runs.c[name].type) for name in _GIVEN.split()}
)
_ENQUEUE = _INSERT.values(status="pending", not_before=Now() + bindparam("delay", type_=Double)).returning(runs)
_OF_CALLER = select(func.count()).where(runs.c.caller_key == bindparam("key"))
_EARLIER = select(runs).where(runs.c.thread_id == bindparam("thread"))
_BY_ID = _EARLIER.where(runs.c.id == bindparam("run_id"))
_BY_KEY = _EARLIER.where(runs.c.idempotency_key == bindparam("key"))


def admit(
    connection: Connection, request: RunRequest, placement: Placement, routes: Container[str] | None = None
) -> Run | Admitted:
    """Start a new turn, or queue it. A turn that is parked on none of the app's `routes` gives way to it."""
    found = threads.lock(connection, request.thread_id, placement.routing.incarnation or request.incarnation)
    if found is None and not request.creates_thread:
        raise threads.ThreadReplaced
    fresh = uuid.uuid4().hex
    thread = found or threads.insert(connection, request.thread_id, {}, incarnation=fresh)
    if thread.deleting:
        raise threads.ThreadBeingDeleted
    is_new = thread.incarnation == fresh
    if not is_new and (earlier := _keyed(connection, thread, request) or _started(connection, thread, placement)):
        return earlier
    _check_branch(connection, request)
    _check_continuation(thread, request)
    if request.on_busy == "reject" and (thread.run_id is not None or (request.options and _has_due(thread, request))):
        raise RunInFlight
    pause = Pause.model_validate(thread.pause) if thread.pause else None
    if pause and (routes is None or pause.route in routes):
        _check_may_pass(pause, request)
    if not placement.queues and (thread.run_id is not None or request.delay is not None):
        raise CannotQueue
    if request.delay is None:
        placement.place(connection, thread.owner, found and found.incarnation)
    if request.on_busy in ("interrupt", "rollback"):
        thread = _displace(connection, thread, request)
    if thread.run_id is not None or request.delay is not None:
        return _enqueue(connection, thread, request, placement, pause)
    return _begin(connection, thread, request, placement)


def _check_may_pass(pause: Pause, request: RunRequest) -> None:
    if request.from_checkpoint is None and request.options is None:
        raise ResumeRequired
    if pause.tenant != request.caller.tenant:
        raise OtherTenant


def _has_due(thread: Row[Any], request: RunRequest) -> bool:
    """Whether a run that waits keeps this one out. None keeps out an update of the state, which takes no time."""
    return bool(thread.queued and not (request.options and request.options.updates))


def _displace(connection: Connection, thread: Row[Any], request: RunRequest) -> Row[Any]:
    """Cancel the thread's other runs, and return its row as that leaves it.

    One that is interrupted while it is due still starts, so that its input is kept.
    """
    roll_back = request.on_busy == "rollback"
    if thread.queued:
        for run_id in queue.waiting(connection, thread.id, only_delayed=not roll_back):
            cancel_queued(connection, thread.id, run_id, roll_back=roll_back, by=request.caller.actor)
        thread = threads.lock(connection, thread.id) or thread
    if thread.run_id is not None:
        request_cancel_all(connection, thread.id, roll_back=roll_back, by=request.caller.actor)
    return thread


def resume(connection: Connection, request: ResumeRequest, placement: Placement) -> Run | Admitted:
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
    return _begin(
        connection, thread, RunRequest(thread.id, pause.route, {}, None, request.caller), placement, resumption
    )


def _check_continuation(thread: Row[Any], request: RunRequest) -> None:
    """With no input, a graph would take up the tasks that the thread's last route has left."""
    goes_on = request.options and not (request.options.has_input or request.options.updates)
    if goes_on and thread.routes and thread.routes[-1] != request.route:
        raise CannotRegenerate


def _check_branch(connection: Connection, request: RunRequest) -> None:
    if request.from_checkpoint is None or (request.options and request.options.checkpoint_ns):
        return
    if request.options and request.from_checkpoint == checkpoints.latest_id(connection, request.thread_id):
        return
    if (point := checkpoints.named(connection, request.thread_id, request.from_checkpoint)) is None:
        raise NoSuchCheckpoint
    # LangGraph would have such a subgraph go on with the old branch's task, under the old branch's command keys.
    if request.regenerates and (
        point.route != request.route or checkpoints.has_subgraph_memory(connection, request.thread_id)
    ):
        raise CannotRegenerate


def _begin(
    connection: Connection,
    thread: Row[Any],
    request: RunRequest,
    placement: Placement,
    resumption: Resumption | None = None,
) -> Run:
    options = _with_thread_metadata(request.options, thread)
    row = _row(connection, request, options, placement)
    lease = Lease(thread.id, row["id"], thread.epoch + 1, request.caller.actor)
    given = (request.route, request.input, WorkspaceRecord.of(thread), request.caller, resumption)
    run = Run(lease, thread.incarnation, *given, request.from_checkpoint, options=options)
    run = positioned(connection, thread, run, can_refuse=True)
    start(connection, thread, run, placement.id, (_START, {**row, **starting_columns(run)}))
    return run


def _enqueue(
    connection: Connection, thread: Row[Any], request: RunRequest, placement: Placement, pause: Pause | None
) -> Admitted:
    if thread.queued >= MAX_QUEUED:
        raise QueueFull
    columns = _row(connection, request, _with_thread_metadata(request.options, thread), placement)
    row = connection.execute(_ENQUEUE, columns).one()
    audit.record(connection, "run.queued", request.caller.actor, thread.id, row.id, {"route": request.route})
    threads.update(connection, thread.id, queued=thread.queued + 1)
    if thread.run_id is None:
        queue.offer_next(connection, thread.id, pause)
    return Admitted(RunRecord.of(row), thread.incarnation)


def _with_thread_metadata(options: RunOptions | None, thread: Row[Any]) -> RunOptions | None:
    """A run's metadata begins as its thread's."""
    inherited = {key: value for key, value in thread.metadata.items() if key != "route" or value not in thread.routes}
    return options and options.model_copy(update={"metadata": {**inherited, **options.metadata}})


def _row(
    connection: Connection, request: RunRequest, options: RunOptions | None, placement: Placement
) -> dict[str, Any]:
    """The new run's columns. Raises if its caller already has as many as they may, or has spent the day's tokens."""
    if (key := request.caller.key) and placement.runs_per_caller is not None:
        take_turns(connection, key)
        if connection.execute(_OF_CALLER, {"key": key}).scalar_one() >= placement.runs_per_caller:
            raise TooManyRuns
    if not (options and options.updates):
        ledger.check_budget(connection, request.caller.payer, placement.tokens_per_day)
    run_id = placement.routing.run_id or str(uuid.uuid4())
    return {
        **vars(request),
        "id": run_id,
        "thread": request.thread_id,
        "caller": request.caller.stored(),
        "caller_key": key,
        "options": options and options.model_dump(),
        "hidden": bool(options and options.updates),
    }


def _keyed(connection: Connection, thread: Row[Any], request: RunRequest) -> Admitted | None:
    key = request.idempotency_key
    if key is None or (run := connection.execute(_BY_KEY, {"thread": request.thread_id, "key": key}).first()) is None:
        return None
    if (run.route, run.input, run.from_checkpoint) != (request.route, request.input, request.from_checkpoint):
        raise IdempotencyKeyReused
    return Admitted(RunRecord.of(run), thread.incarnation)


def _started(connection: Connection, thread: Row[Any], placement: Placement) -> Admitted | None:
    run_id = placement.routing.run_id
    run = compiled.first(connection, _BY_ID, {"thread": thread.id, "run_id": run_id}) if run_id else None
    return Admitted(RunRecord.of(run), thread.incarnation) if run else None
