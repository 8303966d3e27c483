"""Keep an app's egress proxy as its spec asks, and say whether it serves."""

from dataclasses import replace
from typing import Any

from threadyard.specs.pod import Placement
from threadyard.specs.sandbox import Network
from threadyard_operator.control import kinds, labels
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import Finding, Fine, Obstacle
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.objects import App, Deployment, Manifest, Pod
from threadyard_operator.control.queue import soonest
from threadyard_operator.control.settings import Settings
from threadyard_operator.egress import authority, manifests
from threadyard_operator.network import proxy

_BAD_BUNDLE = Obstacle(
    "InvalidSpec",
    "spec.sandbox.network.caBundle: it must hold certificates in PEM, each from -----BEGIN CERTIFICATE-----.",
    permanent=True,
)


class Proxies:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._pods = cluster[kinds.PODS].index(
            lambda pod: (pod.namespace, pod.labels[labels.EGRESS]) if labels.EGRESS in pod.labels else None
        )

    def address_of(self, app: App) -> str | None:
        service = self._cluster[kinds.SERVICES].get(app.namespace, proxy.name_of(app))
        return service.body["spec"].get("clusterIP") if service else None

    async def ensure_address(self, app: App) -> None:
        """Make the Service. No sandbox may start before that, since its address is in their variables."""
        await self._cluster.ensure(kinds.SERVICES, manifests.service(app))

    async def ensure(
        self, app: App, network: Network, placement: Placement, replicas: int, sandbox_ns: str, owners: list[Manifest]
    ) -> Finding:
        cluster, settings = self._cluster, self._settings
        # Before any Pod, which would otherwise lend its credentials to the whole cluster.
        await cluster.ensure(kinds.POLICIES, manifests.policy(app, network, sandbox_ns, settings))
        await cluster.ensure(kinds.SERVICES, manifests.control_service(app))
        await cluster.ensure(kinds.BUDGETS, manifests.budget(app))
        more_cas = authority.certificates_in(network.ca_bundle)
        ca_secret = await authority.ensure(cluster, app, sandbox_ns, owners, more_cas)
        wanted = manifests.deployment(app, network, placement, replicas, ca_secret, more_cas, settings)
        # Even with a bad bundle, so that a host which was taken off the list is closed.
        live = await cluster.ensure(kinds.DEPLOYMENTS, wanted)
        return _BAD_BUNDLE if network.ca_bundle and not more_cas else finding(live, self._pods[app.namespace, app.name])

    async def remove(self, app: App) -> None:
        """Delete the proxy, and its policy only once its Pods have gone.

        The CA and the Service's address stay, so that sandboxes which are awake can use the next hosts.
        """
        name = proxy.name_of(app)
        parts: list[tuple[kinds.Kind[Any], str]] = [(kinds.DEPLOYMENTS, name), (kinds.BUDGETS, name)]
        parts += [(kinds.SERVICES, proxy.control_name_of(app))]
        parts += [] if self._pods[app.namespace, app.name] else [(kinds.POLICIES, name)]
        for kind, each in parts:
            if part := self._cluster[kind].get(app.namespace, each):
                await self._cluster.delete(kind, part)


def finding(deployment: Deployment, pods: list[Pod]) -> Finding:
    is_seen = deployment.observed_generation == deployment.generation
    if is_seen and deployment.available and deployment.updated == deployment.replicas:
        return Fine("Available", "Sandboxes reach the listed hosts through the egress proxy.")
    obstacles = [
        each for pod in pods if not pod.deleted_at and (each := diagnose(pod, manifests.CONTAINER, None, now()))
    ]
    obstacles += [
        Obstacle("PodRefused", each.message)
        for each in deployment.conditions
        if each.type == "ReplicaFailure" and each.status == "True"
    ]
    starting = Obstacle("RollingOut", "Its Pods are starting.", alarming=False)
    cause = next((each for each in obstacles if each.alarming), starting)
    effect = (
        "The egress proxy still follows its earlier settings."
        if deployment.available
        else "The egress proxy is down, so sandboxes reach no host."
    )
    recheck = soonest(*(each.recheck for each in obstacles))
    return replace(cause, message=f"{effect} {cause.message}", permanent=cause.permanent and is_seen, recheck=recheck)
