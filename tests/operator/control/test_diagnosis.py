"""States that the test node cannot be put in. The cluster tests cover the rest."""

from datetime import timedelta

import pytest

from tests.operator.objects import T0, make
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.kinds import PODS, PVCS
from threadyard_operator.sandboxes.pool import stuck_for


def pulling(message):
    container = {"name": "c", "image": "i:1", "state": {"waiting": {"reason": "ImagePullBackOff", "message": message}}}
    return make(PODS, spec={"nodeName": "n"}, status={"containerStatuses": [container]})


@pytest.mark.parametrize(
    ("message", "permanent"),
    [
        ("failed to resolve reference: i:1: not found", True),
        ("pull access denied, repository does not exist or may require authorization", True),
        ("429 Too Many Requests - Server message: toomanyrequests", False),
        ("pull QPS exceeded", False),
        ("net/http: TLS handshake timeout", False),
        ("unexpected status: 503 Service Unavailable", False),
    ],
)
def test_a_busy_registry_is_waited_for_and_a_missing_image_is_not(message, permanent):
    obstacle = diagnose(pulling(message), "c", None, T0)
    assert obstacle.permanent == permanent
    assert "i:1" in obstacle.message


def test_a_pod_that_its_node_never_stops_names_the_node_and_the_remedy():
    pod = make(PODS, metadata={"deletionTimestamp": T0}, spec={"nodeName": "worker-3"})
    assert diagnose(pod, "c", None, T0).reason == "PodTerminating"
    stuck = diagnose(pod, "c", None, T0 + timedelta(minutes=1))
    assert stuck.reason == "NodeUnresponsive"
    assert "worker-3" in stuck.message
    assert "out-of-service" in stuck.message


def test_a_pod_that_its_node_never_starts_is_reported_and_its_warm_set_is_counted_as_stuck():
    pod, pvc, later = make(PODS, spec={"nodeName": "worker-3"}), make(PVCS), T0 + timedelta(minutes=2)
    assert (diagnose(pod, "c", pvc, T0).alarming, stuck_for(pvc, pod, T0)) == (False, 0)
    assert (diagnose(pod, "c", pvc, later).reason, stuck_for(pvc, pod, later)) == ("SlowToStart", 120)
