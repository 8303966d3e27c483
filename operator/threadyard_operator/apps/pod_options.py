"""Lay an author's probes, security context, volumes and affinity over the runtime's Pod.

What is omitted adds no key, since any change to the Pod would restart every app at an upgrade of the operator.
"""

from threadyard.specs.affinity import Affinity, PodAffinityTerm
from threadyard.specs.runtime import Runtime, SecurityContext
from threadyard.specs.selectors import LabelRequirement
from threadyard_operator.control import labels
from threadyard_operator.control.objects import Manifest
from threadyard_operator.control.pod_specs import spread, stated

_CONTAINERS_OWN = ("readOnlyRootFilesystem", "allowPrivilegeEscalation", "capabilities", "privileged")


def with_options(template: Manifest, runtime: Runtime, selector: dict[str, str]) -> Manifest:
    """The runtime's Pod template with the author's settings. `selector`: the labels of its Pods."""
    pod, container = dict(template["spec"]), dict(template["spec"]["containers"][0])
    for name, probe in (
        ("startupProbe", runtime.startup_probe),
        ("readinessProbe", runtime.readiness_probe),
        ("livenessProbe", runtime.liveness_probe),
    ):
        container[name] = container[name] | stated(probe)
    for key, value in _security(runtime.security_context or SecurityContext()).items():
        holder = container if key in _CONTAINERS_OWN else pod
        holder["securityContext"] = holder["securityContext"] | {key: value}
    pod["volumes"] = [*pod["volumes"], *map(stated, runtime.volumes)]
    container["volumeMounts"] = [*container["volumeMounts"], *map(stated, runtime.volume_mounts)]
    if runtime.affinity:
        pod["affinity"] = stated(_sparing_checks(runtime.affinity))
    if runtime.topology_spread_constraints is not None:
        pod["topologySpreadConstraints"] = [spread(each, selector) for each in runtime.topology_spread_constraints]
    return template | {"spec": pod | {"containers": [container]}}


def _security(context: SecurityContext) -> Manifest:
    implied: Manifest = {}
    if context.run_as_user is not None:
        # The database's files may be another user's, and only a walk makes them writable by the group.
        implied |= {"runAsNonRoot": context.run_as_user != 0, "fsGroupChangePolicy": "Always"}
    if context.run_as_group is not None:
        implied["fsGroup"] = context.run_as_group
    capabilities = {"capabilities": stated(context.capabilities) | {"drop": ["ALL"]}}
    return implied | stated(context) | capabilities


def _sparing_checks(affinity: Affinity) -> Affinity:
    """Keep the runtime from repelling its own check, which has the author's labels.

    With a replica on every node the check would find no place, and hold back every change.
    """
    if not (apart := affinity.pod_anti_affinity):
        return affinity
    spared = apart.model_copy(update={"required": tuple(map(_but_for_checks, apart.required))})
    return affinity.model_copy(update={"pod_anti_affinity": spared})


def _but_for_checks(term: PodAffinityTerm) -> PodAffinityTerm:
    selector = term.label_selector
    if labels.APP in selector.match_labels:
        return term
    expressions = (*selector.match_expressions, LabelRequirement(key=labels.CHECK, operator="DoesNotExist"))
    return term.model_copy(update={"label_selector": selector.model_copy(update={"match_expressions": expressions})})
