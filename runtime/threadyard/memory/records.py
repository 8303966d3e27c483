"""A record, and its row."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Row, func, select

from threadyard.memory import namespaces
from threadyard.memory.terms import terms, words
from threadyard.specs.base import JsonObject, Spec
from threadyard.specs.memory import MemoryKind
from threadyard.specs.units import Time
from threadyard.storage.folding import without_case
from threadyard.storage.tables import memories

MAX_CONTENT = 16_000
MAX_DATA = 64_000
FACT_KINDS = ("semantic", "procedural")
Status = Literal["candidate", "active", "superseded"]
SourceType = Literal["run", "user", "tool", "eval", "human"]
Where = Sequence[ColumnElement[bool]]


class NoSuchRecord(LookupError):
    """No record has the id, or it is out of reach of this view of the store."""


class NotACandidate(Exception):
    """The record is not waiting for approval."""


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def storable(text: str) -> str:
    """A model's or a user's text, made fit for a record."""
    return text.strip()[:MAX_CONTENT].replace("\0", "\ufffd").encode(errors="replace").decode()


def _small(data: JsonObject) -> JsonObject:
    if len(json.dumps(data, allow_nan=False, ensure_ascii=False)) > MAX_DATA:
        raise ValueError(f"must be at most {MAX_DATA} characters of JSON")
    return data


def _now() -> datetime:
    return datetime.now(UTC)


Text = Annotated[str, Field(max_length=MAX_CONTENT), AfterValidator(_without_nul)]
Name = Annotated[str, Field(min_length=1, max_length=namespaces.MAX_BYTES), AfterValidator(_without_nul)]
Tags = Annotated[tuple[Annotated[str, Field(min_length=1, max_length=100)], ...], Field(max_length=32)]


class Source(Spec):
    """What wrote a record."""

    type: SourceType
    """The kind of writer."""
    id: Text = ""
    """Which one, such as a run's id or a tool's name."""


class Record(Spec):
    """One thing that is remembered."""

    id: Name = Field(default_factory=lambda: uuid.uuid4().hex)
    """Unique across all namespaces. By default it is random."""
    kind: MemoryKind = "semantic"
    """A fact (`semantic`), an event (`episodic`), a way of working (`procedural`) or an insight (`reflection`)."""
    namespace: Name
    """Whose it is, as `namespace()` builds it."""
    content: Text
    """The sentence that is searched, and shown to the model."""
    data: Annotated[JsonObject, AfterValidator(_small)] = Field(default_factory=dict)
    """The values of its memory's fields."""
    source: Source = Source(type="human")
    """What wrote it."""
    confidence: float = Field(1, ge=0, le=1)
    """From 0 to 1. A higher one ranks higher."""
    tags: Tags = ()
    """Labels by which a search can be narrowed."""
    status: Status = "active"
    """Only an `active` record is recalled."""
    supersedes: tuple[str, ...] = ()
    """The ids of the records that it replaced."""
    created_at: Time = Field(default_factory=_now)
    """When it was written."""
    updated_at: Time = Field(default_factory=lambda given: given["created_at"])
    """When it was last changed or confirmed."""
    effective_at: Time = Field(default_factory=lambda given: given["created_at"])
    """When it happened."""
    expires_at: Time | None = Field(None, exclude_if=lambda time: time is None)
    """When it stops being recalled, if ever."""


column = memories.c
_PLAIN = ("id", "kind", "namespace", "content", "data", "confidence", "tags", "status", "supersedes")
_TIMES = ("created_at", "updated_at", "effective_at", "expires_at")
RECORDS = select(*(column[name] for name in (*_PLAIN, *_TIMES, "source_type", "source_id")))
REMEMBERED = Source(type="tool", id="remember")
SUMMARY = Source(type="tool", id="consolidate")
IS_SUMMARY = (column.source_type == SUMMARY.type) & (column.source_id == SUMMARY.id)


def record_of(row: Row[Any]) -> Record:
    times = {name: datetime.fromtimestamp(at, UTC) for name in _TIMES if (at := getattr(row, name)) is not None}
    source = Source(type=row.source_type, id=row.source_id)
    return Record.model_validate({**{name: getattr(row, name) for name in _PLAIN}, **times, "source": source})


def row_of(record: Record, *, with_terms: bool = True) -> dict[str, object]:
    return {
        **{name: getattr(record, name) for name in _PLAIN},
        **{name: at.timestamp() if (at := getattr(record, name)) else None for name in _TIMES},
        "source_type": record.source.type,
        "source_id": record.source.id,
        "folded": without_case(record.content),
        "terms": " ".join(terms(record.namespace, words(record.content))) if with_terms else "",
        "tag_terms": " ".join(terms("", record.tags)),
    }


def identity_of(record: Record, fields: tuple[str, ...]) -> str | None:
    """What records that contradict each other share. None for the kinds that add up."""
    if record.kind not in FACT_KINDS or not fields:
        return None
    values = {name: record.data.get(name) for name in fields}
    return hashlib.sha256(json.dumps([record.namespace, record.kind, values], sort_keys=True).encode()).hexdigest()


def unexpired(now: datetime) -> ColumnElement[bool]:
    """The condition that a record has not expired.

    Written so that the index on expiry, which nearly every record would match, is not used.
    """
    return func.coalesce(column.expires_at, now.timestamp() + 1) > now.timestamp()


def between(since: datetime | None, until: datetime | None) -> list[ColumnElement[bool]]:
    after = [column.effective_at >= since.timestamp()] if since else []
    return after + ([column.effective_at < until.timestamp()] if until else [])


def under(prefix: str) -> ColumnElement[bool]:
    return (column.namespace >= prefix) & (column.namespace < prefix + "\U0010ffff")


def private_to(tenant: str) -> ColumnElement[bool]:
    """The condition that a namespace is the tenant's own.

    It leaves out what the tenant wrote into a namespace that others share. No value can hold an equals sign.
    """
    return (column.tenant == tenant) & column.namespace.contains("tenant=")
