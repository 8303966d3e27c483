"""Transactions in which an administrator's code changes a record that exists."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection, select

from threadyard.memory import writing
from threadyard.memory.records import Record, Where, column, identity_of, row_of
from threadyard.memory.vectors import Embedding, columns_of

EDITABLE = {"content", "data", "tags", "confidence", "effective_at", "expires_at"}


def update(
    connection: Connection,
    record_id: str,
    changes: Mapping[str, object],
    fields: tuple[str, ...],
    embedding: Embedding | None,
    where: Where,
) -> Record:
    """`fields` are those of its identity. New content takes the new embedding, or waits for one."""
    record = _locked(connection, record_id, where)
    edited = record.model_copy(update=changes)
    identity = connection.scalar(select(column.identity).where(column.id == record_id))
    if identity and edited.data != record.data:
        if identity_of(record, fields) != identity:
            raise ValueError(f"The fact's identity is not {', '.join(fields)}. Pass the `identity` of its memory.")
        identity = identity_of(edited, fields)
    vector = columns_of(connection, embedding) if edited.content != record.content else {}
    writing.change(connection, [record_id], **row_of(edited), **vector, identity=identity)
    return writing.get(connection, record_id)


def supersede(connection: Connection, record_id: str, by: str, now: datetime, where: Where) -> None:
    old = _locked(connection, record_id, where)
    new = writing.get(connection, by, [*where, column.namespace == old.namespace])
    if new.id == old.id:
        raise ValueError("A record cannot supersede itself.")
    writing.change(connection, [old.id], status="superseded", updated_at=now.timestamp())
    writing.change(connection, [new.id], supersedes=[*dict.fromkeys([*new.supersedes, old.id])])


def _locked(connection: Connection, record_id: str, where: Where) -> Record:
    writing.lock(connection, writing.get(connection, record_id, where).namespace)
    return writing.get(connection, record_id, where)
