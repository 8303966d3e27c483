"""Bind a thread to a workspace: the one that it had, a warm one, or a new one. Each is a single write to a PVC."""

from threadyard.specs.sandbox import SandboxTemplate
from threadyard.specs.sandboxthread import WORKSPACE_LOST, SandboxThreadSpec
from threadyard.specs.units import format_retention
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import Blocked, Obstacle
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PVCS
from threadyard_operator.control.objects import Manifest, Pod, Pvc, Thread
from threadyard_operator.sandboxes import manifests, setup_record
from threadyard_operator.sandboxes.pool import is_fresh, stuck_for
from threadyard_operator.sandboxes.sets import Sets, require_storage_class
from threadyard_operator.sandboxes.setup_containers import SETUP_FAILED, setup_obstacle

# Seconds. A warm set that has been stuck this long is a worse bet than a new one.
_STUCK_LIMIT = 30
_REPLACING = Obstacle("Starting", "The volume is being replaced with the new template's.", alarming=False)


def _annotations(spec: SandboxThreadSpec) -> dict[str, str | None]:
    """The annotations that a PVC needs in case its SandboxThread is lost."""
    return {
        labels.THREAD_ID_DIGEST: digest(spec.thread_id),
        labels.RETENTION: None if spec.retention is None else format_retention(spec.retention),
        labels.ORPHANED_AT: None,
    }


def _cold_name(thread: Thread) -> str:
    # The same for each attempt, so none makes a second PVC; new for each SandboxThread, so no name means two volumes.
    return f"{thread.name[:54].rstrip('-.')}-{digest(thread.uid)[:8]}"


def _is_unused_and_outdated(pvc: Pvc, thread: Thread, template: SandboxTemplate) -> bool:
    """Whether a PVC never got a volume, and no longer matches the template.

    A restored PVC never counts: it was taken by a SandboxThread with another UID.
    """
    return (
        pvc.phase == "Pending"
        and thread.status.claim_name is None
        and pvc.annotations.get(labels.TAKEN_BY) == thread.uid
        and not manifests.pvc_matches(pvc, template.workspace)
    )


def _failed_its_setup(pod: Pod | None) -> bool:
    """Such a set may be minutes from its next attempt, where a new one makes its first at once."""
    obstacle = setup_obstacle(pod) if pod else None
    return obstacle is not None and obstacle.reason == SETUP_FAILED


class Binder:
    def __init__(self, cluster: Cluster, sets: Sets) -> None:
        self._cluster = cluster
        self._sets = sets
        self._pending_binds = sets.pending_binds

    def forget(self, thread: Thread) -> None:
        self._pending_binds.pop(thread.uid, None)

    async def bind(self, thread: Thread, spec: SandboxThreadSpec, template: SandboxTemplate) -> Pvc:
        pvc = self._sets.workspace(thread)
        if pvc and not pvc.deleted_at:
            self.forget(thread)
            if _is_unused_and_outdated(pvc, thread, template):
                await self._cluster.delete(PVCS, pvc, if_unchanged=True)
                raise Blocked(_REPLACING)
            if thread.status.claim_name:
                # It has been used. An earlier release, which knows no set-up, leaves the mark on.
                pvc = await setup_record.call_off(self._cluster, pvc)
            return await self.annotate(pvc, spec)
        if name := thread.status.claim_name:
            message = f"The workspace's volume {name} was deleted or detached, and not by the reaper."
            raise Blocked(Obstacle(WORKSPACE_LOST, message, permanent=True))
        name = self._pending_binds[thread.uid] = self._pending_binds.get(thread.uid) or self._choose(thread, template)
        try:
            pvc = await self._take(name, thread, spec, template)
        except Blocked:
            self.forget(thread)
            raise
        except ApiError as error:
            if not error.is_ambiguous:
                self.forget(thread)
            raise
        self.forget(thread)
        if pvc.deleted_at:
            raise Blocked(_REPLACING)
        return pvc

    async def annotate(self, pvc: Pvc, spec: SandboxThreadSpec) -> Pvc:
        wanted = _annotations(spec)
        if all(pvc.annotations.get(key) == value for key, value in wanted.items()):
            return pvc
        return await self._cluster.patch(PVCS, pvc, {"metadata": {"annotations": wanted}})

    def _choose(self, thread: Thread, template: SandboxTemplate) -> str:
        """The name of the readiest warm set, or else of a new one. A set that is still starting beats a new one."""
        taken = set(self._pending_binds.values())
        pods = {pvc.name: self._sets.pod(pvc) for pvc in self._sets.warm[thread.namespace]}
        free = [
            pvc
            for pvc in self._sets.warm[thread.namespace]
            if pvc.name not in taken
            and is_fresh(pvc, pods[pvc.name], template)
            and stuck_for(pvc, pods[pvc.name], now()) < _STUCK_LIMIT
            and not _failed_its_setup(pods[pvc.name])
        ]
        # Runtimes keep a shell open in the first few, so the order must be one that they can tell.
        free.sort(key=lambda pvc: (not ((pod := pods[pvc.name]) and pod.is_ready), pvc.created_at, pvc.name))
        return free[0].name if free else _cold_name(thread)

    async def _take(self, name: str, thread: Thread, spec: SandboxThreadSpec, template: SandboxTemplate) -> Pvc:
        annotations = _annotations(spec) | {labels.TAKEN_BY: thread.uid}
        marks: Manifest = {"labels": {labels.THREAD: thread.name}, "annotations": annotations}
        if name == _cold_name(thread):
            require_storage_class(self._cluster, template.workspace)
            marks["annotations"] = {key: value for key, value in marks["annotations"].items() if value is not None}
            return await self._sets.create_pvc(manifests.pvc(thread.namespace, name, template, marks))
        return await self._sets.take_warm(thread.namespace, name, marks)
