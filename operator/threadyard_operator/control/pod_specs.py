"""Build the parts of Pod, PVC and budget specs that runtimes, sandboxes, proxies and the canary share."""

from threadyard.specs.affinity import SpreadConstraint
from threadyard.specs.base import Spec
from threadyard.specs.pod import Placement, Volume
from threadyard.specs.runtime import DisruptionBudget
from threadyard.specs.sandbox import Security
from threadyard_operator.control.objects import Manifest
from threadyard_operator.control.settings import Settings


def stated(model: Spec | None) -> Manifest:
    """A model as the API server stores it, with no empty list or map that it would drop."""
    return model.model_dump(mode="json", exclude_defaults=True) if model else {}


def spread(constraint: SpreadConstraint, selector: dict[str, str]) -> Manifest:
    own = {"labelSelector": {"matchLabels": selector}, "matchLabelKeys": ["pod-template-hash"]}
    return ({} if constraint.label_selector else own) | stated(constraint)


def budget_spec(budget: DisruptionBudget, selector: dict[str, str]) -> Manifest:
    """By default it lets one Pod go at a time, so a single replica never blocks a node's drain."""
    limit = budget.model_dump(include={"min_available", "max_unavailable"}, exclude_none=True) or {"maxUnavailable": 1}
    return limit | {
        "unhealthyPodEvictionPolicy": budget.unhealthy_pod_eviction_policy,
        "selector": {"matchLabels": selector},
    }


def pvc_spec(volume: Volume) -> Manifest:
    storage_class = {"storageClassName": volume.storage_class_name} if volume.storage_class_name else {}
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": volume.size}}, **storage_class}


def placed(placement: Placement, container: Manifest) -> Manifest:
    """The part of a Pod's spec that says where and how its one container starts."""
    fields = placement.model_dump(mode="json", include=set(Placement.model_fields), exclude_defaults=True)
    pull_policy = {"imagePullPolicy": fields.pop("imagePullPolicy")} if placement.image_pull_policy else {}
    return fields | {"containers": [container | pull_policy], "enableServiceLinks": False}


def pod_security(security: Security) -> Manifest:
    return {
        "runAsUser": security.run_as_user,
        "runAsGroup": security.run_as_group,
        "runAsNonRoot": security.run_as_user != 0,
        # A block volume starts root-owned. Walking a full one at each wake would take minutes.
        "fsGroup": security.run_as_group,
        "fsGroupChangePolicy": "OnRootMismatch",
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def with_cluster_ids(pod: Manifest, settings: Settings) -> Manifest:
    """A Pod or Pod template, less the default UID and GID if the cluster assigns its own. An author's choice stays."""
    if not settings.cluster_assigns_ids:
        return pod
    defaults = pod_security(Security())
    ids = [(key, defaults[key]) for key in ("runAsUser", "runAsGroup", "fsGroup")]
    context = dict(item for item in pod["spec"]["securityContext"].items() if item not in ids)
    return pod | {"spec": pod["spec"] | {"securityContext": context}}


def container_security(security: Security) -> Manifest:
    return {
        "readOnlyRootFilesystem": security.read_only_root_filesystem,
        "allowPrivilegeEscalation": security.allow_privilege_escalation,
        **({"capabilities": {"drop": ["ALL"]}} if security.drop_all_capabilities else {}),
    }
