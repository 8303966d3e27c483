"""A run in flight, and the transactions that start a queued one, take one over, and finish one."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Row, bindparam, case, literal, select

from threadyard.specs.base import JsonObject
from threadyard.storage import (
    approvals,
    audit,
    continuations,
    fence,
    ledger,
    queue,
    replicas,
    rollbacks,
    tables,
    threads,
    titles,
    usage,
)
from threadyard.storage.engines import compiled
from threadyard.storage.fence import Lease
from threadyard.storage.front_end import FrontEnd
from threadyard.storage.history import pruning
from threadyard.storage.history.checkpoints import progress
from threadyard.storage.options import RunOptions, graph_id_of
from threadyard.storage.ownership import record_cancel
from threadyard.storage.pauses import Pause, Resumption
from threadyard.storage.records import shown_status
from threadyard.storage.tables import Now, checkpoints, commands, runs, webhooks
from threadyard.storage.usage import NOTHING, Usage
from threadyard.storage.workspaces import WorkspaceRecord


@dataclass(frozen=True)
class Caller:
    """Who asked for a run, according to the app's middleware."""

    tenant: str = ""
    context: JsonObject = field(default_factory=dict, repr=False)
    subject: str | None = None
    front_end: FrontEnd | None = field(default=None, repr=False)
    """Only an AG-UI client has one."""

    def stored(self) -> dict[str, object]:
        """Without a field that is not set, which a replica of an earlier release may not know."""
        return {name: value for name, value in vars(self).items() if name != "front_end" or value}

    @property
    def actor(self) -> audit.Actor:
        return audit.Actor(self.subject, self.tenant)

    @property
    def key(self) -> str | None:
        """What limits are counted by. None where callers cannot be told apart."""
        name = f"subject:{self.subject}" if self.subject else self.tenant and f"tenant:{self.tenant}"
        # Two tenants may each have a subject of the same name.
        if self.subject and self.tenant not in ("", self.subject):
            name = f"member:{len(self.tenant)}:{self.tenant}:{self.subject}"
        return hashlib.sha256(name.encode()).hexdigest() if name else None

    @property
    def payer(self) -> ledger.Payer:
        return ledger.Payer(self.tenant, self.key or ledger.UNIDENTIFIED)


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
    from_checkpoint: str | None = None
    """Where it branches from the thread's history."""
    taken_over: bool = False
    attempts: int = 1
    """Tries since the run last made progress, this one included. Only a crash uses one up."""
    cancelling: bool = False
    usage: Usage = NOTHING
    """What it had used before this replica took it."""
    follows_failure: bool = False
    """The thread's last run failed. Only the replica that admitted the run knows."""
    is_first: bool = False
    """No run has started on the thread before. Only that replica knows this too."""
    options: RunOptions | None = None
    """Only a run of the LangGraph API has them."""

    @property
    def only_updates(self) -> bool:
        return bool(self.options and self.options.updates)


@dataclass(frozen=True)
class Outcome:
    """How a run ended, as it is stored."""

    status: Literal["completed", "failed", "cancelled"]
    usage: Usage = NOTHING
    error: str | None = None
    stop_reason: str | None = None
    pause: Pause | None = None
    """The thread is parked on these prompts."""
    output: bytes | None = None
    """Kept for a retry, where no checkpoint holds it."""
    withdrawn: bool = False
    """The conversation goes back to what it was before the run."""


class Finished(NamedTuple):
    has_successor: bool
    """A queued run is next, for any replica to adopt."""
    interrupted: bool = False
    """It parked just as another run interrupted it, or was rolled back. It is stored as cancelled, with no prompts."""


