"""The warm pool: sets that run before any thread has asked for them."""

import secrets
from collections.abc import Callable
from datetime import datetime

from threadyard.specs.sandbox import AppSandbox, SandboxTemplate
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import QUOTA_EXCEEDED, READY, Blocked, Obstacle, refusal
from threadyard_operator.control.kinds import PVCS, THREADS
from threadyard_operator.control.objects import STOPPED, Pod, Pvc, Thread
from threadyard_operator.control.queue import soonest
from threadyard_operator.namespaces.state import cached_state
from threadyard_operator.network.canary import Canary
from threadyard_operator.sandboxes import manifests
from threadyard_operator.sandboxes.sets import Sets, obstacle_of, require_storage_class
from threadyard_operator.sandboxes.setup_record import awaits_setup

# Seconds. A set that is stuck this long is replaced. Waiting for a new node takes less.
_GIVE_UP = 300
_NO_QUOTA = Obstacle(QUOTA_EXCEEDED, "The pool is empty while a thread waits for the quota.")


def is_fresh(pvc: Pvc, pod: Pod | None, template: SandboxTemplate) -> bool:
    """Whether a warm set is what the template would make now. Its policy is updated in place."""
    return (
        not pvc.deleted_at
        and manifests.pvc_matches(pvc, template.workspace)
        and (pod is None or pod.annotations.get(labels.DIGEST) == manifests.pod_digest(template))
        and (awaits_setup(pvc) or _is_set_up_for(pvc, template))
    )


def _is_set_up_for(pvc: Pvc, template: SandboxTemplate) -> bool:
    found = pvc.annotations.get(labels.SET_UP_AS)
    return found == manifests.pod_digest(template) if found else not template.has_setup


def stuck_for(pvc: Pvc, pod: Pod | None, at: datetime) -> float:
    """Seconds for which a set has had trouble that another set might not: a dead node, or a volume in a full zone."""
    obstacle = pod and obstacle_of(pod, pvc, at)
    if pod is None or not obstacle or not obstacle.alarming or obstacle.permanent:
        return 0
    return (at - (pod.deleted_at or pod.created_at)).total_seconds()


def waits_for_quota(thread: Thread) -> bool:
    ready = None if thread.phase in STOPPED else thread.status.condition(READY)
    return ready is not None and ready.reason == QUOTA_EXCEEDED


class Pool:
    def __init__(self, cluster: Cluster, sets: Sets, canary: Canary, on_trouble: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._sets = sets
        self._canary = canary
        self._on_trouble = on_trouble
        # By namespace: the name of a create that may yet land. It is tried again, so the pool never overshoots.
        self._unconfirmed: dict[str, str] = {}
        self.quota_waiters = cluster[THREADS].index(
            lambda thread: thread.namespace if waits_for_quota(thread) else None
        )
        self.trouble: dict[str, Obstacle] = {}
        cluster[PVCS].listen(self._confirm)

    def _confirm(self, _: Pvc | None, pvc: Pvc | None) -> None:
        """Stop trying a name that has landed. It may be a thread's by the next try."""
        if pvc and self._unconfirmed.get(pvc.namespace) == pvc.name:
            del self._unconfirmed[pvc.namespace]

    async def reconcile_pool(self, namespace: str, _: str) -> float | None:
        ns_state = cached_state(self._cluster, namespace).restricted_by(self._canary.obstacle)
        template = None if ns_state.run_blocker or ns_state.setup_blocker else ns_state.sandbox
        await self._trim(namespace, template)
        start_blocker = ns_state.start_blocker or ns_state.script_blocker
        obstacles = await self._run(namespace, template, start_blocker) if template else []
        obstacles += filter(None, [ns_state.run_blocker, ns_state.start_blocker, ns_state.setup_blocker])
        obstacles += [_NO_QUOTA] if self.quota_waiters[namespace] else []
        trouble = next((obstacle for obstacle in obstacles if obstacle.alarming), None)
        before = self.trouble.pop(namespace, None)
        if trouble:
            self.trouble[namespace] = trouble
        if (before and before.reason) != (trouble and trouble.reason):
            self._on_trouble(namespace)
        return soonest(_GIVE_UP / 5 if trouble else None, *(obstacle.recheck for obstacle in obstacles))

    def _size(self, namespace: str, template: AppSandbox | None) -> int:
        # A real thread that waits for quota comes before every warm set.
        return template.warm if template and not self.quota_waiters[namespace] else 0

    def _count(self, namespace: str) -> int:
        """The number of warm sets. Those that are terminating count too, unless a dead node has kept them so."""
        ends = [pvc.deleted_at for pvc in self._sets.warm[namespace]]
        return sum(end is None or (now() - end).total_seconds() < _GIVE_UP / 5 for end in ends)

    async def _trim(self, namespace: str, template: AppSandbox | None) -> None:
        warm = sorted(self._sets.warm[namespace], key=lambda pvc: (pvc.created_at, pvc.name))
        fresh = [pvc for pvc in warm if template and is_fresh(pvc, self._sets.pod(pvc), template)]
        fresh = [pvc for pvc in fresh if stuck_for(pvc, self._sets.pod(pvc), now()) < _GIVE_UP]
        kept = {pvc.name for pvc in fresh[: self._size(namespace, template)]}
        for pvc in warm:
            if pvc.name not in kept:
                # The PVC goes first, and only if unchanged: a thread may be binding it at this moment.
                await self._cluster.delete(PVCS, pvc, if_unchanged=True)
                await self._sets.stop(namespace, pvc.name)

    async def _run(self, namespace: str, template: AppSandbox, start_blocker: Obstacle | None) -> list[Obstacle]:
        obstacles = []
        for name in [pvc.name for pvc in self._sets.warm[namespace]]:
            pvc = self._cluster[PVCS].get(namespace, name)
            if pvc and pvc.is_warm and not pvc.deleted_at:
                obstacles.append(await self._start(pvc, template, start_blocker))
        # Nothing is added while one of the others is in trouble.
        while not start_blocker and self._count(namespace) < self._size(namespace, template):
            if any(obstacle and obstacle.alarming for obstacle in obstacles):
                break
            obstacles.append(await self._start(namespace, template, start_blocker))
        return [obstacle for obstacle in obstacles if obstacle]

    async def _start(self, pvc: Pvc | str, template: AppSandbox, start_blocker: Obstacle | None) -> Obstacle | None:
        """Start a set, or a new one in the given namespace."""
        try:
            await self._sets.start_warm(
                await self._add(pvc, template) if isinstance(pvc, str) else pvc, template, start_blocker
            )
        except Blocked as blocked:
            return blocked.obstacle
        except ApiError as error:
            if error.is_stale or not (obstacle := refusal(error)).alarming:
                raise
            return obstacle
        return None

    async def _add(self, namespace: str, template: AppSandbox) -> Pvc:
        require_storage_class(self._cluster, template.workspace)
        name = self._unconfirmed.setdefault(namespace, f"warm-{secrets.token_hex(6)}")
        manifest = manifests.pvc(namespace, name, template, {"labels": {labels.WARM: "true"}})
        pvc = await self._sets.create_pvc(manifest)
        self._unconfirmed.pop(namespace, None)
        return pvc
