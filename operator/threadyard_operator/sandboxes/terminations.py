"""Say why a sandbox's container, or a command in it, was killed."""

from datetime import timedelta

from threadyard.specs.sandboxthread import CONTAINER, OOM_KILLED_AT, Termination
from threadyard_operator.control.cluster import Cluster, now
from threadyard_operator.control.kinds import THREADS
from threadyard_operator.control.objects import Pod, Thread

_EXITED = "ContainerExited"
_KILLED_EXIT_CODE = 137
_MESSAGE_LIMIT = 1000
# An older mark is from before the operator's restart, and its Event may have come and gone.
_NEWS_FOR = timedelta(minutes=10)


def termination(container_id: str, pod: Pod | None) -> Termination | None:
    """Why a container that ran has ended, as far as its set's Pod tells. None if it has not."""
    if (cause := _cause(container_id, pod)) is None:
        return None
    return Termination(container_id=container_id, reason=cause[0], message=cause[1][:_MESSAGE_LIMIT].strip())


def _cause(container_id: str, pod: Pod | None) -> tuple[str, str] | None:
    # Such as the kubelet's eviction, whose message names the limit. It may leave the container with no id.
    if pod and pod.phase == "Failed" and pod.reason:
        return pod.reason, f"The sandbox's Pod was stopped by its node ({pod.reason}). {pod.message}"
    container = pod.container(CONTAINER) if pod else None
    if not (pod and container and container_id in (container.id, container.last_id)):
        return _deleted(None)
    is_current = container.id == container_id and container.last_id != container_id
    code = container.exit_code if is_current else container.last_exit_code
    reason = container.exit_reason if is_current else container.last_reason
    # containerd gives this reason to any container in which some process was once killed for memory.
    if reason == "OOMKilled" and code == _KILLED_EXIT_CODE:
        return reason, f"The sandbox passed {_memory_limit(pod)}, and all its processes were killed."
    if pod.deleted_at:
        return _deleted(pod)
    # A Pod that restarts its containers ends only at its node's word. One from the first release exits with 0 then.
    if pod.phase == "Succeeded":
        return "Evicted", "The sandbox's Pod was stopped by its node. The Pod's Events say why."
    return None if code is None else (_EXITED, f"The sandbox's first process ended, with exit code {code}.")


def _deleted(pod: Pod | None) -> tuple[str, str]:
    if pod and (target := pod.condition("DisruptionTarget")) and target.status == "True":
        cause = "as when its node is drained" if target.reason == "EvictionByEvictionAPI" else target.message
        return "Evicted", f"The sandbox's Pod was evicted ({cause or target.reason})."
    return "PodDeleted", "The sandbox's Pod was deleted."


def _memory_limit(pod: Pod) -> str:
    limit = next((each.limits.get("memory") for each in pod.container_specs if each.name == CONTAINER), None)
    return f"its memory limit of {limit}" if limit else "its memory limit"


class Terminations:
    """Remembers, by a thread's UID, what its status or its Pod may no longer show."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._containers: dict[str, str] = {}
        self._found: dict[str, Termination] = {}
        self._oom_kills: dict[str, str] = {}

    def forget(self, thread: Thread) -> None:
        for remembered in (self._containers, self._found, self._oom_kills):
            remembered.pop(thread.uid, None)

    def observe(self, thread: Thread, pod: Pod | None) -> Termination | None:
        """The thread's last termination, which may be one that the Pod shows now."""
        known = self._found.get(thread.uid) or thread.status.last_termination
        if not (container_id := thread.status.container_id or self._containers.get(thread.uid)):
            return known
        self._containers[thread.uid] = container_id
        if (found := termination(container_id, pod)) is None:
            return known
        # The first cause stands. But a kubelet stops a container first, and says afterwards why it did.
        explains = known and known.reason == _EXITED and pod and pod.phase == "Failed" and pod.reason
        if known and known.container_id == container_id and not explains:
            return known
        self._found[thread.uid] = found
        return found

    async def report(self, thread: Thread) -> None:
        """Post an Event for a termination that this version of the thread does not show yet."""
        ended = self._found.get(thread.uid)
        if ended and ended != thread.status.last_termination:
            await self._cluster.record(
                THREADS, thread, "Warning", ended.reason, ended.message, occasion=ended.container_id
            )

    async def report_oom_kill(self, thread: Thread, pod: Pod | None) -> None:
        """Post an Event for a runtime, which may not, when the kernel has killed a command and spared the container."""
        at = thread.annotated_time(OOM_KILLED_AT)
        if pod and at and now() - at < _NEWS_FOR and self._oom_kills.get(thread.uid) != str(at):
            self._oom_kills[thread.uid] = str(at)
            message = f"A command was killed when the sandbox passed {_memory_limit(pod)}."
            await self._cluster.record(THREADS, thread, "Warning", "OOMKilled", message, occasion=str(at))
