from datetime import UTC, datetime

import pytest

from tests.operator.objects import make, settings
from tests.operator.standin import ApiStandIn
from threadyard.specs.sandboxthread import MADE_ROOM_AT
from threadyard_operator.control import labels
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PODS, PVCS, THREADS
from threadyard_operator.sandboxes.room import Room, share, shortages
from threadyard_operator.sandboxes.sets import Sets

PAST = "2020-01-01T00:00:00Z"
WAITING = {"type": "Ready", "status": "False", "reason": "QuotaExceeded", "message": ""}
WAITING |= {"lastTransitionTime": PAST, "observedGeneration": 1}


def refusal(requested, limited):
    return f'pods "a" is forbidden: exceeded quota: ours, requested: {requested}, used: {limited}, limited: {limited}'


def container(cpu, **more):
    return {"name": "c", "resources": {"limits": {"cpu": cpu}}, **more}


class Namespace:
    def __init__(self):
        self.cluster = Cluster(ApiStandIn(), Cache())
        self.room = Room(self.cluster, Sets(self.cluster, settings()))
        self.version = 0

    def thread(self, name, *, cpu=None, until=None, marks=None):
        """With `cpu` it has a Pod, and otherwise it waits for one."""
        self.version += 1
        own = {"labels": {labels.SET: name, labels.THREAD: name}}
        own["annotations"] = {labels.THREAD_ID_DIGEST: digest(name)}
        self.cluster[PVCS].put(make(PVCS, name, metadata=own))
        if cpu:
            self.cluster[PODS].put(make(PODS, name, spec={"containers": [container(cpu)]}))
        fields = {"spec": {"threadId": name, "activeUntil": until}, "status": {"conditions": [] if cpu else [WAITING]}}
        thread = make(THREADS, name, self.version, metadata={"annotations": marks or {}}, **fields)
        self.cluster[THREADS].put(thread)
        return thread


@pytest.mark.parametrize(
    "message",
    [
        refusal("persistentvolumeclaims=1", "persistentvolumeclaims=2"),
        refusal("pods=1,requests.storage=1Gi", "pods=2,requests.storage=2Gi"),
        refusal("pods=1", "pods=0"),
        refusal("limits.memory=2Gi", "limits.memory=1Gi"),
        refusal("pods", "pods=x"),
        "exceeded quota",
    ],
)
def test_no_sleep_is_asked_for_where_none_would_help(message):
    assert shortages(message) == []


def test_a_pods_share_counts_its_sidecars_its_largest_init_container_and_its_overhead():
    spec = {"containers": [container("500m")], "overhead": {"cpu": "250m"}}
    for init, expected in (([container("1", restartPolicy="Always")], 1.75), ([container("2"), container("1")], 2.25)):
        assert share(make(PODS, spec=spec | {"initContainers": init}), "limits.cpu") == expected


def test_room_is_asked_for_until_enough_pods_are_on_their_way_out():
    ns, message = Namespace(), refusal("limits.cpu=2", "limits.cpu=3")
    for name in "abc":
        ns.thread(name, cpu="1")
    large, asked = ns.thread("large"), []
    for name in "abc":
        asked.append(ns.room.is_needed_by(large, message))
        ns.thread(name, cpu="1", until=PAST)
    assert asked == [True, True, False]


def test_a_warm_pod_is_room_already():
    ns = Namespace()
    ns.thread("a", cpu="1")
    ns.cluster[PVCS].put(make(PVCS, "warm", metadata={"labels": {labels.SET: "warm", labels.WARM: "true"}}))
    ns.cluster[PODS].put(make(PODS, "warm"))
    assert not ns.room.is_needed_by(ns.thread("waiter"), refusal("pods=1", "pods=2"))


def test_of_two_that_wait_the_one_that_made_room_is_not_asked_again():
    ns, message = Namespace(), refusal("pods=1", "pods=2")
    ns.thread("a", cpu="1")
    ns.thread("b", cpu="1", until=PAST)
    waiters = [ns.thread("x"), ns.thread("y", marks={MADE_ROOM_AT: datetime.now(UTC).isoformat()})]
    assert [ns.room.is_needed_by(each, message) for each in waiters] == [True, False]
