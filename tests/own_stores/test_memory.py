"""Memory in a store of the app's own follows the same rules as memory in the database."""

import asyncio
import random

import pytest

from tests.memory.making import HOME, NOW, fact, recall, record
from tests.own_stores.in_memory import Records
from threadyard.memory import BrowseQuery, MemoryStore, NoSuchRecord, NotACandidate, StoredRecord, own_store
from threadyard.memory.distillation import Distiller
from threadyard.memory.own_store import OwnRecords
from threadyard.specs.memory import Distill
from threadyard.storage import own_stores
from threadyard.storage.own_stores import StoreFailed

OTHER = "route=/a|tenant=bolt"


@pytest.fixture
def database_url():
    return None


def over(database, records):
    return MemoryStore(database, _own=OwnRecords(records))


def some_operation(draw):
    key, other = (f"r{draw.randrange(8)}" for _ in range(2))
    drink, namespace = draw.choice(["tea", "coffee", "milk"]), draw.choice([HOME, HOME, OTHER])
    place = {"id": key, "namespace": namespace}
    status, days = draw.choice(["candidate", "candidate", "active"]), draw.randrange(1, 99)
    episode = record(f"Had {drink}", days, kind="episodic", data={"remembered": [other]}, **place)
    puts = [lambda store: store.put(fact(drink, status=status, days=days, **place)), lambda store: store.put(episode)]
    return draw.choice(
        [
            *puts * 3,
            lambda store: store.approve(key),
            lambda store: store.of_tenant("acme").approve(key),
            lambda store: store.reject(key),
            lambda store: store.forget(key, carriers=True),
            lambda store: store.update(key, content=f"Enjoys {drink}"),
            lambda store: store.supersede(key, other),
            lambda store: store.prune(cap=1, now=NOW),
            lambda store: store.erase("bolt"),
            lambda store: store.stats(namespace),
        ]
    )


async def outcome(operation, store):
    """What it gave and what is then stored, without the times that are read from the clock."""
    try:
        result = await operation(store)
    except (NoSuchRecord, NotACandidate, ValueError) as error:
        result = type(error)
    page = await store.browse(BrowseQuery(order_by=[{"field": "createdAt"}]))
    stored = [each.model_dump(exclude={"updated_at"}) for each in page.records]
    found = sorted(await recall(store, "tea")), (await store.browse(BrowseQuery(query="milk"))).total
    return getattr(result, "action", None) or getattr(result, "content", result), stored, found


@pytest.mark.parametrize("seed", range(3))
async def test_any_sequence_of_operations_gives_what_the_database_gives(database, seed):
    draw, records = random.Random(seed), Records()
    ours, theirs = MemoryStore(database), over(database, records)
    for _ in range(50):
        operation = some_operation(draw)
        assert await outcome(operation, ours) == await outcome(operation, theirs)
    assert records.kept


async def test_rival_candidates_that_are_approved_at_once_leave_one_fact(database):
    store = over(database, Records())
    for drink in (drinks := ("tea", "coffee", "milk")):
        await store.put(fact(drink, id=drink, status="candidate"))
    await asyncio.gather(*map(store.approve, drinks))
    assert len(await recall(store)) == 1


async def test_episodes_are_summarized_once(database):
    store = over(database, Records())
    for number in range(5):
        await store.put(record(f"Episode {number}", 21, kind="episodic"))

    async def model(*_):
        return "A summary."

    await asyncio.gather(*(Distiller(store, Distill()).run("consolidate", model, now=NOW) for _ in range(2)))
    assert await recall(store) == ["A summary."]


async def test_a_stores_own_search_sets_the_order_and_cannot_widen_what_is_recalled(database):
    class Careless(Records):
        async def search(self, query):
            return await self.every()

        async def list(self, namespace):
            return await self.every()

    store = over(database, Careless())
    hidden = [record("other", namespace=OTHER), record("waits", status="candidate"), record("old", expires_at=NOW)]
    for each in (record("first", 9), *hidden, record("second"), record("third", 3)):
        await store.put(each)
    assert await recall(store, "no such words", limit=2) == ["first", "second"]
    assert await recall(store) == ["second", "third", "first"]
    assert await recall(store.of_tenant("bolt"), "anything") == []


@pytest.mark.parametrize("fault", ["raises", "hangs", "gives nonsense"])
async def test_a_failing_store_gives_an_error_without_its_own_words(database, monkeypatch, fault):
    class Failing(Records):
        async def list(self, namespace):
            if fault == "raises":
                raise OSError("redis://:hunter2@host")
            return await asyncio.Event().wait() if fault == "hangs" else [{"id": "a"}]

    monkeypatch.setattr(own_stores, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(StoreFailed, match=r"memory store \(src/stores.py\) failed with \w+Error") as raised:
        await recall(over(database, Failing()))
    assert "hunter2" not in str(raised.value)


async def test_browsing_too_many_records_is_refused_and_pruning_them_is_not(database, monkeypatch):
    monkeypatch.setattr(own_store, "MAX_RECORDS", 3)
    store = over(database, records := Records())
    await records.put([StoredRecord(namespace=f"tenant={n}", content="old", expires_at=NOW) for n in range(5)])
    with pytest.raises(StoreFailed, match="over 3 records"):
        await store.browse()
    assert (await store.browse(BrowseQuery(namespace="tenant=1"))).total == 1
    assert (await store.prune()).deleted_expired == 5
