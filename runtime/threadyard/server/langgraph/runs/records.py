"""The endpoints that list, read, join, cancel and delete runs."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal
from uuid import UUID

import orjson
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field, field_validator

from threadyard.server.auth.actors import actor_of
from threadyard.server.auth.authorization import caller_of, check_routes, check_unchanged, replica_of
from threadyard.server.forwarding.state import forwarding_of, routing_of
from threadyard.server.http.errors import ApiError, Rejected
from threadyard.server.http.requests import Body, ThreadId
from threadyard.server.langgraph.access import may_read, thread_for
from threadyard.server.langgraph.runs.bodies import Modes, check_modes
from threadyard.server.langgraph.runs.results import Following, result_answer
from threadyard.server.langgraph.runs.streams import position_in, stream_answer
from threadyard.server.langgraph.runs.views import STORED_STATUSES, RunField, Status, options_of, run_view
from threadyard.server.langgraph.threads.search import busy_threads
from threadyard.server.langgraph.wire import Limit, Name, Offset, RequestModel, answer, selected
from threadyard.server.turns import require_rollback
from threadyard.storage import deletions, records
from threadyard.storage.admission import MAX_QUEUED
from threadyard.storage.ownership import NotOwner
from threadyard.storage.records import RunRecord
from threadyard.storage.threads import Thread
from threadyard.thread_access import Operation

router = APIRouter()

Action = Literal["interrupt", "rollback"]
_RUN = "/threads/{thread_id}/runs/{run_id}"
_UNFINISHED = ("pending", "running")


class RunsQuery(RequestModel):
    limit: Limit = 10
    offset: Offset = 0
    status: Status | None = None
    select: list[RunField] = []


class JoinQuery(RequestModel):
    stream_mode: Modes = []
    cancel_on_disconnect: bool = False

    @field_validator("stream_mode", mode="before")
    @classmethod
    def _unpacked(cls, given: list[str]) -> object:
        """Python's client repeats the parameter, or sends it empty. JavaScript's sends a JSON list."""
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(given[0]) if len(given) == 1 else given
        return [mode for mode in given if mode]


class Cancellation(RequestModel):
    thread_id: Name | None = None
    run_ids: list[UUID] = Field([], max_length=1000)
    status: Literal["pending", "running", "all"] | None = None


@router.get("/threads/{thread_id}/runs")
async def list_runs(request: Request, thread_id: ThreadId, query: Annotated[RunsQuery, Query()]) -> Response:
    thread = await thread_for(request, "thread.get", thread_id, "search", metadata={})
    stored = [STORED_STATUSES.get(query.status, query.status)] if query.status else []
    found = await replica_of(request).services.database.transact(
        records.page, thread.id, stored, query.limit, query.offset
    )
    await check_unchanged(request, "thread.get", thread)
    sees_input = await may_read(request, "thread.state", thread)
    return answer(request, [selected(run_view(thread.id, run, with_kwargs=sees_input), query.select) for run in found])


@router.get(_RUN)
async def get_run(request: Request, thread_id: ThreadId, run_id: UUID) -> Response:
    thread = await thread_for(request, "thread.get", thread_id, run_id=run_id)
    run = await _record(request, "thread.get", thread, run_id)
    return answer(request, run_view(thread.id, run, with_kwargs=await may_read(request, "thread.state", thread)))


@router.get(f"{_RUN}/join")
async def join_run(
    request: Request, thread_id: ThreadId, run_id: UUID, query: Annotated[JoinQuery, Query()]
) -> Response:
    return result_answer((await _join(request, thread_id, run_id, query))[0])


@router.get(f"{_RUN}/stream")
async def join_stream(
    request: Request,
    thread_id: ThreadId,
    run_id: UUID,
    query: Annotated[JoinQuery, Query()],
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    run, record = await _join(request, thread_id, run_id, query)
    if run.program:
        check_modes(run.program, query.stream_mode)
    modes = query.stream_mode or options_of(record).stream_modes or ["values"]
    if run.feed and not run.feed.has_ended:
        run.feed.modes.request(modes)
    return stream_answer(run, modes, after=position_in(run.feed, last_event_id))


@router.post(f"{_RUN}/cancel")
async def cancel_run(
    request: Request, thread_id: ThreadId, run_id: UUID, wait: bool = False, action: Action = "interrupt"
) -> Response:
    """It answers once the run has ended, whatever `wait` says."""
    thread = await _thread_to_cancel(request, thread_id, action, [run_id])
    replica, routing = replica_of(request), routing_of(request)
    # An earlier try of this request may have ended it.
    is_retry = routing.run_id == str(run_id)
    run = await _record(request, "thread.cancel", thread, run_id, even_hidden=is_retry)
    if run.status not in _UNFINISHED and not is_retry:
        raise ApiError(404, "no_run_in_flight", "The run has already ended.")
    roll_back, by = action == "rollback", await actor_of(request, thread)
    if thread.run_id == run.id:
        await replica.cancel(thread, routing, roll_back=roll_back, by=by)
    elif run.status in _UNFINISHED and not await replica.cancel_queued(thread, run.id, roll_back=roll_back, by=by):
        # It has started since the thread was read.
        raise NotOwner(None, thread.incarnation, run.id)
    return answer(request, {}) if wait else Response(status_code=202)


@router.post("/runs/cancel")
async def cancel_runs(request: Request, body: Body[Cancellation], action: Action = "interrupt") -> Response:
    """Cancel some runs of one thread, or all that have a status. It does not wait for them to end."""
    if bool(body.status) == bool(body.thread_id and body.run_ids):
        raise ApiError(400, "invalid_request", "Give either a status, or a thread_id with run_ids.")
    cancelled = 0
    if body.thread_id:
        cancelled = await _cancel_some(
            request, await _thread_to_cancel(request, body.thread_id, action, body.run_ids), body, action
        )
    for listed in [] if body.thread_id else await busy_threads(request):
        with suppress(ApiError, Rejected):
            cancelled += await _cancel_some(
                request, await _thread_to_cancel(request, listed.id, action, []), body, action
            )
    if not (cancelled or body.status):
        raise ApiError(404, "no_run_in_flight", "None of these runs is waiting or in flight.")
    return Response(status_code=204)


@router.delete(_RUN)
async def delete_run(request: Request, thread_id: ThreadId, run_id: UUID) -> Response:
    """Only the record goes. The thread's state keeps what the run did."""
    thread = await thread_for(request, "run.delete", thread_id, "delete", run_id=run_id)
    run = await _record(request, "run.delete", thread, run_id)
    replica, by = replica_of(request), await actor_of(request, thread)
    if run.status == "pending":
        await replica.cancel_queued(thread, run.id, roll_back=True, by=by)
    if not await replica.services.database.transact(deletions.delete_run, thread.id, run.id, by):
        raise ApiError(409, "run_in_flight", "The run is in flight. Cancel it first.")
    return Response(status_code=204)


