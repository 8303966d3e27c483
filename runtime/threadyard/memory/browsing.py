"""Listing and counting records across namespaces, for whoever administers them."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictFloat, TypeAdapter, model_validator
from pydantic.alias_generators import to_snake
from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from threadyard.memory.filters import Filter
from threadyard.memory.records import (
    RECORDS,
    Name,
    Record,
    SourceType,
    Status,
    Text,
    Where,
    between,
    column,
    record_of,
    under,
    unexpired,
)
from threadyard.memory.search import MAX_QUERY_WORDS, has_words
from threadyard.memory.terms import words
from threadyard.specs.base import Spec
from threadyard.specs.memory import MemoryKind
from threadyard.specs.units import Time
from threadyard.storage.tables import memories

_Key = Annotated[StrictFloat, Field(allow_inf_nan=False)] | Name
_CURSOR: TypeAdapter[tuple[str, list[float | str]]] = TypeAdapter(tuple[str, list[_Key]])
_MOST_NAMESPACES = 1000
# A word is a different term in each namespace, so a search looks up words times namespaces.
_MOST_TERMS = 4000


class InvalidCursor(ValueError):
    """A cursor that is damaged, or from a different query."""


class Order(Spec):
    field: Literal["updatedAt", "createdAt", "effectiveAt", "confidence", "namespace", "kind", "status"]
    dir: Literal["asc", "desc"] = "asc"


# FastAPI takes it as a body, and warns of one that is not built yet.
class BrowseQuery(Spec, defer_build=False):
    """Which records to list, and in what order."""

    query: Text = ""
    """Words that a record's content must all have, compared as `recall` compares them."""
    namespace_prefix: Text = ""
    """Only namespaces that begin with this."""
    namespace: Name | None = None
    """Only this namespace."""
    status: Status | Annotated[tuple[Status, ...], Field(max_length=8)] | None = None
    """Only this status, or any of these."""
    kind: MemoryKind | Annotated[tuple[MemoryKind, ...], Field(max_length=8)] | None = None
    """Only this kind, or any of these."""
    source_type: SourceType | None = None
    """Only records from this kind of writer."""
    since: Time | None = None
    """Only what happened at this time or later."""
    until: Time | None = None
    """Only what happened before this time."""
    now: Time | None = None
    """Leaves out what has expired by then."""
    filters: tuple[Filter, ...] = Field((), max_length=6)
    """Further conditions, at most one for each field."""
    order_by: tuple[Order, ...] = Field((Order(field="updatedAt", dir="desc"),), min_length=1, max_length=7)
    """The sort keys, each `{field, dir}`. By default the latest change comes first."""
    limit: int = Field(50, ge=1, le=1000)
    """The size of a page."""
    offset: int = Field(0, ge=0, le=10**9)
    """How many records to skip. Prefer `cursor`, which holds its place while others write."""
    cursor: str | None = Field(None, max_length=50_000)
    """The last page's `continuation`."""
    facets: bool = False
    """Whether to count the matches by status, kind, source and namespace too."""

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if len({each.field for each in self.filters}) < len(self.filters):
            raise ValueError("filters has two for one field")
        if self.cursor and self.offset:
            raise ValueError("give a cursor or an offset, and not both")
        return self


class Stats(Spec):
    """Counts of records."""

    total: int
    """All of them."""
    by_status: dict[str, int]
    """For each status."""
    by_kind: dict[str, int]
    """For each kind."""
    by_source_type: dict[str, int]
    """For each kind of writer."""
    by_namespace: dict[str, int]
    """The largest thousand."""


class Page(Spec):
    """One page of the records that match a `BrowseQuery`."""

    records: list[Record]
    """This page's records."""
    total: int
    """Of all that match, on any page."""
    continuation: str | None
    """The `cursor` for the next page, or None on the last."""
    facets: Stats | None = None
    """The same matches, counted, if the query asks for it."""
    unsearched_namespaces: int = 0
    """How many of the smallest namespaces the query's words were not sought in, because there are too many."""


