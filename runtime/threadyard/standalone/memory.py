"""Long-term memory in the platform's store, which has neither transactions nor a full-text index."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

from langgraph.store.base import BaseStore, Item

from threadyard.memory import namespaces
from threadyard.memory.records import Record, identity_of
from threadyard.memory.search import MAX_QUERY_WORDS, SearchQuery, inverse_frequencies, rank
from threadyard.memory.terms import words
from threadyard.memory.writing import Outcome
from threadyard.specs.memory import Dimension, MemoryConfig
from threadyard.storage.runs import Caller

_PAGE = 500


class PlatformMemory:
    """What the memory capability uses of a `RunMemory`, for one step."""

    def __init__(self, store: BaseStore | None, config: MemoryConfig, caller: Caller) -> None:
        self._given, self._config, self._caller = store, config, caller
        self.store = self

    def namespace(
        self, scope: Collection[Dimension], route: str, resolve: Callable[[Caller], Mapping[str, str]]
    ) -> str:
        given = {"tenant": self._caller.tenant, "user": self._caller.subject}
        if missing := [name for name, value in given.items() if name in scope and not value]:
            raise namespaces.NoScope(
                f"The memory of {route} is kept by {' and '.join(missing)}, and nothing says who is calling. "
                "Have the platform's authentication return the user's identity, and any tenant as `tenant`."
            )
        own = {"agent": self._config.agent, **resolve(self._caller)}
        return namespaces.for_caller(scope, route, own, self._caller)

    async def index(self, namespace: str) -> list[Record]:
        count = self._config.index_max_entries
        return await self.search(SearchQuery(namespace=namespace, limit=count)) if count else []

    async def among(self, namespace: str, ids: frozenset[str]) -> list[Record]:
        items = await asyncio.gather(*(self._store.aget(_place(namespace), each) for each in ids))
        return [_record(item) for item in items if item]

    async def search(self, query: SearchQuery) -> list[Record]:
        items = await self._items(query.namespace, status=query.status)
        return await asyncio.to_thread(_search, items, query, self._config)

    async def write(
        self, record: Record, identity: tuple[str, ...], allow_replacing: Callable[[Record], Awaitable[None]]
    ) -> Outcome:
        if done := await self._store.aget(_place(record.namespace), record.id):
            return _outcome(_record(done))
        shared = identity_of(record, identity)
        items = await self._items(record.namespace, status=record.status, identity=shared) if shared else []
        peers = [*map(_record, items)]
        if record.status == "candidate":
            # What an administrator has read must not change before it is approved.
            if same := next((p for p in peers if (p.content, p.data) == (record.content, record.data)), None):
                return _outcome(same)
            peers = []
        if peers and (peers[0].content, peers[0].data) != (record.content, record.data):
            await allow_replacing(peers[0])
        if peers and peers[0].data == record.data:
            kept = {name: getattr(peers[0], name) for name in ("id", "created_at", "effective_at", "supersedes")}
            await self._put(refreshed := record.model_copy(update=kept), shared)
            return Outcome(record=refreshed, action="deduped")
        # The new one first: if the step ends here, it already hides the others.
        await self._put(record := record.model_copy(update={"supersedes": tuple(p.id for p in peers)}), shared)
        for peer in peers:
            await self._put(peer.model_copy(update={"status": "superseded", "updated_at": record.updated_at}), shared)
        return _outcome(record)

    @property
    def _store(self) -> BaseStore:
        if self._given is None:
            raise RuntimeError("Long-term memory needs a store. Run the graph on a LangGraph server, or give it one.")
        return self._given

    async def _items(self, namespace: str, **wanted: Any) -> list[Item]:
        """The last that was written comes first."""
        items: list[Item] = []
        while True:
            items += (
                page := await self._store.asearch(_place(namespace), filter=wanted, limit=_PAGE, offset=len(items))
            )
            if len(page) < _PAGE:
                return sorted(items, key=lambda item: item.updated_at, reverse=True)

    async def _put(self, record: Record, identity: str | None) -> None:
        value = {**record.model_dump(mode="json"), "identity": identity}
        await self._store.aput(_place(record.namespace), record.id, value, index=False)


def _place(namespace: str) -> tuple[str, ...]:
    """A digest, since a store refuses some characters and searches by prefix."""
    return "threadyard", "memory", hashlib.sha256(namespace.encode()).hexdigest()


def _record(item: Item) -> Record:
    return Record.model_validate({name: value for name, value in item.value.items() if name != "identity"})


def _outcome(record: Record) -> Outcome:
    if record.status == "candidate":
        return Outcome(record=record, action="proposed")
    return Outcome(record=record, action="superseded" if record.supersedes else "activated")


def _search(items: Sequence[Item], query: SearchQuery, config: MemoryConfig) -> list[Record]:
    # Two writers at once, or an approved candidate, leave rivals. The last that was written stands.
    standing = {item.value.get("identity") or item.key: item for item in reversed(items)}
    records = [record for record in map(_record, standing.values()) if _fits(record, query)]
    if not query.query.strip():
        timed = query.since or query.until
        return sorted(records, key=lambda r: r.effective_at if timed else r.updated_at, reverse=True)[: query.limit]
    relevance = _relevance(records, query.query)
    return rank([r for r in records if r.id in relevance], relevance, None, config, query.now)[: query.limit]


def _fits(record: Record, query: SearchQuery) -> bool:
    return (
        query.kind in (None, record.kind)
        and {*query.tags} <= {*record.tags}
        and (record.expires_at is None or record.expires_at > query.now)
        and (query.since is None or record.effective_at >= query.since)
        and (query.until is None or record.effective_at < query.until)
    )


def _relevance(records: Sequence[Record], text: str) -> dict[str, float]:
    """Each matching record's share of the query's weight, as memory/search.py has the database work it out."""
    wanted = {*words(text)[:MAX_QUERY_WORDS]}
    matches = {record.id: found for record in records if (found := wanted.intersection(words(record.content)))}
    rarity = inverse_frequencies(Counter(word for found in matches.values() for word in found))
    return {key: sum(rarity[word] for word in found) / sum(rarity.values()) for key, found in matches.items()}