async def _thread_to_cancel(request: Request, thread_id: str, action: Action, run_ids: list[UUID]) -> Thread:
    value = {"action": action, "metadata": {"run_ids": run_ids}}
    thread = await thread_for(request, "thread.cancel", thread_id, "update", **value)
    if action == "rollback":
        await require_rollback(request, thread)
    return thread


async def _cancel_some(request: Request, thread: Thread, body: Cancellation, action: Action) -> int:
    replica, statuses = replica_of(request), _UNFINISHED if body.status in (None, "all") else [str(body.status)]
    found = await replica.services.database.transact(records.page, thread.id, statuses, MAX_QUEUED + 1, 0)
    await check_unchanged(request, "thread.cancel", thread)
    # Newest first, so that none that is queued starts in the place of one that has been cancelled.
    wanted = [run for run in found if body.status or UUID(run.id) in body.run_ids]
    roll_back, by = action == "rollback", await actor_of(request, thread)
    for run in wanted:
        if not await replica.cancel_queued(thread, run.id, roll_back=roll_back, by=by):
            await replica.abandon(run.id, roll_back=roll_back, by=by)
    return len(wanted)


async def _join(request: Request, thread_id: str, run_id: UUID, query: JoinQuery) -> tuple[Following, RunRecord]:
    thread = await thread_for(request, "run.attach", thread_id, run_id=run_id)
    await check_routes(request, thread)
    run, replica = await _record(request, "run.attach", thread, run_id), replica_of(request)
    program = replica.services.programs.get(run.route)
    if program and run.route not in thread.routes:
        await caller_of(request, program.route, {})
    forwarding = forwarding_of(request)
    forwarding.last_frame, forwarding.routing = b"", replace(forwarding.routing, run_id=run.id)
    if query.cancel_on_disconnect:
        await _thread_to_cancel(request, thread_id, "interrupt", [run_id])
        forwarding.leaving_cancels, forwarding.guest = True, await actor_of(request, thread)
    feed = await replica.join(thread, run, forwarding.routing)
    return Following(request, thread.id, thread.incarnation, run.id, program, feed), run


async def _record(
    request: Request, operation: Operation, thread: Thread, run_id: UUID, *, even_hidden: bool = False
) -> RunRecord:
    run = await replica_of(request).services.database.transact(
        records.get, thread.id, str(run_id), even_hidden=even_hidden
    )
    await check_unchanged(request, operation, thread)
    if run is None:
        raise ApiError(404, "run_not_found", "The thread has no run with this id.")
    return run
