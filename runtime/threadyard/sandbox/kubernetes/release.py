"""Put an idle sandbox to sleep, with a compare-and-swap that fails if anyone has connected to it meanwhile."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from threadyard.sandbox.kubernetes.api import ApiUnavailable, Conflict, SandboxThread, SandboxThreadApi
from threadyard.sandbox.protocol import SandboxUnavailable
from threadyard.specs.sandboxthread import BUSY_UNTIL
from threadyard.specs.units import format_time

_TRIES = 5


async def release_if(api: SandboxThreadApi, name: str, is_idle: Callable[[], Awaitable[bool]]) -> bool:
    """The version is read before `is_idle` is asked, and whoever comes after its answer writes a new one."""
    for _ in range(_TRIES):
        try:
            thread = await api.get(name)
            if (thread and _is_marked_busy(thread)) or not await is_idle():
                return False
            if thread:
                await api.patch(name, {"activeUntil": format_time(datetime.now(UTC))}, thread.metadata.resource_version)
        except Conflict:
            continue
        except ApiUnavailable as error:
            raise SandboxUnavailable(f"The sandbox could not be stopped: {error}.") from error
        return True
    return False


def _is_marked_busy(thread: SandboxThread) -> bool:
    """As by a replica of an earlier release, or by one that died and left a command running."""
    try:
        return datetime.fromisoformat(thread.metadata.annotations[BUSY_UNTIL]) > datetime.now(UTC)
    except (KeyError, TypeError, ValueError):
        return False
