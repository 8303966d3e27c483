"""The pool, when a set goes to a thread at the worst moment."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from tests.operator.objects import T0, make, settings
from tests.operator.standin import ApiStandIn
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.kinds import APPS, NAMESPACES, PODS, POLICIES, PVCS, THREADS
from threadyard_operator.network.canary import Canary
from threadyard_operator.sandboxes.binding import Binder
from threadyard_operator.sandboxes.pool import Pool
from threadyard_operator.sandboxes.sets import Sets

TAKEN = {"metadata": {"labels": {labels.WARM: None, labels.THREAD: "t"}}}
PREPARED = {"type": "SandboxesReady", "status": "True", "reason": "Prepared", "message": ""}


class Scene:
    """An app with a pool of one, and a record of what the pool does to a set that is a thread's."""

    def __init__(self):
        self.api, self.trespasses = ApiStandIn(), []
        self.cluster = Cluster(self.api, Cache())
        chart = settings(network={"requireEnforcement": False})
        self.sets = Sets(self.cluster, chart)
        self.pool = Pool(self.cluster, self.sets, Canary(self.cluster, chart), lambda _: None)
        marks = {"namespace": "", "labels": {labels.SANDBOXES: "offered"}, "annotations": {labels.APP: "ns/a"}}
        self.cluster[NAMESPACES].put(make(NAMESPACES, "ns", metadata=marks))
        self.set_template(1)
        self.api.after = self.note_trespass

    def set_template(self, version, **sandbox):
        status = {"conditions": [PREPARED | {"lastTransitionTime": T0, "observedGeneration": 0}]}
        spec = {"image": "i", "sandbox": {"namespace": "ns", "warm": 1} | sandbox}
        self.cluster[APPS].put(make(APPS, version=version, spec=spec, status=status))

    async def note_trespass(self, method, path, body):
        name = body["metadata"]["name"] if method == "POST" else path.rpartition("/")[2]
        pvc = self.api.objects.get(PVCS.path("ns", name))
        is_bind = path.startswith(PVCS.path("ns")) and labels.THREAD in str(body)
        if method != "GET" and not is_bind and pvc and labels.THREAD in pvc["metadata"]["labels"]:
            self.trespasses.append((method, path))

    async def reconcile(self):
        with suppress(ApiError):
            await self.pool.reconcile_pool("ns", "")

    async def warm_set(self):
        await self.reconcile()
        (pvc,) = self.sets.warm["ns"]
        return pvc.name

    def remove(self, kind, name):
        self.cluster[kind].remove(kind.parse(self.api.objects.pop(kind.path("ns", name))))


@pytest.fixture
def scene():
    return Scene()


@pytest.mark.parametrize("reaped", [False, True])
async def test_a_create_whose_answer_was_lost_is_not_tried_again_once_a_thread_has_had_the_set(scene, reaped):
    async def lose(*_):
        raise ApiError(0, "no answer")

    scene.api.after = lose
    await scene.reconcile()
    scene.api.after = scene.note_trespass
    (path,) = scene.api.objects
    name = scene.cluster.observe(PVCS, scene.api.store(path, TAKEN)).name
    if reaped:
        scene.remove(PVCS, name)

    assert await scene.warm_set() != name
    assert scene.trespasses == []


def lose_pod(scene, name):
    scene.remove(PODS, name)


def lose_pod_and_policy(scene, name):
    scene.remove(PODS, name)
    scene.remove(POLICIES, name)


def fail_pod(scene, name):
    failed = {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "status": {"phase": "Failed"}}
    scene.cluster.observe(PODS, scene.api.store(PODS.path("ns", name), failed))


def crash_pod_lately(scene, name):
    waiting = {"name": "sandbox", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    began = {"creationTimestamp": (now() - timedelta(seconds=10)).isoformat()}
    crashed = {"metadata": began, "spec": {"nodeName": "n"}, "status": {"containerStatuses": [waiting]}}
    scene.cluster.observe(PODS, scene.api.store(PODS.path("ns", name), crashed))


def change_template(scene, name):
    scene.set_template(2, image="another")


def empty_pool(scene, name):
    scene.set_template(2, warm=0)


TROUBLES = [lose_pod, lose_pod_and_policy, fail_pod, crash_pod_lately, change_template, empty_pool]


@pytest.mark.parametrize("trouble", TROUBLES)
async def test_the_pool_leaves_a_set_that_its_cache_still_shows_as_warm(scene, trouble):
    name = await scene.warm_set()
    trouble(scene, name)
    scene.api.store(PVCS.path("ns", name), TAKEN)

    await scene.reconcile()
    assert scene.trespasses == []
    assert PVCS.path("ns", name) in scene.api.objects


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("head_start", range(-2, 5))
async def test_the_pool_leaves_a_set_that_a_thread_binds_between_any_two_of_its_steps(scene, trouble, head_start):
    async def later(turns, step):
        for _ in range(turns):
            await asyncio.sleep(0)
        with suppress(ApiError):
            return await step()

    name = await scene.warm_set()
    template, thread = scene.cluster[APPS].get("ns", "a").spec.sandbox, make(THREADS, "t", spec={"threadId": "t"})
    binder = Binder(scene.cluster, scene.sets)
    trouble(scene, name)

    bound, _ = await asyncio.gather(
        later(head_start, lambda: binder.bind(thread, thread.spec, template)), later(-head_start, scene.reconcile)
    )
    assert scene.trespasses == []
    assert bound is None or PVCS.path("ns", bound.name) in scene.api.objects
