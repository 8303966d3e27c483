import asyncio
import json
from datetime import timedelta

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from tests.memory.making import NOW, recall, record, seed
from threadyard.memory import BrowseQuery, MemoryStore, writing
from threadyard.memory.distillation import Distiller
from threadyard.memory.embedder import Embedder
from threadyard.specs.memory import Distill
from threadyard.storage import jobs, replicas
from threadyard.storage.replicas import Member


class Model:
    def __init__(self, answer, together=1):
        self.answer, self.shown, self._barrier = answer, [], asyncio.Barrier(together)

    async def __call__(self, _, material):
        self.shown.append([json.loads(line)["content"] for line in material.splitlines()])
        await self._barrier.wait()
        return self.answer


@pytest.fixture
def store(database):
    return MemoryStore(database, _embedder=Embedder("fake", DeterministicFakeEmbedding(size=4)))


@pytest.fixture
def distill(database, store):
    return lambda which, model, **config: Distiller(store, Distill(**config)).run(which, model, now=NOW)


def episodes(count, days):
    return [record(f"episode {days} {n:02}", days - n / 1000, kind="episodic") for n in range(count)]


async def test_a_summary_still_carries_a_fact_once_its_episodes_have_expired(database, store, distill):
    writer = record("she said so", 21, kind="episodic", data={"remembered": ["fact"]})
    await seed(database, record("Ann drinks tea", id="fact"), writer, *episodes(4, 21))
    await distill("consolidate", Model("Ann spoke of tea."))

    assert (await store.prune(now=NOW + timedelta(days=8))).deleted_expired == 5
    assert [each.content for each in await store.carriers("fact")] == ["Ann spoke of tea."]


async def test_two_consolidations_at_once_and_another_after_make_one_summary(database, store, distill):
    old = episodes(5, 21)
    await seed(database, *old, *episodes(4, 14), *episodes(5, 1))
    model = Model("A busy week.", together=2)

    reports = await asyncio.gather(distill("consolidate", model), distill("consolidate", model))

    assert sorted(report.written for report in reports) == [0, 1]
    assert (await distill("consolidate", None, consolidate={"minBatchSize": 1})).batches[1:] == []
    [summary] = [each for each in (await store.browse()).records if each.tags == ("consolidated",)]
    assert (summary.data["derivedFrom"], summary.effective_at) == ([each.id for each in old], old[-1].effective_at)
    sources = (await store.browse(BrowseQuery(status="superseded"))).records
    assert [each.expires_at for each in sources] == [NOW + timedelta(days=7)] * 5
    assert await store.embed_missing() == (9, 0)


async def test_a_consolidation_that_fails_half_way_changes_nothing(database, store, distill, monkeypatch):
    await seed(database, *episodes(5, 21))
    before = await store.browse()
    monkeypatch.setattr(writing, "change", lambda *_, **__: 1 / 0)

    assert len((await distill("consolidate", Model("Summary."))).failures) == 1
    assert await store.browse() == before


async def test_a_capped_pass_takes_the_oldest_and_reports_the_rest(database, distill):
    await seed(database, *episodes(5, 14), *episodes(7, 28))
    model = Model("Summary.")

    report = await distill("consolidate", model, max_batches=1, consolidate={"maxBatchSize": 5})

    assert (model.shown, report.unexamined) == ([[f"episode 28 0{n}" for n in range(5)]], 2)


async def test_reflection_works_through_a_backlog_and_rejection_brings_none_of_it_back(database, store, distill):
    await seed(database, *(backlog := episodes(30, 2)))
    model = Model('```json\n{"insights": [{"content": "Mondays are slow."}]}\n```')

    while (await distill("reflect", model, reflect={"maxRecords": 10})).batches:
        [insight] = (await store.browse(BrowseQuery(status="candidate"))).records
        await store.reject(insight.id)

    assert [content for shown in model.shown for content in shown] == [each.content for each in backlog]


async def test_an_unreadable_answer_is_tried_again_and_an_empty_one_is_not(database, store, distill):
    await seed(database, *episodes(20, 2))
    config = {"reflect": {"maxRecords": 10, "writes": "auto"}}

    assert (await distill("reflect", Model("No idea."), **config)).failures
    assert not (await distill("reflect", Model('{"insights": []}'), **config)).failures
    await distill("reflect", Model('{"insights": [{"content": "Slow."}]}'), **config)

    assert (await distill("reflect", None, **config)).batches == []
    assert await recall(MemoryStore(database), "slow", kind="reflection") == ["Slow."]


async def test_a_job_is_one_living_replicas_at_a_time_and_waits_its_interval(database):
    async def claimants(names, every=timedelta(hours=1)):
        claims = await asyncio.gather(*(database.transact(jobs.take, "prune", every, name) for name in names))
        return [name for name, claimed in zip(names, claims, strict=True) if claimed]

    for name in "abcd":
        await database.transact(replicas.beat, Member(name))
    [first] = await claimants("abcd")
    await database.transact(replicas.leave, first)
    assert len(await claimants("abcd".replace(first, ""))) == 1

    await database.transact(jobs.finish, "prune")
    assert await claimants("abcd") == []
