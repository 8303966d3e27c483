"""The AgentApp reconciler: the sandbox namespace, then the runtime, then one status write."""

from collections.abc import Awaitable, Iterator

from threadyard.specs.agentapp import AgentAppSpec, AgentAppStatus
from threadyard_operator.apps import namespace as namespace_objects
from threadyard_operator.apps import runtime, status
from threadyard_operator.control import kinds, labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import READY, Blocked, Finding, Fine, Obstacle, conditions, is_news, refusal
from threadyard_operator.control.objects import App, Pvc, Resource, Unreadable
from threadyard_operator.control.queue import soonest
from threadyard_operator.control.settings import Settings
from threadyard_operator.namespaces import caps, deletion_policy, naming
from threadyard_operator.namespaces.state import SANDBOXES_READY, start_blocker_of
from threadyard_operator.network.canary import Canary
from threadyard_operator.sandboxes.pool import Pool
from threadyard_operator.sandboxes.sets import require_storage_class

# The operator may not watch Secrets, so it looks this often, in seconds, for a token that was deleted.
_RESYNC = 60
_APPARMOR = "container.apparmor.security.beta.kubernetes.io/"


def violations(spec: AgentAppSpec, settings: Settings) -> Iterator[str]:
    yield from caps.placement_violations("spec.runtime", spec.runtime, settings.caps)
    yield from caps.template_violations(spec.sandbox, settings)
    yield from caps.quota_violations(spec.sandbox.quota, settings.caps)
    if not settings.caps.root and any(key.startswith(_APPARMOR) for key in spec.runtime.annotations):
        yield "spec.runtime.annotations: an AppArmor profile needs caps.root"


