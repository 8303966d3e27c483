"""Clean up a deleted AgentApp's sandbox namespace and database, as its deletion policy says."""

from threadyard_operator.apps.runtime import database_name, service_account_name
from threadyard_operator.control import labels
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import APPS, CRDS, NAMESPACES, PVCS, ROLE_BINDINGS, THREADS, Kind, R
from threadyard_operator.control.objects import Child
from threadyard_operator.namespaces.deletion_policy import (
    APP_CRD,
    asks_for_deletion,
    only_app_was_deleted,
    unrecorded_changes,
)
from threadyard_operator.namespaces.naming import OBJECT_NAME, app_of
from threadyard_operator.namespaces.state import cached_state, live_state

# Seconds between looks at a namespace that someone else's PVC keeps.
_UNWATCHED = 300


class Cleanup:
    def __init__(self, cluster: Cluster, *, dry_run: bool) -> None:
        self._cluster = cluster
        self._dry_run = dry_run
        self._pvcs = cluster[PVCS].index(lambda pvc: pvc.namespace)
        self._workspaces = cluster[PVCS].index(lambda pvc: pvc.namespace if pvc.is_workspace else None)
        self._threads = cluster[THREADS].index(lambda thread: thread.namespace)

    async def reconcile_database(self, namespace: str, app: str) -> None:
        cluster, key = self._cluster, f"{namespace}/{app}"
        database = cluster[PVCS].get(namespace, database_name(app))
        if database is None or database.deleted_at or cluster[APPS].get(namespace, app):
            return
        database = await self._record_last_policy(PVCS, database, (namespace, app))
        if self._dry_run or not asks_for_deletion(key, database, cluster[CRDS].get("", APP_CRD)):
            return
        # Live, and the CRD last, so that its deletion cannot pass for the app's.
        is_gone = await cluster.read(APPS, namespace, app) is None
        if is_gone and asks_for_deletion(key, database, await cluster.read(CRDS, "", APP_CRD)):
            await cluster.delete(PVCS, database, if_unchanged=True)
            await cluster.record(PVCS, database, "Normal", "Reaped", "Deleted the database: deletionPolicy is Delete.")

    async def reconcile_namespace(self, name: str, _: str) -> float | None:
        cluster = self._cluster
        namespace = cluster[NAMESPACES].get("", name)
        owner, is_gone = app_of(namespace), cached_state(cluster, name).app_is_gone
        await self._revoke(name, None if is_gone else owner)
        if not (namespace and owner and is_gone) or namespace.deleted_at:
            return None
        namespace = await self._record_last_policy(NAMESPACES, namespace, owner)
        namespace = await self._end_purge(namespace)
        if self._dry_run or namespace.labels[labels.SANDBOXES] != labels.OWNED or self._pvcs.count(name):
            return None
        if not only_app_was_deleted("/".join(owner), namespace, cluster[CRDS].get("", APP_CRD)):
            return None
        if not await self._is_unused(name):
            return _UNWATCHED
        await cluster.delete(NAMESPACES, namespace, if_unchanged=True)
        return None

    async def _revoke(self, namespace: str, allowed_app: tuple[str, str] | None) -> None:
        """Delete the runtime's RoleBinding once its app has gone, or the namespace is another app's."""
        if binding := self._cluster[ROLE_BINDINGS].get(namespace, OBJECT_NAME):
            subjects = [(each.get("namespace"), each["name"]) for each in binding.body.get("subjects", [])]
            if allowed_app is None or subjects != [(allowed_app[0], service_account_name(allowed_app[1]))]:
                await self._cluster.delete(ROLE_BINDINGS, binding, if_unchanged=True)

    async def _record_last_policy(self, kind: Kind[R], resource: R, app: tuple[str, str]) -> R:
        if change := unrecorded_changes(resource, self._cluster.deleted_apps.get(app)):
            return await self._cluster.patch(kind, resource, {"metadata": {"annotations": change}})
        return resource

    async def _end_purge(self, namespace: Child) -> Child:
        """Withdraw the Delete policy once it is carried out, so that it spares what is later restored here."""
        name = namespace.name
        if not cached_state(self._cluster, name).purging or self._threads.count(name) or self._workspaces.count(name):
            return namespace
        change = {"metadata": {"annotations": {labels.DELETION_POLICY: "Retain"}}}
        return await self._cluster.patch(NAMESPACES, namespace, change)

    async def _is_unused(self, name: str) -> bool:
        """Whether the namespace has no app and no PVC. It reads live, and so also sees a PVC that is not ours."""
        pvcs = await self._cluster.api.request("GET", PVCS.path(name), limit="1")
        return not pvcs["items"] and (await live_state(self._cluster, name)).app_is_gone
