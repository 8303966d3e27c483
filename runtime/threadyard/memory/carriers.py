"""Find a record's carriers: the other records that would still tell what it says, if it alone were forgotten.

They are found by where they came from, and never by what they say. All are in the record's own namespace.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from sqlalchemy import Connection, Text, cast, select

from threadyard.memory.records import FACT_KINDS, RECORDS, REMEMBERED, Record, Where, column, record_of
from threadyard.specs.base import JsonObject
from threadyard.storage.tables import memories

# With as many sources as a summary can have, its data still fits.
_MOST_LINKS = 500
# In what a model wrote, the keys of a link are only data.
_MAY_LINK = column.kind.not_in(FACT_KINDS) & (column.source_id != REMEMBERED.id)


def find(connection: Connection, record: Record, where: Where) -> list[Record]:
    """Its copies and earlier versions, the episodes of the turns that wrote any, and what was distilled from those."""
    nearby = RECORDS.where(column.namespace == record.namespace, *where)
    identity = select(column.identity).where(column.id == record.id).correlate(None).scalar_subquery()
    related = connection.execute(nearby.where((column.identity == identity) | column.id.in_(record.supersedes)))
    versions = [record, *(each for each in map(record_of, related) if _is_version(each, record))]
    others = [*map(record_of, connection.execute(nearby.where(_MAY_LINK)))]
    found = {each.id: each for each in (*versions, *(each for each in others if _may_have_written(each, versions)))}
    while more := {each.id: each for each in others if each.id not in found and found.keys() & _origins(each)}:
        found |= more
    del found[record.id]
    return sorted(found.values(), key=lambda each: (each.created_at, each.id))


def links(ids: Iterable[str]) -> JsonObject:
    """The data by which an episode names the records that its turn wrote."""
    return {"remembered": [*islice(dict.fromkeys(ids), _MOST_LINKS)]}


def inherited_links(sources: Sequence[Record]) -> JsonObject:
    """The links of a distilled record's sources, which it keeps because it outlives them."""
    ids = [each for source in sources if source.source != REMEMBERED for each in _listed(source, "remembered")]
    return links(ids) if ids else {}


def relink(connection: Connection, merged: Record, into: str) -> None:
    """Point the links to a record at the one that it is merged into."""
    mentions = cast(column.data, Text).contains(merged.id, autoescape=True)
    rows = connection.execute(RECORDS.where(column.namespace == merged.namespace, _MAY_LINK, mentions)).all()
    for record in map(record_of, rows):
        if merged.id in (ids := _listed(record, "remembered")):
            data = record.data | links(into if each == merged.id else each for each in ids)
            connection.execute(memories.update().where(column.id == record.id).values(data=data))


def _is_version(other: Record, record: Record) -> bool:
    is_earlier = other.status == "superseded" and record.status != "candidate" and other.updated_at <= record.updated_at
    return is_earlier or other.id in record.supersedes or other.data == record.data


def _may_have_written(episode: Record, versions: Sequence[Record]) -> bool:
    """For an episode from a release that kept no links: whether its run used `remember` while one was written."""
    if episode.source.type != "run" or "remembered" in episode.data or "remember" not in _listed(episode, "toolsUsed"):
        return False
    written = [each for each in versions if each.source == REMEMBERED]
    times = [each.created_at for each in written] + [each.updated_at for each in written if each.status == "active"]
    return any(episode.effective_at <= time <= episode.created_at for time in times)


def _origins(record: Record) -> list[str]:
    return _listed(record, "remembered") + _listed(record, "derivedFrom")


def _listed(record: Record, key: str) -> list[str]:
    value = record.data.get(key)
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
