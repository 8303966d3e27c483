"""The endpoints that read a thread's runs, and cancel one by its id."""

from typing import Annotated, Self
from uuid import UUID

from fastapi import APIRouter, Query, Request
from pydantic import Field

from threadyard.server.api.bodies import Omittable, PageQuery
from threadyard.server.auth import authorization
from threadyard.server.auth.actors import actor_of
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import THREAD, describe
from threadyard.server.http.requests import ThreadId
from threadyard.specs.units import Time
from threadyard.storage import records
from threadyard.storage.ownership import NotOwner
from threadyard.storage.records import RunRecord, RunStatus
from threadyard.storage.threads import Thread
from threadyard.storage.usage import Usage
from threadyard.thread_access import Operation

router = APIRouter(prefix="/threads/{thread_id}/runs")


class RunsQuery(PageQuery):
    limit: int = Field(50, ge=1, le=200)


class RunCaller(ResponseModel):
    subject: str | None
    tenant: str | None


class Run(ResponseModel):
    run_id: str
    thread_id: str
    route: str
    status: RunStatus
    caller: RunCaller
    created_at: Time
    started_at: Time | None
    ended_at: Time | None
    usage: Usage
    checkpoint_id: str | None
    error: Omittable[str] = None
    stop_reason: Omittable[str] = None

    @classmethod
    def of(cls, thread: Thread, run: RunRecord) -> Self:
        caller = RunCaller(subject=run.subject, tenant=run.tenant)
        same = {name: value for name, value in vars(run).items() if name in cls.model_fields}
        return cls(run_id=run.id, thread_id=thread.id, caller=caller, **same)


class RunPage(ResponseModel):
    runs: list[Run]
    next_cursor: str | None


@router.get("", response_class=UncachedJson, openapi_extra=describe(THREAD))
async def list_runs(request: Request, thread_id: ThreadId, query: Annotated[RunsQuery, Query()]) -> RunPage:
    """List the thread's runs, newest first."""
    thread = await authorization.thread_for(request, "thread.get", thread_id)
    database = authorization.replica_of(request).services.database
    found = await database.transact(records.newest, thread.id, query.limit + 1, query.before)
    await authorization.check_unchanged(request, "thread.get", thread)
    page = found[: query.limit]
    cursor = str(page[-1].position) if len(found) > len(page) else None
    return RunPage(runs=[Run.of(thread, run) for run in page], next_cursor=cursor)


@router.get("/{run_id:uuid}", response_class=UncachedJson, openapi_extra=describe(THREAD, "run_not_found"))
async def get_run(request: Request, thread_id: ThreadId, run_id: UUID) -> Run:
    """Read one run."""
    thread = await authorization.thread_for(request, "thread.get", thread_id)
    return Run.of(thread, await _record(request, "thread.get", thread, run_id))


@router.post("/{run_id:uuid}/cancel", openapi_extra=describe(THREAD, "run_not_found run_handed_over"))
async def cancel_run_by_id(request: Request, thread_id: ThreadId, run_id: UUID) -> Run:
    """Cancel a run, whether it is queued or in flight, and give its record. One that has ended stays as it is."""
    thread = await authorization.thread_for(request, "thread.cancel", thread_id)
    run, replica = await _record(request, "thread.cancel", thread, run_id), authorization.replica_of(request)
    by = await actor_of(request, thread)
    if thread.run_id == run.id:
        await replica.cancel(thread, routing_of(request), by=by)
    elif run.status in ("pending", "running") and not await replica.cancel_queued(thread, run.id, by=by):
        # It has started since the thread was read.
        raise NotOwner(None, thread.incarnation, run.id)
    return Run.of(thread, await _record(request, "thread.cancel", thread, run_id))


async def _record(request: Request, operation: Operation, thread: Thread, run_id: UUID) -> RunRecord:
    run = await authorization.replica_of(request).services.database.transact(records.get, thread.id, str(run_id))
    await authorization.check_unchanged(request, operation, thread)
    if run is None:
        raise ApiError(404, "run_not_found", "The thread has no run with this id.")
    return run
