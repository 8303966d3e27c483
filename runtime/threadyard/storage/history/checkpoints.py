"""Transactions that read and append checkpoints, their items, and the results of the tasks that follow each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from threadyard.storage import fence
from threadyard.storage.database import Database
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import insert_new, is_postgres
from threadyard.storage.fence import Lease
from threadyard.storage.history.diffs import Ref, merged
from threadyard.storage.tables import checkpoints, runs, segments, writes


class ItemsClash(RuntimeError):
    """A checkpoint numbers its items like others that are already stored."""


@dataclass(frozen=True)
class Step:
    """A checkpoint's row."""

    namespace: str
    id: str
    parent_id: str | None
    run_id: str
    whole: bool
    """False if a DeltaChannel in it is rebuilt from the checkpoints before it."""
    metadata: bytes
    state: bytes
    refs: Mapping[str, Ref] | None
    """By channel, the values that are not in `state`."""


@dataclass(frozen=True)
class Segment:
    """The items that one checkpoint added to one channel."""

    namespace: str
    channel: str
    start: int
    stop: int
    data: bytes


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


class Addition(NamedTuple):
    """Checkpoints to store, with their new items and the results that led to them."""

    steps: Sequence[Step]
    segments: Sequence[Segment]
    results: Sequence[Write]

    @property
    def fits_one_statement(self) -> bool:
        return sum(map(len, self)) <= _MOST_AT_ONCE

    def rows(self, thread_id: str) -> list[fence.NewRow]:
        parts = ((checkpoints, self.steps), (segments, self.segments), (writes, self.results))
        return [(table, {"thread_id": thread_id, **vars(each)}) for table, part in parts for each in part]


class Found(NamedTuple):
    step: Step
    segments: list[Segment]
    writes: list[Write]


class Entry(NamedTuple):
    """A checkpoint's line in a listing."""

    position: int
    thread_id: str
    namespace: str
    id: str
    run_id: str
    route: str | None
    metadata: bytes


_MOST_AT_ONCE = 12

_step, _write, _segment = checkpoints.c, writes.c, segments.c
_OF_THREAD = _step.thread_id == bindparam("thread")
_IN_NAMESPACE = _OF_THREAD & (_step.namespace == bindparam("space"))
_AFTER = (
    (_write.thread_id == bindparam("thread"))
    & (_write.namespace == bindparam("space"))
    & (_write.checkpoint_id == bindparam("step"))
)
_STEPS = select(*(_step[name] for name in Step.__dataclass_fields__)).where(_IN_NAMESPACE)
_LATEST = _STEPS.order_by(_step.position.desc()).limit(1)
_NAMED = _STEPS.where(_step.id == bindparam("step"))
_WRITES = select(*(_write[name] for name in Write.__dataclass_fields__)).where(_AFTER)
_REPLACE = checkpoints.update().where(_IN_NAMESPACE, _step.id == bindparam("step"))
_DROP_SLOT = writes.delete().where(_AFTER, _write.task_id == bindparam("task"), _write.slot == bindparam("place"))

_SEGMENTS_IN = (_segment.thread_id == bindparam("thread")) & (_segment.namespace == bindparam("space"))
_OF_CHANNEL = _SEGMENTS_IN & (_segment.channel == bindparam("name"))
_LAST_STOP = select(func.min(_segment.stop)).where(_OF_CHANNEL, _segment.stop >= bindparam("high")).correlate(None)
_SEGMENTS = select(*(_segment[name] for name in Segment.__dataclass_fields__)).where(
    _OF_CHANNEL, _segment.stop > bindparam("low"), _segment.stop <= _LAST_STOP.scalar_subquery()
)
_FREE = select(_segment.channel, func.max(_segment.stop).label("stop")).where(_SEGMENTS_IN).group_by(_segment.channel)


def read(connection: Connection, thread_id: str, namespace: str, step_id: str | None) -> Found | None:
    """The latest checkpoint, unless one is named."""
    address = {"thread": thread_id, "space": namespace}
    if (row := compiled.first(connection, _NAMED if step_id else _LATEST, {**address, "step": step_id})) is None:
        return None
    step = Step(**{**row._asdict(), "refs": refs_of(row)})
    held = [each for name, ref in (step.refs or {}).items() for each in _covering(connection, address, name, ref)]
    results = compiled.rows(connection, _WRITES, {**address, "step": row.id})
    return Found(step, held, [Write(*each) for each in results])


def refs_of(row: Row[Any]) -> dict[str, Ref]:
    return {name: Ref(*ref) for name, ref in (row.refs or {}).items()}


