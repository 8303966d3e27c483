"""Run an app's check Pods.

A result is kept in the AgentApp's status, and its Pod is deleted only once it is there. So the operator can die at any
point, and a check that has passed is never run again.
"""

from dataclasses import dataclass

from threadyard.specs.agentapp import Check
from threadyard_operator.apps import verdicts
from threadyard_operator.apps.check_pods import CheckPod
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import Blocked, Obstacle, refusal
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.kinds import CONFIG_MAPS, PODS, POLICIES
from threadyard_operator.control.objects import Resource
from threadyard_operator.control.queue import soonest


@dataclass(frozen=True)
class Progress:
    # The latest result for the current spec.
    check: Check | None = None
    # Seconds until it is worth looking again.
    recheck: float | None = None
    # What keeps the attempt in flight from starting.
    delay: Obstacle | None = None


def _place(resource: Resource) -> tuple[str, str, bool] | None:
    marks = resource.labels
    return (resource.namespace, marks[labels.CHECK], labels.SETUP_CHECK in marks) if labels.CHECK in marks else None


class Checks:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods = cluster[PODS].index(_place)
        self._configs = cluster[CONFIG_MAPS].index(_place)
        self._policies = cluster[POLICIES].index(_place)

    async def advance(self, wanted: CheckPod, recorded: Check | None, *, may_start: bool) -> Progress:
        """Start the next attempt if it is due, or read the one in flight."""
        last = recorded if recorded and recorded.subject == wanted.subject else None
        number, time = last.attempts + 1 if last else 1, now().replace(microsecond=0)
        attempt = Check(subject=wanted.subject, result="Pending", attempts=number, checked_at=time)
        # A runtime that was not checked has since started, or said why not. An image is tried by nothing but a turn.
        due = verdicts.until_due(last, now(), retry_skipped=wanted.is_of_sandbox)
        pod = self._cluster[PODS].get(wanted.namespace, wanted.name(number))
        starting = may_start and due == 0
        await self._clean_up(wanted, number, in_flight=bool(pod or starting))
        if not (pod or starting):
            return Progress(last, due or None)
        try:
            if wanted.config:
                await self._cluster.ensure(CONFIG_MAPS, wanted.config_map(number), name_is_unique=True)
            if wanted.is_of_setup:
                await self._cluster.ensure(POLICIES, wanted.policy(number), name_is_unique=True)
            pod = pod or await self._cluster.create(PODS, wanted.pod(number))
        except Blocked as blocked:
            return Progress(verdicts.latest(last, verdicts.not_run(attempt, blocked.obstacle.message)))
        except ApiError as error:
            if error.is_stale:
                raise
            return _refused(wanted, last, attempt, refusal(error))
        if found := verdicts.verdict(
            pod, wanted.container["name"], attempt, now(), wanted.time_limit, wanted.sourced_volumes
        ):
            return Progress(verdicts.latest(last, found))
        delay = diagnose(pod, wanted.container["name"], None, now())
        left = max(wanted.time_limit - (now() - pod.created_at).total_seconds(), 1)
        return Progress(
            last, soonest(left, delay.recheck if delay else None), delay if delay and delay.alarming else None
        )

    async def end_setup_check(self, namespace: str, app: str) -> None:
        """Delete what is left of it, once the app has no set-up."""
        for pod in self._pods[namespace, app, True]:
            await self._cluster.delete(PODS, pod)
        for policy in self._policies[namespace, app, True]:
            await self._cluster.delete(POLICIES, policy)

    async def _clean_up(self, wanted: CheckPod, number: int, *, in_flight: bool) -> None:
        """Delete other attempts' objects. A Pod that failed takes no room, and stays for its log until the next."""
        place = wanted.namespace, wanted.app.name, wanted.is_of_setup
        current = wanted.name(number) if in_flight else None
        for pod in self._pods[place]:
            kept = not in_flight and pod.name == wanted.name(number - 1) and pod.phase == "Failed"
            if pod.name != current and not kept:
                await self._cluster.delete(PODS, pod)
        for kind, parts in ((CONFIG_MAPS, self._configs), (POLICIES, self._policies)):
            for part in parts[place]:
                if part.name != current:
                    await self._cluster.delete(kind, part)


def _refused(wanted: CheckPod, last: Check | None, attempt: Check, obstacle: Obstacle) -> Progress:
    if not obstacle.alarming:
        return Progress(last, obstacle.recheck)
    if obstacle.reason == "ApiUnavailable":
        return Progress(last, 5, obstacle)
    # The operator makes sandboxes just as it makes this Pod. A team may have rules for bare Pods that spare a runtime.
    if obstacle.permanent and wanted.is_of_sandbox:
        return Progress(verdicts.failed(attempt, obstacle))
    return Progress(verdicts.latest(last, verdicts.not_run(attempt, obstacle.message)))
