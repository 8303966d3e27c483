"""Check that the cluster enforces NetworkPolicy: the API server takes one either way.

A dialling Pod's policy admits one of a listening Pod's two ports. The verdict is kept in a ConfigMap, so that a restart
holds nothing back, and removing its checkedAt asks for a new one.
"""

import logging
from datetime import datetime

from threadyard.specs.sandbox import Security
from threadyard.specs.status import GROUP
from threadyard.specs.units import format_time
from threadyard_operator.control import labels, pod_specs
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.conditions import Blocked, Finding, Fine, Obstacle, refusal
from threadyard_operator.control.diagnosis import diagnose
from threadyard_operator.control.kinds import CONFIG_MAPS, PODS, POLICIES
from threadyard_operator.control.objects import Child, Manifest, Pod
from threadyard_operator.control.settings import Settings
from threadyard_operator.network import probe
from threadyard_operator.network.policies import policy_spec, tcp

log = logging.getLogger(__name__)

ROLE = f"{GROUP}/canary"
_ROLES = ("dial", "listen")
_CONTAINER = "probe"
# Seconds between checks until one passes, and the most that one may take.
_RETRY, _LIMIT = 30, 180

_OPT_OUT = "or set network.requireEnforcement=false in the operator's chart to run sandboxes unconfined"
_UNCHECKED = Obstacle("NetworkPolicyUnchecked", "The canary has not finished yet.", alarming=False)
_DOUBTFUL = Obstacle(_UNCHECKED.reason, "The canary passed before and has just failed. It is trying again.")
_NOT_ENFORCED = Obstacle(
    "NetworkPolicyNotEnforced",
    "The canary reached a port that its NetworkPolicy closes. Turn on enforcement in the network plugin, check that no "
    f"other policy in the operator's namespace opens the canary's egress, {_OPT_OUT}.",
    permanent=True,
)