def _covering(connection: Connection, address: Mapping[str, str], channel: str, ref: Ref) -> Iterator[Segment]:
    reached = 0
    for start, stop in merged(ref.ranges):
        if stop > reached:
            wanted = {**address, "name": channel, "low": max(start, reached), "high": stop}
            for row in compiled.rows(connection, _SEGMENTS, wanted):
                reached = max(reached, row.stop)
                yield Segment(*row)


def free_numbers(connection: Connection, thread_id: str, namespace: str) -> dict[str, int]:
    """By channel, the first number that no item has, on any branch."""
    found = compiled.rows(connection, _FREE, {"thread": thread_id, "space": namespace})
    return {row.channel: row.stop for row in found}


async def append_at_once(database: Database, lease: Lease, new: Addition) -> bool:
    """`append` as one statement, for Postgres. False if it has stored nothing, and leaves the case to `append`."""
    return new.fits_one_statement and await fence.insert_all_if_held(database, lease, new.rows(lease.thread_id))


def append(connection: Connection, lease: Lease, new: Addition) -> None:
    """Fenced, and safe to commit twice."""
    for step in new.steps:
        if not fence.insert_if_held(connection, checkpoints, lease, {"thread_id": lease.thread_id, **vars(step)}):
            fence.check(connection, lease)
            place = {"thread": lease.thread_id, "space": step.namespace, "step": step.id}
            connection.execute(_REPLACE, {**place, **vars(step)})
    for segment in new.segments:
        row = {"thread_id": lease.thread_id, **vars(segment)}
        if not compiled.write(connection, insert_new(connection, segments), row):
            place = {"thread": lease.thread_id, "space": segment.namespace}
            if [*_covering(connection, place, segment.channel, Ref("list", [[segment.start, segment.stop]]))] != [
                segment
            ]:
                raise ItemsClash("Two checkpointers of one run have given the same numbers to different items.")
    if new.results:
        _insert_writes(connection, lease, new.results)


def put_writes(connection: Connection, lease: Lease, results: Sequence[Write]) -> None:
    fence.check(connection, lease)
    for write in results:
        if write.slot < 0:
            after = {"thread": lease.thread_id, "space": write.namespace, "step": write.checkpoint_id}
            connection.execute(_DROP_SLOT, {**after, "task": write.task_id, "place": write.slot})
    _insert_writes(connection, lease, results)


def _insert_writes(connection: Connection, lease: Lease, results: Sequence[Write]) -> None:
    rows = [{"thread_id": lease.thread_id, **vars(write)} for write in results]
    if is_postgres(connection):
        connection.execute(insert_new(connection, writes), rows)
    else:
        for row in rows:
            compiled.write(connection, insert_new(connection, writes), row)


def newest(connection: Connection, /, count: int, before: int | None = None, **equal: str | None) -> list[Entry]:
    """List the checkpoints before a position, of every branch. `equal` gives columns' values, and None means any."""
    columns = (runs.c.route if name == "route" else _step[name] for name in Entry._fields)
    query = select(*columns).outerjoin_from(checkpoints, runs, runs.c.id == _step.run_id)
    query = query.where(*(_step[name] == value for name, value in equal.items() if value is not None))
    if before is not None:
        query = query.where(_step.position < before)
    return [Entry(*row) for row in connection.execute(query.order_by(_step.position.desc()).limit(count))]


def named(connection: Connection, thread_id: str, step_id: str) -> Entry | None:
    """One of the thread's own checkpoints, and not a subgraph's."""
    return next(iter(newest(connection, 1, thread_id=thread_id, namespace="", id=step_id)), None)


def latest_id(connection: Connection, thread_id: str) -> str | None:
    return next((entry.id for entry in newest(connection, 1, thread_id=thread_id, namespace="")), None)


def has_subgraph_memory(connection: Connection, thread_id: str) -> bool:
    """Whether a subgraph keeps state of its own from run to run. Other namespaces have a colon and a task's id."""
    lasting = select(_step.id).where(_OF_THREAD, _step.namespace != "", _step.namespace.not_like("%:%"))
    return connection.scalar(lasting.limit(1), {"thread": thread_id}) is not None


def progress(connection: Connection, thread_id: str) -> str | None:
    """A value that changes with every step that the thread, or any subagent of it, takes."""
    return next((entry.id for entry in newest(connection, 1, thread_id=thread_id)), None)


def id_before(connection: Connection, thread_id: str, run_id: str) -> str | None:
    """The latest checkpoint that another run wrote."""
    earlier = select(_step.id).where(_IN_NAMESPACE, _step.run_id != run_id).order_by(_step.position.desc())
    found: str | None = connection.scalar(earlier.limit(1), {"thread": thread_id, "space": ""})
    return found