_run, _thread = runs.c, tables.threads.c
_UPDATE = runs.update().where(_run.id == bindparam("run_id"))
_START = _UPDATE.values(status="running", started_at=Now())
_LAST_CHECKPOINT = (
    select(checkpoints.c.id)
    .where(checkpoints.c.thread_id == bindparam("thread"), checkpoints.c.namespace == "")
    .order_by(checkpoints.c.position.desc())
    .limit(1)
)
_END = _UPDATE.values(
    # A key needs the input to tell a retry from another request, and the LangGraph API shows it.
    input=case(
        (_run.idempotency_key.is_(None) & _run.options.is_(None), literal({}, _run.input.type)), else_=_run.input
    ),
    ended_at=Now(),
)
FINISH = _END.values(checkpoint_id=_LAST_CHECKPOINT.scalar_subquery())
_FINISH = FINISH.returning(_run.position, _run.cancelling, _run.rolling_back)
_CALL_BACK = webhooks.insert().values(due_at=Now())
# It takes the row's lock outright, where a check of the fence and then an update could deadlock.
_FREE = (
    tables.threads.update()
    .where(fence.HOLDS)
    .values({name: _thread[name] + bindparam(f"added_{name}") for name in vars(NOTHING)})
    .values(run_id=None, updated_at=Now())
    .returning(_thread.queued)
)
_DROP_OUTPUTS = (
    runs.update()
    .where(_run.thread_id == bindparam("thread"), _run.idempotency_key.is_(None), _run.output.is_not(None))
    .values(output=None)
)
_DROP_COMMANDS = commands.delete().where(commands.c.thread_id == bindparam("thread"))


def finish(connection: Connection, run: Run, outcome: Outcome, history: int | None = None) -> Finished:
    """Record the ending and free the thread. `history` is how many runs' checkpoints to keep, or None for all.

    On Postgres, `plain_endings` does the same for most runs.
    """
    lease, thread = run.lease, {"thread": run.lease.thread_id}
    pause, left = _left_behind(connection, run, outcome)
    added = {f"added_{name}": count for name, count in vars(outcome.usage).items()}
    if (freed := compiled.first(connection, _FREE, {**fence.parameters(lease), **left, **added})) is None:
        raise lease.lost()
    queued = freed.queued
    usage.charge(connection, lease, run.caller.payer, outcome.usage)
    if outcome.withdrawn:
        pruning.drop_run(connection, lease.thread_id, lease.run_id)
    if outcome.output is not None:
        connection.execute(_DROP_OUTPUTS, thread)
    ended = {name: getattr(outcome, name) for name in ("status", "error", "stop_reason", "output")}
    values = {"run_id": lease.run_id, "pause": left["pause"], **thread, **ended, **cleared(run.caller)}
    row = compiled.one(connection, _FINISH, {**values, **vars(outcome.usage)})
    position, cancelling, rolling_back = row.position, row.cancelling, row.rolling_back
    # The run that interrupted this one must not wait for its prompts.
    if interrupted := rolling_back or bool(pause and queued and cancelling):
        connection.execute(_UPDATE, {"run_id": lease.run_id, "status": "cancelled", "pause": None})
        threads.update(connection, lease.thread_id, pause=(pause := None))
    if rolling_back:
        pause = rollbacks.roll_back(connection, lease, run.resumption)
    elif run.options and run.options.webhook:
        connection.execute(_CALL_BACK, {"run_id": lease.run_id, "thread_id": lease.thread_id})
    if pause and not (rolling_back or run.only_updates):
        approvals.record_requests(connection, lease, pause)
    # A paused call is run again on resume, and must find its commands and its subagents' checkpoints.
    dropping = [(_DROP_COMMANDS, thread)] if rolling_back or not pause else []
    status = "cancelled" if interrupted else shown_status(outcome.status, is_parked=bool(outcome.pause))
    details = {"route": run.route, "status": status, "rolled_back": rolling_back or None}
    audit.record(connection, "run.ended", lease.actor, lease.thread_id, lease.run_id, details, after=dropping)
    if history and not pause:
        pruning.keep_runs(connection, lease.thread_id, position, history)
    return Finished(bool(queued) and queue.offer_next(connection, lease.thread_id, pause), interrupted)


