"""Derive an AgentApp's conditions from what was observed."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from threadyard_operator.apps.runtime import CONTAINER
from threadyard_operator.control.conditions import Finding, Fine, Obstacle
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.objects import Deployment, Pod, Pvc
from threadyard_operator.control.queue import soonest

RUNTIME_AVAILABLE = "RuntimeAvailable"
POLICY_ENFORCED = "NetworkPolicyEnforced"
WARM_POOL_HEALTHY = "WarmPoolHealthy"


def runtime_finding(deployment: Deployment, pods: Iterable[Pod], database: Pvc | None, now: datetime) -> Finding:
    if (wanted := deployment.body["spec"]["replicas"]) == 0:
        return Obstacle("ScaledToZero", "spec.replicas is 0.", alarming=False)
    counts = {deployment.replicas, deployment.updated, deployment.available}
    if deployment.observed_generation == deployment.generation and counts == {wanted}:
        return Fine("Available", "The runtime is serving.")
    for condition in deployment.conditions:
        if condition.type == "ReplicaFailure" and condition.status == "True":
            return Obstacle("PodRefused", condition.message)
    obstacles = [obstacle for pod in pods if (obstacle := diagnose(pod, CONTAINER, database, now))]
    # Not ready is looked at often: nothing reports a token Secret that was collected just after it was found.
    recheck = soonest(5, *(obstacle.recheck for obstacle in obstacles))
    rolling = Obstacle("RollingOut", "The runtime is starting.", alarming=False, recheck=recheck)
    return next((obstacle for obstacle in obstacles if obstacle.alarming), rolling)


def ready(findings: Mapping[str, Finding], needed: Iterable[str]) -> Finding:
    """The worst of the conditions that the app cannot serve without."""
    obstacles = [finding for type_ in needed if isinstance(finding := findings[type_], Obstacle)]
    obstacles.sort(key=lambda obstacle: not obstacle.alarming)
    return obstacles[0] if obstacles else Fine("Ready", "The app is serving, and can start sandboxes.")
