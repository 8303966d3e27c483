"""A whole controller over the API stand-in, with any number of sleeping threads."""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import timedelta

from tests.cluster.waiting import eventually
from tests.operator.objects import settings
from tests.operator.standin import ApiStandIn
from threadyard.specs.units import format_time
from threadyard_operator.control import labels
from threadyard_operator.control.cache import Cache
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import APPS, NAMESPACES, PODS, PVCS, THREADS
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.controller import Controller

_CONTAINER = {"name": "sandbox", "ready": True, "containerID": "containerd://1"}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [_CONTAINER]}


def sleeper(n):
    """A sleeping thread and its PVC, with the fields that a real cluster's have, each parsed from JSON by itself."""
    name, claim, uid = f"sleeper-{n:036}", f"warm-{n:012}", f"16a8a88b-be3b-46e9-98b5-{n:012}"
    time = format_time(now() - timedelta(hours=1))
    managed = [{"manager": "threadyard", "operation": "Update", "time": time, "fieldsV1": {"f:spec": {".": {}}}}]
    shared = {"namespace": "ns", "creationTimestamp": time, "resourceVersion": "0", "managedFields": managed}
    ready = {"type": "Ready", "status": "False", "reason": "Suspended", "observedGeneration": 2}
    ready |= {"message": "The sandbox sleeps. Moving activeUntil forward wakes it.", "lastTransitionTime": time}
    used = {"threadyard.dev/busy-until": time, "threadyard.dev/opened-at": format_time(now())}
    thread = THREADS.manifest(
        shared | {"name": name, "uid": uid, "generation": 2, "annotations": used},
        spec={"threadId": name, "activeUntil": time},
        status={"phase": "Suspended", "claimName": claim, "suspendedAt": time}
        | {"observedGeneration": 2, "conditions": [ready]},
    )
    annotations = {
        "pv.kubernetes.io/bind-completed": "yes",
        "pv.kubernetes.io/bound-by-controller": "yes",
        "volume.beta.kubernetes.io/storage-provisioner": "ebs.csi.aws.com",
        "volume.kubernetes.io/storage-provisioner": "ebs.csi.aws.com",
        "volume.kubernetes.io/selected-node": f"ip-10-0-0-{n % 200}.ec2.internal",
        labels.DIGEST: "13680e2ef7139d11",
        labels.TAKEN_BY: uid,
        labels.THREAD_ID_DIGEST: digest(name),
    }
    marks = {"labels": labels.OURS | {labels.SET: claim, labels.THREAD: name}, "annotations": annotations}
    pvc = PVCS.manifest(
        shared | marks | {"name": claim, "uid": f"4a5cac63-c3f6-456e-bab6-{n:012}"},
        spec={"accessModes": ["ReadWriteOnce"], "storageClassName": "standard", "volumeName": f"pvc-{n}"},
        status={"phase": "Bound", "capacity": {"storage": "2Gi"}},
    )
    return json.loads(json.dumps(thread)), json.loads(json.dumps(pvc))


class StandInWithPods(ApiStandIn):
    """It also takes a status, and a Pod is ready as soon as it is made."""

    def _answer(self, method, path, body, content_type):
        if method == "POST" and path == PODS.path("ns"):
            body = body | {"status": READY}
        return super()._answer(method, path.removesuffix("/status"), body, content_type)


class Yard:
    """An app with a pool of one, in the namespace `ns`."""

    def __init__(self):
        self.api, self.metrics = StandInWithPods(), Metrics()
        self.cluster = Cluster(self.api, Cache())
        marks = {"labels": {labels.SANDBOXES: "offered"}, "annotations": {labels.APP: "apps/a"}}
        self.write(NAMESPACES, "", "ns", marks)
        spec = {"image": "i", "replicas": 0, "sandbox": {"namespace": "ns", "warm": 1}}
        self.write(APPS, "apps", "a", {"generation": 1}, spec=spec)

    def write(self, kind, namespace, name, metadata=None, **fields):
        """Change an object as another client would, and deliver the event."""
        change = kind.manifest({"name": name, "namespace": namespace} | (metadata or {}), **fields)
        return self.cluster.observe(kind, self.api.store(kind.path(namespace, name), change))

    def add_sleepers(self, count, stored=1):
        """The first `stored` are in the stand-in too, and so can be written to."""
        for n in range(count):
            for kind, raw in zip((THREADS, PVCS), sleeper(n), strict=True):
                if n < stored:
                    self.api.objects[kind.path("ns", raw["metadata"]["name"])] = raw
                self.cluster.observe(kind, raw)

    def count(self, name, **labelled):
        return self.metrics.registry.get_sample_value(f"threadyard_operator_{name}", labelled) or 0

    async def until_idle(self):
        await eventually(lambda: self.count("queue_depth") == 0 and not self._queue._running, timeout=300)

    @asynccontextmanager
    async def running(self):
        controller = Controller(self.cluster, settings(network={"requireEnforcement": False}), self.metrics)
        self._queue = controller.queue
        working = asyncio.create_task(self._queue.run())
        try:
            yield
        finally:
            working.cancel()
            await asyncio.wait([working])