def browse(connection: Connection, query: BrowseQuery, where: Where) -> Page:
    matching, unsearched = _with_words(connection, query.query, [*_conditions(query), *where])
    keys = [*((column[to_snake(each.field)], each.dir == "desc") for each in query.order_by), (column.id, False)]
    count = select(func.count()).select_from(memories).where(*matching)
    # In one statement, so that the records and their total are from one moment.
    page = RECORDS.add_columns(count.correlate(None).scalar_subquery().label("total")).where(*matching)
    if query.cursor:
        page = page.where(_after(keys, query))
    ordered = page.order_by(*(key.desc() if descending else key for key, descending in keys))
    rows = connection.execute(ordered.limit(query.limit + 1).offset(query.offset)).all()
    continuation = None
    if len(rows) > query.limit:
        last = [getattr(rows[query.limit - 1], key.name) for key, _ in keys]
        continuation = base64.urlsafe_b64encode(_CURSOR.dump_json((_fingerprint(query), last))).decode()
    total = rows[0].total if rows else connection.execute(count).scalar_one() if query.cursor or query.offset else 0
    return Page(
        records=[record_of(row) for row in rows[: query.limit]],
        total=total,
        continuation=continuation,
        facets=stats(connection, matching) if query.facets else None,
        unsearched_namespaces=unsearched,
    )


def stats(connection: Connection, where: Where) -> Stats:
    def by(name: str) -> dict[str, int]:
        counts = select(column[name], func.count()).where(*where).group_by(column[name])
        largest = counts.order_by(func.count().desc(), column[name]).limit(_MOST_NAMESPACES)
        return {row[0]: row[1] for row in connection.execute(largest)}

    counted = {f"by_{name}": by(name) for name in ("status", "kind", "source_type", "namespace")}
    return Stats(total=sum(counted["by_status"].values()), **counted)


def _conditions(query: BrowseQuery) -> list[ColumnElement[bool]]:
    conditions = [*between(query.since, query.until), *(each.condition() for each in query.filters)]
    conditions += [under(query.namespace_prefix)] if query.namespace_prefix else []
    conditions += [unexpired(query.now)] if query.now else []
    for name in ("namespace", "status", "kind", "source_type"):
        if (wanted := getattr(query, name)) is not None:
            conditions.append(column[name].in_([wanted] if isinstance(wanted, str) else wanted))
    return conditions


def _with_words(connection: Connection, text: str, where: Where) -> tuple[Where, int]:
    """The conditions narrowed to a text's words, and the number of namespaces that this leaves unsearched."""
    if not text.strip():
        return where, 0
    wanted = words(text)[:MAX_QUERY_WORDS]
    most = min(_MOST_NAMESPACES, _MOST_TERMS // max(1, len(wanted)))
    names = select(column.namespace, func.count().over().label("total")).where(*where).group_by(column.namespace)
    largest = connection.execute(names.order_by(func.count().desc(), column.namespace).limit(most)).all()
    unsearched = largest[0].total - len(largest) if largest else 0
    return [*where, has_words(connection, [row.namespace for row in largest], wanted)], unsearched


def _fingerprint(query: BrowseQuery) -> str:
    # Without an empty `query`, so that a cursor from a release that had none still fits.
    ignored = {"cursor", "limit", "offset", "facets", *(() if query.query else ("query",))}
    return hashlib.sha256(query.model_dump_json(exclude=ignored).encode()).hexdigest()[:16]


def _after(keys: Sequence[tuple[ColumnElement[Any], bool]], query: BrowseQuery) -> ColumnElement[bool]:
    try:
        fingerprint, values = _CURSOR.validate_json(base64.urlsafe_b64decode(query.cursor or ""))
    except ValueError:
        raise InvalidCursor from None
    if fingerprint != _fingerprint(query) or [*map(type, values)] != [key.type.python_type for key, _ in keys]:
        raise InvalidCursor
    ties: list[ColumnElement[bool]] = []
    ways = []
    for (key, descending), value in zip(keys, values, strict=True):
        ways.append(and_(*ties, key < value if descending else key > value))
        ties.append(key == value)
    return or_(*ways)
