"""The AgentApp reconciler: the sandbox namespace, then the runtime, each with its check, then one status write."""

from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field

from threadyard.specs.agentapp import AgentAppSpec, AgentAppStatus
from threadyard.specs.pod import Placement
from threadyard_operator.apps import check_pods, rollout, runtime, status
from threadyard_operator.apps import namespace as namespace_objects
from threadyard_operator.apps.checks import Checks, Progress
from threadyard_operator.apps.guards import ensure_guards
from threadyard_operator.control import kinds, labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import (
    READY,
    Blocked,
    Finding,
    Fine,
    Obstacle,
    conditions,
    is_news,
    printable,
    refusal,
)
from threadyard_operator.control.objects import App, Deployment, Manifest, Pvc, Resource, Unreadable
from threadyard_operator.control.queue import soonest
from threadyard_operator.control.settings import Settings
from threadyard_operator.egress.reconcile import Proxies
from threadyard_operator.namespaces import caps, deletion_policy, naming
from threadyard_operator.namespaces.state import (
    EGRESS_PROXY_AVAILABLE,
    SANDBOXES_READY,
    SETUP_SUCCEEDED,
    start_blocker_of,
    with_files_in,
)
from threadyard_operator.network.canary import Canary
from threadyard_operator.network.proxy import with_proxy
from threadyard_operator.sandboxes.disruption import ensure_budget
from threadyard_operator.sandboxes.files import FileCopies
from threadyard_operator.sandboxes.pool import Pool
from threadyard_operator.sandboxes.sets import require_storage_class

# Seconds between looks at what the operator does not watch: the token's Secret, and the ConfigMaps of sandbox.files.
_RESYNC = 60


def violations(spec: AgentAppSpec, settings: Settings) -> Iterator[str]:
    yield from caps.runtime_violations(spec.runtime, settings.caps)
    yield from caps.template_violations(spec.sandbox, settings)
    yield from caps.quota_violations(spec.sandbox.quota, settings.caps)


@dataclass
class _Report:
    """What one reconcile has found. A check's result is kept even if a later step fails."""

    findings: dict[str, Finding] = field(default_factory=dict)
    runtime: Progress = field(default_factory=Progress)
    sandbox: Progress = field(default_factory=Progress)
    setup: Progress = field(default_factory=Progress)
    # The name of the copy of sandbox.files.
    files: str | None = None


