"""Give a request that is tried again the ending of the run that it started."""

from dataclasses import replace
from typing import cast

from threadyard.agents.models.record import StopReason
from threadyard.runs.events.endings import Cancelled, Completed, Failed, Parked
from threadyard.runs.services import Services
from threadyard.runs.state import read_at, read_state
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.records import RunRecord
from threadyard.storage.threads import Thread


class ResultExpired(Exception):
    """The run's last checkpoint has left the thread's history."""


async def ending_of(
    services: Services, thread: Thread, run: RunRecord, tenant: str
) -> Completed | Parked | Failed | Cancelled:
    """`tenant` is the caller's, who is shown no other tenant's prompts."""
    ending: Completed | Parked | Failed | Cancelled
    if run.status == "cancelled":
        ending = Cancelled()
    elif run.error is not None:
        ending = Failed(run.error, stop_reason=cast(StopReason | None, run.stop_reason))
    elif run.output is not None:
        ending = Completed(Checkpointer(services.database).codec.unpack(run.output))
    elif run.pause and run.pause.tenant == tenant:
        ending = Parked(await _values(services, thread, run), run.pause)
    else:
        ending = Completed(await _values(services, thread, run))
    return replace(ending, usage=run.usage)


async def _values(services: Services, thread: Thread, run: RunRecord) -> object:
    # Only the latest state has the results of the calls beside a paused one. Before format 0004, it is all there is.
    if run.checkpoint_id is None or (run.pause and run.pause == thread.pause):
        state = await read_state(services, thread)
    else:
        state = await read_at(services, run.route, thread.id, run.checkpoint_id)
    if state is None:
        raise ResultExpired
    return state.values
