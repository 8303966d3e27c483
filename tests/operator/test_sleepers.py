"""What sleeping threads cost the operator, counted in objects, reconciles and bytes."""

import gc
import tracemalloc
from datetime import timedelta

import pytest
from prometheus_client import generate_latest

from tests.cluster.waiting import eventually
from tests.operator.sleepers import Yard, sleeper
from threadyard.specs.sandboxthread import Phase
from threadyard.specs.units import format_time
from threadyard_operator.control import labels
from threadyard_operator.control.cache import Index, Store
from threadyard_operator.control.cluster import now
from threadyard_operator.control.kinds import APPS, NAMESPACES, PVCS, QUOTAS, ROLE_BINDINGS, THREADS
from threadyard_operator.control.objects import Pvc, Thread

FIRST = sleeper(0)[0]["metadata"]["name"]


def active_for(hours):
    return {"activeUntil": format_time(now() + timedelta(hours=hours))}


def record_sleepers_read(monkeypatch):
    """The names of the sleepers that the cache hands out from now on, which is the only way to reach one."""
    names = set()

    def spy(read):
        def spied(*arguments):
            found = read(*arguments)
            for each in found if isinstance(found, list) else [found]:
                name = each.thread if isinstance(each, Pvc) else each.name if isinstance(each, Thread) else None
                if name and name.startswith("sleeper-"):
                    names.add(name)
            return found

        return spied

    for holder, read in ((Store, "get"), (Store, "all"), (Index, "__getitem__")):
        monkeypatch.setattr(holder, read, spy(getattr(holder, read)))
    return names


async def until_phase(yard, name, phase):
    await eventually(lambda: yard.cluster[THREADS].get("ns", name).phase == phase)


@pytest.mark.parametrize("asleep", [5, 500])
async def test_no_sleeper_is_looked_at_for_anothers_sake(monkeypatch, asleep):
    yard = Yard()
    yard.add_sleepers(asleep)
    async with yard.running():
        await eventually(lambda: b'sandbox_namespace="ns",state="ready"} 1' in generate_latest(yard.metrics.registry))
        await yard.until_idle()
        read = record_sleepers_read(monkeypatch)

        yard.write(THREADS, "ns", "new", {"generation": 1}, spec={"threadId": "new"})
        await until_phase(yard, "new", Phase.RUNNING)
        assert yard.cluster[THREADS].get("ns", "new").status.claim_name.startswith("warm-")
        yard.write(THREADS, "ns", FIRST, {"generation": 3}, spec=active_for(1))
        await until_phase(yard, FIRST, Phase.RUNNING)
        yard.write(THREADS, "ns", FIRST, {"generation": 4}, spec=active_for(-1))
        await until_phase(yard, FIRST, Phase.SUSPENDED)
        yard.write(THREADS, "ns", "new", {"generation": 2}, spec=active_for(-1) | {"retention": "0s"})
        await eventually(lambda: not yard.cluster[THREADS].get("ns", "new"))
        yard.write(QUOTAS, "ns", "threadyard", status={"used": {"pods": "1"}})
        yard.write(NAMESPACES, "", "ns", {"annotations": {"note": "changed"}})
        yard.write(APPS, "apps", "a", {"generation": 2}, spec={"sandbox": {"image": "other"}})
        await eventually(lambda: yard.cluster[APPS].get("apps", "a").status.observed_generation == 2)
        await yard.until_idle()
        gauge = f'threadyard_sandboxes{{phase="Suspended",sandbox_namespace="ns"}} {asleep}.0'
        assert gauge in generate_latest(yard.metrics.registry).decode()

        assert read == {FIRST}


async def test_a_deleted_apps_namespace_is_looked_after_with_no_look_at_its_sleepers(monkeypatch):
    yard = Yard()
    yard.add_sleepers(5, stored=5)
    async with yard.running():
        await eventually(lambda: yard.cluster[ROLE_BINDINGS].get("ns", "threadyard"))
        await yard.until_idle()
        del yard.api.objects[APPS.path("apps", "a")]
        yard.cluster[APPS].remove(yard.cluster[APPS].get("apps", "a"))
        await eventually(lambda: not yard.cluster[ROLE_BINDINGS].get("ns", "threadyard"))
        yard.write(NAMESPACES, "", "ns", {"labels": {labels.SANDBOXES: labels.OWNED}})
        await yard.until_idle()
        read = record_sleepers_read(monkeypatch)
        before = yard.count("reconciles_total", controller="namespace", result="success")
        yard.write(NAMESPACES, "", "ns", {"annotations": {"note": "changed"}})
        await eventually(lambda: yard.count("reconciles_total", controller="namespace", result="success") > before)
        assert not read


@pytest.mark.parametrize("cause", ["start", "retention"])
async def test_a_wake_does_not_wait_for_a_pass_over_every_sleeper(cause):
    yard, asleep, waiting = Yard(), 600, []
    yard.add_sleepers(asleep)
    yard.cluster[THREADS].listen(
        lambda _, new: waiting.append(yard.count("queue_depth")) if new.phase == Phase.RUNNING else None
    )
    async with yard.running():
        if cause == "retention":
            await yard.until_idle()
            yard.write(APPS, "apps", "a", {"generation": 2}, spec={"sandbox": {"retention": "100h"}})
        yard.write(THREADS, "ns", "new", {"generation": 1}, spec={"threadId": "new"})
        yard.write(THREADS, "ns", FIRST, {"generation": 3}, spec=active_for(1))
        await eventually(lambda: len(waiting) >= 2)
        assert min(waiting[:2]) > asleep
        await yard.until_idle()
        assert yard.count("reconciles_total", controller="thread", result="success") > asleep


async def test_a_sleeper_takes_under_4_kib_with_its_indexes_and_its_timer():
    yard, asleep = Yard(), 1000
    async with yard.running():
        yard.add_sleepers(1)
        await eventually(lambda: len(yard.cluster[PVCS]) == 3)
        await yard.until_idle()
        tracemalloc.start()
        try:
            yard.add_sleepers(asleep)
            await yard.until_idle()
            gc.collect()
            ours = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
    assert ours / asleep < 4096
