"""The operator's cache of the cluster's objects.

Three sources feed it, in any order: watch events, the answers to our own writes, and lists. An older version
never replaces a newer one, and a deleted object never comes back.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic

from threadyard_operator.control.kinds import WATCHED, Kind, R

# Enough to outlast any answer or event that is still on its way.
_TOMBSTONES = 4096


class Index(Generic[R]):
    """Objects grouped by a key that is computed from each. None leaves an object out."""

    def __init__(self, key: Callable[[R], Hashable | None]) -> None:
        self._key = key
        self._groups: dict[Hashable, dict[str, R]] = defaultdict(dict)

    def __getitem__(self, key: Hashable) -> list[R]:
        return list(self._groups.get(key, {}).values())

    def count(self, key: Hashable) -> int:
        return len(self._groups.get(key, ()))

    def counts(self) -> dict[Any, int]:
        """The size of each group. Another thread may ask."""
        return {key: len(group) for key, group in self._groups.copy().items()}

    def update(self, old: R | None, new: R | None) -> None:
        if old and (key := self._key(old)) is not None:
            del self._groups[key][old.uid]
            if not self._groups[key]:
                del self._groups[key]
        if new and (key := self._key(new)) is not None:
            self._groups[key][new.uid] = new


class Store(Generic[R]):
    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], R] = {}
        self._deleted: OrderedDict[str, int] = OrderedDict()
        # The version of the latest complete list. What is older, and was not in it, has been deleted.
        self._listed_at = -1
        self._listeners: list[Callable[[R | None, R | None], None]] = []

    def __len__(self) -> int:
        return len(self._objects)

    def get(self, namespace: str, name: str) -> R | None:
        return self._objects.get((namespace, name))

    def all(self) -> list[R]:
        return list(self._objects.values())

    def listen(self, listener: Callable[[R | None, R | None], None]) -> None:
        """Have `listener(old, new)` called for each change, starting with what is there."""
        self._listeners.append(listener)
        for resource in self.all():
            listener(None, resource)

    def index(self, key: Callable[[R], Hashable | None]) -> Index[R]:
        index = Index(key)
        self.listen(index.update)
        return index

    def put(self, new: R) -> None:
        old = self.get(new.namespace, new.name)
        if new.version <= max(self._listed_at, self._deleted.get(new.uid, -1), old.version if old else -1):
            return
        self._objects[new.namespace, new.name] = new
        self._changed(old, new)

    def remove(self, gone: R, as_of: int = 0) -> None:
        """Forget an object that was deleted, or lost our label. Only a later version brings it back."""
        as_of = max(as_of, gone.version, self._deleted.get(gone.uid, 0))
        self._deleted[gone.uid] = as_of
        if len(self._deleted) > _TOMBSTONES:
            self._deleted.popitem(last=False)
        old = self.get(gone.namespace, gone.name)
        if old and old.uid == gone.uid and old.version <= as_of:
            del self._objects[gone.namespace, gone.name]
            self._changed(old, None)

    def keep_only(self, uids: Iterable[str], as_of: int) -> None:
        """Drop what a complete list at this version did not have."""
        listed, self._listed_at = set(uids), max(self._listed_at, as_of)
        for resource in self.all():
            if resource.uid not in listed and resource.version <= as_of:
                self.remove(resource, as_of)

    def clear(self) -> None:
        """Forget a kind that is not served. Nothing counts as deleted, since it may be served again as it was."""
        self._listed_at = -1
        for resource in self.all():
            del self._objects[resource.namespace, resource.name]
            self._changed(resource, None)

    def _changed(self, old: R | None, new: R | None) -> None:
        for listener in self._listeners:
            listener(old, new)


class Cache:
    def __init__(self) -> None:
        self._stores: dict[Kind[Any], Store[Any]] = {kind: Store() for kind in WATCHED}

    def __getitem__(self, kind: Kind[R]) -> Store[R]:
        return self._stores[kind]
