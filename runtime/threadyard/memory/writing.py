"""Transactions that change records. Those on one namespace take turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, func, select

from threadyard.memory import carriers, namespaces
from threadyard.memory.records import (
    IS_SUMMARY,
    RECORDS,
    NoSuchRecord,
    NotACandidate,
    Record,
    Where,
    column,
    identity_of,
    record_of,
    row_of,
)
from threadyard.memory.vectors import Embedding, columns_of
from threadyard.specs.base import Spec
from threadyard.storage.engines.dialects import is_postgres, take_turns
from threadyard.storage.tables import memories

# The content with all that is computed from it, and what its writer gave with it.
_WORDING = select(
    *column["content", "folded", "terms", "embedding", "embedding_model"],
    *column["tags", "tag_terms", "confidence", "tenant", "expires_at"],
)


@dataclass(frozen=True)
class Draft:
    record: Record
    identity: tuple[str, ...] = ()
    embedding: Embedding | None = None
    tenant: str = ""
    """Who wrote it. That is what it is erased by, where the namespace names no tenant."""
    reflected: bool = False


class Outcome(Spec):
    record: Record
    action: Literal["activated", "superseded", "deduped", "proposed"]
    superseded: tuple[Record, ...] = ()


class Pruned(Spec):
    deleted_expired: int
    deleted_over_cap: int


class Contradiction(Exception):
    def __init__(self, standing: Record) -> None:
        self.standing = standing


def lock(connection: Connection, namespace: str) -> None:
    take_turns(connection, f"memory {namespace}")


def get(connection: Connection, record_id: str, where: Where = ()) -> Record:
    if "\0" in record_id or (row := connection.execute(RECORDS.where(column.id == record_id, *where)).first()) is None:
        raise NoSuchRecord(record_id)
    return record_of(row)


def put(connection: Connection, draft: Draft) -> None:
    """Store a record as it is, in place of any with its id."""
    record = draft.record
    lock(connection, record.namespace)
    row = {
        **row_of(record),
        **columns_of(connection, draft.embedding),
        "identity": identity_of(record, draft.identity),
        "tenant": namespaces.tenant_of(record.namespace) or draft.tenant or None,
        "reflected": draft.reflected,
    }
    connection.execute(memories.delete().where(column.id == record.id))
    connection.execute(memories.insert(), row)


def change(connection: Connection, ids: Sequence[str], **columns: object) -> None:
    connection.execute(memories.update().where(column.id.in_(ids)).values(columns))


def write(connection: Connection, draft: Draft, may_replace: Sequence[str] = ()) -> Outcome:
    """Add a record, or refresh the one that says the same. Raises Contradiction for any other of its identity."""
    record = draft.record
    lock(connection, record.namespace)
    if done := connection.execute(RECORDS.where(column.id == record.id)).first():
        return _outcome(record_of(done))
    peers = _peers(connection, identity_of(record, draft.identity), record.status)
    if record.status == "candidate":
        # What an administrator has read must not change before it is approved.
        peers = [peer for peer in peers if peer.content == record.content]
    if same := next((peer for peer in peers if peer.data == record.data), None):
        if same.content != record.content and same.id not in may_replace:
            raise Contradiction(same)
        kept = {"id": same.id, "created_at": same.created_at, "effective_at": same.effective_at}
        refreshed = record.model_copy(update={**kept, "supersedes": same.supersedes})
        put(connection, Draft(refreshed, draft.identity, draft.embedding, draft.tenant))
        return Outcome(record=refreshed, action="deduped" if same.status == "active" else "proposed")
    rivals = peers if record.status == "active" else []
    if standing := next((rival for rival in rivals if rival.id not in may_replace), None):
        raise Contradiction(standing)
    record = record.model_copy(update={"supersedes": tuple(rival.id for rival in rivals)})
    put(connection, Draft(record, draft.identity, draft.embedding, draft.tenant))
    return _outcome(record, _supersede(connection, rivals, record.updated_at))


def approve(connection: Connection, record_id: str, now: datetime, where: Where) -> Outcome:
    rivals = standing_against(connection, candidate := _locked_candidate(connection, record_id, where))
    if same := next((rival for rival in rivals if rival.data == candidate.data), None):
        return Outcome(record=_merge(connection, candidate, same, now), action="deduped")
    change(connection, [record_id], status="active", updated_at=now.timestamp(), supersedes=[r.id for r in rivals])
    return _outcome(get(connection, record_id), _supersede(connection, rivals, now))


def standing_against(connection: Connection, candidate: Record) -> list[Record]:
    return _peers(connection, connection.scalar(select(column.identity).where(column.id == candidate.id)), "active")


def reject(connection: Connection, record_id: str, where: Where) -> None:
    _locked_candidate(connection, record_id, where)
    connection.execute(memories.delete().where(column.id == record_id))


def carriers_of(connection: Connection, record_id: str, where: Where) -> list[Record]:
    return carriers.find(connection, get(connection, record_id, where), where)


def forget(connection: Connection, record_id: str, where: Where, with_carriers: bool) -> None:
    # Under the lock, nothing more can be distilled from them between finding and deleting.
    lock(connection, get(connection, record_id, where).namespace)
    others = carriers_of(connection, record_id, where) if with_carriers else []
    connection.execute(memories.delete().where(column.id.in_([record_id, *(each.id for each in others)])))


def erase(connection: Connection, tenant: str) -> int:
    """Delete a tenant's records."""
    return erase_where(connection, column.tenant == tenant)


