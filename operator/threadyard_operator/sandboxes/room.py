"""Work out whether a sandbox that waits for the quota needs another to be put to sleep.

The operator only says so. The runtime knows which sandboxes are idle, and chooses one.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from threadyard.specs.sandboxthread import MADE_ROOM_AT, SandboxThreadSpec
from threadyard.specs.units import parse_quantity
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.kinds import PODS, PVCS, THREADS
from threadyard_operator.control.objects import ContainerSpec, Pod, Thread
from threadyard_operator.sandboxes.pool import waits_for_quota
from threadyard_operator.sandboxes.sets import Sets

_REFUSAL = re.compile(r"exceeded quota: \S+ requested: (\S+), used: \S+ limited: (\S+)")
_PODS = ("pods", "count/pods")
_COMPUTE = re.compile(r"(?:(limits|requests)\.)?(cpu|memory)")


class Shortage(NamedTuple):
    resource: str
    requested: Decimal
    limit: Decimal


def shortages(refusal: str) -> list[Shortage]:
    """What a quota's refusal says is short. Nothing, unless the sleep of other sandboxes could make up for it all."""
    if not (match := _REFUSAL.search(refusal)):
        return []
    try:
        requested, limits = (dict(pair.split("=") for pair in pairs.split(",")) for pairs in match.groups())
        found = [Shortage(name, parse_quantity(requested[name]), parse_quantity(limits[name])) for name in limits]
    except (KeyError, ValueError):
        return []
    helps = all(
        (each.resource in _PODS or _COMPUTE.fullmatch(each.resource)) and each.requested <= each.limit for each in found
    )
    return found if helps else []


def share(pod: Pod, resource: str) -> Decimal:
    """How much of a quota's resource a Pod takes, as Kubernetes adds it up."""
    if not (match := _COMPUTE.fullmatch(resource)):
        return Decimal(1)

    def amount(container: ContainerSpec) -> Decimal:
        return _quantity((container.limits if match[1] == "limits" else container.requests).get(match[2]))

    sidecars = peak = Decimal(0)
    for container in pod.init_container_specs:
        peak = max(peak, sidecars + amount(container))
        sidecars += amount(container) if container.restart_policy == "Always" else 0
    return max(peak, sidecars + sum(map(amount, pod.container_specs))) + _quantity(pod.overhead.get(match[2]))


def _quantity(text: str | None) -> Decimal:
    try:
        return parse_quantity(text or "0")
    except ValueError:
        return Decimal(0)


def is_short(short: Iterable[Shortage], staying: list[Pod], places: int) -> bool:
    """Whether so many new Pods do not fit beside those that stay."""
    return any(
        sum(share(pod, each.resource) for pod in staying) + places * each.requested > each.limit for each in short
    )


class Room:
    """It counts Pods itself, since a quota's status still counts those that have just been told to stop."""

    def __init__(self, cluster: Cluster, sets: Sets) -> None:
        self._cluster, self._sets = cluster, sets
        self._pods = cluster[PODS].index(lambda pod: pod.namespace)
        self._waiters = cluster[THREADS].index(lambda thread: thread.namespace if waits_for_quota(thread) else None)

    def is_needed_by(self, thread: Thread, refusal: str) -> bool:
        if not (short := shortages(refusal)):
            return False
        staying = [pod for pod in self._pods[thread.namespace] if self._stays(pod)]
        others = (each for each in self._waiters[thread.namespace] if each.uid != thread.uid)
        ahead = sum(_rank(each) < _rank(thread) and self._waits_for_pod(each) for each in others)
        return is_short(short, staying, ahead + 1)

    def _stays(self, pod: Pod) -> bool:
        """A warm Pod does not, since the pool empties itself for a thread that waits."""
        if pod.deleted_at or pod.phase in ("Failed", "Succeeded"):
            return False
        if (pvc := self._cluster[PVCS].get(pod.namespace, pod.name)) is None:
            return True
        return _is_active(self._cluster[THREADS].get(pod.namespace, pvc.thread or ""))

    def _waits_for_pod(self, thread: Thread) -> bool:
        pvc = self._sets.workspace(thread)
        return pvc is not None and self._sets.pod(pvc) is None and _is_active(thread)


def _is_active(thread: Thread | None) -> bool:
    if thread is None or not isinstance(spec := thread.spec, SandboxThreadSpec):
        return False
    return spec.active_until is None or now() < spec.active_until


def _rank(thread: Thread) -> tuple[float, str]:
    """Room is counted first for those who have just made it, so that nobody makes it twice."""
    made = thread.annotated_time(MADE_ROOM_AT)
    return -made.timestamp() if made else 0, thread.name
