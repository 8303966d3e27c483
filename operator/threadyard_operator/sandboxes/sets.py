"""Start and stop a set: a PVC, a NetworkPolicy and a Pod of one name.

The PVC owns the other two, and its labels say whose the set is.
"""

import asyncio
from dataclasses import replace
from datetime import datetime
from weakref import WeakValueDictionary

from threadyard.specs.pod import Volume
from threadyard.specs.sandbox import SandboxTemplate
from threadyard.specs.sandboxthread import CONTAINER, SandboxThreadSpec
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import Blocked, Obstacle, refusal
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PODS, POLICIES, PVCS, STORAGE_CLASSES
from threadyard_operator.control.objects import Manifest, Pod, Pvc, Thread
from threadyard_operator.control.settings import Settings
from threadyard_operator.network import policies
from threadyard_operator.sandboxes import manifests, setup_record
from threadyard_operator.sandboxes.setup_containers import SETUP_FAILED, setup_obstacle

# A Pod in these states is replaced at this age in seconds, which skips the kubelet's back-off of up to five minutes.
_LEAST_LIFE = {"PodFailed": 5, "ContainerCrashed": 5, "ImageNotFound": 30}
# The kubelet does not try an evicted set-up again. This is the longest that it waits after other failures.
_EVICTED_SETUP_LIFE = 300
# Seconds for a Pod to start in. Past them, it may be a copy from a backup.
_VOUCHED_FOR = 600
_BEING_TAKEN = Obstacle("Starting", "A thread is taking the set.", alarming=False, recheck=1)


def require_storage_class(cluster: Cluster, volume: Volume) -> None:
    """Raise Blocked if the StorageClass does not exist. A PVC's class cannot be corrected later."""
    if (name := volume.storage_class_name) and not cluster[STORAGE_CLASSES].get("", name):
        message = f"The StorageClass {name} does not exist. `kubectl get storageclass` lists those that do."
        raise Blocked(Obstacle("StorageClassNotFound", message, permanent=True, recheck=5))


def obstacle_of(pod: Pod, pvc: Pvc, at: datetime) -> Obstacle | None:
    """Why a set's Pod is not ready, or None if it is."""
    found, setup = diagnose(pod, CONTAINER, pvc, at), setup_obstacle(pod)
    return setup if setup and not (found and found.permanent) else found


