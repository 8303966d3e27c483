"""Check a spec against the administrator's caps, which keep an author from borrowing the operator's power."""

from collections.abc import Iterable, Iterator

from threadyard.specs.affinity import TOPOLOGY_KEYS, Affinity, PodAffinity
from threadyard.specs.pod import Placement
from threadyard.specs.runtime import DisruptionBudget, Runtime, SecurityContext
from threadyard.specs.sandbox import Quota, SandboxTemplate
from threadyard.specs.units import parse_quantity
from threadyard_operator.control.conditions import Obstacle
from threadyard_operator.control.settings import Caps, Settings, is_listed
from threadyard_operator.network.policies import may_reach

_APPARMOR = "container.apparmor.security.beta.kubernetes.io/"


def unlisted(field: str, values: Iterable[str | None], cap: str, allowed: tuple[str, ...]) -> Iterator[str]:
    """A violation for each value that a cap's list lacks."""
    for value in dict.fromkeys(values):
        if value is not None and not is_listed(value, allowed):
            yield f"{field}: {value} is not in caps.{cap}"


def placement_violations(field: str, placement: Placement, caps: Caps) -> Iterator[str]:
    asked = (
        ("nodeSelector", list(placement.node_selector), "nodeSelectorKeys", caps.node_selector_keys),
        # A toleration with no key tolerates every taint.
        ("tolerations", [each.key or "*" for each in placement.tolerations], "tolerationKeys", caps.toleration_keys),
        ("priorityClassName", [placement.priority_class_name], "priorityClasses", caps.priority_classes),
        ("runtimeClassName", [placement.runtime_class_name], "runtimeClasses", caps.runtime_classes),
    )
    for name, values, cap, allowed in asked:
        yield from unlisted(f"{field}.{name}", values, cap, allowed)


def runtime_violations(runtime: Runtime, caps: Caps) -> Iterator[str]:
    yield from placement_violations("spec.runtime", runtime, caps)
    for name, keys in _node_labels(runtime).items():
        yield from unlisted(f"spec.runtime.{name}", keys, "nodeSelectorKeys", caps.node_selector_keys)
    drivers = [volume.csi.driver for volume in runtime.volumes if volume.csi]
    yield from unlisted("spec.runtime.volumes", drivers, "csiDrivers", caps.csi_drivers)
    if not caps.block_drains:
        for name in _drain_blocks(runtime.disruption_budget or DisruptionBudget()):
            yield f"spec.runtime.disruptionBudget.{name} can block a node's drain, and needs caps.blockDrains"
    if caps.root:
        return
    for name in _privileges(runtime.security_context or SecurityContext()):
        yield f"spec.runtime.securityContext.{name} needs caps.root"
    if any(key.startswith(_APPARMOR) for key in runtime.annotations):
        yield "spec.runtime.annotations: an AppArmor profile needs caps.root"


def _node_labels(runtime: Runtime) -> dict[str, list[str]]:
    """The node labels by which each field chooses nodes. A topology key does too: a node must have that label."""
    affinity = runtime.affinity or Affinity()
    topologies = {
        "affinity.podAffinity": (affinity.pod_affinity or PodAffinity()).topology_keys,
        "affinity.podAntiAffinity": (affinity.pod_anti_affinity or PodAffinity()).topology_keys,
        "topologySpreadConstraints": [each.topology_key for each in runtime.topology_spread_constraints or ()],
    }
    return {"affinity.nodeAffinity": affinity.node_affinity.keys if affinity.node_affinity else []} | {
        name: [key for key in keys if key not in TOPOLOGY_KEYS] for name, keys in topologies.items()
    }


def _drain_blocks(budget: DisruptionBudget) -> list[str]:
    """Only what blocks at any number of replicas, so that an autoscaler never takes an app past the caps."""
    asked = {
        "maxUnavailable: 0": budget.max_unavailable in (0, "0%"),
        "minAvailable: 100%": budget.min_available == "100%",
        # An app that crashes would never let its Pods go.
        "unhealthyPodEvictionPolicy: IfHealthyBudget": budget.unhealthy_pod_eviction_policy == "IfHealthyBudget",
    }
    return [name for name, is_asked in asked.items() if is_asked and budget.enabled]


def _privileges(context: SecurityContext) -> list[str]:
    asked = {
        "runAsUser: 0": context.run_as_user == 0,
        "runAsNonRoot: false": context.run_as_non_root is False,
        "allowPrivilegeEscalation: true": context.allow_privilege_escalation,
        "capabilities.add": context.capabilities and context.capabilities.add,
        # A profile on the node may allow anything.
        "seccompProfile: Localhost": context.seccomp_profile and context.seccomp_profile.type == "Localhost",
        "appArmorProfile: Localhost": context.app_armor_profile and context.app_armor_profile.type == "Localhost",
    }
    return [name for name, is_asked in asked.items() if is_asked]


def template_violations(template: SandboxTemplate, settings: Settings) -> Iterator[str]:
    yield from placement_violations("spec.sandbox", template, settings.caps)
    if not template.security.is_restricted and not settings.caps.root:
        yield "spec.sandbox.security: root, capabilities and privilege escalation need caps.root"
    for cidr in template.network.allowlist:
        if not may_reach(cidr, settings):
            yield f"spec.sandbox.network.allowlist: {cidr} has private addresses that are not in caps.privateRanges"
    named = [each.namespace for each in template.network.services]
    yield from unlisted("spec.sandbox.network.services", named, "serviceNamespaces", settings.caps.service_namespaces)


def quota_violations(quota: Quota, caps: Caps) -> Iterator[str]:
    most = caps.quota.wire()
    for name, amount in quota.wire().items():
        if name in most and parse_quantity(str(amount)) > parse_quantity(str(most[name])):
            yield f"spec.sandbox.quota.{name}: {amount} is above caps.quota.{name}, {most[name]}"


def refusal(violations: Iterable[str]) -> Obstacle | None:
    if not (found := list(violations)):
        return None
    message = f"{'; '.join(found)}. Ask for less, or have an administrator change the operator's chart values."
    return Obstacle("ExceedsCaps", message, permanent=True)
