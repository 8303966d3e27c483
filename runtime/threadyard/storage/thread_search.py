"""Find and count threads by their metadata, title, status and creator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, and_, case, func, literal, or_, select, tuple_

from threadyard.storage.labels import AnyOf, Labels
from threadyard.storage.tables import thread_labels, threads
from threadyard.storage.threads import STATELESS, Position, Thread, ThreadStatus

Status = Literal["idle", "busy", "interrupted", "error"]
SortKey = Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"]

# A label that this many threads have is soon met by reading threads in order. A rarer one is looked up first.
_COMMON = 2000

_thread, _label = threads.c, thread_labels.c
_STATUS = case(
    (_thread.status != "idle", _thread.status),
    (_thread.queued > 0, "busy"),
    (_thread.last_error.is_not(None), "error"),
    else_="idle",
)
_SEARCH_TEXT = func.coalesce(_thread.search_text, func.lower(_thread.id))
_ORDERS: dict[SortKey, ColumnElement[Any]] = {
    "thread_id": _thread.id,
    "status": _STATUS,
    "created_at": _thread.created_at,
    "updated_at": _thread.updated_at,
    "state_updated_at": _thread.updated_at,
}


@dataclass(frozen=True)
class Criteria:
    labels: Labels = frozenset()
    ids: Sequence[str] | None = None
    status: Status | None = None
    subject: str | None = None
    tenant: str | None = None
    """Threads that have none recorded match any."""
    words: frozenset[str] = frozenset()
    """From `titles.words`. Each must be in the title or the id."""
    failed: bool | None = None
    owned: bool | None = None
    """Whether it has a subject."""


def status_of(thread: Thread) -> Status:
    """The status that a search compares."""
    if thread.status != "idle":
        return thread.status
    return "busy" if thread.queued else "idle" if thread.last_error is None else "error"


def search(
    connection: Connection, criteria: Criteria, sort_by: SortKey, *, descending: bool, limit: int, offset: int
) -> list[Thread]:
    order = [each.desc() if descending else each for each in (_ORDERS[sort_by], _thread.incarnation)]
    query = select(threads).where(*_conditions(connection, criteria)).order_by(*order).limit(limit).offset(offset)
    return [Thread.of(row) for row in connection.execute(query)]


def newest(
    connection: Connection,
    criteria: Criteria,
    limit: int,
    *,
    status: ThreadStatus | None,
    before: Position | None,
    where: Sequence[ColumnElement[bool]] = (),
) -> list[Thread]:
    """A page of Threadyard's own listing, whose `status` is the stored one."""
    query = select(threads).where(*_conditions(connection, criteria), *where)
    if status is not None:
        query = query.where(_thread.status == status)
    if before is not None:
        query = query.where(tuple_(_thread.created_at, _thread.incarnation) < tuple_(*map(literal, before)))
    query = query.order_by(_thread.created_at.desc(), _thread.incarnation.desc()).limit(limit)
    return [Thread.of(row) for row in connection.execute(query)]


def ids(connection: Connection, criteria: Criteria) -> set[str]:
    return set(connection.scalars(select(_thread.id).where(*_conditions(connection, criteria))))


def count(connection: Connection, criteria: Criteria) -> int:
    query = select(func.count()).select_from(threads).where(*_conditions(connection, criteria))
    return connection.execute(query).scalar_one()


def _conditions(connection: Connection, criteria: Criteria) -> list[ColumnElement[bool]]:
    # Not `= false`, for which SQLite would read its index of deletions from end to end.
    found: list[ColumnElement[bool]] = [
        _thread.deleting.is_not(True),
        _thread.ttl_strategy.is_distinct_from(STATELESS),
    ]
    if criteria.ids is not None:
        found.append(_thread.id.in_(criteria.ids))
    if criteria.status is not None:
        found.append(_STATUS.is_not_distinct_from(criteria.status))
    if criteria.subject is not None:
        found.append(_thread.subject == criteria.subject)
    if criteria.tenant is not None:
        found.append((_thread.tenant == criteria.tenant) | _thread.tenant.is_(None))
    if criteria.owned is not None:
        found.append(_thread.subject.is_not(None) if criteria.owned else _thread.subject.is_(None))
    if criteria.failed is not None:
        found.append(_thread.last_error.is_not(None) if criteria.failed else _thread.last_error.is_(None))
    found += (_SEARCH_TEXT.contains(word, autoescape=True) for word in criteria.words)
    return [*found, *_labelled(connection, criteria.labels)]


def _labelled(connection: Connection, wanted: Labels) -> list[ColumnElement[bool]]:
    choices = (each.choices for each in wanted if isinstance(each, AnyOf))
    either = [or_(*(and_(*_labelled(connection, choice)) for choice in each)) for each in choices]
    return [*_with_all(connection, {each for each in wanted if isinstance(each, bytes)}), *either]


def _with_all(connection: Connection, labels: set[bytes]) -> list[ColumnElement[bool]]:
    rare = next((label for label in sorted(labels) if _is_rare(connection, label)), None)
    first = [_thread.id.in_(select(_label.thread_id).where(_label.label == rare))] if rare else []
    if not (others := sorted(labels - {rare})):
        return [*first]
    held = select(func.count()).where(_label.thread_id == _thread.id, _label.label.in_(others))
    return [*first, held.scalar_subquery() == len(others)]


def _is_rare(connection: Connection, label: bytes) -> bool:
    past = select(_label.label).where(_label.label == label).offset(_COMMON).limit(1)
    return connection.scalar(past) is None
