"""Record an app's deletion policy on the objects that outlive it: its sandbox namespace and its database.

There is no finalizer, so the AgentApp itself may be gone by the time that the policy is needed.
"""

from threadyard.specs.agentapp import AgentAppSpec
from threadyard.specs.status import GROUP
from threadyard.specs.units import Retention, format_retention, parse_retention
from threadyard_operator.control import labels
from threadyard_operator.control.kinds import APPS
from threadyard_operator.control.objects import App, Resource

APP_CRD = f"{APPS.plural}.{GROUP}"


def annotations(app: str, spec: AgentAppSpec, resource: Resource | None, crd: Resource | None) -> dict[str, str]:
    """The annotations that record the policy and the retention. `app` is `<namespace>/<name>`."""
    stamp = _stamp(app, resource, crd) if resource else None
    return _policy_of(spec) | {labels.RECORDED_FOR: stamp or f"{app} "}


def _policy_of(spec: AgentAppSpec) -> dict[str, str]:
    return {labels.DELETION_POLICY: spec.deletion_policy, labels.RETENTION: format_retention(spec.sandbox.retention)}


def unrecorded_changes(resource: Resource, last: App | None) -> dict[str, str]:
    """The annotations that a deleted app's last spec would have changed. It never adds a deletion."""
    if last is None:
        return {}
    keep = {labels.DELETION_POLICY: "Retain", labels.RETENTION: "forever"}
    policy = _policy_of(last.spec) if isinstance(last.spec, AgentAppSpec) else keep
    return {key: value for key, value in policy.items() if value not in ("Delete", resource.annotations.get(key))}


def _stamp(app: str, resource: Resource, crd: Resource | None) -> str | None:
    return f"{app} {crd.uid}/{resource.uid}" if crd and not crd.deleted_at else None


def is_recorded_for(app: str, resource: Resource) -> bool:
    """Whether the policy on an object is this app's. It is not once a namespace has been offered to another."""
    return resource.annotations.get(labels.RECORDED_FOR, "").startswith(f"{app} ")


def only_app_was_deleted(app: str, resource: Resource, crd: Resource | None) -> bool:
    """Whether an app that is gone was itself deleted, and not lost with its CRD or in a restore.

    Deleting the CRD takes every AgentApp with it, and a restore brings volumes back before apps. Both change a UID.
    """
    return (stamp := _stamp(app, resource, crd)) is not None and resource.annotations.get(labels.RECORDED_FOR) == stamp


def asks_for_deletion(app: str, resource: Resource, crd: Resource | None) -> bool:
    return resource.annotations.get(labels.DELETION_POLICY) == "Delete" and only_app_was_deleted(app, resource, crd)


def recorded_retention(resource: Resource) -> Retention | None:
    try:
        return parse_retention(resource.annotations[labels.RETENTION])
    except KeyError:
        return None
    except ValueError:
        return "forever"