class Apps:
    def __init__(self, cluster: Cluster, settings: Settings, canary: Canary, pool: Pool) -> None:
        self._cluster = cluster
        self._settings = settings
        self._canary = canary
        self._pool = pool
        self._checks = Checks(cluster)
        self._copies = FileCopies(cluster)
        self._proxies = Proxies(cluster, settings)
        self._pods = cluster[kinds.PODS].index(
            lambda pod: (pod.namespace, pod.labels[labels.APP]) if labels.APP in pod.labels else None
        )

    async def reconcile_app(self, namespace: str, name: str) -> float | None:
        app = self._cluster[kinds.APPS].get(namespace, name)
        if app is None or app.deleted_at:
            return None
        sandbox_ns, report = naming.sandbox_namespace(app) or "", _Report(files=app.status.sandbox_files)
        findings = report.findings
        if isinstance(spec := app.spec, Unreadable):
            invalid = Obstacle("InvalidSpec", spec.message, permanent=True)
            findings |= {SANDBOXES_READY: invalid, status.RUNTIME_AVAILABLE: invalid}
            return await self._report(app, sandbox_ns, report)
        refused = caps.refusal(violations(spec, self._settings))
        # Through a blip, a namespace that is known to be prepared stays so: saying otherwise holds back its sandboxes.
        prepared = start_blocker_of(app) is None
        findings[SANDBOXES_READY] = await _attempt(
            self._prepare_namespace(app, spec, sandbox_ns, refused), hide_blips=prepared
        )
        if not spec.sandbox.network.hosts:
            await self._proxies.remove(app)
        elif self._has_namespace(app, sandbox_ns):
            findings[EGRESS_PROXY_AVAILABLE] = await _attempt(self._run_proxy(app, spec, sandbox_ns))
        findings[status.RUNTIME_AVAILABLE] = await _attempt(self._serve(app, spec, sandbox_ns, refused, report))
        if isinstance(findings[SANDBOXES_READY], Fine):
            image = await _attempt(self._check_image(app, spec, sandbox_ns, report))
            findings |= {status.SANDBOX_IMAGE_USABLE: image} if spec.replicas else {}
            setup = await _attempt(self._prepare_setup(app, spec, sandbox_ns, report), hide_blips=True)
            findings |= {SETUP_SUCCEEDED: setup} if spec.sandbox.has_setup else {}
        if spec.sandbox.warm:
            healthy = Fine("Healthy", "Nothing keeps the pool from filling.")
            findings[status.WARM_POOL_HEALTHY] = self._pool.trouble.get(sandbox_ns, healthy)
        return await self._report(app, sandbox_ns, report)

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
        await ensure_budget(self._cluster, app, sandbox_ns)
        if spec.sandbox.network.hosts:
            await self._proxies.ensure_address(app)
        return Fine("Prepared", f"Sandboxes run in the namespace {sandbox_ns}.")

    async def _ensure_namespace(self, app: App, spec: AgentAppSpec, sandbox_ns: str) -> None:
        live = self._cluster[kinds.NAMESPACES].get("", sandbox_ns)
        offered = live and live.labels[labels.SANDBOXES] == labels.OFFERED
        if spec.sandbox.namespace and not (offered and naming.is_marked_for(live, app)):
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

    def _has_namespace(self, app: App, sandbox_ns: str) -> bool:
        """Whether the namespace that the app names is its own, and has been prepared."""
        namespace = self._cluster[kinds.NAMESPACES].get("", sandbox_ns)
        return naming.is_marked_for(namespace, app) and bool(self._owners_in(sandbox_ns))

    def _owners_in(self, sandbox_ns: str) -> list[Manifest]:
        # An owner cannot be in another namespace, and the RoleBinding goes when the app does.
        binding = self._cluster[kinds.ROLE_BINDINGS].get(sandbox_ns, naming.OBJECT_NAME)
        return kinds.ROLE_BINDINGS.owner(binding) if binding else []

    async def _run_proxy(self, app: App, spec: AgentAppSpec, sandbox_ns: str) -> Finding:
        """Even for a spec beyond the caps, so that running sandboxes lose what was taken from the list or the caps."""
        may_place = not any(caps.placement_violations("", spec.runtime, self._settings.caps))
        placement, replicas = spec.runtime if may_place else Placement(), 2 if spec.replicas > 1 else 1
        return await self._proxies.ensure(
            app, spec.sandbox.network, placement, replicas, sandbox_ns, self._owners_in(sandbox_ns)
        )

    async def _check_image(self, app: App, spec: AgentAppSpec, sandbox_ns: str, report: _Report) -> Finding:
        pod = check_pods.sandbox_check(app, spec.sandbox, sandbox_ns, self._owners_in(sandbox_ns), self._settings)
        may_start = spec.replicas > 0 and self._canary.obstacle is None
        report.sandbox = await self._checks.advance(pod, app.status.sandbox_check, may_start=may_start)
        return status.image_finding(report.sandbox, spec.sandbox.image)

    async def _prepare_setup(self, app: App, spec: AgentAppSpec, sandbox_ns: str, report: _Report) -> Finding:
        """Copy the app's files to where its sandboxes can mount them, and try the whole set-up."""
        owners, report.files = self._owners_in(sandbox_ns), None
        if spec.sandbox.files:
            data = await self._copies.read(app.namespace, spec.sandbox.files)
            report.files = await self._copies.ensure(sandbox_ns, app.uid, owners, data)
        # Sandboxes are made from the copy that the status names, until that is written.
        await self._copies.keep_only(sandbox_ns, app.uid, report.files, app.status.sandbox_files)
        if not spec.sandbox.has_setup:
            await self._checks.end_setup_check(sandbox_ns, app.name)
            return Fine("NoSetup", "There are no files and no script.")
        template = with_proxy(with_files_in(spec.sandbox, report.files), app, self._proxies.address_of(app))
        pod = check_pods.setup_check(app, template, sandbox_ns, owners, self._settings)
        has_network = not isinstance(report.findings.get(EGRESS_PROXY_AVAILABLE), Obstacle)
        may_start = spec.replicas > 0 and self._canary.obstacle is None and has_network
        report.setup = await self._checks.advance(pod, app.status.setup_check, may_start=may_start)
        return status.setup_finding(report.setup, self._pool.trouble.get(sandbox_ns), is_checked=spec.replicas > 0)

    async def _serve(
        self, app: App, spec: AgentAppSpec, sandbox_ns: str, refused: Obstacle | None, report: _Report
    ) -> Finding:
        cluster, config = self._cluster, runtime.config(app, spec, sandbox_ns)
        database = await self._ensure_database(app, spec, refused)
        if refused:
            return refused
        no_token = await self._ensure_token(app) if spec.auth.mode == "token" else None
        await cluster.ensure(kinds.SERVICE_ACCOUNTS, runtime.service_account(app, spec))
        await cluster.ensure(kinds.SERVICES, runtime.service(app))
        await ensure_guards(cluster, app, spec, self._settings.caps)
        on_sqlite = any(pod.labels.get(labels.DATABASE) == "sqlite" for pod in self._pods[app.namespace, app.name])
        wanted = runtime.deployment(app, spec, config, self._settings, on_sqlite=on_sqlite)
        live = self._running(app, config)
        report.runtime = await self._check_runtime(app, spec, wanted, config, live)
        if live and rollout.is_held(wanted, live, report.runtime.check):
            finding: Finding = status.held_finding(await self._scale(live, wanted), report.runtime)
            lacking = None
        else:
            await cluster.ensure(kinds.CONFIG_MAPS, config)
            live = cluster[kinds.DEPLOYMENTS].get(app.namespace, app.name)
            live = await cluster.ensure(kinds.DEPLOYMENTS, rollout.annotated(wanted, live, report.runtime.check))
            pods, lacking = self._pods[app.namespace, app.name], rollout.unset(live)
            finding = status.runtime_finding(live, pods, database, report.runtime.check, now())
        if spec.replicas:
            report.findings[status.MODEL_CONFIGURED] = status.model_finding(report.runtime, lacking)
        return no_token if no_token and isinstance(finding, Obstacle) and not finding.alarming else finding

    def _running(self, app: App, config: Manifest) -> Deployment | None:
        """The Deployment, if there is one to fall back on: this very app's, with its ConfigMap."""
        live = self._cluster[kinds.DEPLOYMENTS].get(app.namespace, app.name)
        if live is None or not self._cluster[kinds.CONFIG_MAPS].get(app.namespace, config["metadata"]["name"]):
            return None
        return (
            live if any(each["uid"] == app.uid for each in live.body["metadata"].get("ownerReferences", ())) else None
        )

    async def _check_runtime(
        self, app: App, spec: AgentAppSpec, wanted: Manifest, config: Manifest, live: Deployment | None
    ) -> Progress:
        subject, recorded = rollout.subject(wanted, live), app.status.runtime_check
        pod = check_pods.runtime_check(app, spec, wanted, config, kinds.APPS.owner(app), subject)
        is_retry = recorded is not None and recorded.subject == subject
        may_start = rollout.may_check(wanted, live, self._pods[app.namespace, app.name], is_retry=is_retry)
        return await self._checks.advance(pod, recorded, may_start=may_start)

    async def _scale(self, live: Deployment, wanted: Manifest) -> Deployment:
        if (replicas := rollout.held_replicas(wanted, live)) == live.body["spec"]["replicas"]:
            return live
        return await self._cluster.patch(kinds.DEPLOYMENTS, live, {"spec": {"replicas": replicas}})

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
        secret = runtime.token_secret(app)
        try:
            await self._cluster.create_secret(secret, dry_run=True)
            await self._cluster.create_secret(secret)
        except ApiError as error:
            return None if error.status == 409 else refusal(error)
        return None

    async def _report(self, app: App, sandbox_ns: str, report: _Report) -> float | None:
        findings = report.findings | {status.POLICY_ENFORCED: self._canary.finding}
        needed = [SANDBOXES_READY, status.RUNTIME_AVAILABLE, EGRESS_PROXY_AVAILABLE]
        needed += [status.POLICY_ENFORCED] if self._settings.network.require_enforcement else []
        ready = status.ready(findings, [*needed, status.MODEL_CONFIGURED, status.SANDBOX_IMAGE_USABLE, SETUP_SUCCEEDED])
        deployment = self._cluster[kinds.DEPLOYMENTS].get(app.namespace, app.name)
        wanted = AgentAppStatus(
            observed_generation=app.generation,
            conditions=conditions({READY: ready} | status.kstatus(ready) | findings, app.status, app.generation, now()),
            replicas=deployment.replicas if deployment else 0,
            selector=runtime.selector_text(app),
            url=runtime.url(app),
            sandbox_namespace=sandbox_ns or None,
            runtime_check=report.runtime.check or app.status.runtime_check,
            sandbox_check=report.sandbox.check or app.status.sandbox_check,
            setup_check=report.setup.check or app.status.setup_check,
            sandbox_files=report.files,
            egress_proxy=self._proxies.address_of(app) if EGRESS_PROXY_AVAILABLE in findings else None,
        )
        obstacles = {type_: finding for type_, finding in findings.items() if isinstance(finding, Obstacle)}
        if wanted != app.status:
            written = await self._cluster.write_status(kinds.APPS, app, wanted)
            for type_, obstacle in obstacles.items():
                if obstacle.alarming and is_news(obstacle, app.status, type_):
                    await self._cluster.record(
                        kinds.APPS, written, "Warning", obstacle.reason, printable(obstacle.message)
                    )
        return soonest(
            _RESYNC,
            report.runtime.recheck,
            report.sandbox.recheck,
            report.setup.recheck,
            *(obstacle.recheck for obstacle in obstacles.values()),
        )


async def _attempt(steps: Awaitable[Finding], *, hide_blips: bool = False) -> Finding:
    try:
        return await steps
    except Blocked as blocked:
        return blocked.obstacle
    except ApiError as error:
        if error.is_stale or (hide_blips and (error.is_ambiguous or error.status == 429)):
            raise
        return refusal(error)
