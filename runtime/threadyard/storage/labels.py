"""Match metadata against a filter, in memory or through an index of the threads' metadata.

Metadata is flattened into labels: a digest for each value and for each item of a list, with the path that leads to it.
A filter is a set of labels, and matches the metadata that has them all.
"""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import ARRAY, Connection, LargeBinary, Text, bindparam, func, select

from threadyard.specs.base import JsonObject
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import is_postgres
from threadyard.storage.options import default_assistant_id, graph_id_of
from threadyard.storage.tables import thread_labels


@dataclass(frozen=True)
class AnyOf:
    """In a filter, it stands for metadata that matches one of these."""

    choices: tuple["Labels", ...]


Labels = frozenset[bytes | AnyOf]

# Those nearest the top are kept. A value past them matches no filter.
MAX_LABELS = 1000

_DROP = thread_labels.delete().where(thread_labels.c.thread_id == bindparam("thread"))
_INSERT = thread_labels.insert()
_INSERT_ALL = _INSERT.from_select(
    ["thread_id", "label"],
    select(bindparam("thread", type_=Text), func.unnest(bindparam("labels", type_=ARRAY(LargeBinary)))),
)


def equals(path: tuple[str, ...], value: object) -> bytes:
    return _digest(tuple(map(_short, path)), "=", value)


def has_item(path: tuple[str, ...], item: object) -> bytes:
    return _digest(tuple(map(_short, path)), "in", item)


def labels_of(metadata: Mapping[str, object]) -> Labels:
    return frozenset(islice(_flattened(metadata, whole_values=True), MAX_LABELS))


def of_keys(metadata: JsonObject, keys: frozenset[str]) -> Labels:
    """The labels by which a filter on these keys can match a thread. Other keys may have crowded some out."""
    whole = with_graph(metadata)
    return labels_of({key: value for key, value in whole.items() if key in keys}) & labels_of(whole)


def all_labels(values: Mapping[str, object]) -> Labels:
    """With no limit, for values that are compared and not stored."""
    return frozenset(_flattened(values, whole_values=False))


def containing(wanted: Mapping[str, object] | None) -> Labels:
    """The filter for metadata that has these values. A nested object or list may have more than is asked for."""
    # One label too many is enough for it to match nothing.
    return frozenset(islice(_flattened(wanted or {}, whole_values=False), MAX_LABELS + 1))


def matches(metadata: Mapping[str, object], wanted: Labels) -> bool:
    return not wanted or _holds(labels_of(metadata), wanted)


def _holds(held: Labels, wanted: Labels) -> bool:
    return all(
        any(_holds(held, choice) for choice in each.choices) if isinstance(each, AnyOf) else each in held
        for each in wanted
    )


def with_graph(metadata: JsonObject) -> JsonObject:
    """A thread's metadata, with the graph and assistant that stand for its route if it names none."""
    if not isinstance(route := metadata.get("route"), str) or "#" not in route:
        return dict(metadata)
    graph_id = graph_id_of(route)
    return {"graph_id": graph_id, "assistant_id": default_assistant_id(graph_id), **metadata}


def index(connection: Connection, thread_id: str, metadata: JsonObject, *, replace: bool) -> None:
    """Store a thread's labels. With `replace`, it may have some already."""
    compiled.together(connection, indexing(connection, thread_id, metadata, replace=replace))


def indexing(connection: Connection, thread_id: str, metadata: JsonObject, *, replace: bool) -> list[compiled.Write]:
    """The same, but the writes of the new labels are left to the caller."""
    if replace:
        connection.execute(_DROP, {"thread": thread_id})
    labels = labels_of(with_graph(metadata))
    if not is_postgres(connection):
        return [(_INSERT, {"thread_id": thread_id, "label": label}) for label in labels]
    return [(_INSERT_ALL, {"thread": thread_id, "labels": [*labels]})] if labels else []


def _flattened(metadata: Mapping[str, object], *, whole_values: bool) -> Iterator[bytes]:
    """Breadth first. `whole_values` adds a label for each top-level object or list, for filters that compare it."""
    pending: deque[tuple[tuple[str, ...], object]] = deque(((_short(key),), value) for key, value in metadata.items())
    lists: list[tuple[tuple[str, ...], list[object]]] = []
    while pending:
        path, value = pending.popleft()
        if isinstance(value, dict):
            pending.extend(((*path, _short(key)), item) for key, item in value.items())
        elif isinstance(value, list):
            lists.append((path, value))
        if not isinstance(value, dict | list) or (whole_values and len(path) == 1):
            yield equals(path, value)
    for path, items in lists:
        yield from (has_item(path, item) for item in items)


def _short(key: str) -> str:
    """A key is part of every label below it, so a long one is hashed once. No client's key has a NUL."""
    return key if len(key) <= 64 else "\0" + hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


def _digest(path: tuple[str, ...], relation: str, value: object) -> bytes:
    # JavaScript cannot tell 1.0 from 1.
    plain = int(value) if isinstance(value, float) and value.is_integer() else value
    return hashlib.sha256(json.dumps([path, relation, plain], sort_keys=True, default=str).encode()).digest()[:16]