def erase_where(connection: Connection, doomed: ColumnElement[bool]) -> int:
    """Delete records for good.

    It holds the namespaces' locks, so that no summary of what is erased is committed meanwhile.
    """
    for name in connection.scalars(select(column.namespace).where(doomed).distinct().order_by(column.namespace)).all():
        lock(connection, name)
    count = connection.execute(memories.delete().where(doomed)).rowcount
    if not is_postgres(connection):
        # The index keeps deleted terms until its segments are merged.
        connection.exec_driver_sql("INSERT INTO memory_terms (memory_terms) VALUES ('optimize')")
    return count


def prune(connection: Connection, now: datetime, cap: int, where: Where) -> Pruned:
    expired = _delete(connection, column.expires_at <= now.timestamp(), *where)
    capped = column.status != "candidate", ~IS_SUMMARY
    order = column.effective_at.desc(), column.id.desc()
    place = func.row_number().over(partition_by=column.namespace, order_by=order).label("place")
    ranked = select(column.position, place).where(column.kind == "episodic", *capped, *where).subquery()
    surplus = select(ranked.c.position).where(ranked.c.place > cap)
    return Pruned(deleted_expired=expired, deleted_over_cap=_delete(connection, column.position.in_(surplus)))


def _delete(connection: Connection, *where: ColumnElement[bool]) -> int:
    """Delete records across namespaces, and so without their locks.

    What another transaction holds is left for the next pass.
    """
    free = select(column.position).where(*where).with_for_update(skip_locked=True)
    return connection.execute(memories.delete().where(column.position.in_(free))).rowcount


def _locked_candidate(connection: Connection, record_id: str, where: Where) -> Record:
    lock(connection, get(connection, record_id, where).namespace)
    if (record := get(connection, record_id)).status != "candidate":
        raise NotACandidate(record_id)
    return record


def _merge(connection: Connection, candidate: Record, fact: Record, now: datetime) -> Record:
    """Delete a candidate whose data an active fact has already. The fact keeps its id, and takes any new wording."""
    if candidate.content != fact.content:
        wording = connection.execute(_WORDING.where(column.id == candidate.id)).mappings().one()
        change(connection, [fact.id], **{**wording, "updated_at": now.timestamp()})
    carriers.relink(connection, candidate, fact.id)
    connection.execute(memories.delete().where(column.id == candidate.id))
    return get(connection, fact.id)


def _peers(connection: Connection, identity: str | None, status: str) -> list[Record]:
    query = RECORDS.where(column.identity == identity, column.status == status)
    rows: Sequence[Row[Any]] = connection.execute(query).all() if identity else []
    return [record_of(row) for row in rows]


def _supersede(connection: Connection, records: Sequence[Record], now: datetime) -> tuple[Record, ...]:
    if records:
        change(connection, [record.id for record in records], status="superseded", updated_at=now.timestamp())
    return tuple(record.model_copy(update={"status": "superseded", "updated_at": now}) for record in records)


def _outcome(record: Record, superseded: tuple[Record, ...] = ()) -> Outcome:
    if record.status == "candidate":
        return Outcome(record=record, action="proposed")
    return Outcome(record=record, action="superseded" if record.supersedes else "activated", superseded=superseded)
