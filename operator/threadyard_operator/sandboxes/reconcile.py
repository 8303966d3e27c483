"""The SandboxThread reconciler.

Going to sleep and expiring write the status first, against the version that was judged, and delete afterwards. A wake
that lands in between makes that write fail, so it is never lost.
"""

import time
from datetime import datetime

from threadyard.specs.sandbox import Network, SandboxTemplate
from threadyard.specs.sandboxthread import CONTAINER, NEEDS_ROOM, Phase, SandboxThreadSpec, SandboxThreadStatus
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import (
    QUOTA_EXCEEDED,
    READY,
    Blocked,
    Finding,
    Fine,
    Obstacle,
    conditions,
    is_news,
    refusal,
)
from threadyard_operator.control.kinds import THREADS
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.objects import Pod, Pvc, Thread, Unreadable
from threadyard_operator.control.queue import soonest
from threadyard_operator.control.settings import Settings
from threadyard_operator.namespaces import caps
from threadyard_operator.namespaces.state import NamespaceState, cached_state, live_state, with_files_in
from threadyard_operator.network.canary import Canary
from threadyard_operator.sandboxes.binding import Binder
from threadyard_operator.sandboxes.disruption import mark_busy
from threadyard_operator.sandboxes.files import FileCopies, packed
from threadyard_operator.sandboxes.lifecycle import Decision, Fate, decide, restored_at, until_forgotten, was_deleted
from threadyard_operator.sandboxes.reaper import Cause, Reaper
from threadyard_operator.sandboxes.room import Room
from threadyard_operator.sandboxes.sets import Sets
from threadyard_operator.sandboxes.setup_record import awaits_setup
from threadyard_operator.sandboxes.terminations import Terminations

_RUNNING = Fine("Running", "The sandbox is ready for commands.")
_ASLEEP = Obstacle("Suspended", "The sandbox sleeps. Moving activeUntil forward wakes it.", alarming=False)
_EXPIRED = Obstacle("Expired", "The workspace's retention has passed, and its files are deleted.", alarming=False)
_NO_ROOM = Fine("QuotaFull", "The sandbox can start once another one sleeps.")
# For the Pods of an app whose spec cannot be read.
_NO_NETWORK = SandboxTemplate(network=Network(dns=False))
_OWN_TEMPLATE = Obstacle(
    "InvalidSpec", "spec.sandbox: in an app's namespace the AgentApp decides the sandbox. Remove it.", permanent=True
)


