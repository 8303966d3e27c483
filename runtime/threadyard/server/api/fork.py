"""The endpoint that forks a thread."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from threadyard.server.api.bodies import Thread
from threadyard.server.api.file_errors import sandbox_errors
from threadyard.server.auth import authorization
from threadyard.server.auth.authorization import Authorizer
from threadyard.server.auth.guard import user_of
from threadyard.server.http.disconnects import while_connected
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import CONTENT, describe
from threadyard.server.http.requests import Body, ThreadId
from threadyard.specs.base import JsonObject
from threadyard.storage import threads
from threadyard.storage.forks import ForkRemoved, ForkRequest, SourceBusy
from threadyard.storage.runs import Caller
from threadyard.thread_access import Operation

router = APIRouter(prefix="/threads")

_ERRORS = f"{CONTENT} run_in_flight checkpoint_not_found thread_being_deleted"
_COPYING = "sandbox_unavailable files_elsewhere file_not_found file_unreadable disk_full"


class ForkBody(BaseModel, extra="forbid"):
    checkpoint: str | None = Field(None, min_length=1, max_length=256, description="The last checkpoint_id to copy.")
    metadata: JsonObject | None = Field(None, description="In place of the source's.")


@router.post("/{thread_id}/fork", response_model=Thread, openapi_extra=describe(_ERRORS, _COPYING))
async def fork_thread(request: Request, thread_id: ThreadId, body: Body[ForkBody]) -> Thread | Response:
    """Make a new thread with a copy of the conversation and of the workspace. It is all or nothing."""
    source, caller = await authorization.sandbox_user(request, "thread.fork", thread_id)
    fork = await make_fork(Authorizer(request, "thread.fork"), source, caller, body)
    return Thread.of(fork, await authorization.readable_stamp(request, fork)) if fork else Response(status_code=204)


async def make_fork(
    authorizer: Authorizer, source: threads.Thread, caller: Caller, body: ForkBody
) -> threads.Thread | None:
    """None if the client has left."""
    request = authorizer.request
    wanted = replace(await _authorised(authorizer, source, body), actor=caller.actor)
    making = authorization.replica_of(request).forks.make(
        wanted, caller.key, lambda fork: authorizer.require("update", fork.id, fork)
    )
    try:
        with sandbox_errors():
            return await while_connected(request.receive, making)
    except ClientDisconnect:
        return None
    except SourceBusy:
        message = "The thread has a run, or started one during the copy. Wait for it to end, and fork again."
        raise ApiError(409, "run_in_flight", message) from None
    except ForkRemoved:
        raise ApiError(409, "thread_being_deleted", "The fork was removed before it was finished. Try again.") from None


async def _authorised(authorizer: Authorizer, source: threads.Thread, body: ForkBody) -> ForkRequest:
    """The caller must be allowed to read whatever the fork would show them, and to create a thread."""
    disclosed: list[Operation] = ["thread.get", "thread.state", "thread.files"]
    if source.pause and body.checkpoint is None:
        disclosed.append("thread.pending_interrupts")
    await authorizer.require_reads(source, disclosed)
    metadata = await authorizer.stamped(None, source.metadata if body.metadata is None else body.metadata)
    stamp = (await authorizer.require("create", None, None, metadata)).stamp
    user = user_of(authorizer.request)
    subject, tenant = (user.subject, user.tenant) if user else (None, None)
    return ForkRequest(source, body.checkpoint, metadata, subject, tenant, None if stamp is None else dict(stamp))
