"""The endpoints that create, read, update and delete crons."""

import uuid
from copy import deepcopy
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import RootModel

from threadyard.server.auth.authorization import callers_of, replica_of
from threadyard.server.auth.resources import consult
from threadyard.server.http.errors import ApiError
from threadyard.server.http.requests import Body, Segment, ThreadId
from threadyard.server.langgraph.access import handler_id, require_background
from threadyard.server.langgraph.assistant_lookup import canonical_id, tenant_for
from threadyard.server.langgraph.crons.access import Viewer, authorise_runs
from threadyard.server.langgraph.crons.bodies import read_payload, with_cron_id
from threadyard.server.langgraph.crons.views import cron_view
from threadyard.server.langgraph.wire import answer
from threadyard.specs.base import JsonObject
from threadyard.storage.langgraph import crons
from threadyard.storage.langgraph.crons import MAX_CRONS, Cron, Definition, TooManyCrons
from threadyard.storage.threads import Thread

router = APIRouter()

Payload = RootModel[JsonObject]
"""Read by `read_payload`, since a change makes sense only together with what is stored."""


@router.post("/runs/crons")
async def create_cron(request: Request, body: Body[Payload]) -> Response:
    require_background(request, "A cron")
    return await _create(request, None, body.root)


@router.post("/threads/{thread_id}/runs/crons")
async def create_cron_for_thread(request: Request, thread_id: ThreadId, body: Body[Payload]) -> Response:
    require_background(request, "A cron")
    return await _create(request, thread_id, body.root)


@router.get("/runs/crons/{cron_id}")
async def get_cron(request: Request, cron_id: Segment) -> Response:
    return answer(request, cron_view(await _cron_for(request, cron_id, "read", {})))


@router.patch("/runs/crons/{cron_id}")
async def update_cron(request: Request, cron_id: Segment, body: Body[Payload]) -> Response:
    """It is authorised anew and becomes the caller's, so that nobody's input runs with another's credentials."""
    require_background(request, "A cron")
    given = {key: each for key, each in body.root.items() if each is not None or key == "end_time"}
    while True:
        value = _handler_value(given)
        cron = await _cron_for(request, cron_id, "update", value)
        stored = cron.definition
        metadata = {**stored.metadata, **_metadata_in(value, given)}
        payload = {**stored.payload, **given, "metadata": metadata, "assistant_id": stored.assistant_id}
        definition, _ = await _define(request, cron.id, cron.thread_id, payload)
        # If another request has changed it meanwhile, this change is made to that one's result.
        if updated := await replica_of(request).services.database.transact(crons.update, cron, definition):
            return answer(request, cron_view(updated))


@router.delete("/runs/crons/{cron_id}")
async def delete_cron(request: Request, cron_id: Segment) -> Response:
    cron = await _cron_for(request, cron_id, "delete", {})
    await replica_of(request).services.database.transact(crons.delete, cron.id)
    return Response(status_code=204)


async def _create(request: Request, thread_id: str | None, payload: JsonObject) -> Response:
    caller, cron_id = await callers_of(request).identify(request, None, {}), uuid.uuid4()
    body, _ = read_payload(payload)
    ids = {"cron_id": cron_id, "thread_id": thread_id and handler_id(thread_id), "user_id": caller.subject}
    value = {**_handler_value(payload), **ids, "end_time": body.end_time}
    await consult(request, "crons", "create", value)
    payload = {**payload, "metadata": metadata} if (metadata := _metadata_in(value, payload)) else payload
    definition, thread = await _define(request, str(cron_id), thread_id, payload)
    try:
        made = await replica_of(request).services.database.transact(
            crons.create, str(cron_id), caller.tenant, thread, definition
        )
    except TooManyCrons:
        message = f"A tenant may have {MAX_CRONS:,} crons. Delete one that is disabled or has ended."
        raise ApiError(409, "too_many_crons", message) from None
    return answer(request, cron_view(made))


async def _define(
    request: Request, cron_id: str, thread_id: str | None, payload: JsonObject
) -> tuple[Definition, Thread | None]:
    body, run = read_payload(payload := with_cron_id(payload, cron_id))
    schedule = body.checked_schedule()
    allowed = await authorise_runs(request, thread_id, run)
    definition = Definition(
        assistant_id=allowed.assistant_id,
        schedule=schedule,
        payload={**payload, "assistant_id": allowed.assistant_id},
        metadata=body.metadata,
        grant=allowed.grant,
    )
    return definition, allowed.thread


async def _cron_for(request: Request, name: str, action: str, value: dict[str, Any]) -> Cron:
    """`action` and `value` are for the `Auth` handlers, which may change `value`. It gets the cron's id."""
    tenant, missing = await tenant_for(request), ApiError(404, "cron_not_found", "No cron has this id.")
    if (cron_id := canonical_id(name)) is None:
        raise missing
    value["cron_id"] = handler_id(cron_id)
    viewer = Viewer(request, await consult(request, "crons", action, value))
    for cron in await replica_of(request).services.database.transact(crons.named, tenant, [cron_id]):
        if await viewer.may_see(cron) and (action == "read" or await viewer.may_stop(cron)):
            return cron
    raise missing


def _handler_value(payload: JsonObject) -> dict[str, Any]:
    """Some handlers label the payload's metadata, and some the value's own, so the two are one object."""
    if not isinstance(metadata := deepcopy(payload.get("metadata") or {}), dict):
        raise ApiError(400, "invalid_request", "metadata: give a JSON object.")
    own = {**deepcopy(payload), "metadata": metadata}
    return {"payload": own, "schedule": payload.get("schedule"), "metadata": metadata}


def _metadata_in(value: dict[str, Any], payload: JsonObject) -> JsonObject:
    """Where a handler has replaced one of the two, the other still has what the client sent, and must not win."""
    inner, outer = value["payload"]["metadata"], value["metadata"]
    return dict(inner if outer == (payload.get("metadata") or {}) else outer)
