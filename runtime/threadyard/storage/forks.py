"""The two transactions that fork a thread. Between them the workspace is copied.

Until the second, the fork is an empty row that is marked as being deleted. So no request can see it, and if its
replica dies, another removes it and its sandbox as it would any deleted thread's.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Text, func, literal, null, select

from threadyard.specs.base import JsonObject
from threadyard.storage import audit, labels, tables, threads
from threadyard.storage.admission import NoSuchCheckpoint
from threadyard.storage.history import checkpoints, copying, pruning
from threadyard.storage.pauses import Pause
from threadyard.storage.tables import Now, commands, runs
from threadyard.storage.threads import Thread
from threadyard.storage.usage import NOTHING
from threadyard.storage.workspaces import WorkspaceRecord

# The length of a UUID's first three groups, with their hyphens.
_UUID_HALF = 19


class SourceBusy(Exception):
    """The thread has a run, or has had one since the fork was asked for."""


class ForkRemoved(Exception):
    """The unfinished fork was deleted, as by a replica that took its maker for dead."""


@dataclass(frozen=True)
class ForkRequest:
    source: Thread
    """As it was when the caller was authorised."""
    checkpoint: str | None
    metadata: JsonObject
    subject: str | None = None
    tenant: str | None = None
    stamp: JsonObject | None = None
    actor: audit.Actor = audit.NOBODY


@dataclass(frozen=True)
class Unfinished:
    request: ForkRequest
    thread: Thread
    source_epoch: int
    """Every run that starts moves it."""
    source_workspace: WorkspaceRecord


def begin(connection: Connection, request: ForkRequest, thread_id: str, replica_id: str) -> Unfinished:
    source = _lock_source(connection, request)
    # The middleware was asked only about the routes and the prompts that the thread had then.
    now = Thread.of(source)
    if (now.routes, now.pause) != (request.source.routes, request.source.pause):
        raise SourceBusy
    if request.checkpoint is not None and checkpoints.named(connection, source.id, request.checkpoint) is None:
        raise NoSuchCheckpoint
    creator = {"subject": request.subject, "tenant": request.tenant, "stamp": request.stamp}
    hidden = {"deleting": True, "status": threads.FORKING, "owner": replica_id}
    row = threads.insert(connection, thread_id, request.metadata, source.title, **creator, **hidden)
    return Unfinished(request, replace(Thread.of(row), status="idle"), source.epoch, WorkspaceRecord.of(source))


def check_source(connection: Connection, fork: Unfinished) -> Row[Any]:
    """The source, locked. Raises if it has been deleted, or has had a run, since the fork began."""
    if (source := _lock_source(connection, fork.request)).epoch != fork.source_epoch:
        raise SourceBusy
    return source


def finish(connection: Connection, fork: Unfinished, loss: str | None) -> Thread:
    """Copy the conversation, and make the fork visible. `loss` says why the source's files were lost."""
    source, target = check_source(connection, fork), fork.thread.id
    row = threads.lock(connection, target)
    if row is None or row.status != threads.FORKING:
        raise ForkRemoved
    if fork.request.checkpoint is None:
        state = _copy_whole(connection, source, target)
    else:
        state = _copy_up_to(connection, source, target, fork.request.checkpoint)
    metadata = {**row.metadata, "route": state["routes"][-1]} if state["routes"] else row.metadata
    # With a new incarnation, a deletion that was meant for the unfinished fork leaves this thread alone.
    visible = {"deleting": False, "owner": None, "incarnation": uuid.uuid4().hex, "created_at": Now()}
    values = {**state, **visible, "updated_at": Now(), "metadata": metadata, "workspace_loss": loss}
    labels.index(connection, target, metadata, replace=True)
    # One entry for each thread, so that the trail of either shows the fork.
    actor, point = fork.request.actor, {"checkpoint": fork.request.checkpoint}
    audit.record(connection, "thread.forked", actor, source.id, details={"fork": target, **point})
    audit.record(connection, "fork.created", actor, target, details={"source": source.id, **point})
    update = tables.threads.update().where(tables.threads.c.id == target).values(values)
    return Thread.of(connection.execute(update.returning(tables.threads)).one())


