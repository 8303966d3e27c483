"""The endpoint that changes a thread's title and metadata."""

from dataclasses import replace

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from threadyard.server.api import bodies
from threadyard.server.auth import thread_events
from threadyard.server.auth.authorization import Authorizer, readable_stamp, replica_of, with_readable_title
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import THREAD, describe
from threadyard.server.http.requests import Body, ThreadId
from threadyard.specs.base import JsonObject
from threadyard.storage import edits

router = APIRouter(prefix="/threads")

_SERVERS_KEYS = frozenset({"route", "parked_route"})


class ThreadPatch(BaseModel, extra="forbid"):
    title: bodies.Title = Field(None, description="Null has the next message give the thread its title.")
    metadata: JsonObject | None = Field(None, description="Merged by key. A null value removes its key.")


@router.patch("/{thread_id}", openapi_extra=describe(THREAD))
async def update_thread(request: Request, thread_id: ThreadId, body: Body[ThreadPatch]) -> bodies.Thread:
    """Set a thread's title, or merge keys into its metadata. A run in flight is not disturbed."""
    sent = body.metadata or {}
    answer = await thread_events.ask_about_update(request, thread_id, sent)
    authorizer = Authorizer(request, "thread.update", filters=answer.filters)
    thread = await authorizer.existing(thread_id, answer.metadata)
    await authorizer.require_reads(thread, ["thread.get"])
    _check_servers_keys(sent, bodies.Thread.of(thread).metadata)
    changes = {key: value for key, value in answer.metadata.items() if key not in _SERVERS_KEYS}
    edit = edits.Edit(
        metadata={key: value for key, value in changes.items() if value is not None},
        removed=frozenset(key for key, value in changes.items() if value is None),
        title=(body.title or "") if "title" in body.model_fields_set else None,
        guarded=answer.guarded,
    )
    if changes:
        # A policy that goes by metadata must still let the caller at the thread afterwards.
        after = replace(thread, metadata=edit.applied_to(thread.metadata))
        await replace(authorizer, filters=frozenset()).require("update", thread_id, after, answer.metadata)
    thread = await replica_of(request).services.database.transact(edits.apply, thread, edit)
    return bodies.Thread.of(await with_readable_title(request, thread), await readable_stamp(request, thread))


def _check_servers_keys(sent: JsonObject, shown: JsonObject) -> None:
    """A client may send back what it has read."""
    for key in sorted(_SERVERS_KEYS & sent.keys()):
        if sent[key] != shown.get(key):
            raise ApiError(400, "invalid_request", f"metadata.{key}: the server writes this key. Choose another.")
