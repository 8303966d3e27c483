"""What a memory store and a grant store of your own must do, as tests. Needs pytest and pytest-asyncio."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from threadyard.memory import RecordStore, SearchQuery, Source, StoredRecord
from threadyard.permissions.grants import Grant, GrantStore

_NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
# Names that a query language, a pattern or a comparison without case would confuse with "ann" or with each other.
_LOOKALIKES = ("ann", "Ann", "ann ", "anna", "an_", "an%", "a*", "ann' OR '1'='1", "änn")


def _record(record_id: str, namespace: str = "tenant=ann", **fields: Any) -> StoredRecord:
    return StoredRecord(id=record_id, namespace=namespace, **{"content": "Likes tea.", "created_at": _NOON, **fields})


def _ids(records: Any) -> list[str]:
    return sorted(record.id for record in records)


@pytest.mark.asyncio
class RecordStoreConformance:
    """The tests that a memory store must pass. Subclass it, with a fixture `store` that gives an empty one."""

    async def test_an_empty_store_has_nothing(self, store: RecordStore) -> None:
        assert await store.get("a") is None
        assert [*await store.list("tenant=ann")] == []
        assert [*await store.namespaces()] == []

    async def test_every_field_comes_back_as_it_was_put(self, store: RecordStore) -> None:
        full = _record(
            "a/b ü",
            kind="procedural",
            content="Łódź 東京 🧵 '\"\\\n" * 1000,
            data={"big": 2**53 + 1, "nested": {"list": [1.5, None, True]}, "$key.with dots": ""},
            source=Source(type="run", id="r-1"),
            confidence=0.37,
            tags=("z", "a"),
            status="candidate",
            supersedes=("old-2", "old-1"),
            updated_at=_NOON + timedelta(microseconds=1),
            effective_at=_NOON - timedelta(days=400),
            expires_at=_NOON + timedelta(days=1),
            identity="f" * 64,
            tenant="ann",
            reflected=True,
        )
        await store.put([full, bare := _record("b")])
        assert [await store.get(full.id), await store.get("b")] == [full, bare]
        assert sorted(await store.list("tenant=ann"), key=lambda record: record.id) == [full, bare]

    async def test_a_record_replaces_the_one_with_its_id_even_in_another_namespace(self, store: RecordStore) -> None:
        await store.put([_record("a", identity="old")])
        await store.put([moved := _record("a", "tenant=bob", content="Likes coffee.")])
        assert await store.get("a") == moved
        assert [*await store.list("tenant=ann")] == []
        assert [*await store.namespaces()] == ["tenant=bob"]

    async def test_namespaces_and_ids_are_matched_exactly(self, store: RecordStore) -> None:
        await store.put([_record(name, f"tenant={name}") for name in _LOOKALIKES])
        assert sorted(await store.namespaces()) == sorted(f"tenant={name}" for name in _LOOKALIKES)
        for name in _LOOKALIKES:
            assert _ids(await store.list(f"tenant={name}")) == [name]
            assert await store.get(name) == _record(name, f"tenant={name}")

    async def test_a_list_is_whole_whatever_its_length_status_or_expiry(self, store: RecordStore) -> None:
        many = [_record(str(number)) for number in range(1200)]
        many += [_record("old", status="superseded"), _record("gone", expires_at=_NOON)]
        await store.put(many)
        assert _ids(await store.list("tenant=ann")) == _ids(many)
        assert [*await store.namespaces()] == ["tenant=ann"]

    async def test_deleting_removes_only_what_is_named(self, store: RecordStore) -> None:
        await store.put([_record("a"), _record("b"), _record("c", "tenant=bob")])
        await store.delete(["a", "c", "never there", "%"])
        assert await store.get("a") is None
        assert _ids(await store.list("tenant=ann")) == ["b"]
        assert [*await store.namespaces()] == ["tenant=ann"]

    async def test_calls_at_the_same_time_lose_nothing(self, store: RecordStore) -> None:
        await asyncio.gather(*(store.put([_record(str(n), f"tenant={n % 2}")]) for n in range(20)))
        assert [len(await store.list(f"tenant={n}")) for n in range(2)] == [10, 10]

    async def test_a_search_finds_a_record_by_its_content_until_it_is_deleted(self, store: RecordStore) -> None:
        if (search := getattr(store, "search", None)) is None:
            pytest.skip("The store has no search of its own.")
        wanted, query = _record("a"), SearchQuery(namespace="tenant=ann", query="Likes tea.", limit=1)
        others = [_record(f"other-{number}", "tenant=bob") for number in range(20)]
        await store.put([*others, _record("b", content="Owns a bicycle."), wanted])
        assert [*await search(query)][:1] == [wanted]
        await store.delete(["a"])
        assert "a" not in _ids(await search(query))


def _grant(tenant: str = "ann", gate: str = "bash", pattern: str = "git status") -> Grant:
    return Grant(tenant, gate, pattern, _NOON)


@pytest.mark.asyncio
class GrantStoreConformance:
    """The tests that a grant store must pass. Subclass it, with a fixture `store` that gives an empty one."""

    async def test_an_empty_store_has_nothing(self, store: GrantStore) -> None:
        assert [*await store.list("ann"), *await store.list(None)] == []

    async def test_a_grant_comes_back_as_it_was_added(self, store: GrantStore) -> None:
        await store.add(grant := _grant(pattern="echo 'Łódź' \"%_*\\\n" * 1000))
        assert [*await store.list("ann")] == [grant]

    async def test_adding_a_grant_again_changes_nothing(self, store: GrantStore) -> None:
        await store.add(_grant())
        await asyncio.gather(*(store.add(_grant()._replace(created_at=datetime.now(UTC))) for _ in range(5)))
        assert [*await store.list("ann")] == [_grant()]

    async def test_tenants_are_matched_exactly_and_only_none_means_all(self, store: GrantStore) -> None:
        for grant in (every := [_grant(tenant) for tenant in ("", *_LOOKALIKES)]):
            await store.add(grant)
        assert [[*await store.list(grant.tenant)] for grant in every] == [[grant] for grant in every]
        assert sorted(await store.list(None)) == sorted(every)

    async def test_removing_takes_away_only_that_grant(self, store: GrantStore) -> None:
        others = [_grant("bob"), _grant(gate="tool"), _grant(pattern="git"), _grant(pattern="Git status")]
        for grant in (_grant(), *others):
            await store.add(grant)
        await store.remove(_grant())
        await store.remove(_grant(pattern="never there"))
        assert sorted(await store.list(None)) == sorted(others)