class Apps:
    def __init__(self, cluster: Cluster, settings: Settings, canary: Canary, pool: Pool) -> None:
        self._cluster = cluster
        self._settings = settings
        self._canary = canary
        self._pool = pool
        self._pods = cluster[kinds.PODS].index(
            lambda pod: (pod.namespace, pod.labels[labels.APP]) if labels.APP in pod.labels else None
        )

    async def reconcile_app(self, namespace: str, name: str) -> float | None:
        app = self._cluster[kinds.APPS].get(namespace, name)
        if app is None or app.deleted_at:
            return None
        sandbox_ns = naming.sandbox_namespace(app) or ""
        if isinstance(spec := app.spec, Unreadable):
            sandboxes = serving = Obstacle("InvalidSpec", spec.message, permanent=True)
            return await self._report(app, sandbox_ns, {SANDBOXES_READY: sandboxes, status.RUNTIME_AVAILABLE: serving})
        refused = caps.refusal(violations(spec, self._settings))
        # Through a blip, a namespace that is known to be prepared stays so: saying otherwise holds back its sandboxes.
        prepared = start_blocker_of(app) is None
        findings = {
            SANDBOXES_READY: await _attempt(
                self._prepare_namespace(app, spec, sandbox_ns, refused), hide_blips=prepared
            ),
            status.RUNTIME_AVAILABLE: await _attempt(self._serve(app, spec, sandbox_ns, refused)),
        }
        if spec.sandbox.warm:
            healthy = Fine("Healthy", "Nothing keeps the pool from filling.")
            findings[status.WARM_POOL_HEALTHY] = self._pool.trouble.get(sandbox_ns, healthy)
        return await self._report(app, sandbox_ns, findings)

    async def _prepare_namespace(
        self, app: App, spec: AgentAppSpec, sandbox_ns: str, refused: Obstacle | None
    ) -> Finding:
        # Even a refused spec has its deletion policy recorded: an old Delete must not outlast a change to Retain.
        if refused and not self._cluster[kinds.NAMESPACES].get("", sandbox_ns):
            return refused
        await self._ensure_namespace(app, spec, sandbox_ns)
        await self._cluster.ensure(kinds.POLICIES, namespace_objects.default_deny(sandbox_ns))
        if refused:
            return refused
        await self._cluster.ensure(kinds.QUOTAS, namespace_objects.quota(sandbox_ns, spec, self._settings))
        await self._cluster.ensure(kinds.LIMIT_RANGES, namespace_objects.limit_range(sandbox_ns))
        await self._cluster.ensure(kinds.ROLE_BINDINGS, namespace_objects.role_binding(sandbox_ns, app, self._settings))
        return Fine("Prepared", f"Sandboxes run in the namespace {sandbox_ns}.")

    async def _ensure_namespace(self, app: App, spec: AgentAppSpec, sandbox_ns: str) -> None:
        live = self._cluster[kinds.NAMESPACES].get("", sandbox_ns)
        offered = live and live.labels[labels.SANDBOXES] == labels.OFFERED
        if spec.sandbox.namespace and not (offered and naming.app_of(live) == (app.namespace, app.name)):
            message = (
                f"The namespace {sandbox_ns} is not offered to this app. An administrator can label it "
                f"{labels.SANDBOXES}={labels.OFFERED} and annotate it {labels.APP}={naming.app_key(app)}."
            )
            raise Blocked(Obstacle("NamespaceNotOffered", message, permanent=True))
        if live is None:
            live = await self._cluster.ensure(
                kinds.NAMESPACES,
                namespace_objects.namespace(
                    app, spec, sandbox_ns, self._policy_annotations(app, spec, None), self._settings
                ),
            )
        if live.deleted_at:
            raise Blocked(
                Obstacle("NamespaceTerminating", f"The namespace {sandbox_ns} is being deleted.", alarming=False)
            )
        manifest = namespace_objects.namespace(
            app, spec, sandbox_ns, self._policy_annotations(app, spec, live), self._settings
        )
        await self._cluster.ensure(kinds.NAMESPACES, manifest)

    def _policy_annotations(self, app: App, spec: AgentAppSpec, resource: Resource | None) -> dict[str, str]:
        return deletion_policy.annotations(
            naming.app_key(app), spec, resource, self._cluster[kinds.CRDS].get("", deletion_policy.APP_CRD)
        )

    async def _serve(self, app: App, spec: AgentAppSpec, sandbox_ns: str, refused: Obstacle | None) -> Finding:
        cluster, config = self._cluster, runtime.config(app, spec, sandbox_ns)
        database = await self._ensure_database(app, spec, refused)
        if refused:
            return refused
        no_token = await self._ensure_token(app) if spec.auth.mode == "token" else None
        await cluster.ensure(kinds.SERVICE_ACCOUNTS, runtime.service_account(app, spec))
        await cluster.ensure(kinds.CONFIG_MAPS, config)
        await cluster.ensure(kinds.SERVICES, runtime.service(app))
        await cluster.ensure(kinds.BUDGETS, runtime.budget(app))
        on_sqlite = any(pod.labels.get(labels.DATABASE) == "sqlite" for pod in self._pods[app.namespace, app.name])
        manifest = runtime.deployment(app, spec, config, self._settings, on_sqlite=on_sqlite)
        deployment = await cluster.ensure(kinds.DEPLOYMENTS, manifest)
        finding = status.runtime_finding(deployment, self._pods[app.namespace, app.name], database, now())
        return no_token if no_token and isinstance(finding, Obstacle) and not finding.alarming else finding

    async def _ensure_database(self, app: App, spec: AgentAppSpec, refused: Obstacle | None) -> Pvc | None:
        """Create the SQLite PVC if it is needed, and record the deletion policy on it.

        One that is left from before a move to Postgres still follows the deletion policy.
        """
        if not (database := self._cluster[kinds.PVCS].get(app.namespace, runtime.database_name(app.name))):
            if spec.storage.postgres:
                return None
            if refused:
                raise Blocked(refused)
            require_storage_class(self._cluster, spec.storage.sqlite)
            database = await self._cluster.create(kinds.PVCS, runtime.database(app, spec))
        if (policy := self._policy_annotations(app, spec, database)).items() <= database.annotations.items():
            return database
        return await self._cluster.patch(kinds.PVCS, database, {"metadata": {"annotations": policy}})

    async def _ensure_token(self, app: App) -> Obstacle | None:
        """Create the token's Secret, unless it exists: a team can bring or rotate its own token.

        A dry run finds out: a real create is charged to the team's quota even when it ends in a conflict. A refusal
        may be of a Secret that is already there, so it stops nothing.
        """
        path, secret = kinds.SECRETS.path(app.namespace), runtime.token_secret(app)
        try:
            await self._cluster.api.request("POST", path, secret, dryRun="All")
            await self._cluster.api.request("POST", path, secret)
        except ApiError as error:
            return None if error.status == 409 else refusal(error)
        return None

    async def _report(self, app: App, sandbox_ns: str, findings: dict[str, Finding]) -> float | None:
        findings[status.POLICY_ENFORCED] = self._canary.finding
        needed = [SANDBOXES_READY, status.RUNTIME_AVAILABLE]
        needed += [status.POLICY_ENFORCED] if self._settings.network.require_enforcement else []
        deployment = self._cluster[kinds.DEPLOYMENTS].get(app.namespace, app.name)
        wanted = AgentAppStatus(
            observed_generation=app.generation,
            conditions=conditions(
                {READY: status.ready(findings, needed)} | findings, app.status, app.generation, now()
            ),
            replicas=deployment.replicas if deployment else 0,
            selector=runtime.selector_text(app),
            url=runtime.url(app),
            sandbox_namespace=sandbox_ns or None,
        )
        obstacles = {type_: finding for type_, finding in findings.items() if isinstance(finding, Obstacle)}
        if wanted != app.status:
            written = await self._cluster.write_status(kinds.APPS, app, wanted)
            for type_, obstacle in obstacles.items():
                if obstacle.alarming and is_news(obstacle, app.status, type_):
                    await self._cluster.record(kinds.APPS, written, "Warning", obstacle.reason, obstacle.message)
        return soonest(_RESYNC, *(obstacle.recheck for obstacle in obstacles.values()))


async def _attempt(steps: Awaitable[Finding], *, hide_blips: bool = False) -> Finding:
    try:
        return await steps
    except Blocked as blocked:
        return blocked.obstacle
    except ApiError as error:
        if error.is_stale or (hide_blips and error.is_ambiguous):
            raise
        return refusal(error)
