"""Check a spec against the administrator's caps, which keep an author from borrowing the operator's power."""

from collections.abc import Iterable, Iterator

from threadyard.specs.pod import Placement
from threadyard.specs.sandbox import Quota, SandboxTemplate
from threadyard.specs.units import parse_quantity
from threadyard_operator.control.conditions import Obstacle
from threadyard_operator.control.settings import Caps, Settings
from threadyard_operator.network.policies import may_reach


def placement_violations(field: str, placement: Placement, caps: Caps) -> Iterator[str]:
    asked = (
        ("nodeSelector", list(placement.node_selector), "nodeSelectorKeys", caps.node_selector_keys),
        # A toleration with no key tolerates every taint.
        ("tolerations", [each.key or "*" for each in placement.tolerations], "tolerationKeys", caps.toleration_keys),
        ("priorityClassName", [placement.priority_class_name], "priorityClasses", caps.priority_classes),
        ("runtimeClassName", [placement.runtime_class_name], "runtimeClasses", caps.runtime_classes),
    )
    for name, values, cap, allowed in asked:
        for value in values:
            if value is not None and value not in allowed and "*" not in allowed:
                yield f"{field}.{name}: {value} is not in caps.{cap}"


def template_violations(template: SandboxTemplate, settings: Settings) -> Iterator[str]:
    yield from placement_violations("spec.sandbox", template, settings.caps)
    if not template.security.is_restricted and not settings.caps.root:
        yield "spec.sandbox.security: root, capabilities and privilege escalation need caps.root"
    for cidr in template.network.allowlist:
        if not may_reach(cidr, settings):
            yield f"spec.sandbox.network.allowlist: {cidr} has private addresses that are not in caps.privateRanges"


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
