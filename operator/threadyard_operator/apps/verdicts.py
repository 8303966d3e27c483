"""Read a check's result from its Pod, and decide when the check is tried again."""

import re
from collections.abc import Sequence
from datetime import datetime

from pydantic import ValidationError

from threadyard.specs.agentapp import Check
from threadyard.specs.deployed import CheckReport
from threadyard_operator.apps.check_pods import TIME_LIMIT
from threadyard_operator.control.conditions import Obstacle, printable
from threadyard_operator.control.diagnosis import cannot_start, diagnose
from threadyard_operator.control.objects import Container, Pod
from threadyard_operator.sandboxes import setup_containers

CHECK_FAILED = "CheckFailed"
# Seconds. The wait doubles with each attempt.
_FIRST_WAIT, _LONGEST_WAIT = 5, 300
# How often a check that cannot be run is tried before it is skipped.
_TRIES = 3
_NO_ROOM = re.compile("Insufficient |Too many pods")
# In the scheduler's message when a running replica has a claim that only one Pod may have.
_CLAIM_IS_HELD = "ReadWriteOncePod"
# The Pod that is being checked for would meet these too.
_FAULTS = ("ImageNotFound", "ContainerNotCreated")


def verdict(
    pod: Pod,
    name: str,
    attempt: Check,
    now: datetime,
    time_limit: int = TIME_LIMIT,
    sourced_volumes: Sequence[str] = (),
) -> Check | None:
    """An attempt's result, or None while it may yet have one.

    Only our own container counts: an injected sidecar may never end.
    """
    container, obstacle = pod.container(name), diagnose(pod, name, None, now)
    if pod.deleted_at:
        return None
    if name == setup_containers.SETUP and (eviction := setup_containers.eviction(pod)):
        return failed(attempt, eviction)
    if pod.reason or pod.condition("DisruptionTarget"):
        return not_run(attempt, f"Its Pod was stopped: {pod.reason} {pod.message}".strip(" :"))
    if container and container.exit_code is not None:
        return _ended(container, attempt)
    if pod.phase == "Failed":
        return not_run(attempt, "Its Pod failed before the check began.")
    if obstacle and obstacle.reason in _FAULTS:
        return failed(attempt, obstacle)
    if obstacle and obstacle.reason == "Unschedulable" and _CLAIM_IS_HELD in obstacle.message:
        return _skipped(attempt, obstacle.message)
    if (now - pod.created_at).total_seconds() < time_limit:
        return None
    if container and container.id:
        return failed(attempt, Obstacle(CHECK_FAILED, f"The check was still running after {time_limit} s."))
    return _never_started(pod, obstacle, attempt, sourced_volumes)


def _never_started(pod: Pod, obstacle: Obstacle | None, attempt: Check, sourced_volumes: Sequence[str]) -> Check:
    if obstacle and obstacle.reason == "Unschedulable" and not _NO_ROOM.search(obstacle.message):
        return failed(attempt, obstacle)
    if sourced_volumes and (mounted := pod.condition("PodReadyToStartContainers")) and mounted.status == "False":
        return failed(attempt, _not_mounted(pod, sourced_volumes))
    return _skipped(attempt, obstacle.message if obstacle else "Its Pod did not start.")


def _not_mounted(pod: Pod, volumes: Sequence[str]) -> Obstacle:
    """The kubelet names a volume's missing source only in an Event, and waits. The runtime would wait as well."""
    message = (
        f"The check's Pod did not start. See that the Secret, ConfigMap or driver of each of these "
        f"volumes exists: {', '.join(volumes)}. The Events of the Pod {pod.name} say what it waited for."
    )
    return Obstacle("ContainerNotCreated", message)


def _skipped(attempt: Check, cause: str) -> Check:
    return attempt.model_copy(update={"result": "Skipped", "message": printable(cause)})


def _ended(container: Container, attempt: Check) -> Check:
    if container.exit_code == 0:
        return attempt.model_copy(update={"result": "Passed", "unset": _unset(container.exit_message)})
    if container.exit_reason == "StartError":
        return failed(attempt, cannot_start(container.image, container.exit_message))
    if container.name == setup_containers.SETUP and (obstacle := setup_containers.failure(container)):
        return failed(attempt, obstacle)
    silent = (
        f"The check ended with exit code {container.exit_code} ({container.exit_reason}). "
        "The log of its Pod, which has the label threadyard.dev/check, may say why."
    )
    return failed(attempt, Obstacle(CHECK_FAILED, container.exit_message or silent))


def _unset(report: str) -> tuple[str, ...] | None:
    try:
        return CheckReport.model_validate_json(report).unset
    except ValidationError:
        return None  # An older image makes no report.


def failed(attempt: Check, obstacle: Obstacle) -> Check:
    found = {"result": "Failed", "reason": obstacle.reason, "message": printable(obstacle.message)}
    return attempt.model_copy(update=found)


def not_run(attempt: Check, cause: str) -> Check:
    result = "Pending" if attempt.attempts < _TRIES else "Skipped"
    return attempt.model_copy(update={"result": result, "message": printable(cause)})


def latest(last: Check | None, new: Check) -> Check:
    """What is known after an attempt. One that could not run does not overturn what an earlier one found."""
    if last and last.result != "Pending" and new.result in ("Pending", "Skipped"):
        return last.model_copy(update={"attempts": new.attempts, "checked_at": new.checked_at})
    return new


def until_due(last: Check | None, now: datetime, *, retry_skipped: bool = False) -> float | None:
    """Seconds until the next attempt, or None if the result is final.

    A fault is looked for again because its cure may be in a Secret or a registry, which the operator cannot watch.
    """
    if last is None:
        return 0
    if (last.result == "Skipped" and not retry_skipped) or (last.result == "Passed" and not last.unset):
        return None
    wait: int = min(_FIRST_WAIT * 2 ** min(last.attempts - 1, 16), _LONGEST_WAIT)
    return max(wait - (now - last.checked_at).total_seconds(), 0)
