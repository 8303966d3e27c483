"""The transaction that changes a thread's title, metadata or TTL."""

import json
from dataclasses import dataclass, field

from sqlalchemy import Connection

from threadyard.specs.base import JsonObject
from threadyard.storage import labels, threads, titles
from threadyard.storage.threads import Thread, Ttl

# Updates add up, and the row is read at every request for the thread.
_MAX_METADATA_BYTES = 1 << 20


class MetadataTooLarge(Exception):
    """The edit would take the metadata past its limit."""


class GuardedKeyChanged(Exception):
    """The edit would change who may reach the thread."""


@dataclass(frozen=True)
class Edit:
    metadata: JsonObject = field(default_factory=dict)
    """The keys to set."""
    removed: frozenset[str] = frozenset()
    title: str | None = None
    """None leaves it, and a blank one removes it."""
    ttl: Ttl | None = None
    guarded: frozenset[str] = frozenset()
    """The keys that a filter must match just as it did before."""

    def applied_to(self, metadata: JsonObject) -> JsonObject:
        return {key: value for key, value in metadata.items() if key not in self.removed} | self.metadata


def apply(connection: Connection, thread: Thread, edit: Edit) -> Thread:
    """Under the thread's lock, so that edits of different keys at the same moment all hold."""
    if (row := threads.lock(connection, thread.id, thread.incarnation)) is None or row.deleting:
        raise threads.ThreadReplaced
    metadata = edit.applied_to(row.metadata)
    if len(json.dumps(metadata)) > max(_MAX_METADATA_BYTES, len(json.dumps(row.metadata))):
        raise MetadataTooLarge
    if edit.guarded and labels.of_keys(metadata, edit.guarded) != labels.of_keys(row.metadata, edit.guarded):
        raise GuardedKeyChanged
    titled = {} if edit.title is None else titles.columns(row.id, edit.title)
    threads.set_metadata(connection, row, metadata, **titled, **(edit.ttl.columns() if edit.ttl else {}))
    return threads.by_incarnation(connection, thread.incarnation)