class Canary:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self.name = f"{settings.name}-canary"

    @property
    def finding(self) -> Finding:
        record = self._record()
        match record.get("verdict"):
            case "enforced" if trouble := record.get("trouble"):
                return Fine("EnforcedEarlier", f"The canary passed before, and now cannot run: {trouble}")
            case "enforced":
                return Fine("Enforced", "The canary reached the port that its NetworkPolicy admits, and no other.")
            case "doubtful":
                return _DOUBTFUL
            case "not-enforced":
                return _NOT_ENFORCED
        if trouble := record.get("trouble"):
            return Obstacle(_UNCHECKED.reason, f"The canary could not run: {trouble} Fix that, {_OPT_OUT}.")
        return _UNCHECKED

    @property
    def obstacle(self) -> Obstacle | None:
        """Why sandboxes are blocked, if they are. It is permanent only if policies are known not to be enforced."""
        finding = self.finding
        return None if isinstance(finding, Fine) or not self._settings.network.require_enforcement else finding

    async def reconcile_canary(self, namespace: str, _: str) -> float | None:
        if (left := self._until_due()) > 0:
            await self._clean_up()
            return left
        metadata = {"name": self.name, "namespace": namespace, "labels": labels.OURS}
        record = self._cluster[CONFIG_MAPS].get(namespace, self.name)
        record = record or await self._cluster.create(CONFIG_MAPS, CONFIG_MAPS.manifest(metadata))
        try:
            verdict = await self._check(record)
            # One slow policy agent must not stop every sandbox in the cluster.
            doubtful = verdict == "not-enforced" and self._record().get("verdict") == "enforced"
            outcome = {"verdict": "doubtful" if doubtful else verdict, "trouble": None}
        except Blocked as blocked:
            if not blocked.obstacle.permanent:
                return blocked.obstacle.recheck or _RETRY
            # A check that could not run says nothing new, so the last verdict stands.
            outcome = {"trouble": blocked.obstacle.message}
        except ApiError as error:
            if error.is_stale or error.is_ambiguous or not refusal(error).alarming:
                raise
            outcome = {"trouble": f"{error}."}
        if outcome["trouble"]:
            log.warning("the canary could not run: %s", outcome["trouble"])
        await self._cluster.patch(CONFIG_MAPS, record, {"data": outcome | {"checkedAt": format_time(now())}})
        return 0

    def _record(self) -> dict[str, str]:
        record = self._cluster[CONFIG_MAPS].get(self._settings.namespace, self.name)
        return record.body.get("data", {}) if record else {}

    def _until_due(self) -> float:
        record = self._record()
        passed = record.get("verdict") == "enforced" and "trouble" not in record
        interval = self._settings.network.canary_interval.total_seconds()
        wait = interval if passed or not self._settings.network.require_enforcement else min(interval, _RETRY)
        try:
            return wait - (now() - datetime.fromisoformat(record["checkedAt"])).total_seconds()
        except (KeyError, ValueError, TypeError):
            return 0

    async def _check(self, record: Child) -> str:
        peers = {role: [{"podSelector": {"matchLabels": {ROLE: role}}}] for role in _ROLES}
        listener = await self._start(record, "listen", policy_spec({ROLE: "listen"}, [], [{"from": peers["dial"]}]))
        if not listener.is_ready or not listener.address:
            raise Blocked(_progress(listener))
        egress = [{"to": peers["listen"], "ports": tcp(probe.ADMITTED_PORT)}]
        dialler = await self._start(record, "dial", policy_spec({ROLE: "dial"}, egress), listener.address)
        container = dialler.container(_CONTAINER)
        if container is None or container.exit_code is None:
            raise Blocked(_progress(dialler))
        if verdict := {probe.ENFORCED: "enforced", probe.NOT_ENFORCED: "not-enforced"}.get(container.exit_code):
            return verdict
        message = f"Its Pod could not reach even the port that is admitted (exit code {container.exit_code})."
        raise Blocked(Obstacle("NoControl", message, permanent=True))

    async def _start(self, record: Child, role: str, policy: Manifest, *arguments: str) -> Pod:
        metadata = {
            "name": f"{self.name}-{role}",
            "namespace": record.namespace,
            "labels": labels.OURS | {ROLE: role},
            "ownerReferences": CONFIG_MAPS.owner(record),
        }
        await self._cluster.ensure(POLICIES, POLICIES.manifest(metadata, spec=policy))
        # Each check has Pods of its own, so that an old one's exit code is never read as new.
        check = {labels.DIGEST: str(record.version)}
        manifest = PODS.manifest(metadata | {"annotations": check}, spec=self._pod_spec(role, *arguments))
        pod = self._cluster[PODS].get(record.namespace, f"{self.name}-{role}") or await self._cluster.create(
            PODS, pod_specs.with_cluster_ids(manifest, self._settings)
        )
        if pod.deleted_at or not check.items() <= pod.annotations.items():
            await self._cluster.delete(PODS, pod)
            raise Blocked(_UNCHECKED)
        return pod

    def _pod_spec(self, *arguments: str) -> Manifest:
        container = {
            "name": _CONTAINER,
            "image": self._settings.image,
            "command": ["python", "-m", probe.__name__, *arguments],
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "500m", "memory": "64Mi"}},
            "securityContext": pod_specs.container_security(Security()),
        }
        return pod_specs.placed(self._settings.placement, container) | {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0,
            "activeDeadlineSeconds": 2 * _LIMIT,
            "securityContext": pod_specs.pod_security(Security()),
        }

    async def _clean_up(self) -> None:
        for role in _ROLES:
            if pod := self._cluster[PODS].get(self._settings.namespace, f"{self.name}-{role}"):
                await self._cluster.delete(PODS, pod)
            elif policy := self._cluster[POLICIES].get(self._settings.namespace, f"{self.name}-{role}"):
                await self._cluster.delete(POLICIES, policy)


def _progress(pod: Pod) -> Obstacle:
    """Why a canary Pod is not done. That is permanent, and ends the check, once it cannot start or is too slow."""
    obstacle = diagnose(pod, _CONTAINER, None, now()) or _UNCHECKED
    if obstacle.reason == "PodFailed" or (now() - pod.created_at).total_seconds() > _LIMIT:
        return Obstacle(obstacle.reason, obstacle.message, permanent=True)
    return obstacle
