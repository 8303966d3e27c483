"""A caller's idle sandboxes give way, across replicas and on both databases."""

import asyncio

import pytest
from sqlalchemy import select

from tests.fair_use.replicas import replica
from tests.fair_use.test_ledger import pass_hours
from tests.patience import PATIENCE
from tests.sandbox.test_service import Stall
from tests.serving import until
from threadyard.sandbox import occupancy
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import SandboxUnavailable
from threadyard.storage import admission, awake, replicas, tables
from threadyard.storage.ownership import Placement


class Provider(LocalProvider):
    """Notes the threads whose sandboxes it stops."""

    def __init__(self, folder):
        super().__init__(folder)
        self.threads, self.stopped, self.stall, self.stuck = {}, [], None, None

    def open(self, name, thread_id):
        self.threads[name] = thread_id
        return super().open(name, thread_id)

    async def release(self, name):
        if self.threads[name] == self.stuck:
            raise SandboxUnavailable("It will not stop.")
        if self.stall:
            await self.stall()
        await super().release(name)
        self.stopped.append(self.threads[name])


@pytest.fixture
def provider(tmp_path):
    return Provider(tmp_path / "sandboxes")


@pytest.fixture
async def pair(provider, database, monkeypatch):
    monkeypatch.setattr(occupancy, "_LINGER_SECONDS", 0.02)
    monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 120)
    async with replica("one", provider, database, 2) as one, replica("two", provider, database, 2) as two:
        yield one, two


async def test_only_the_callers_longest_idle_sandbox_sleeps_and_it_keeps_its_files(pair, provider):
    one, _ = pair
    await one.touch("bobs", "bob")
    await one.touch("first")
    async with one.using("second") as sandbox:
        await sandbox.write("note", b"kept")
    await one.touch("first")

    await one.touch("third")

    assert provider.stopped == ["second"]
    async with one.using("second") as sandbox:
        assert await sandbox.read("note", 10) == b"kept"
    assert provider.stopped == ["second", "first"]


async def test_none_sleeps_that_has_a_run_or_another_replicas_use_until_that_replica_dies(
    pair, provider, database, monkeypatch
):
    monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 0.2)
    one, two = pair
    await one.touch("running")
    await database.transact(admission.admit, admission.RunRequest("running", "/a#agent", {}), Placement("two"))
    async with two.using("held"):
        with pytest.raises(SandboxUnavailable, match="too_many_sandboxes"):
            await one.touch("new")
        assert provider.stopped == []

        monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 120)
        await database.transact(replicas.leave, "two")
        await one.touch("new")
        assert provider.stopped == ["held"]


async def test_a_use_that_comes_after_the_choice_and_before_the_claim_wins(pair, database):
    one, two = pair
    await one.touch("t")
    await one.sandboxes.occupancy._let_go(0)
    [chosen] = await database.transact(awake.longest_idle, None)

    async with two.using("t"):
        assert not await database.transact(awake.claim, chosen, "token")


async def test_a_use_that_comes_after_the_claim_waits_and_wakes_the_sandbox(pair, provider, database):
    one, two = pair
    before = await one.touch("old")
    await one.touch("newer")
    provider.stall = Stall()
    newcomer = asyncio.create_task(one.touch("new"))
    await provider.stall.reached.wait()

    with pytest.raises(awake.BeingStopped):
        await database.transact(awake.hold, awake.Holder("two", 600, 2), "old", "ann", "")
    returning = asyncio.create_task(two.touch("old"))
    provider.stall.released.set()

    assert (await asyncio.gather(returning, newcomer))[0] != before
    assert provider.stopped[0] == "old"


async def test_a_crowd_never_has_more_awake_than_the_limit_nor_loses_one_in_use(pair, provider, database):
    async def work(user, thread):
        async with user.using(thread) as sandbox:
            stops = provider.stopped.count(thread)
            await sandbox.list(".")
            assert provider.stopped.count(thread) == stops

    async def keep_working(user, names):
        for thread in names:
            await work(user, thread)

    await asyncio.gather(keep_working(pair[0], "abcabdca"), keep_working(pair[1], "cadbbcad"))

    for user in pair:
        await user.sandboxes.occupancy._let_go(0)
    assert len(await database.transact(awake.longest_idle, "ann")) == 2


async def test_a_sandbox_that_will_not_stop_is_passed_over(pair, provider, monkeypatch):
    monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 0)
    one, _ = pair
    await one.touch("stuck")
    await one.touch("newer")
    provider.stuck = "stuck"

    await one.touch("new")

    assert provider.stopped == ["newer"]


async def test_a_pod_that_outlasts_its_idle_timeout_still_gives_way_at_the_quota(pair, provider, database):
    one, _ = pair
    await one.touch("old")
    await one.sandboxes.occupancy._let_go(0)
    await database.transact(pass_hours, 10.1 / 60)
    await one.touch("recent")
    await one.sandboxes.charge()

    assert await one.sandboxes.occupancy._make_room_in_quota()
    assert provider.stopped == ["old"]

    await database.transact(pass_hours, 12 / 60)
    await one.sandboxes.charge()
    assert await database.transact(awake.longest_idle, None) == []


async def test_a_replica_that_was_taken_for_dead_records_its_hold_again(pair, provider, database, monkeypatch):
    one, two = pair
    async with two.using("held"):
        await database.transact(replicas.leave, "two")
        assert await one.sandboxes.occupancy._make_room_in_quota()
        await database.transact(replicas.beat, replicas.Member("two"))
        monkeypatch.setattr(awake, "RENEW_SECONDS", 0)
        charged = select(tables.awake_sandboxes.c.tenant).where(tables.awake_sandboxes.c.counted_until.is_not(None))
        assert await until(lambda: database.transact(lambda connection: connection.scalar(charged))) == "acme"

        await one.touch("held")
        assert not await one.sandboxes.occupancy._make_room_in_quota()
    await two.sandboxes.occupancy._let_go(0)
    assert await one.sandboxes.occupancy._make_room_in_quota()


async def test_users_who_give_up_while_their_holds_are_recorded_block_nobody(pair, monkeypatch):
    """The second one's turn comes just as idle holds are being ended, and it needs them ended too."""
    one = pair[0].sandboxes.occupancy
    stall, ending, finished = Stall(), [], asyncio.Event()

    async def admit(*_):
        if not ending:
            await stall()
            ending.append(asyncio.create_task(one._let_go(0)))
        else:
            await one._let_go(0)
            finished.set()

    async def use():
        async with one.hold(pair[0].database, "t", "ann", ""):
            pass

    monkeypatch.setattr(one, "_admit", admit)
    users = [asyncio.create_task(use()) for _ in range(2)]
    await stall.reached.wait()
    for user in users:
        user.cancel()
    await asyncio.wait(users)
    stall.released.set()

    await asyncio.wait_for(finished.wait(), PATIENCE)