class Threads:
    def __init__(
        self, cluster: Cluster, settings: Settings, metrics: Metrics, sets: Sets, reaper: Reaper, canary: Canary
    ) -> None:
        self._cluster = cluster
        self._settings = settings
        self._metrics = metrics
        self._sets = sets
        self._reaper = reaper
        self._canary = canary
        self._binder = Binder(cluster, sets)
        self._room = Room(cluster, sets)
        self._terminations = Terminations(cluster)
        self._copies = FileCopies(cluster)
        # By UID: how and when each sandbox that is on its way to Running set out.
        self._starting: dict[str, tuple[str, float]] = {}

    def forget(self, thread: Thread) -> None:
        self._binder.forget(thread)
        self._terminations.forget(thread)
        self._starting.pop(thread.uid, None)

    async def reconcile_thread(self, namespace: str, name: str) -> float | None:
        if (thread := self._cluster[THREADS].get(namespace, name)) is None:
            return None
        if isinstance(spec := thread.spec, Unreadable):
            return await self._refuse(thread, Obstacle("InvalidSpec", spec.message, permanent=True))
        ns_state = cached_state(self._cluster, namespace)
        decision = self._decide(thread, spec, ns_state)
        match decision.fate:
            case Fate.RUN:
                # First, since starting the set may delete the Pod that tells why it ended.
                self._terminations.observe(thread, self._pod(thread))
                recheck = await self._run(thread, spec, ns_state.restricted_by(self._canary.obstacle))
                busy_for = await mark_busy(self._cluster, thread, self._pod(thread))
                await self._terminations.report_oom_kill(thread, self._pod(thread))
                return soonest(decision.lasts, recheck, busy_for)
            case Fate.SLEEP:
                await self._sleep(thread, spec, ns_state)
                return decision.lasts
            case Fate.EXPIRE:
                return await self._expire(thread, spec, ns_state)

    def _decide(self, thread: Thread, spec: SandboxThreadSpec, ns_state: NamespaceState) -> Decision:
        return decide(spec, thread.status, ns_state, now(), restored_at(thread, self._sets.workspace(thread)))

    def _pod(self, thread: Thread) -> Pod | None:
        pvc = self._sets.workspace(thread)
        return self._sets.pod(pvc) if pvc else None

    async def _run(self, thread: Thread, spec: SandboxThreadSpec, ns_state: NamespaceState) -> float | None:
        template, start_blocker = self._template(spec, ns_state)
        if run_blocker := ns_state.run_blocker or (_OWN_TEMPLATE if ns_state.kind == "app" and spec.sandbox else None):
            return await self._refuse(thread, run_blocker)
        began, known = time.monotonic(), self._sets.workspace(thread)
        is_new = not thread.status.claim_name and (known is None or awaits_setup(known))
        start_blocker = start_blocker or ((ns_state.setup_blocker or ns_state.script_blocker) if is_new else None)
        try:
            if start_blocker and not known:
                raise Blocked(start_blocker)
            if ns_state.kind == "standalone":
                template = await self._with_files(thread, template, is_new=is_new)
            pvc = await self._binder.bind(thread, spec, template)
            if thread.status.phase in (None, Phase.SUSPENDED) or not known:
                start = "wake" if known else "warm" if pvc.name.startswith("warm-") and self._sets.pod(pvc) else "cold"
                self._starting.setdefault(thread.uid, (start, began))
            pod = await self._sets.start(pvc, template, start_blocker)
        except Blocked as blocked:
            return await self._wait(thread, blocked.obstacle)
        except ApiError as error:
            if error.is_stale:
                raise
            return await self._wait(thread, refusal(error))
        await self._report(thread, Phase.RUNNING, _RUNNING)
        if starting := self._starting.pop(thread.uid, None):
            self._metrics.starts.labels(starting[0]).inc()
            self._metrics.start_seconds.labels(starting[0]).observe(time.monotonic() - starting[1])
        await self._sets.pin(self._sets.pod(pvc) or pod, thread)
        return None

    def _template(self, spec: SandboxThreadSpec, ns_state: NamespaceState) -> tuple[SandboxTemplate, Obstacle | None]:
        """The template, and why no new Pod may be made from it."""
        if ns_state.kind == "app":
            return ns_state.sandbox or _NO_NETWORK, ns_state.start_blocker
        template = spec.sandbox or SandboxTemplate()
        return template, caps.refusal(caps.template_violations(template, self._settings)) or ns_state.start_blocker

    async def _with_files(self, thread: Thread, template: SandboxTemplate, *, is_new: bool) -> SandboxTemplate:
        """Copy a standalone sandbox's files to a ConfigMap, if its workspace has yet to get them."""
        if is_new and template.files:
            data = packed(template.files, {})
            copy = await self._copies.ensure(thread.namespace, thread.uid, THREADS.owner(thread), data)
            await self._copies.keep_only(thread.namespace, thread.uid, copy)
        return with_files_in(template, self._copies.latest(thread.namespace, thread.uid))

    async def _wait(self, thread: Thread, obstacle: Obstacle) -> float | None:
        await self._report(thread, Phase.FAILED if obstacle.permanent else Phase.PENDING, obstacle)
        if (pvc := self._sets.workspace(thread)) and pvc.deleted_at:
            await self._stop(pvc)
        return obstacle.recheck

    async def _refuse(self, thread: Thread, obstacle: Obstacle) -> float | None:
        """Report why no Pod may run, and stop any that does."""
        if thread.status.phase != Phase.EXPIRED:
            await self._wait(thread, obstacle)
        await self._stop(self._sets.workspace(thread))
        return obstacle.recheck

    async def _sleep(self, thread: Thread, spec: SandboxThreadSpec, ns_state: NamespaceState) -> None:
        await self._report(
            thread, Phase.SUSPENDED, ns_state.run_blocker or _ASLEEP, thread.status.suspended_at or now()
        )
        self.forget(thread)
        pvc = self._sets.workspace(thread)
        await self._stop(pvc)
        if pvc and not pvc.deleted_at and ns_state.kind != "closed":
            await self._binder.annotate(pvc, spec)

    async def _expire(self, thread: Thread, spec: SandboxThreadSpec, ns_state: NamespaceState) -> float | None:
        if thread.status.phase != Phase.EXPIRED:
            ns_state = await live_state(self._cluster, thread.namespace)
            if (decision := self._decide(thread, spec, ns_state)).fate != Fate.EXPIRE:
                return decision.lasts
        if self._reaper.dry_run and thread.status.phase != Phase.EXPIRED:
            await self._sleep(thread, spec, ns_state)
        else:
            thread = await self._report(thread, Phase.EXPIRED, _EXPIRED, thread.status.suspended_at)
        # The PVC may have been restored during that write.
        if self._decide(thread, spec, ns_state).fate != Fate.EXPIRE:
            return 0
        if ns_state.kind == "closed" or not await self._destroy(thread, spec, ns_state) or self._reaper.dry_run:
            return None
        if (left := until_forgotten(spec, thread.status, ns_state, now())) is None or left > 0:
            return left
        await self._cluster.delete(THREADS, thread)
        return None

    async def _destroy(self, thread: Thread, spec: SandboxThreadSpec, ns_state: NamespaceState) -> bool:
        """Delete the thread's workspace. True once nothing is left."""
        cause: Cause = (
            "app_deleted" if ns_state.purging else "thread_deleted" if was_deleted(spec, ns_state) else "expired"
        )
        own = self._sets.workspace(thread)
        # A deletion reaches every volume under the name, even when the SandboxThread was made again just to ask for it.
        pvcs = self._sets.bound[thread.namespace, thread.name] if was_deleted(spec, ns_state) else [own] if own else []
        for pvc in pvcs:
            await self._stop(pvc)
            await self._reaper.destroy(pvc, cause)
        return not pvcs

    async def _stop(self, pvc: Pvc | None) -> None:
        if pvc:
            await self._sets.stop(pvc.namespace, pvc.name)

    async def _report(
        self, thread: Thread, phase: Phase, ready: Finding, suspended_at: datetime | None = None
    ) -> Thread:
        """Write the status if it has changed. This is the last step of a reconcile."""
        pvc = self._sets.workspace(thread)
        pod = self._sets.pod(pvc) if pvc and suspended_at is None else None
        container = pod.container(CONTAINER) if pod and phase == Phase.RUNNING else None
        # Once the status names a volume, its absence is a loss.
        may_hold_files = pvc and (
            phase == Phase.RUNNING or (suspended_at and pvc.phase == "Bound" and not awaits_setup(pvc))
        )
        findings = {READY: ready}
        if ready.reason == QUOTA_EXCEEDED and self._room.is_needed_by(thread, ready.message):
            findings[NEEDS_ROOM] = _NO_ROOM
        status = SandboxThreadStatus(
            observed_generation=thread.generation,
            conditions=conditions(findings, thread.status, thread.generation, now()),
            phase=phase,
            pod_name=pod.name if pod else None,
            container_id=container.id if container else None,
            claim_name=pvc.name if pvc and may_hold_files else thread.status.claim_name,
            suspended_at=suspended_at,
            last_termination=thread.status.last_termination
            if suspended_at
            else self._terminations.observe(thread, pod),
        )
        if status == thread.status:
            return thread
        written = await self._cluster.write_status(THREADS, thread, status)
        if isinstance(ready, Obstacle) and ready.alarming and is_news(ready, thread.status, READY):
            await self._cluster.record(THREADS, written, "Warning", ready.reason, ready.message)
        await self._terminations.report(thread)
        return written
