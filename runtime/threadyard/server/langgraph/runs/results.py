"""Wait for a run to end, and give its final values."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import orjson
from langgraph.types import Interrupt
from starlette.requests import Request
from starlette.responses import Response

from threadyard.agents.programs.program import Program
from threadyard.runs.events.endings import Completed, Detached, Ending, Failed, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.events.stream_parts import INTERRUPT
from threadyard.server.auth.authorization import find_thread, not_found, replica_of
from threadyard.server.forwarding.state import forwarding_of
from threadyard.server.http.errors import ApiError
from threadyard.server.http.pending import PendingJson, late_error
from threadyard.server.langgraph.failures import failure_view
from threadyard.server.langgraph.runs.views import location_of
from threadyard.server.langgraph.snapshots import snapshots_of
from threadyard.server.langgraph.wire import Checkpoint, encoder
from threadyard.storage import records
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.ownership import NotOwner


@dataclass(frozen=True)
class Following:
    """A run that a request has started or joined."""

    request: Request
    thread_id: str
    incarnation: str
    run_id: str
    program: Program | None
    feed: Feed | None
    """None if the run ended too long ago."""

    def headers(self, rejoin: str) -> dict[str, str]:
        """`rejoin` is the last part of the path at which a client that loses the answer can ask again."""
        location = location_of(self.thread_id, self.run_id)
        return {"content-location": location, "location": f"{location}/{rejoin}", "x-run-id": self.run_id}

    @property
    def on_disconnect(self) -> Callable[[], Awaitable[None]] | None:
        """Only the replica that the client is connected to can tell that it has left."""
        forwarding = forwarding_of(self.request)
        if forwarding.leaving_cancels and not forwarding.routing.forwarded:
            return lambda: replica_of(self.request).client_left(self.run_id, forwarding.guest)
        return None


@dataclass(frozen=True)
class Result:
    values: bytes = b"null"
    error: Mapping[str, str] | None = None


def result_answer(run: Following) -> Response:
    async def content() -> bytes:
        ending = await run.feed.ending() if run.feed else None
        if isinstance(ending, Detached):
            raise NotOwner(None, run.incarnation, run.run_id)
        result = await result_of(run, ending)
        return late_error(result.error["error"], result.error["message"]) if result.error else result.values

    return PendingJson(content, run.headers("join"), run.on_disconnect)


async def result_of(run: Following, ending: Ending | None) -> Result:
    full_access = run.program is not None and run.program.full_access
    encode = encoder(run.request, full_access=full_access)
    match ending:
        case Failed(error):
            return Result(error=failure_view(error))
        case Completed() if ending.values is not None:
            return Result(encode(ending.values if full_access else ending.output))
        case Parked() if ending.values is not None:
            return Result(encode(_with_interrupts(ending.values if full_access else ending.output, ending.interrupts)))
    return await _stored_result(run)


async def _stored_result(run: Following) -> Result:
    request, database = run.request, replica_of(run.request).services.database
    record = await database.transact(records.get, run.thread_id, run.run_id, even_hidden=True)
    thread = await find_thread(request, run.thread_id)
    if record is None or thread is None or thread.incarnation != run.incarnation:
        raise not_found("run.attach")
    if record.error is not None:
        return Result(error=failure_view(record.error))
    if record.output is not None:
        return Result(encoder(request, full_access=False)(Checkpointer(database).codec.unpack(record.output)))
    # Only the latest state has the results of the calls beside a paused one.
    is_latest = record.checkpoint_id is None or (record.pause is not None and record.pause == thread.pause)
    async with snapshots_of(request, thread, record.route) as snapshots:
        state = await snapshots.at(Checkpoint(checkpoint_id=None if is_latest else record.checkpoint_id))
    if state is None and not is_latest:
        raise ApiError(410, "result_expired", "The run has ended, and its result has since left the thread's history.")
    values = _with_interrupts(state.values, state.interrupts if record.pause else ()) if state else {}
    return Result(orjson.dumps(snapshots.encoded(values)))


def _with_interrupts(values: object, interrupts: Sequence[Interrupt]) -> object:
    if not interrupts:
        return values
    return {**(values if isinstance(values, Mapping) else {}), INTERRUPT: interrupts}
