"""The endpoints that create, read, update, copy, prune and delete threads."""

import uuid
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Request, Response
from pydantic import Field

from threadyard.sandbox.protocol import SandboxError
from threadyard.server import turns
from threadyard.server.api.fork import ForkBody, make_fork
from threadyard.server.auth.actors import actor_of
from threadyard.server.auth.authorization import (
    callers_of,
    check_routes,
    check_unchanged,
    find_thread,
    not_found,
    replica_of,
)
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.errors import ApiError, Rejected
from threadyard.server.http.requests import Body, ThreadId
from threadyard.server.langgraph.access import authorizer_for, handler_id, may_read, require_background, thread_for
from threadyard.server.langgraph.threads.state import graph_for, write_state
from threadyard.server.langgraph.threads.views import metadata_of, thread_view
from threadyard.server.langgraph.wire import Name, RequestModel, answer, timestamp
from threadyard.specs.base import JsonObject
from threadyard.storage import edits, expiry, threads
from threadyard.storage.options import StateUpdate
from threadyard.storage.ownership import Routing
from threadyard.storage.threads import Thread, ThreadReplaced

router = APIRouter(prefix="/threads")


class Ttl(RequestModel):
    ttl: float = Field(gt=0, le=100 * 366 * 24 * 60)
    """In minutes."""
    strategy: Literal["delete", "keep_latest"] = "delete"


class Superstep(RequestModel):
    updates: list[StateUpdate] = Field(min_length=1)


class ThreadPatch(RequestModel):
    metadata: JsonObject = {}
    ttl: Ttl | None = None

    @property
    def stored_ttl(self) -> threads.Ttl | None:
        return threads.Ttl(self.ttl.ttl * 60, self.ttl.strategy) if self.ttl else None


class NewThread(ThreadPatch):
    thread_id: Name | None = None
    if_exists: Literal["raise", "do_nothing"] = "raise"
    supersteps: list[Superstep] = Field([], max_length=1000)


class Pruning(RequestModel):
    thread_ids: list[Name] = Field(max_length=1000)
    strategy: Literal["delete", "keep_latest"] = "delete"


@router.post("")
async def create_thread(request: Request, body: Body[NewThread]) -> Response:
    thread_id = body.thread_id or str(uuid.uuid4())
    value: dict[str, Any] = {"thread_id": handler_id(thread_id), "metadata": body.metadata, "if_exists": body.if_exists}
    if body.ttl:
        require_background(request, "A thread's ttl")
    authorizer = await authorizer_for(request, "thread.create", "create", value)
    # The right to create a thread is no right to write to one that exists.
    fills = body.supersteps and not await find_thread(request, thread_id)
    program = await graph_for(request, value["metadata"]) if fills else None
    thread = await authorizer.create(
        thread_id, value["metadata"], ttl=body.stored_ttl, must_be_new=body.if_exists == "raise"
    )
    if program and not thread.routes:
        try:
            await write_state(request, thread, program, [step.updates for step in body.supersteps], here=True)
        except ApiError:
            if body.if_exists == "raise":
                await _delete(request, thread)
            raise
        thread = await replica_of(request).services.database.transact(threads.by_incarnation, thread.incarnation)
    elif body.if_exists == "do_nothing" and not await may_read(request, "thread.get", thread):
        raise not_found("thread.get")
    return answer(request, await thread_view(request, thread))


@router.post("/prune")
async def prune_threads(request: Request, body: Body[Pruning]) -> Response:
    """A thread that is missing, is not the caller's or has a run to keep is passed over."""
    pruned, database = 0, replica_of(request).services.database
    for thread_id in dict.fromkeys(body.thread_ids):
        authorizer = await authorizer_for(request, "thread.delete", "delete", {"thread_id": handler_id(thread_id)})
        thread = await database.transact(threads.get, thread_id)
        if thread is None or not await authorizer.permits("delete", thread):
            continue
        with suppress(ThreadReplaced, Rejected):
            if body.strategy == "delete":
                await _delete(request, thread)
            pruned += body.strategy == "delete" or await database.transact(
                expiry.keep_latest, thread.id, thread.incarnation, await actor_of(request, thread)
            )
    return answer(request, {"pruned_count": pruned})


@router.get("/{thread_id}")
async def get_thread(request: Request, thread_id: ThreadId, include: str = "") -> Response:
    thread = await thread_for(request, "thread.get", thread_id)
    view = await thread_view(request, thread)
    await check_unchanged(request, "thread.get", thread)
    return answer(request, view | _ttl_view(request, thread) if "ttl" in include.split(",") else view)


@router.patch("/{thread_id}")
async def update_thread(
    request: Request, thread_id: ThreadId, body: Body[ThreadPatch], prefer: Annotated[str, Header()] = ""
) -> Response:
    value: dict[str, Any] = {"thread_id": handler_id(thread_id), "metadata": body.metadata}
    authorizer = await authorizer_for(request, "thread.update", "update", value)
    thread = await authorizer.existing(thread_id, value["metadata"])
    if body.ttl:
        require_background(request, "A thread's ttl")
        # A TTL deletes the thread as surely as a request does.
        await (await authorizer_for(request, "thread.delete", "delete", {"thread_id": value["thread_id"]})).require(
            "delete", thread.id, thread
        )
    database = replica_of(request).services.database
    thread = await database.transact(edits.apply, thread, edits.Edit(value["metadata"], ttl=body.stored_ttl))
    if "return=minimal" in prefer or not await may_read(request, "thread.get", thread):
        return Response(status_code=204)
    return answer(request, await thread_view(request, thread))


@router.delete("/{thread_id}")
async def delete_thread(request: Request, thread_id: ThreadId) -> Response:
    authorizer = await authorizer_for(request, "thread.delete", "delete", {"thread_id": handler_id(thread_id)})
    if routing_of(request).incarnation is None and not await replica_of(request).services.database.transact(
        threads.get, thread_id
    ):
        raise not_found("thread.delete")
    # The conversation has gone, and the upkeep goes on trying to remove the sandbox.
    with suppress(SandboxError):
        await turns.delete_thread(authorizer, thread_id)
    return Response(status_code=204)


@router.post("/{thread_id}/copy")
async def copy_thread(request: Request, thread_id: ThreadId) -> Response:
    caller = await callers_of(request).identify(request, None, {})
    source = await thread_for(request, "thread.fork", thread_id)
    await check_routes(request, source)
    value: dict[str, Any] = {"thread_id": uuid.uuid4(), "metadata": metadata_of(source), "if_exists": "raise"}
    authorizer = await authorizer_for(request, "thread.fork", "create", value)
    fork = await make_fork(authorizer, source, caller, ForkBody(metadata=value["metadata"]))
    return answer(request, await thread_view(request, fork)) if fork else Response(status_code=204)


async def _delete(request: Request, thread: Thread) -> None:
    """Here, since the request has other work than this. A run on another replica is fenced, and stops."""
    with suppress(SandboxError):
        await replica_of(request).delete_thread(thread, Routing(stays=True), await actor_of(request, thread))


def _ttl_view(request: Request, thread: Thread) -> dict[str, object]:
    default = replica_of(request).services.app.langgraph.thread_ttl
    if (ttl := thread.ttl or (default and threads.Ttl(*default))) is None:
        return {}
    expires_at = timestamp(thread.updated_at + timedelta(seconds=ttl.seconds))
    strategy = "keep_latest" if ttl.strategy == "keep_latest" else "delete"
    return {"ttl": {"strategy": strategy, "ttl_minutes": ttl.seconds / 60, "expires_at": expires_at}}
