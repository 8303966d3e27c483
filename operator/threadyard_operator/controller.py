"""Wire the reconcilers together, and queue the right ones for each change in the cache."""

from collections.abc import Callable
from typing import Any

from threadyard_operator.apps.cleanup import Cleanup
from threadyard_operator.apps.reconcile import Apps
from threadyard_operator.control import kinds, labels
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.conditions import Fine
from threadyard_operator.control.kinds import Kind, R
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.objects import App, Child, Pvc, Resource, Thread
from threadyard_operator.control.queue import WorkQueue
from threadyard_operator.control.settings import Settings
from threadyard_operator.namespaces import naming
from threadyard_operator.namespaces.state import NamespaceState, cached_state
from threadyard_operator.network import proxy
from threadyard_operator.network.canary import ROLE, Canary
from threadyard_operator.sandboxes.changes import affected_phases, affects_retention
from threadyard_operator.sandboxes.gauges import CacheGauges
from threadyard_operator.sandboxes.pool import Pool, waits_for_quota
from threadyard_operator.sandboxes.reaper import Reaper
from threadyard_operator.sandboxes.reconcile import Threads
from threadyard_operator.sandboxes.sets import Sets

# Seconds. The thread that took a warm set gets its first command in before the next Pod competes for the node.
_REFILL_DELAY = 0.25


