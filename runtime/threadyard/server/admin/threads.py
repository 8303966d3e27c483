"""The endpoints with which an administrator lists, reads, stops and hands over threads."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, Self
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field

from threadyard.server.admin.access import ADMIN, Admin, Name, has_tenant_claim, only_global, subject_is_tenant, within
from threadyard.server.api import bodies, files, history, runs, threads
from threadyard.server.api.listing import ListQuery, cursor_at
from threadyard.server.auth.authorization import ADMINISTERED, replica_of
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import describe
from threadyard.server.http.requests import Body, ThreadId
from threadyard.specs.base import JsonObject
from threadyard.storage import administration
from threadyard.storage.administration import Administrator, Handover, OwnerNeedsTenant, Reached
from threadyard.storage.admission import RunInFlight

_THREAD = f"{ADMIN} invalid_thread_id thread_not_found"

router = APIRouter(default_response_class=UncachedJson)


class AdminListQuery(ListQuery):
    subject: Name | None = Field(None, description="The owner.")
    tenant: Name | None = None
    owned: bool | None = Field(None, description="Whether the thread has an owner.")


class OwnerBody(BaseModel, extra="forbid"):
    subject: Name
    tenant: Name | None = Field(None, description="By default the thread's own.")
    stamp: JsonObject | None = Field(None, description="For a thread policy that decides by it.")
    metadata: JsonObject | None = Field(None, description="Keys to set, for an Auth that decides by them.")


class OwnedThread(bodies.Thread):
    subject: str | None
    tenant: str | None
    stamp: dict[str, Any] | None

    @classmethod
    def reached(cls, reached: Reached) -> Self:
        thread = reached.thread
        return cls(**dict(bodies.Thread.of(thread, thread.stamp)), subject=thread.subject, tenant=reached.tenant)


class OwnedThreadPage(ResponseModel):
    threads: list[OwnedThread]
    next_cursor: str | None


async def _read(request: Request, admin: Admin, thread_id: ThreadId) -> Reached:
    about = {"endpoint": request.scope["route"].name.removeprefix("admin_"), "path": request.query_params.get("path")}
    reached = await replica_of(request).services.database.transact(administration.read, admin, thread_id, about)
    request.scope[ADMINISTERED] = reached.thread
    return reached


async def _cancel_current(request: Request, admin: Admin, thread_id: ThreadId) -> None:
    await _cancel(request, admin, thread_id, None)


async def _cancel_named(request: Request, admin: Admin, thread_id: ThreadId, run_id: UUID) -> None:
    await _cancel(request, admin, thread_id, str(run_id))


async def _cancel(request: Request, admin: Administrator, thread_id: str, run_id: str | None) -> None:
    database = replica_of(request).services.database
    if routing_of(request).incarnation is None:
        reached = await database.transact(administration.cancel, admin, thread_id, run_id)
    else:
        # An earlier try, perhaps on another replica, has stored the wish and its entry.
        reached = await database.transact(administration.reach, admin.scope, thread_id)
    request.scope[ADMINISTERED] = reached.thread


@router.get("/threads", openapi_extra=describe(ADMIN))
async def admin_list_threads(
    request: Request, admin: Admin, query: Annotated[AdminListQuery, Query()]
) -> OwnedThreadPage:
    """List everyone's threads with their owners, newest first."""
    criteria = replace(query.criteria(), subject=query.subject, owned=query.owned)
    page, has_more = await replica_of(request).services.database.transact(
        administration.list_threads, within(admin, query.tenant), criteria, query.limit, query.status, query.position()
    )
    cursor = cursor_at(page[-1].thread.position) if has_more else None
    return OwnedThreadPage(threads=[*map(OwnedThread.reached, page)], next_cursor=cursor)


@router.get("/threads/{thread_id}", openapi_extra=describe(_THREAD))
async def admin_get_thread(reached: Annotated[Reached, Depends(_read)]) -> OwnedThread:
    """Read a thread's title, status, metadata and owner."""
    return OwnedThread.reached(reached)


@router.put("/threads/{thread_id}/owner", openapi_extra=describe(_THREAD, "run_in_flight"))
async def hand_over_thread(request: Request, admin: Admin, thread_id: ThreadId, body: Body[OwnerBody]) -> OwnedThread:
    """Give a thread to an owner, with its workspace and any prompts that it waits on."""
    is_held = admin.scope.tenant is not None
    # Each of them can put a thread before another tenant's users.
    if is_held and (body.stamp is not None or body.metadata or body.tenant not in (None, admin.scope.tenant)):
        raise only_global("set a thread's tenant, stamp or metadata")
    handover = Handover(
        body.subject,
        None if is_held else body.tenant,
        body.stamp,
        body.metadata or {},
        needs_tenant=has_tenant_claim(request),
        subject_is_tenant=subject_is_tenant(request),
    )
    database = replica_of(request).services.database
    try:
        return OwnedThread.reached(await database.transact(administration.hand_over, admin, thread_id, handover))
    except RunInFlight:
        message = "The thread has a run. Wait for it to end, or cancel it and any that are queued."
        raise ApiError(409, "run_in_flight", message) from None
    except OwnerNeedsTenant:
        raise ApiError(400, "invalid_request", "tenant: The thread has none. Name the new owner's.") from None


def _serve(source: APIRouter, check: Callable[..., Awaitable[object]], *handlers: Callable[..., object]) -> None:
    """Serve ordinary endpoints here too. `check` takes the place of the thread policy and the middleware."""
    for route in source.routes:
        if isinstance(route, APIRoute) and route.endpoint in handlers:
            extra = route.openapi_extra or {}
            router.add_api_route(
                route.path,
                route.endpoint,
                methods=[*(route.methods or ())],
                name=f"admin_{route.name}",
                dependencies=[Depends(check)],
                response_model=route.response_model,
                openapi_extra={**extra, "x-error-codes": f"{extra['x-error-codes']} {_THREAD}"},
            )


_serve(threads.router, _read, threads.get_state, threads.get_pending_interrupts)
_serve(threads.router, _cancel_current, threads.cancel_run)
_serve(history.router, _read, history.list_history)
_serve(runs.router, _read, runs.list_runs, runs.get_run)
_serve(runs.router, _cancel_named, runs.cancel_run_by_id)
_serve(files.router, _read, files.get_sandbox, files.list_files, files.read_file, files.read_archive)
