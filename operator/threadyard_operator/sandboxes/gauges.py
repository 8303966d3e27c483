"""Gauges that are read from the cache's indexes when Prometheus asks, so they cannot drift from it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from threadyard.specs.sandboxthread import Phase
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.conditions import READY
from threadyard_operator.control.kinds import APPS, PODS, PVCS, THREADS


class CacheGauges(Collector):
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._threads = cluster[THREADS].index(lambda thread: (thread.namespace, thread.phase or Phase.PENDING))
        self._warm = cluster[PVCS].index(lambda pvc: True if pvc.is_warm and not pvc.deleted_at else None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        phases = {(namespace, str(phase)): count for (namespace, phase), count in self._threads.counts().items()}
        yield _gauge("threadyard_sandboxes", "SandboxThreads, by phase.", "phase", phases)
        pods = ((pvc.namespace, self._cluster[PODS].get(pvc.namespace, pvc.name)) for pvc in self._warm[True])
        states = Counter((namespace, "ready" if pod and pod.is_ready else "starting") for namespace, pod in pods)
        yield _gauge("threadyard_warm_sandboxes", "Sets in the warm pool: ready or starting.", "state", states)
        apps = GaugeMetricFamily("threadyard_app_ready", "1 if the AgentApp is Ready.", labels=["app_namespace", "app"])
        for app in self._cluster[APPS].all():
            # One that is scaled to zero does not serve, and is meant not to.
            if (ready := app.status.condition(READY)) and ready.reason != "ScaledToZero":
                apps.add_metric([app.namespace, app.name], ready.status == "True")
        yield apps


def _gauge(name: str, about: str, label: str, counts: Mapping[tuple[str, str], int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, about, labels=["sandbox_namespace", label])
    for values, count in counts.items():
        gauge.add_metric(values, count)
    return gauge
