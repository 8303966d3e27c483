"""The SandboxThread resource: one thread's request for a Pod, a workspace and a network policy."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from threadyard.specs.base import Spec, rule, rules
from threadyard.specs.sandbox import SandboxTemplate
from threadyard.specs.setup import ONLY_INLINE
from threadyard.specs.status import GROUP, Status
from threadyard.specs.units import Retention, Time

CONTAINER = "sandbox"
WORKSPACE_PATH = "/workspace"
# The reason of a Failed sandbox whose volume was removed by someone other than the reaper.
WORKSPACE_LOST = "WorkspaceLost"
# The reason of a Pending sandbox that waits for its namespace's quota.
QUOTA_EXCEEDED = "QuotaExceeded"
# Begins the name of a set that was made for the warm pool.
WARM_PREFIX = "warm-"
# Selects the sandboxes' Pods that no thread has.
FREE_PODS = f"{GROUP}/set,!{GROUP}/thread"
# Annotations that a runtime writes, each a time. Unlike a field they start no generation, so no client waits for the
# operator because of them, and an older CRD keeps them.
BUSY_UNTIL = f"{GROUP}/busy-until"
OOM_KILLED_AT = f"{GROUP}/oom-killed-at"
OPENED_AT = f"{GROUP}/opened-at"
MADE_ROOM_AT = f"{GROUP}/made-room-at"
# A condition that a Pending sandbox has while the quota has no place for it, unless another sandbox sleeps.
NEEDS_ROOM = "NeedsRoom"


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    FAILED = "Failed"
    EXPIRED = "Expired"


class SandboxThreadSpec(Spec):
    thread_id: str = Field(
        min_length=1, max_length=1024, json_schema_extra=rules(rule("self == oldSelf", "is immutable"))
    )
    """The conversation thread that this sandbox serves. Any text."""
    active_until: Time | None = None
    """The Pod runs until then, and moving it forward wakes the sandbox. Omitted: until deleted."""
    retention: Retention | None = None
    """How long the workspace outlives its last use, such as 168h, or forever. Omitted: the app's, or 168h."""
    # Whoever may make a SandboxThread could otherwise read every ConfigMap beside it.
    sandbox: Annotated[SandboxTemplate, AfterValidator(SandboxTemplate.require_inline_files)] | None = Field(
        None,
        json_schema_extra=rules(
            rule("!has(self.files) || self.files.all(file, !has(file.configMap))", ONLY_INLINE, "files"),
            rule(
                "!has(self.network.hosts) || size(self.network.hosts) == 0",
                "needs an AgentApp, for which the operator runs an egress proxy",
                "network.hosts",
            ),
        ),
    )
    """The Pod, workspace and network of a standalone sandbox. Refused in an app's namespace."""


class Termination(Spec):
    model_config = ConfigDict(extra="ignore")

    container_id: str
    """The container that ended."""
    reason: str
    """Why, as one CamelCase word for programs, such as OOMKilled, Evicted or PodDeleted."""
    message: str
    """Why, for people, with any limit that was passed."""


class SandboxThreadStatus(Status):
    phase: Phase | None = None
    """Pending may pass by itself, Failed needs someone to act, and Expired is final unless the PVC is restored."""
    pod_name: str | None = None
    """The Pod, while there is one."""
    container_id: str | None = None
    """The running container. When it changes, the sandbox's processes were lost."""
    claim_name: str | None = None
    """The workspace's PersistentVolumeClaim. No two workspaces have the same name."""
    suspended_at: Time | None = None
    """When the operator put the sandbox to sleep."""
    last_termination: Termination | None = None
    """The last time that a running container ended, other than by going to sleep."""