class Controller:
    """The reconcilers and their work queue.

    Made once the cache is full and the Lease is held. Every object in the cache is then reconciled once.
    """

    def __init__(self, cluster: Cluster, settings: Settings, metrics: Metrics) -> None:
        self._cluster = cluster
        self._settings = settings
        self.queue = WorkQueue(metrics)
        self._sets = sets = Sets(cluster, settings)
        self._canary = canary = Canary(cluster, settings)
        self._reaper = Reaper(cluster, sets, metrics, dry_run=settings.reaper.dry_run)
        self._pool = Pool(cluster, sets, canary, on_trouble=self._wake_app_of)
        self._threads = Threads(cluster, settings, metrics, sets, self._reaper, canary)
        self._apps = Apps(cluster, settings, canary, self._pool)
        self._cleanup = Cleanup(cluster, dry_run=settings.reaper.dry_run)
        self._threads_in = cluster[kinds.THREADS].index(lambda thread: (thread.namespace, thread.phase))
        self._pvcs_in = cluster[kinds.PVCS].index(lambda pvc: pvc.namespace)
        self._verdict = canary.finding
        # The state that each namespace's sandboxes were last queued for.
        self._states: dict[str, NamespaceState] = {}
        metrics.registry.register(CacheGauges(cluster))
        metrics.policy_enforced.set_function(lambda: isinstance(canary.finding, Fine))
        self.queue.add(canary.reconcile_canary, settings.namespace)
        self._listen()

    def _listen(self) -> None:
        self._on(kinds.APPS, self._app_changed)
        self._on(kinds.THREADS, self._thread_changed)
        self._on(kinds.NAMESPACES, self._namespace_changed)
        self._on(kinds.CRDS, self._crd_changed)
        self._on(kinds.BUDGETS, self._budget_changed)
        self._on(kinds.PVCS, self._pvc_changed)
        self._on(kinds.QUOTAS, self._quota_changed)
        parts: tuple[Kind[Any], ...] = (kinds.PODS, kinds.POLICIES, kinds.LIMIT_RANGES, kinds.ROLE_BINDINGS)
        for kind in (
            *parts,
            kinds.DEPLOYMENTS,
            kinds.SERVICES,
            kinds.SERVICE_ACCOUNTS,
            kinds.CONFIG_MAPS,
        ):
            self._on(kind, self._part_changed)

    def _on(self, kind: Kind[R], handler: Callable[[R, R | None, R | None], None]) -> None:
        """Call a handler for each change to a kind, with the object's latest state, and its states before and after."""
        self._cluster[kind].listen(lambda old, new: handler(latest, old, new) if (latest := new or old) else None)

    def _app_changed(self, app: App, old: App | None, new: App | None) -> None:
        self._wake_app(app.namespace, app.name)
        for version in (old, new):
            if version and (sandbox_ns := naming.sandbox_namespace(version)):
                self._wake_namespace(sandbox_ns)

    def _crd_changed(self, _: Resource, old: Resource | None, new: Resource | None) -> None:
        if (old and (old.uid, old.deleted_at)) != (new and (new.uid, new.deleted_at)):
            self._wake_everything()

    def _budget_changed(self, budget: Child, old: Child | None, new: Child | None) -> None:
        # Its status changes with every busy sandbox.
        if (old and old.body) != (new and new.body):
            self._part_changed(budget, old, new)

    def _namespace_changed(self, namespace: Child, old: Child | None, new: Child | None) -> None:
        for version in (old, new):
            if owner := naming.app_of(version):
                self.queue.add(self._apps.reconcile_app, *owner)
        self._wake_namespace(namespace.name)

    def _thread_changed(self, thread: Thread, old: Thread | None, new: Thread | None) -> None:
        self._wake_thread(thread.namespace, thread.name)
        if old and (new is None or new.uid != old.uid):
            self._threads.forget(old)
            self.queue.add(self._cleanup.reconcile_namespace, old.namespace)
            for pvc in self._sets.bound[old.namespace, old.name]:
                self.queue.add(self._reaper.reconcile_orphan, pvc.namespace, pvc.name)
        if bool(old and waits_for_quota(old)) != bool(new and waits_for_quota(new)):
            self.queue.add(self._pool.reconcile_pool, thread.namespace)
        if old and new and old.status.suspended_at is None and new.status.suspended_at:
            # They may no longer need another to sleep.
            self._wake_quota_waiters(thread.namespace)

    def _pvc_changed(self, pvc: Pvc, old: Pvc | None, new: Pvc | None) -> None:
        if old and old.is_warm and not (new and new.is_warm):
            self.queue.add(self._pool.reconcile_pool, pvc.namespace, after=_REFILL_DELAY)
        if old and old.thread:
            self._wake_thread(old.namespace, old.thread)
        if new is None:
            self.queue.add(self._cleanup.reconcile_namespace, pvc.namespace)
        elif new.is_warm:
            self._wake_quota_waiters(new.namespace)
        self._part_changed(pvc, old, new)

    def _quota_changed(self, quota: Child, old: Child | None, new: Child | None) -> None:
        self._wake_quota_waiters(quota.namespace)
        if quota.namespace in self._pool.trouble:
            self.queue.add(self._pool.reconcile_pool, quota.namespace, after=_REFILL_DELAY)
        if (old and old.body) != (new and new.body):
            self._wake_app_of(quota.namespace)

    def _part_changed(self, part: Resource, old: Resource | None, new: Resource | None) -> None:
        marks = (old.labels if old else {}) | part.labels
        if labels.SET in marks or self._is_set(part):
            self._wake_set(part.namespace, part.name)
        elif labels.APP in marks:
            self._wake_app(part.namespace, marks[labels.APP])
        elif labels.EGRESS in marks:
            self.queue.add(self._apps.reconcile_app, part.namespace, marks[labels.EGRESS])
        elif labels.FILES in marks or part.name == proxy.TRUST:
            self._wake_app_of(part.namespace)
        elif labels.CHECK in marks:
            self.queue.add(self._apps.reconcile_app, part.namespace, marks[labels.CHECK])
            self._wake_app_of(part.namespace)
        elif ROLE in marks or (part.namespace, part.name) == (self._settings.namespace, self._canary.name):
            self._canary_changed()
        elif part.name == naming.OBJECT_NAME:
            self._wake_app_of(part.namespace)
            self.queue.add(self._cleanup.reconcile_namespace, part.namespace)

    def _is_set(self, part: Resource) -> bool:
        pvc = self._cluster[kinds.PVCS].get(part.namespace, part.name)
        return pvc is not None and pvc.is_workspace

    def _canary_changed(self) -> None:
        self.queue.add(self._canary.reconcile_canary, self._settings.namespace)
        if self._verdict != (verdict := self._canary.finding):
            self._verdict = verdict
            self._wake_everything()

    def _wake_set(self, namespace: str, name: str) -> None:
        pvc = self._cluster[kinds.PVCS].get(namespace, name)
        is_stopped = pvc is not None and self._sets.is_stopped(pvc)
        self.queue.add(self._reaper.reconcile_orphan, namespace, name, background=is_stopped)
        if pvc and pvc.thread:
            self._wake_thread(namespace, pvc.thread, has_parts=not is_stopped)
        elif pvc and pvc.is_warm:
            self.queue.add(self._pool.reconcile_pool, namespace)

    def _wake_thread(self, namespace: str, name: str, *, has_parts: bool = False) -> None:
        """`has_parts`: whether it is known to have a Pod or a policy, which hold quota that others may wait for."""
        thread = self._cluster[kinds.THREADS].get(namespace, name)
        is_dormant = thread is not None and thread.is_dormant and not has_parts
        self.queue.add(self._threads.reconcile_thread, namespace, name, background=is_dormant)

    def _wake_quota_waiters(self, namespace: str) -> None:
        for thread in self._pool.quota_waiters[namespace]:
            self.queue.add(self._threads.reconcile_thread, namespace, thread.name, after=0.1)

    def _wake_app(self, namespace: str, name: str) -> None:
        self.queue.add(self._apps.reconcile_app, namespace, name)
        self.queue.add(self._cleanup.reconcile_database, namespace, name)

    def _wake_app_of(self, namespace: str) -> None:
        if owner := naming.app_of(self._cluster[kinds.NAMESPACES].get("", namespace)):
            self.queue.add(self._apps.reconcile_app, *owner)

    def _wake_namespace(self, namespace: str) -> None:
        """Queue what depends on the parts of a namespace's state that have changed.

        A thread that is between two phases is about to have its status written, which queues it anyway.
        """
        self.queue.add(self._cleanup.reconcile_namespace, namespace)
        before = self._states.pop(namespace, None)
        after = cached_state(self._cluster, namespace).restricted_by(self._canary.obstacle)
        if after.kind != "closed" or self._pvcs_in.count(namespace):
            self._states[namespace] = after
        if before == after:
            return
        self.queue.add(self._pool.reconcile_pool, namespace)
        for phase in affected_phases(before, after):
            for thread in self._threads_in[namespace, phase]:
                self._wake_thread(namespace, thread.name)
        if affects_retention(before, after):
            for pvc in self._pvcs_in[namespace]:
                self.queue.add(self._reaper.reconcile_orphan, namespace, pvc.name, background=True)

    def _wake_everything(self) -> None:
        for app in self._cluster[kinds.APPS].all():
            self.queue.add(self._apps.reconcile_app, app.namespace, app.name)
        for namespace in self._cluster[kinds.NAMESPACES].all():
            self._wake_namespace(namespace.name)
