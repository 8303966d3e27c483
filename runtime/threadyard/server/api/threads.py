"""The endpoints for threads and runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, JsonValue
from starlette.requests import ClientDisconnect

from threadyard.runs.events.endings import Cancelled, Completed, Detached, Failed, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.state import read_state
from threadyard.sandbox.protocol import SandboxError
from threadyard.server import turns
from threadyard.server.api.bodies import (
    EVENTS,
    Output,
    PendingInterrupts,
    State,
    Thread,
    Title,
    parked_body,
    pending_body,
)
from threadyard.server.api.frames import frame
from threadyard.server.auth import authorization
from threadyard.server.auth.actors import actor_of
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.disconnects import while_connected
from threadyard.server.http.encoding import Json, ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import CONTENT, POLICY, RESUME, RUN, THREAD, describe
from threadyard.server.http.requests import Body, IdempotencyKey, ThreadId
from threadyard.server.http.sse import EventStream
from threadyard.specs.base import JsonObject
from threadyard.storage.admission import OnBusy
from threadyard.storage.ownership import NotOwner
from threadyard.storage.pauses import Answer
from threadyard.thread_access import Operation

router = APIRouter(prefix="/threads")

_RUN_EXAMPLE: JsonObject = {
    "route": "/coder#agent",
    "input": {"messages": [{"role": "user", "content": "List your files."}]},
}


class ThreadBody(BaseModel, extra="forbid"):
    title: Title = None
    metadata: JsonObject | None = None


class RunBody(BaseModel, extra="forbid", json_schema_extra={"examples": [_RUN_EXAMPLE]}):
    route: str = Field(max_length=1024)
    input: JsonObject | None = None
    on_busy: OnBusy = Field("reject", alias="onBusy", description="What to do if the thread already has a run.")
    checkpoint: str | None = Field(None, min_length=1, max_length=256, description="A checkpoint_id to branch from.")


class ResolvedEntry(BaseModel, extra="forbid"):
    interrupt_id: str = Field(alias="interruptId")
    status: Literal["resolved"]
    payload: JsonValue

    def answer(self) -> Answer:
        return Answer(self.interrupt_id, self.payload)


class CancelledEntry(BaseModel, extra="forbid"):
    interrupt_id: str = Field(alias="interruptId")
    status: Literal["cancelled"]

    def answer(self) -> Answer:
        return Answer(self.interrupt_id, cancelled=True)


class ResumeBody(BaseModel, extra="forbid"):
    resume: list[Annotated[ResolvedEntry | CancelledEntry, Field(discriminator="status")]]
    route: str = Field(max_length=1024)


class Cancellation(ResponseModel):
    thread_id: str
    status: Literal["interrupted"] = "interrupted"


# Routes are tried in order, so the busiest are first.
@router.post(
    "/{thread_id}/runs/wait",
    response_model=Output,
    openapi_extra=describe(RUN, "run_failed run_cancelled", run_id=True),
)
async def wait_for_run(
    request: Request, thread_id: ThreadId, body: Body[RunBody], key: IdempotencyKey = None
) -> Response:
    """Run a turn, and answer when it ends."""
    feed = await _start(request, "run.wait", thread_id, body, key)
    headers = _run_headers(feed)
    try:
        ending = await while_connected(request.receive, feed.ending())
    except ClientDisconnect:
        return Response(status_code=204)
    match ending:
        case Completed(state):
            return Json(state, headers=headers)
        case Parked() as parked:
            return Json(parked_body(parked), headers=headers)
        case Failed(error):
            raise ApiError(500, "run_failed", error, headers)
        case Cancelled():
            raise ApiError(409, "run_cancelled", "The run was cancelled.", headers)
        case Detached():
            raise NotOwner(None, feed.incarnation, feed.run_id)


@router.get(
    "/{thread_id}/state", response_model=State, openapi_extra=describe(POLICY, "invalid_thread_id state_not_found")
)
async def get_state(request: Request, thread_id: ThreadId) -> Response:
    """Read the thread's latest checkpoint."""
    thread = await authorization.thread_for(request, "thread.state", thread_id)
    if (state := await read_state(authorization.replica_of(request).services, thread)) is None:
        raise authorization.not_found("thread.state")
    await authorization.check_unchanged(request, "thread.state", thread)
    return UncachedJson(State.of(state))


