"""Write the audit trail. An entry is part of its act's transaction, and is logged once that has committed."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, Insert, Row, Update, bindparam, literal_column, select
from sqlalchemy.dialects import postgresql, sqlite

from threadyard.specs.base import JsonObject
from threadyard.storage import audit_log
from threadyard.storage.database import Database, after_commit, redactor
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import is_postgres
from threadyard.storage.tables import Now, audit

MAX_CHARS, MAX_ITEMS = 16_384, 1000


class Actor(NamedTuple):
    """Who acts. There is no subject when the server acts by itself, or cannot tell its callers apart."""

    subject: str | None = None
    tenant: str | None = None
    """Whose administrators may read the entry."""


NOBODY = Actor()


class Statement(NamedTuple):
    """A write that gets an entry only if it changes a row. It must name each of its parameters."""

    write: Insert | Update
    parameters: Mapping[str, object]


@dataclass(frozen=True)
class Entry:
    position: int
    time: datetime
    action: str
    subject: str | None
    tenant: str | None
    thread_id: str | None
    run_id: str | None
    details: JsonObject

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        time = datetime.fromtimestamp(row.created_at, UTC)
        return cls(row.position, time, row.action, row.subject, row.tenant, row.thread_id, row.run_id, row.details)

    def as_json(self) -> JsonObject:
        """As the API, the command line and the log all show it."""
        fields = {name: value for name, value in vars(self).items() if name != "position"}
        time = self.time.isoformat(timespec="microseconds").replace("+00:00", "Z")
        return {"id": self.position, **fields, "time": time}


def record(
    connection: Connection,
    action: str,
    actor: Actor,
    thread_id: str | None = None,
    run_id: str | None = None,
    details: Mapping[str, object] | None = None,
    *,
    once: str | None = None,
    beside: Statement | None = None,
    after: Sequence[compiled.Write] = (),
) -> bool:
    """Add an entry in the caller's transaction. False if none was called for.

    `details` are plain data, and never a message's text, a file's contents or a command's output. `once` names an act
    that may be recorded again, by a retry or after a takeover: of an action's entries with that name, the first stays.
    On Postgres an entry shares its trip with a write `beside` it, on which it depends, or with any it comes `after`.
    """
    values = _values(action, actor, thread_id, run_id, _bounded(details or {}, redactor(connection)), once)
    if beside and is_postgres(connection):
        joined = _insert(True, beside.write)
        row = compiled.first(connection, joined, {**beside.parameters, **values})
    elif beside and not compiled.write(connection, beside.write, beside.parameters):
        row = None
    else:
        row = next(iter(compiled.together(connection, [*after, (_insert(is_postgres(connection)), values)])), None)
    if row:
        after_commit(connection, lambda: _log(row))
    return row is not None


async def commit(
    database: Database,
    action: str,
    actor: Actor,
    thread_id: str,
    run_id: str | None,
    details: Mapping[str, object],
    *,
    once: str | None = None,
    beside: Statement | None = None,
) -> bool:
    """The same in a transaction of its own. On Postgres that is one statement, which needs no thread."""
    if not database.is_postgres:
        own = database if beside else database.statement_by_statement()
        return await own.transact(record, action, actor, thread_id, run_id, details, once=once, beside=beside)
    values = _values(action, actor, thread_id, run_id, _bounded(details, database.redact), once)
    write, parameters = beside or (None, {})
    for row in (rows := await database.execute(_insert(True, write), {**parameters, **values})):
        _log(row)
    return bool(rows)


def _values(
    action: str, actor: Actor, thread_id: str | None, run_id: str | None, details: object, once: str | None = None
) -> dict[str, object]:
    return {
        "audit_action": action,
        "audit_subject": actor.subject or None,
        "audit_tenant": actor.tenant or None,
        "audit_thread_id": thread_id,
        "audit_run_id": run_id,
        "audit_once": _digest(action, thread_id, once) if once else None,
        "audit_details": details,
    }


def _log(row: Row[Any]) -> None:
    audit_log.emit(lambda: Entry.of(row).as_json())


_BY_NAME = select(audit).where(audit.c.once == bindparam("once"))


def find(connection: Connection, action: str, thread_id: str, once: str) -> Entry | None:
    """The entry that was recorded under this name."""
    row = connection.execute(_BY_NAME, {"once": _digest(action, thread_id, once)}).first()
    return Entry.of(row) if row else None


@cache
def _insert(postgres: bool, beside: Insert | Update | None = None) -> Insert:
    named = {each.name: bindparam(f"audit_{each.name}", type_=each.type) for each in audit.c if not each.primary_key}
    given: dict[str, ColumnElement[Any]] = {**named, "created_at": Now()}
    insert = postgresql.insert(audit) if postgres else sqlite.insert(audit)
    if beside is None:
        insert = insert.values(given)
    else:
        changed = beside.returning(literal_column("1").label("changed")).cte("beside")
        insert = insert.from_select(list(given), select(*given.values()).where(select(changed).exists()))
    return insert.on_conflict_do_nothing().returning(audit)


def _digest(*parts: str | None) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]


def _bounded(details: Mapping[str, object], redact: Callable[[str], str]) -> dict[str, object]:
    """Without what is None or secret, and with long text and lists cut. `truncated` has those fields' digests."""
    truncated: dict[str, str] = {}

    def fit(value: object, field: str) -> object:
        if isinstance(value, str):
            value = redact(value)
        if not isinstance(value, Mapping | Sequence):
            return value
        if len(value) > (MAX_CHARS if isinstance(value, str) else MAX_ITEMS):
            whole = value if isinstance(value, str) else json.dumps(value, default=str)
            truncated.setdefault(field, hashlib.sha256(whole.encode(errors="surrogatepass")).hexdigest())
        if isinstance(value, Mapping):
            return {_ends(name): fit(value[name], field) for name in list(value)[:MAX_ITEMS]}
        return _ends(value) if isinstance(value, str) else [fit(each, field) for each in value[:MAX_ITEMS]]

    kept = {name: fit(value, name) for name, value in details.items() if value is not None}
    return {**kept, "truncated": truncated} if truncated else kept


def _ends(text: str) -> str:
    half = MAX_CHARS // 2
    return text if len(text) <= MAX_CHARS else f"{text[:half]}…{text[1 - half :]}"