def _left_behind(connection: Connection, run: Run, outcome: Outcome) -> tuple[Pause | None, dict[str, object]]:
    """The thread's pause and columns after a run. An update of the state that fails leaves them as they were."""
    pause, error, stopped = outcome.pause, outcome.error, outcome.status == "cancelled"
    if run.only_updates and outcome.withdrawn and (row := threads.lock(connection, run.lease.thread_id)):
        pause, error = row.pause and Pause.model_validate(row.pause), row.last_error
    status = "interrupted" if pause or stopped else "idle"
    return pause, {"status": status, "last_error": error, "pause": pause and pause.model_dump()}


def cancel_queued(
    connection: Connection, thread_id: str, run_id: str, *, roll_back: bool = False, by: audit.Actor | None = None
) -> bool:
    """Take a run out of its thread's queue. False if it is not there."""
    thread = threads.lock(connection, thread_id)
    if thread is None or thread.run_id == run_id:
        return False
    waiting = (_run.thread_id == thread_id, _run.id == run_id, _run.status == "pending")
    if (run := connection.execute(select(_run.route, _run.caller, _run.options).where(*waiting)).first()) is None:
        return False
    ended = {"run_id": run_id, "status": "cancelled", "hidden": roll_back, **cleared(Caller(**run.caller))}
    connection.execute(_END, ended)
    record_cancel(connection, thread_id, run_id, roll_back, by)
    details = {"route": run.route, "status": "cancelled", "rolled_back": roll_back or None}
    audit.record(connection, "run.ended", Caller(**run.caller).actor, thread_id, run_id, details)
    threads.update(connection, thread_id, queued=thread.queued - 1)
    if run.options and run.options["webhook"] and not roll_back:
        connection.execute(_CALL_BACK, {"run_id": run_id, "thread_id": thread_id})
    return True


def cleared(caller: Caller) -> dict[str, object]:
    """The columns that an ended run no longer needs. The caller's context may hold credentials."""
    return {"caller": replace(caller, context={}, front_end=None).stored(), "caller_key": None, "resumption": None}


def drop_commands(connection: Connection, thread_id: str) -> None:
    connection.execute(_DROP_COMMANDS, {"thread": thread_id})


def start(connection: Connection, thread: Row[Any], run: Run, replica_id: str, own_row: compiled.Write) -> None:
    """Give a locked thread to a run, and record that the run has started. `own_row` writes the run's row."""
    lease, kinds = run.lease, {"resumes": bool(run.resumption) or None, "updates_state": run.only_updates or None}
    details = {"route": run.route, "checkpoint": run.from_checkpoint, **kinds}
    writes = [own_row, *_holding(connection, thread, run, replica_id)]
    audit.record(connection, "run.started", lease.actor, lease.thread_id, lease.run_id, details, after=writes)


def _holding(connection: Connection, thread: Row[Any], run: Run, replica_id: str) -> list[compiled.Write]:
    title = None if thread.title else titles.default_title(run.input)
    return threads.setting_metadata(
        connection,
        thread,
        _metadata_during(thread, run),
        status="busy",
        run_id=run.lease.run_id,
        owner=replica_id,
        epoch=run.lease.epoch,
        routes=[*(each for each in thread.routes if each != run.route), run.route],
        **({} if run.only_updates else {"last_error": None, "pause": None}),
        **(titles.columns(thread.id, title) if title else {}),
    )


def _metadata_during(thread: Row[Any], run: Run) -> JsonObject:
    if run.options is None:
        return {**thread.metadata, "route": run.route}
    # A client of the LangGraph API may have a use of its own for the key.
    route = {"route": run.route} if thread.metadata.get("route") in (None, *thread.routes) else {}
    return {**thread.metadata, **route, "graph_id": graph_id_of(run.route), "assistant_id": run.options.assistant_id}


