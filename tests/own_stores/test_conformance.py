"""The conformance suites pass a sound store, and fail each of the mistakes that a store's author is likely to make."""

import pytest

from tests.own_stores.in_memory import Grants, Records
from threadyard.testing.conformance import GrantStoreConformance, RecordStoreConformance


class Searching(Records):
    async def search(self, query):
        return [record for record in await self.list(query.namespace) if record.content == query.query]


class TestRecords(RecordStoreConformance):
    @pytest.fixture
    def store(self):
        return Searching()


class TestGrants(GrantStoreConformance):
    @pytest.fixture
    def store(self):
        return Grants()


class ByPrefix(Searching):
    async def list(self, namespace):
        return [record for record in await self.every() if record.namespace.startswith(namespace)]


class FirstPageOnly(Searching):
    async def list(self, namespace):
        return (await super().list(namespace))[:1000]


class DropsTheNotes(Searching):
    async def put(self, records):
        await super().put([record.model_copy(update={"identity": None}) for record in records])


class SearchesEveryNamespace(Records):
    async def search(self, query):
        return [record for record in await self.every() if record.content == query.query][: query.limit]


class EmptyTenantMeansAll(Grants):
    async def list(self, tenant):
        return await super().list(tenant or None)


class RemovesByPattern(Grants):
    async def remove(self, grant):
        self.kept = {key: each for key, each in self.kept.items() if each.pattern != grant.pattern}


@pytest.mark.parametrize(
    "faulty", [ByPrefix, FirstPageOnly, DropsTheNotes, SearchesEveryNamespace, EmptyTenantMeansAll, RemovesByPattern]
)
async def test_a_faulty_store_fails_its_suite(faulty):
    suite = GrantStoreConformance() if issubclass(faulty, Grants) else RecordStoreConformance()

    async def run_all():
        for name in (each for each in dir(suite) if each.startswith("test_")):
            await getattr(suite, name)(faulty())

    with pytest.raises(AssertionError):
        await run_all()