def _lock_source(connection: Connection, request: ForkRequest) -> Row[Any]:
    source = threads.lock(connection, request.source.id, request.source.incarnation)
    if source is None or source.deleting:
        raise threads.ThreadReplaced
    if source.run_id is not None:
        raise SourceBusy
    return source


def _copy_whole(connection: Connection, source: Row[Any], target: str) -> dict[str, Any]:
    """Copy all but the queue, and return the fork's columns."""
    copying.copy_all(connection, source.id, target, _run_id_in(target, tables.checkpoints.c.run_id))
    _copy_runs(connection, source.id, target, runs.c.status != "pending")
    # A parked call is made again on resume. These keep it from repeating the commands that it had started.
    copying.copy_rows(connection, commands, source.id, target)
    # What a person allowed once, they did not allow once in each fork.
    pause = source.pause and Pause.model_validate(source.pause).without_approvals().model_dump()
    return {"status": source.status, "last_error": source.last_error, "pause": pause, "routes": source.routes}


def _copy_up_to(connection: Connection, source: Row[Any], target: str, checkpoint_id: str) -> dict[str, Any]:
    """Copy a checkpoint's ancestry and the runs that wrote it, and return the fork's columns."""
    if not (kept := copying.ancestry(pruning.outline(connection, source.id), checkpoint_id)):
        raise NoSuchCheckpoint
    copying.copy_only(connection, source.id, target, _run_id_in(target, tables.checkpoints.c.run_id), kept)
    _copy_runs_of(connection, source.id, target, kept)
    # The latest route reads the state. The others stay, so that the middleware is still asked about them.
    route = connection.scalar(select(runs.c.route).where(runs.c.id == kept[-1].run_id))
    return {"status": "idle", "routes": sorted(source.routes, key=lambda each: each == route)}


def _copy_runs_of(connection: Connection, source: str, target: str, kept: Sequence[Row[Any]]) -> None:
    """A run that went on past its last kept checkpoint is recorded as cancelled there."""
    reached = {row.run_id: row.id for row in kept if not row.namespace}
    query = select(runs.c.id, runs.c.checkpoint_id, runs.c.pause).where(runs.c.thread_id == source)
    whole = []
    for run in connection.execute(query).all():
        if run.id not in reached:
            continue
        if run.checkpoint_id in (None, reached[run.id]) and not (run.pause and run.id == kept[-1].run_id):
            whole.append(run.id)
        else:
            ending = {"status": literal("cancelled"), "checkpoint_id": literal(reached[run.id])}
            later = dict.fromkeys(("error", "stop_reason", "pause"), null())
            _copy_runs(connection, source, target, runs.c.id == run.id, **ending, **later)
    for batch in copying.batches(whole):
        _copy_runs(connection, source, target, runs.c.id.in_(batch))


def _copy_runs(
    connection: Connection, source: str, target: str, which: ColumnElement[bool], **changed: ColumnElement[Any]
) -> None:
    """The copies answer no retry, and their tokens stay counted on the source alone."""
    changed |= dict.fromkeys(("idempotency_key", "from_checkpoint", "output"), null())
    changed |= dict.fromkeys(vars(NOTHING), literal(0))
    changed |= {"id": _run_id_in(target, runs.c.id), "input": literal({}, runs.c.input.type)}
    copying.copy_rows(connection, runs, source, target, which, **changed)


def _run_id_in(fork_id: str, run_id: ColumnElement[str]) -> ColumnElement[str]:
    """The id of a run's copy: the first half of its UUID and the second of the fork's, which SQL can work out."""
    return func.substr(run_id, 1, _UUID_HALF, type_=Text) + fork_id[_UUID_HALF:]