def positioned(connection: Connection, thread: Row[Any], run: Run, *, can_refuse: bool) -> Run:
    """A run that is starting, with what it goes on from. It stores its answers to a pause, or gives that up."""
    keeps_commands = run.resumption is not None
    if run.options:
        wish = continuations.Wish(run.lease.run_id, run.route, run.caller.tenant, run.options, run.from_checkpoint)
        resumption, branch, keeps_commands = continuations.decide(connection, thread, wish, can_refuse=can_refuse)
        run = replace(run, resumption=resumption, from_checkpoint=branch)
    if thread.pause and not keeps_commands:
        drop_commands(connection, thread.id)
    elif thread.pause and run.resumption:
        approvals.store_answers(connection, run.lease, Pause.model_validate(thread.pause), run.resumption)
    if run.resumption:
        run = replace(run, resumption=rollbacks.noting_writes(connection, thread.id, run.resumption))
    return replace(run, follows_failure=thread.last_error is not None, is_first=not thread.routes)


def starting_columns(run: Run) -> dict[str, object]:
    return {"resumption": run.resumption and run.resumption.model_dump(), "from_checkpoint": run.from_checkpoint}


def adopt_orphans(
    connection: Connection, replica_id: str, most: int = 20, strays: Collection[Lease] = (), only: str | None = None
) -> list[Run]:
    """Take runs that have no living owner, under a new epoch: those left in flight, and those next in a queue.

    `strays` are the replica's own, which nothing executes. `only` names one thread.
    """
    orphaned = _thread.owner.is_(None) | ((_thread.owner != replica_id) & _thread.owner.not_in(replicas.alive()))
    strayed = (_thread.owner == replica_id) & _thread.run_id.in_([lease.run_id for lease in strays])
    orphans = select(tables.threads).where(_thread.status == "busy", orphaned | strayed).limit(most)
    orphans = orphans if only is None else orphans.where(_thread.id == only)
    rows = connection.execute(orphans.with_for_update(skip_locked=only is None)).all()
    return [_adopt(connection, row, replica_id) for row in rows]


def adopt_if_lapsed(connection: Connection, replica_id: str, thread_id: str) -> list[Run]:
    """Take one thread's run, if it has no owner or its owner's heartbeat has lapsed."""
    owner = connection.scalar(select(_thread.owner).where(_thread.id == thread_id, _thread.status == "busy"))
    if owner not in (None, replica_id):
        replicas.remove_if_lapsed(connection, owner)
    return adopt_orphans(connection, replica_id, only=thread_id)


def _adopt(connection: Connection, thread: Row[Any], replica_id: str) -> Run:
    row = connection.execute(select(runs).where(_run.id == thread.run_id)).one()
    caller = Caller(**row.caller)
    lease = Lease(thread.id, row.id, thread.epoch + 1, caller.actor)
    resumption = Resumption.model_validate(row.resumption) if row.resumption else None
    given = (row.route, row.input, WorkspaceRecord.of(thread), caller, resumption, row.from_checkpoint)
    options = row.options and RunOptions.model_validate(row.options)
    run = Run(lease, thread.incarnation, *given, cancelling=row.cancelling, usage=Usage.of(row), options=options)
    if row.status == "pending":
        run = positioned(connection, thread, run, can_refuse=False)
        start(connection, thread, run, replica_id, (_START, {"run_id": row.id, **starting_columns(run)}))
        return run
    reached = progress(connection, thread.id)
    attempts = row.attempts if reached == row.attempted_from else 1
    # A replica that leaves in good order disowns its threads first.
    if thread.owner is not None:
        attempts += 1
    connection.execute(_UPDATE, {"run_id": row.id, "attempts": attempts, "attempted_from": reached})
    threads.update(connection, thread.id, owner=replica_id, epoch=lease.epoch)
    return replace(run, taken_over=True, attempts=attempts)
