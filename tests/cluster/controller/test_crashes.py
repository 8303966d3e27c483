"""Binding under a burst, with the operator dying between its writes."""

import asyncio
import contextlib
import copy
import random

import pytest
from kubernetes_asyncio.client import ApiClient

from tests.cluster.apps import from_now, thread_manifest
from tests.cluster.controller.release import SYSTEM
from tests.cluster.history import recording
from tests.cluster.waiting import eventually
from threadyard_operator.control.api import Api, ApiError
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import WATCHED
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.settings import Settings
from threadyard_operator.controller import Controller

PVC = "PersistentVolumeClaim"
WARM, THREAD = "threadyard.dev/warm", "threadyard.dev/thread"
# Binding is decided on the PVCs, so these Pods need not start, and two cores are spared a hundred containers.
NOWHERE = {"nodeSelector": {"test/pool": "none"}}


async def pooled_app(make_app, size):
    app = await make_app(replicas=0, sandbox=NOWHERE | {"warm": size})
    await eventually(lambda: app.cluster.list(PVC, app.sandbox_ns, labels=WARM), lambda claims: len(claims) == size)
    return app


async def burst(app, *span):
    await asyncio.gather(*(app.cluster.apply(thread_manifest(f"t{index}"), app.sandbox_ns) for index in range(*span)))


async def all_bound(app, count):
    threads = await app.cluster.list("SandboxThread", app.sandbox_ns)
    return len(threads) == count and all("podName" in thread.get("status", {}) for thread in threads)


async def assert_one_set_each(app, history, size):
    threads = await app.cluster.list("SandboxThread", app.sandbox_ns)
    reported = {(thread["metadata"]["name"], thread["status"]["podName"]) for thread in threads}
    await eventually(lambda: {name for _, name in reported} <= {claim["metadata"]["name"] for _, claim in history})
    marks = [(claim["metadata"]["labels"], claim["metadata"]["name"]) for _, claim in history]
    assert {(labels[THREAD], name) for labels, name in marks if THREAD in labels} == reported
    assert len({name for _, name in reported}) == len(threads)
    assert len([name for _, name in reported if name.startswith("warm-")]) >= size
    assert history.most_at_once(lambda claim: WARM in claim["metadata"]["labels"]) == size


@pytest.mark.native
@pytest.mark.parametrize(("count", "warm"), [(30, 6), pytest.param(100, 20, marks=pytest.mark.slow)])
async def test_in_a_burst_with_the_operator_killed_each_thread_gets_one_set(cluster, make_app, operator, count, warm):
    app, leader = await pooled_app(make_app, warm), await operator.leader()
    async with recording(cluster, PVC, app.sandbox_ns) as history:
        bursting = asyncio.create_task(burst(app, count))
        await eventually(lambda: any(THREAD in claim["metadata"]["labels"] for _, claim in history))
        await operator.signal(leader, "SIGKILL")
        await asyncio.gather(bursting, burst(app, count, count + warm))
        await eventually(lambda: all_bound(app, count + warm), timeout=120)
        await assert_one_set_each(app, history, warm)


class Doomed(Api):
    """The real API, for a process that hears no answer to some writes, and dies once so many have landed."""

    def __init__(self, client, chance, namespace):
        super().__init__(client)
        self.chance, self.namespace, self.writes = chance, namespace, chance.randint(1, 4)

    async def request(self, method, path, *arguments, **query):
        if method == "GET" or f"/{self.namespace}/" not in path or path.endswith("/events"):
            return await super().request(method, path, *arguments, **query)
        self.writes -= 1
        mine = self.writes
        answer = await super().request(method, path, *arguments, **query) if mine >= 0 else None
        if mine <= 0:
            await asyncio.Event().wait()
        if self.chance.random() < 0.3:
            raise ApiError(0, "the answer was lost")
        return answer


@contextlib.asynccontextmanager
async def in_the_operators_place(cluster, operator):
    """Its settings and its ServiceAccount's client, for a controller that runs here with no watches at all."""
    settings = Settings.model_validate_json((await operator.leader())["spec"]["containers"][0]["env"][0]["value"])
    token = await cluster.request(
        "POST", await cluster.path("ServiceAccount", "threadyard/token", SYSTEM), {"spec": {}}
    )
    configuration = copy.copy(cluster.api.configuration)
    configuration.api_key, configuration.cert_file = {"BearerToken": f"Bearer {token['status']['token']}"}, None
    async with operator.stopped(), ApiClient(configuration) as client:
        yield settings, client


async def snapshot(api):
    view = Cluster(api, Cache())
    for kind in WATCHED:
        await view.relist(kind)
    return view


async def test_whichever_write_is_the_operators_last_each_thread_gets_one_set(cluster, make_app, operator):
    app, chance = await pooled_app(make_app, 4), random.Random(7)
    async with (
        in_the_operators_place(cluster, operator) as (settings, client),
        recording(cluster, PVC, app.sandbox_ns) as history,
    ):
        await burst(app, 8)
        lives = 0
        while not await all_bound(app, 8):
            view = await snapshot(Doomed(client, chance, app.sandbox_ns))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(Controller(view, settings, Metrics()).queue.run(), 0.3)
            lives += 1
            assert lives < 200
        assert lives > 5
        await assert_one_set_each(app, history, 4)


async def test_a_wake_that_the_operator_has_yet_to_hear_of_beats_sleep_and_expiry(cluster, app, operator):
    drowsy, old = await app.sandbox("drowsy"), await app.sandbox("old")
    before = await drowsy.phase("Running")
    await old.sh("echo kept > note")
    await old.sleep()
    async with in_the_operators_place(cluster, operator) as (settings, client):
        await drowsy.change(activeUntil=from_now(-1))
        await old.change(retention="0s")
        stale = await snapshot(Api(client))
        for sandbox in (drowsy, old):
            await sandbox.change(activeUntil=from_now(600))
        working = asyncio.create_task(Controller(stale, settings, Metrics()).queue.run())
        try:
            assert (await drowsy.phase("Running"))["containerId"] == before["containerId"]
            await old.phase("Pending")
        finally:
            working.cancel()
    assert (await old.sh("cat note")).stdout == "kept\n"
