"""Keep the NetworkPolicy and the PodDisruptionBudget that guard an app's runtime as its spec asks."""

from math import ceil

from threadyard.specs.agentapp import AgentAppSpec
from threadyard.specs.runtime import DisruptionBudget, NetworkPolicy
from threadyard_operator.apps import runtime
from threadyard_operator.control import labels
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import BUDGETS, POLICIES, Kind
from threadyard_operator.control.objects import App, Child, Manifest
from threadyard_operator.control.pod_specs import budget_spec, stated
from threadyard_operator.control.settings import Caps
from threadyard_operator.network.policies import policy_spec, tcp


async def ensure_guards(cluster: Cluster, app: App, spec: AgentAppSpec, caps: Caps) -> None:
    """Call this before the Deployment is written, so that no Pod starts without the policy that it should have."""
    policy, budget = spec.runtime.network_policy, allowed_budget(spec, caps)
    await _keep(cluster, app, POLICIES, f"{app.name}-runtime", _policy_spec(app, policy) if policy else None)
    await _keep(cluster, app, BUDGETS, app.name, budget_spec(budget, runtime.selector(app)) if budget.enabled else None)


def allowed_budget(spec: AgentAppSpec, caps: Caps) -> DisruptionBudget:
    """A minAvailable that spares none of today's replicas gives way to the default, unless the caps allow it."""
    budget = spec.runtime.disruption_budget or DisruptionBudget()
    if caps.block_drains or (least := budget.min_available) is None:
        return budget
    # Kubernetes rounds a percentage up.
    kept = least if isinstance(least, int) else ceil(int(least.removesuffix("%")) * spec.replicas / 100)
    return budget if kept < max(spec.replicas, 1) else budget.model_copy(update={"min_available": None})


async def _keep(cluster: Cluster, app: App, kind: Kind[Child], name: str, spec: Manifest | None) -> None:
    if spec:
        await cluster.ensure(kind, kind.manifest(runtime.metadata(app, name), spec=spec))
    elif (live := cluster[kind].get(app.namespace, name)) and live.labels.get(labels.APP) == app.name:
        await cluster.delete(kind, live)


def _policy_spec(app: App, policy: NetworkPolicy) -> Manifest:
    """The kubelet's probes need no rule: a policy never closes a Pod to its own node."""
    replicas = {"podSelector": {"matchLabels": runtime.selector(app)}}
    peers = {
        runtime.PORT: [replicas, *map(stated, policy.api_from)],
        runtime.METRICS_PORT: [*map(stated, policy.metrics_from)],
    }
    # A rule with no peers would admit everybody.
    ingress = [{"from": each, "ports": tcp(port)} for port, each in peers.items() if each]
    return policy_spec(runtime.selector(app), [], ingress) | {"policyTypes": ["Ingress"]}
