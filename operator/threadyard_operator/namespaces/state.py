"""Work out a namespace's state: which app it serves, its sandbox template and retention, and what blocks its Pods."""

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from threadyard.specs.agentapp import AgentAppSpec
from threadyard.specs.sandbox import DEFAULT_RETENTION, AppSandbox, SandboxTemplate
from threadyard.specs.setup import ConfigMapFiles, WorkspaceFile
from threadyard.specs.units import Retention
from threadyard_operator.control import labels
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.conditions import Obstacle
from threadyard_operator.control.kinds import APPS, CRDS, NAMESPACES
from threadyard_operator.control.objects import App, Resource
from threadyard_operator.namespaces.deletion_policy import (
    APP_CRD,
    asks_for_deletion,
    is_recorded_for,
    recorded_retention,
    unrecorded_changes,
)
from threadyard_operator.namespaces.naming import app_of, sandbox_namespace
from threadyard_operator.network.proxy import with_proxy

SANDBOXES_READY = "SandboxesReady"
_PERMANENT = ("ExceedsCaps", "InvalidSpec", "AdmissionRefused", "NameTaken", "NamespaceNotOffered")
SETUP_SUCCEEDED = "SetupSucceeded"
EGRESS_PROXY_AVAILABLE = "EgressProxyAvailable"
_UNUSABLE_FILES = ("ConfigMapNotFound", "ConfigMapKeyNotFound", "FilesTooLarge")

T = TypeVar("T", bound=SandboxTemplate)


@dataclass(frozen=True)
class NamespaceState:
    """What a namespace allows its sandboxes, and how long it keeps them."""

    kind: Literal["app", "standalone", "closed"]
    retention: Retention
    # An app's. None when its spec cannot be read, or it is gone.
    sandbox: AppSandbox | None = None
    # Why no Pod may run here.
    run_blocker: Obstacle | None = None
    # Why no new Pod may start. Those that run go on.
    start_blocker: Obstacle | None = None
    app_is_gone: bool = False
    # Its app was deleted under the Delete policy, so every workspace goes now.
    purging: bool = False
    # Why no new workspace can be set up. Those that were used go on, and wake.
    setup_blocker: Obstacle | None = None
    # Why no setup script should start yet. Warm sandboxes that have run theirs stay.
    script_blocker: Obstacle | None = None

    def restricted_by(self, obstacle: Obstacle | None) -> "NamespaceState":
        """Add the canary's obstacle. With no verdict no Pod starts, and with a bad one none runs."""
        if obstacle is None:
            return self
        if obstacle.permanent:
            return replace(self, run_blocker=self.run_blocker or obstacle)
        return replace(self, start_blocker=self.start_blocker or obstacle)


def state_of(
    namespace: Resource | None, app: App | None, crd: Resource | None, last: App | None = None
) -> NamespaceState:
    if namespace and namespace.labels.get(labels.SANDBOXES) == labels.STANDALONE:
        return NamespaceState("standalone", DEFAULT_RETENTION)
    if namespace is None or (owner := app_of(namespace)) is None:
        message = (
            f"The namespace is not open to sandboxes. An administrator can label it {labels.SANDBOXES}=standalone."
        )
        return NamespaceState("closed", "forever", run_blocker=Obstacle("NamespaceNotOpen", message, permanent=True))
    if app is None or sandbox_namespace(app) != namespace.name:
        key = "/".join(owner)
        namespace = replace(namespace, annotations=namespace.annotations | unrecorded_changes(namespace, last))
        gone = Obstacle("AppNotFound", f"No AgentApp {key} uses this namespace.", True, alarming=False)
        recorded = recorded_retention(namespace) if is_recorded_for(key, namespace) else None
        purging = app is None and asks_for_deletion(key, namespace, crd)
        return NamespaceState(
            "app", "forever" if recorded is None else recorded, run_blocker=gone, app_is_gone=True, purging=purging
        )
    if not isinstance(app.spec, AgentAppSpec):
        return NamespaceState("app", "forever", start_blocker=start_blocker_of(app))
    sandbox, copy = app.spec.sandbox, app.status.sandbox_files
    return NamespaceState(
        "app",
        sandbox.retention,
        with_proxy(with_files_in(sandbox, copy), app, app.status.egress_proxy),
        start_blocker=start_blocker_of(app),
        setup_blocker=_why_not_copied(app) if sandbox.files and not copy else None,
        script_blocker=_why_no_proxy(app) if sandbox.setup and sandbox.network.hosts else None,
    )


def with_files_in(template: T, copy: str | None) -> T:
    """The template that Pods are made from. Its files, if it has any, are those in the operator's copy of them."""
    if not template.files:
        return template
    whole = WorkspaceFile(path=".", config_map=ConfigMapFiles(name=copy)) if copy else None
    return template.model_copy(update={"files": (whole,) if whole else ()})


def _why_not_copied(app: App) -> Obstacle:
    found = app.status.condition(SETUP_SUCCEEDED)
    if found and found.observed_generation == app.generation:
        return Obstacle(found.reason, found.message, permanent=found.reason in (*_PERMANENT, *_UNUSABLE_FILES))
    return Obstacle("Starting", "The workspace's files are being copied.", alarming=False)


def _why_no_proxy(app: App) -> Obstacle | None:
    """A script that was refused its downloads would pass for a faulty one."""
    found = app.status.condition(EGRESS_PROXY_AVAILABLE)
    if found and found.observed_generation == app.generation and found.status == "True":
        return None
    message = f"The workspace's setup waits for the egress proxy. See the AgentApp's {EGRESS_PROXY_AVAILABLE}."
    return Obstacle("Starting", message, alarming=False)


def start_blocker_of(app: App) -> Obstacle | None:
    """Why no Pod may start yet: the namespace must first have its quota, default policy and Pod Security level."""
    ready = app.status.condition(SANDBOXES_READY)
    if ready is None or ready.observed_generation != app.generation:
        return Obstacle("Starting", "The namespace is being prepared.", alarming=False)
    if ready.status == "True":
        return None
    return Obstacle(ready.reason, ready.message, permanent=ready.reason in _PERMANENT)


def cached_state(cluster: Cluster, name: str) -> NamespaceState:
    namespace = cluster[NAMESPACES].get("", name)
    owner = app_of(namespace)
    app = cluster[APPS].get(*owner) if owner else None
    return state_of(namespace, app, cluster[CRDS].get("", APP_CRD), cluster.deleted_apps.get(owner) if owner else None)


async def live_state(cluster: Cluster, name: str) -> NamespaceState:
    """Read a namespace's state from the API server, for decisions that cannot be undone.

    The CRD is read last, so that its deletion cannot pass for an app's.
    """
    namespace = await cluster.read(NAMESPACES, "", name)
    owner = app_of(namespace)
    app = await cluster.read(APPS, *owner) if owner else None
    return state_of(
        namespace, app, await cluster.read(CRDS, "", APP_CRD), cluster.deleted_apps.get(owner) if owner else None
    )
