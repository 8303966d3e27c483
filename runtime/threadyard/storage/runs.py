"""A run in flight, and the transactions that finish it or take it over."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, case, literal, select

from threadyard.specs.base import JsonObject
from threadyard.storage import fence, replicas, tables, threads
from threadyard.storage.fence import Lease
from threadyard.storage.history import checkpoints
from threadyard.storage.pauses import Pause, Resumption
from threadyard.storage.tables import commands, runs
from threadyard.storage.usage import NOTHING, Usage
from threadyard.storage.workspaces import WorkspaceRecord

RunStatus = Literal["running", "completed", "failed", "cancelled"]


@dataclass(frozen=True)
class Caller:
    """Who asked for a run, according to the app's middleware."""

    tenant: str = ""
    context: JsonObject = field(default_factory=dict, repr=False)
    subject: str | None = None

    @property
    def key(self) -> str | None:
        """What limits are counted by. None where callers cannot be told apart."""
        name = f"subject:{self.subject}" if self.subject else self.tenant and f"tenant:{self.tenant}"
        return hashlib.sha256(name.encode()).hexdigest() if name else None


@dataclass(frozen=True)
class Run:
    """A run that this replica holds, with all that it needs to start or go on."""

    lease: Lease
    incarnation: str
    route: str
    input: JsonObject
    workspace: WorkspaceRecord
    caller: Caller
    resumption: Resumption | None = None
    taken_over: bool = False
    attempts: int = 1
    """Tries since the run last made progress, this one included. Only a crash uses one up."""
    cancelling: bool = False
    usage: Usage = NOTHING
    """What it had used before this replica took it."""
    follows_failure: bool = False
    """The thread's last run failed. Only the replica that admitted the run knows."""


_UPDATE = runs.update().where(runs.c.id == bindparam("run_id"))
# The row stays, so that a request which is tried again finds its run. Only a key needs the input for that.
_END = _UPDATE.values(
    input=case((runs.c.idempotency_key.is_(None), literal({}, runs.c.input.type)), else_=runs.c.input)
)
# It takes the row's lock outright, where a check of the fence and then an update could deadlock.
_FREE = (
    tables.threads.update()
    .where(fence.HOLDS)
    .values({name: tables.threads.c[name] + bindparam(f"added_{name}") for name in vars(NOTHING)})
    .values(run_id=None, updated_at=tables.Now())
)
_DROP_OUTPUTS = (
    runs.update()
    .where(runs.c.thread_id == bindparam("thread"), runs.c.idempotency_key.is_(None), runs.c.output.is_not(None))
    .values(output=None)
)
_DROP_COMMANDS = commands.delete().where(commands.c.thread_id == bindparam("thread_id"))


def finish(
    connection: Connection,
    lease: Lease,
    status: RunStatus,
    error: str | None = None,
    *,
    withdraw: bool = False,
    prune: bool = True,
    pause: Pause | None = None,
    output: bytes | None = None,
    usage: Usage = NOTHING,
    stop_reason: str | None = None,
) -> None:
    """Free the thread, and drop what was kept only so that the run could be taken over.

    With `withdraw`, the conversation goes back to what it was before the run. With `pause`, the thread is parked.
    `output` is kept for a retry, where no checkpoint holds it.
    """
    thread_status = "interrupted" if pause or status == "cancelled" else "idle"
    freed = {"status": thread_status, "last_error": error, "pause": pause and pause.model_dump()}
    added = {f"added_{name}": count for name, count in vars(usage).items()}
    if not connection.execute(_FREE, {**fence.parameters(lease), **freed, **added}).rowcount:
        raise lease.lost()
    if output is not None:
        connection.execute(_DROP_OUTPUTS, {"thread": lease.thread_id})
    forgotten = dict.fromkeys(("caller", "caller_key", "resumption"))
    ended = {"status": status, "error": error, "output": output, "stop_reason": stop_reason, **vars(usage)}
    connection.execute(_END, {"run_id": lease.run_id, **ended, **forgotten})
    # A paused call is run again on resume, and must find the commands that it had started.
    if not pause:
        connection.execute(_DROP_COMMANDS, {"thread_id": lease.thread_id})
    if withdraw:
        checkpoints.drop_run(connection, lease.thread_id, lease.run_id)
    # A parked turn still needs its subagents' checkpoints.
    if prune and not pause:
        checkpoints.drop_superseded(connection, lease.thread_id)


def adopt_orphans(connection: Connection, replica_id: str, most: int = 20, strays: Collection[Lease] = ()) -> list[Run]:
    """Take over runs whose owner has left or died, under a new epoch. `strays` are its own, which nothing executes."""
    thread = tables.threads.c
    orphaned = thread.owner.is_(None) | ((thread.owner != replica_id) & thread.owner.not_in(replicas.alive()))
    strayed = (thread.owner == replica_id) & thread.run_id.in_([lease.run_id for lease in strays])
    orphans = select(tables.threads).where(thread.status == "busy", orphaned | strayed).limit(most)
    rows = connection.execute(orphans.with_for_update(skip_locked=True)).all()
    return [_adopt(connection, row, replica_id) for row in rows]


def _adopt(connection: Connection, thread: Row[Any], replica_id: str) -> Run:
    run = connection.execute(select(runs).where(runs.c.id == thread.run_id)).one()
    checkpoint_id = checkpoints.progress(connection, thread.id)
    attempts = run.attempts if checkpoint_id == run.attempted_from else 1
    # A replica that leaves in good order disowns its threads first.
    if thread.owner is not None:
        attempts += 1
    lease = Lease(thread.id, run.id, thread.epoch + 1)
    connection.execute(_UPDATE, {"run_id": run.id, "attempts": attempts, "attempted_from": checkpoint_id})
    threads.update(connection, thread.id, owner=replica_id, epoch=lease.epoch)
    resumption = Resumption.model_validate(run.resumption) if run.resumption else None
    caller, workspace = Caller(**run.caller), WorkspaceRecord.of(thread)
    return Run(
        lease,
        thread.incarnation,
        run.route,
        run.input,
        workspace,
        caller,
        resumption,
        taken_over=True,
        attempts=attempts,
        cancelling=run.cancelling,
        usage=Usage.of(run),
    )