@router.post("/{thread_id}/runs/stream", openapi_extra=describe(RUN, events=EVENTS, run_id=True))
async def stream_run(
    request: Request, thread_id: ThreadId, body: Body[RunBody], key: IdempotencyKey = None
) -> Response:
    """Run a turn, and stream its events."""
    feed = await _start(request, "run.stream", thread_id, body, key)
    return EventStream(feed, _run_headers(feed), render=frame)


@router.post("", openapi_extra=describe(POLICY))
async def create_thread(request: Request, body: Body[ThreadBody]) -> Thread:
    """Create a thread with an unguessable id."""
    thread = await authorization.create_thread(request, body.metadata or {}, body.title)
    return Thread.of(thread, await authorization.readable_stamp(request, thread))


@router.get("/{thread_id}", openapi_extra=describe(THREAD))
async def get_thread(request: Request, thread_id: ThreadId) -> Thread:
    """Read a thread's title, status and metadata."""
    thread = await authorization.thread_for(request, "thread.get", thread_id)
    stamp = await authorization.readable_stamp(request, thread)
    return Thread.of(await authorization.with_readable_title(request, thread), stamp)


@router.delete("/{thread_id}", status_code=204, openapi_extra=describe(POLICY, "invalid_thread_id sandbox_unavailable"))
async def delete_thread(request: Request, thread_id: ThreadId) -> Response:
    """Delete a thread, with its run, conversation and sandbox."""
    try:
        await turns.delete_thread(authorization.Authorizer(request, "thread.delete"), thread_id)
    except SandboxError as error:
        message = f"The conversation is deleted, and the server will keep trying to remove its sandbox: {error}"
        raise ApiError(503, "sandbox_unavailable", message) from error
    return Response(status_code=204)


@router.post("/{thread_id}/resume", openapi_extra=describe(RESUME, events=EVENTS, run_id=True))
async def resume_run(request: Request, thread_id: ThreadId, body: Body[ResumeBody]) -> Response:
    """Answer every pending interrupt, and stream the rest of the turn."""
    answers = [entry.answer() for entry in body.resume]
    feed = await turns.resume_run(request, "run.resume", thread_id, body.route, answers)
    return EventStream(feed, _run_headers(feed), render=frame)


@router.post("/{thread_id}/cancel", openapi_extra=describe(THREAD, "no_run_in_flight run_handed_over"))
async def cancel_run(request: Request, thread_id: ThreadId) -> Cancellation:
    """Stop the run and kill its commands. What it has done stays. The thread is free once this returns."""
    thread = await authorization.thread_for(request, "thread.cancel", thread_id)
    routing = routing_of(request)
    if (meant := routing.run_id or thread.run_id) is None:
        raise ApiError(409, "no_run_in_flight", "The thread has no run to cancel.")
    if thread.run_id == meant:
        await authorization.replica_of(request).cancel(thread, routing, by=await actor_of(request, thread))
    return Cancellation(thread_id=thread.id)


@router.get("/{thread_id}/pending_interrupts", response_class=UncachedJson, openapi_extra=describe(CONTENT))
async def get_pending_interrupts(request: Request, thread_id: ThreadId) -> PendingInterrupts:
    """Read the prompts that a parked thread waits on."""
    thread = await authorization.thread_for(request, "thread.pending_interrupts", thread_id)
    await authorization.check_parked_route(request, thread)
    return PendingInterrupts.model_validate(pending_body(thread))


async def _start(request: Request, operation: Operation, thread_id: str, body: RunBody, key: str | None) -> Feed:
    return await turns.start_run(
        request,
        operation,
        thread_id,
        body.route,
        body.input or {},
        key,
        on_busy=body.on_busy,
        checkpoint=body.checkpoint,
    )


def _run_headers(feed: Feed) -> dict[str, str]:
    return {"x-run-id": feed.run_id}