class Sets:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self.bound = cluster[PVCS].index(lambda pvc: (pvc.namespace, pvc.thread) if pvc.thread else None)
        self.warm = cluster[PVCS].index(lambda pvc: pvc.namespace if pvc.is_warm else None)
        # By a thread's UID: the PVC that its bind is aimed at, for as long as that write may land.
        self.pending_binds: dict[str, str] = {}
        # The UIDs of PVCs that this process made and has yet to see set up. No restore brings one back in here.
        self._unused: set[str] = set()
        cluster[PVCS].listen(self._forget_if_used)

    def _forget_if_used(self, old: Pvc | None, new: Pvc | None) -> None:
        if old and not (new and new.uid == old.uid and setup_record.awaits_setup(new)):
            self._unused.discard(old.uid)

    async def create_pvc(self, manifest: Manifest) -> Pvc:
        pvc = await self._cluster.create(PVCS, manifest)
        if setup_record.is_new(pvc):
            self._unused.add(pvc.uid)
        return pvc

    def workspace(self, thread: Thread) -> Pvc | None:
        """The thread's one workspace. Any other PVC that carries its name is an orphan."""
        bound = self.bound[thread.namespace, thread.name]
        if isinstance(thread.spec, SandboxThreadSpec):
            wanted = digest(thread.spec.thread_id)
            bound = [pvc for pvc in bound if pvc.annotations.get(labels.THREAD_ID_DIGEST) == wanted]
        if thread.status.claim_name:
            return next((pvc for pvc in bound if pvc.name == thread.status.claim_name), None)
        usable = (pvc for pvc in bound if not pvc.deleted_at)
        return min(usable, key=lambda pvc: (pvc.created_at, pvc.name), default=None)

    def pod(self, pvc: Pvc) -> Pod | None:
        return self._cluster[PODS].get(pvc.namespace, pvc.name)

    def is_stopped(self, pvc: Pvc) -> bool:
        """Whether the PVC is all that is left of its set."""
        return not (self.pod(pvc) or self._cluster[POLICIES].get(pvc.namespace, pvc.name))

    async def start(self, pvc: Pvc, template: SandboxTemplate, start_blocker: Obstacle | None = None) -> Pod:
        """Bring the policy up to date, and then the Pod up. Raises Blocked until the Pod is ready."""
        async with self._lock(pvc.namespace, pvc.name):
            return await self._start(pvc, template, start_blocker)

    async def start_warm(self, pvc: Pvc, template: SandboxTemplate, start_blocker: Obstacle | None) -> None:
        """Start a set for the pool, unless it has gone to a thread. No thread can take it meanwhile."""
        async with self._lock(pvc.namespace, pvc.name):
            # The cache misses a bind whose answer was lost, so a set that may need a write is read live.
            if not self._is_on_course(pvc):
                await self._cluster.refresh(PVCS, pvc)
            current = self._cluster[PVCS].get(pvc.namespace, pvc.name)
            if current and current.is_warm and not current.deleted_at:
                if pvc.name in self.pending_binds.values():
                    raise Blocked(_BEING_TAKEN)
                await self._start(current, template, start_blocker)

    async def take_warm(self, namespace: str, name: str, marks: Manifest) -> Pvc:
        """Give a warm set the marks of a thread."""
        async with self._lock(namespace, name):
            pvc = self._cluster[PVCS].get(namespace, name)
            if pvc is None or not pvc.is_warm or pvc.deleted_at:
                raise ApiError(409, f"the warm set {name} has gone")
            # The patch names the PVC's version, so of two threads, or a thread and the pool's trim, one loses.
            return await self._cluster.patch(
                PVCS, pvc, {"metadata": marks | {"labels": marks["labels"] | {labels.WARM: None}}}
            )

    def _is_on_course(self, pvc: Pvc) -> bool:
        """Whether a set has its policy, and a Pod that runs or is on its way."""
        if (pod := self.pod(pvc)) is None or not self._cluster[POLICIES].get(pvc.namespace, pvc.name):
            return False
        obstacle = obstacle_of(pod, pvc, now())
        return obstacle is None or not obstacle.alarming

    async def _start(self, pvc: Pvc, template: SandboxTemplate, start_blocker: Obstacle | None) -> Pod:
        if start_blocker and not self.pod(pvc):
            raise Blocked(start_blocker)
        # Not the caller's version: the pool may have recorded the set-up while this waited for the lock.
        pvc = await setup_record.begin(self._cluster, self._latest(pvc))
        await self._apply_policy(pvc, template)
        pod = self.pod(pvc) or await self._create_pod(pvc, template)
        if pod.labels.get(labels.SET) != pvc.name:
            pod = await self._cluster.patch(PODS, pod, {"metadata": {"labels": {labels.SET: pvc.name}}})
        pod = await setup_record.record_success(self._cluster, self._latest(pvc), pod)
        if (obstacle := obstacle_of(pod, pvc, now())) is None:
            return pod
        raise Blocked(await self._replace_if_stuck(pod, template, obstacle))

    def _latest(self, pvc: Pvc) -> Pvc:
        latest = self._cluster[PVCS].get(pvc.namespace, pvc.name)
        if latest is None or latest.uid != pvc.uid:
            raise ApiError(409, f"the set {pvc.name} has gone")
        return latest

    async def _create_pod(self, pvc: Pvc, template: SandboxTemplate) -> Pod:
        if setup_record.awaits_setup(pvc):
            # This Pod would empty the workspace, so the cache's word is not enough.
            await self._cluster.refresh(PVCS, pvc)
            pvc = self._latest(pvc)
        unused_until = int(now().timestamp()) + _VOUCHED_FOR if pvc.uid in self._unused else 0
        return await self._cluster.create(PODS, manifests.pod(pvc, template, self._settings, unused_until))

    async def _apply_policy(self, pvc: Pvc, template: SandboxTemplate) -> None:
        policy = policies.policy(pvc, template.network, self._settings)
        try:
            await self._cluster.ensure(POLICIES, policy, name_is_unique=True)
        except ApiError as error:
            # With its own policy gone and no way to make it again, the Pod may be running under someone else's.
            lost = refusal(error).permanent and not self._cluster[POLICIES].get(pvc.namespace, pvc.name)
            if lost and (pod := self.pod(pvc)):
                await self._cluster.delete(PODS, pod)
            raise

    async def _replace_if_stuck(self, pod: Pod, template: SandboxTemplate, obstacle: Obstacle) -> Obstacle:
        # A Pod that never started has no work to lose, so a corrected template need not wait for the next wake.
        outdated = pod.phase == "Pending" or obstacle.permanent
        if outdated and pod.annotations.get(labels.DIGEST) != manifests.pod_digest(template):
            await self._cluster.delete(PODS, pod)
            return Obstacle("Starting", "The Pod is being replaced with the new template.", alarming=False)
        is_evicted_setup = obstacle.reason == SETUP_FAILED and pod.phase == "Failed"
        if least := _EVICTED_SETUP_LIFE if is_evicted_setup else _LEAST_LIFE.get(obstacle.reason):
            if (left := least - (now() - pod.created_at).total_seconds()) > 0:
                return replace(obstacle, recheck=left)
            await self._cluster.delete(PODS, pod)
        return obstacle

    async def pin(self, pod: Pod, thread: Thread) -> None:
        """Mark a Pod that came from the pool as its thread's."""
        if pod.labels.get(labels.THREAD) != thread.name or not manifests.PINNED.items() <= pod.annotations.items():
            marks = {"labels": {labels.THREAD: thread.name}, "annotations": manifests.PINNED}
            await self._cluster.patch(PODS, pod, {"metadata": marks})

    async def stop(self, namespace: str, name: str) -> None:
        """Remove the Pod, and its policy only once the Pod has gone."""
        async with self._lock(namespace, name):
            policy = self._cluster[POLICIES].get(namespace, name)
            # Read live, since a create whose answer was lost may have left a Pod that the cache has yet to hear of.
            pod = self._cluster[PODS].get(namespace, name) or (
                policy and await self._cluster.read(PODS, namespace, name)
            )
            if pod and PODS.selects(pod):
                await self._cluster.delete(PODS, pod)
            elif policy and not pod:
                await self._cluster.delete(POLICIES, policy)

    def _lock(self, namespace: str, name: str) -> asyncio.Lock:
        # A set passes between the pool, a thread and the reaper. One must not remove the policy as another adds a Pod.
        return self._locks.setdefault((namespace, name), asyncio.Lock())
