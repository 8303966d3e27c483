"""Transactions on checkpoints, and on the results of the tasks that follow each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, exists, func, select

from threadyard.storage import fence
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.fence import Lease
from threadyard.storage.tables import checkpoints, writes


@dataclass(frozen=True)
class Step:
    namespace: str
    id: str
    parent_id: str | None
    whole: bool
    metadata: bytes
    state: bytes


@dataclass(frozen=True)
class Write:
    namespace: str
    checkpoint_id: str
    task_id: str
    slot: int
    """A negative one is for an error, an interrupt or its answer, and can be written again."""
    task_path: str
    channel: str
    value: bytes


_step, _write, _later = checkpoints.c, writes.c, checkpoints.alias().c
_OF_THREAD = _step.thread_id == bindparam("thread")
_IN_NAMESPACE = _OF_THREAD & (_step.namespace == bindparam("space"))
_AFTER = (
    (_write.thread_id == bindparam("thread"))
    & (_write.namespace == bindparam("space"))
    & (_write.checkpoint_id == bindparam("step"))
)
_STEPS = select(*(_step[name] for name in Step.__dataclass_fields__)).where(_IN_NAMESPACE)
_LATEST = _STEPS.where(_step.position == select(func.max(_step.position)).where(_IN_NAMESPACE).scalar_subquery())
_NAMED = _STEPS.where(_step.id == bindparam("step"))
_WRITES = select(*(_write[name] for name in Write.__dataclass_fields__)).where(_AFTER)
_REPLACE = checkpoints.update().where(_IN_NAMESPACE, _step.id == bindparam("step"), _step.run_id == bindparam("run"))
_GUARDED_REPLACE = _REPLACE.where(fence.HELD)
_DROP_SLOT = writes.delete().where(_AFTER, _write.task_id == bindparam("task"), _write.slot == bindparam("place"))
_DROP_WRITES = writes.delete().where(_AFTER)
_DROP_SUPERSEDED = checkpoints.delete().where(
    _OF_THREAD,
    # A namespace with a task's id, after a colon, ends with the task. One without is a subgraph's own memory.
    _step.namespace.like("%:%")
    | exists().where(
        _later.thread_id == _step.thread_id,
        _later.namespace == _step.namespace,
        _later.position > _step.position,
        _later.whole,
    ),
)
_DROP_STRAYS = writes.delete().where(
    _write.thread_id == bindparam("thread"),
    ~exists().where(
        _step.thread_id == _write.thread_id, _step.namespace == _write.namespace, _step.id == _write.checkpoint_id
    ),
)


def read(
    connection: Connection, thread_id: str, namespace: str, step_id: str | None
) -> tuple[Step, list[Write]] | None:
    """The latest, unless one is named."""
    address = {"thread": thread_id, "space": namespace}
    if (row := connection.execute(_NAMED if step_id else _LATEST, {**address, "step": step_id}).first()) is None:
        return None
    return Step(*row), [Write(*each) for each in connection.execute(_WRITES, {**address, "step": row.id})]


def replace_parent(connection: Connection, lease: Lease, step: Step) -> bool:
    """The usual case of `put`, as one statement: a whole checkpoint after this run's own, which has no writes."""
    parent = {"thread": lease.thread_id, "space": step.namespace, "step": step.parent_id, "run": lease.run_id}
    return bool(connection.execute(_GUARDED_REPLACE, {**parent, **vars(step), **fence.parameters(lease)}).rowcount)


def add(connection: Connection, lease: Lease, step: Step) -> bool:
    """The other usual case, as one statement: a checkpoint that replaces nothing."""
    row = {"thread_id": lease.thread_id, "run_id": lease.run_id, **vars(step)}
    return fence.insert_if_held(connection, checkpoints, lease, row)


def put(connection: Connection, lease: Lease, step: Step, *, parent_has_writes: bool) -> None:
    """A whole checkpoint takes the place of its parent, if that is this run's. The one it started from stays."""
    fence.check(connection, lease)
    parent = {"thread": lease.thread_id, "space": step.namespace, "step": step.parent_id}
    if not (step.whole and connection.execute(_REPLACE, {**parent, "run": lease.run_id, **vars(step)}).rowcount):
        row = {"thread_id": lease.thread_id, "run_id": lease.run_id, **vars(step)}
        connection.execute(insert_new(connection, checkpoints), row)
    elif parent_has_writes:
        connection.execute(_DROP_WRITES, parent)


def put_writes(connection: Connection, lease: Lease, results: Sequence[Write]) -> None:
    fence.check(connection, lease)
    for write in results:
        if write.slot < 0:
            after = {"thread": lease.thread_id, "space": write.namespace, "step": write.checkpoint_id}
            connection.execute(_DROP_SLOT, {**after, "task": write.task_id, "place": write.slot})
    rows = [{"thread_id": lease.thread_id, **vars(write)} for write in results]
    connection.execute(insert_new(connection, writes), rows)


def progress(connection: Connection, thread_id: str) -> str | None:
    """Changes with every step that the thread, or any subagent of it, takes. Ids follow no one clock, so all count."""
    ids = connection.scalars(select(_step.id).where(_OF_THREAD), {"thread": thread_id}).all()
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest() if ids else None


def id_before(connection: Connection, thread_id: str, run_id: str) -> str | None:
    earlier = select(_step.id).where(_IN_NAMESPACE, _step.run_id != run_id).order_by(_step.position.desc())
    found: str | None = connection.scalar(earlier.limit(1), {"thread": thread_id, "space": ""})
    return found


def drop_run(connection: Connection, thread_id: str, run_id: str) -> None:
    """Put the conversation back as it was before the run."""
    for statement in (checkpoints.delete().where(_OF_THREAD, _step.run_id == run_id), _DROP_STRAYS):
        connection.execute(statement, {"thread": thread_id})


def drop_superseded(connection: Connection, thread_id: str) -> None:
    """Keep only what the latest state is read from, for the graph and for subgraphs that remember."""
    for statement in (_DROP_SUPERSEDED, _DROP_STRAYS):
        connection.execute(statement, {"thread": thread_id})
