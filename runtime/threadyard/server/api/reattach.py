"""The endpoint that joins a thread's stream."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from langgraph.types import StateSnapshot

from threadyard.agents.events import Event, FrontEndEvent, ToolCall, ToolOutput, ToolResult
from threadyard.runs.events.endings import Completed, Detached
from threadyard.runs.events.feed import Feed
from threadyard.runs.execution import Execution
from threadyard.runs.state import read_state
from threadyard.server.api.bodies import EVENTS, pending_body
from threadyard.server.api.frames import event_data, frame, name_and_data
from threadyard.server.auth import authorization
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.errors import ApiError
from threadyard.server.http.event_ids import EventId, parse_event_id, with_id
from threadyard.server.http.openapi import CONTENT, describe
from threadyard.server.http.requests import ThreadId
from threadyard.server.http.sse import EventStream, named_frame, whole_stream
from threadyard.specs.units import format_time
from threadyard.storage.threads import Thread

router = APIRouter(prefix="/threads")

# How long an EventSource waits before it asks again, in milliseconds.
_RETRY = b"retry: 2000\n\n"


@router.get(
    "/{thread_id}/runs/stream",
    openapi_extra=describe(
        CONTENT, "run_elsewhere", events=f"{EVENTS} The first is state, unless Last-Event-ID is followed."
    ),
)
async def reattach(
    request: Request, thread_id: ThreadId, last_id: Annotated[str | None, Header(alias="Last-Event-ID")] = None
) -> Response:
    """Go on from `Last-Event-ID`. Failing that, send the thread's state, and then the rest of any run in flight."""
    replica, last = authorization.replica_of(request), parse_event_id(last_id)
    while True:
        thread = await authorization.thread_for(request, "run.attach", thread_id)
        if not thread.routes:
            raise ApiError(409, "thread_route_unknown", "The thread has never run. Start a turn on it.")
        await authorization.check_routes(request, thread)
        if last and (feed := await replica.find_feed(thread, last.feed, routing_of(request))):
            await authorization.check_unchanged(request, "run.attach", thread)
            if feed.can_resume(last.position):
                return _full(last) if feed.is_full else _following(feed, last)
        if thread.run_id is None:
            state = await read_state(replica.services, thread)
            await authorization.check_unchanged(request, "run.attach", thread)
            return whole_stream(with_id(_at_rest(thread, state)) + _RETRY + with_id(frame(Completed(None))))
        execution = await replica.reach(thread, routing_of(request))
        anchor = await execution.anchor()
        # A run that has ended meanwhile has pruned its anchor, so start again from the thread.
        if not (feed := execution.feed).has_ended:
            now = EventId(feed.token, feed.position)
            return _full(None) if feed.is_full else _following(feed, now, _live(execution, anchor))


def _following(feed: Feed, after: EventId, opening: bytes = b"") -> Response:
    return EventStream(feed, {"x-run-id": feed.run_id}, opening=opening, render=frame, after=after)


def _full(last: EventId | None) -> Response:
    return whole_stream(with_id(frame(Detached("capacity")), last))


def _at_rest(thread: Thread, state: StateSnapshot | None) -> bytes:
    nothing = dict.fromkeys(("run_started_at", "input", "turn"))
    data = {"status": thread.status, "live": False, "resume": False, **_anchored(state), **nothing}
    return named_frame("state", {**data, **pending_body(thread)})


def _live(execution: Execution, anchor: StateSnapshot | None) -> bytes:
    run, turn = execution.run, execution.feed.turn()
    # After a takeover the anchor is one of the run's own checkpoints, and holds the input already.
    has_input = anchor is not None and (anchor.metadata or {}).get("run_id") == run.lease.run_id
    data = {
        "status": "busy",
        "live": True,
        "run_started_at": format_time(execution.started_at),
        "resume": run.resumption is not None or has_input,
        **_anchored(anchor),
        "input": run.input,
        "turn": None if turn is None else [_entry(event) for event in turn if not isinstance(event, FrontEndEvent)],
        **({"turn_truncated": True} if turn is None else {}),
        "interrupts": [],
    }
    return named_frame("state", data)


def _anchored(state: StateSnapshot | None) -> Mapping[str, object]:
    if state is None:
        return {"anchor": None, "values": None}
    return {"anchor": state.config["configurable"]["checkpoint_id"], "values": state.values}


def _entry(event: Event) -> Mapping[str, object]:
    if isinstance(event, ToolCall | ToolOutput | ToolResult):
        return {"type": event.kind, **event_data(event)}
    return {"type": event.kind, "data": name_and_data(event)[1]}
