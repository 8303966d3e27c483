"""Recall: the records of one namespace that bear on a query."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import reduce
from operator import add

from pydantic import Field
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    case,
    cast,
    false,
    func,
    literal,
    literal_column,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from threadyard.memory import vectors
from threadyard.memory.records import (
    RECORDS,
    Name,
    Record,
    SourceType,
    Status,
    Tags,
    Text,
    Where,
    between,
    column,
    record_of,
    unexpired,
)
from threadyard.memory.terms import terms, words
from threadyard.memory.vectors import Embedding
from threadyard.specs.base import Spec
from threadyard.specs.memory import MemoryConfig, MemoryKind
from threadyard.specs.units import Time
from threadyard.storage.engines.dialects import is_postgres

MAX_QUERY_WORDS = 64
_DOCUMENT = literal_column("array_to_tsvector(string_to_array(terms, ' '))", type_=column.terms.type)


# FastAPI takes it as a body, and warns of one that is not built yet.
class SearchQuery(Spec, defer_build=False):
    """A search of one namespace, for the few records that bear most on some words."""

    namespace: Name
    """The namespace to search."""
    query: Text = ""
    """The words. Without any, the newest records are given."""
    kind: MemoryKind | None = None
    """Only records of this kind."""
    tags: Tags = ()
    """A record must have them all."""
    status: Status = "active"
    """Only records with this status."""
    source_type: SourceType | None = None
    """Only records from this kind of writer."""
    limit: int = Field(8, ge=1, le=200)
    """The most records to give."""
    since: Time | None = None
    """Only what happened at this time or later."""
    until: Time | None = None
    """Only what happened before this time."""
    now: Time = Field(default_factory=lambda: datetime.now(UTC))
    """The time by which age and expiry are judged."""


def fitting(connection: Connection, query: SearchQuery, where: Where) -> set[str]:
    """The ids of the records that a query may give, whatever its words."""
    return {*connection.scalars(select(column.id).where(column.namespace == query.namespace, *_filters(query, where)))}


def _filters(query: SearchQuery, where: Where) -> Where:
    return [
        column.status == query.status,
        unexpired(query.now),
        *between(query.since, query.until),
        *([column.kind == query.kind] if query.kind else []),
        *([column.source_type == query.source_type] if query.source_type else []),
        *(column.tag_terms.contains(term) for term in terms("", query.tags)),
        *where,
    ]


def search(
    connection: Connection, query: SearchQuery, config: MemoryConfig, embedding: Embedding | None, where: Where
) -> list[Record]:
    filters = _filters(query, where)
    in_scope = [column.namespace == query.namespace, *filters]
    if not query.query.strip():
        newest = column.effective_at if query.since or query.until else column.updated_at
        rows = connection.execute(RECORDS.where(*in_scope).order_by(newest.desc(), column.id).limit(query.limit))
        return [record_of(row) for row in rows]
    relevance = _relevance(connection, query, filters, config.recall.candidate_pool)
    near = vectors.nearest(connection, embedding, config.vector, in_scope) if embedding else None
    found = [record_of(row) for row in connection.execute(RECORDS.where(column.id.in_({*relevance, *(near or ())})))]
    return rank(found, relevance, near, config, query.now)[: query.limit]


def rank(
    records: Sequence[Record],
    relevance: Mapping[str, float],
    near: Sequence[str] | None,
    config: MemoryConfig,
    now: datetime,
) -> list[Record]:
    """Rank the candidates for a query. `relevance` is in its own order, the best first, and so is `near`."""
    weights, vector = config.recall.weights, config.vector
    fused: dict[str, float] = {}
    for weight, ids in ((vector.weights.keyword, relevance), (vector.weights.vector, near or ())):
        for place, record_id in enumerate(ids, 1):
            fused[record_id] = fused.get(record_id, 0) + weight / (vector.rrf_k + place)

    def score(record: Record) -> float:
        recency: float = 0.5 ** max(0, (now - record.updated_at) / config.recall.recency_half_life)
        if near is not None:
            return fused[record.id] * (
                1 + vector.recency_weight * recency + vector.confidence_weight * record.confidence
            )
        return (
            weights.relevance * relevance[record.id]
            + weights.recency * recency
            + weights.confidence * record.confidence
        )

    return sorted(records, key=lambda record: (-score(record), -record.updated_at.timestamp(), record.id))


def has_words(connection: Connection, namespaces: Sequence[str], wanted: Sequence[str]) -> ColumnElement[bool]:
    """The condition that a record is in one of these namespaces, and has every one of these words."""
    if not (namespaces and wanted):
        return false()
    by_word = zip(*(terms(namespace, wanted) for namespace in namespaces), strict=True)
    return and_(*(_has_any(connection, spellings) for spellings in by_word))


def _relevance(connection: Connection, query: SearchQuery, filters: Where, pool: int) -> dict[str, float]:
    """The best matches of all, however old, each with its share of the query's weight."""
    if not (rarity := _rarity(connection, query)):
        return {}
    share = reduce(
        add, [case((column.terms.contains(term), literal(value)), else_=0.0) for term, value in rarity.items()]
    )
    # Written so that no index on the namespace can be preferred to the full-text one.
    within = column.namespace.concat("") == query.namespace
    matches = select(column.id, share.label("share")).where(_has_any(connection, list(rarity)), within, *filters)
    best = matches.order_by(text("share DESC"), column.updated_at.desc(), column.id).limit(pool)
    total = sum(rarity.values())
    return {row.id: row.share / total for row in connection.execute(best)}


def _rarity(connection: Connection, query: SearchQuery) -> dict[str, float]:
    """The inverse document frequency of each of the query's terms that some record has."""
    if not (wanted := terms(query.namespace, words(query.query)[:MAX_QUERY_WORDS])):
        return {}
    counts = [select(func.count()).select_from(_having(connection, [term]).subquery()) for term in wanted]
    frequencies = connection.execute(select(*(count.scalar_subquery() for count in counts))).one()
    return inverse_frequencies(dict(zip(wanted, frequencies, strict=True)))


def inverse_frequencies(counts: Mapping[str, int]) -> dict[str, float]:
    """The weight of each term that some record has, from the number of records that have it."""
    # Rarity is judged against the query's commonest word, since to count the namespace would cost its size.
    size = 2 * max(counts.values(), default=0)
    return {term: math.log(1 + (size - n + 0.5) / (n + 0.5)) for term, n in counts.items() if n}


def _having(connection: Connection, wanted: Sequence[str]) -> Select[int]:
    if is_postgres(connection):
        return select(column.position).where(_has_any(connection, wanted))
    matching = literal_column("memory_terms", column.terms.type).bool_op("MATCH")(" OR ".join(wanted))
    return select(literal_column("rowid", column.position.type)).select_from(table("memory_terms")).where(matching)


def _has_any(connection: Connection, wanted: Sequence[str]) -> ColumnElement[bool]:
    if is_postgres(connection):
        return _DOCUMENT.bool_op("@@")(cast(" | ".join(wanted), TSQUERY))
    return column.position.in_(_having(connection, wanted))
