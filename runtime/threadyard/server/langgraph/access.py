"""Authorise a request of the LangGraph API for a thread: by the app's `Auth`, its thread policy and its middleware."""

from typing import Any

from starlette.requests import Request

from threadyard.server.auth.authorization import Authorizer, check_parked_route, find_thread, replica_of
from threadyard.server.auth.guard import auth_user_of
from threadyard.server.auth.resources import consult
from threadyard.server.auth.thread_events import handler_id as handler_id
from threadyard.server.http.errors import ApiError, Rejected
from threadyard.storage.admission import OtherTenant
from threadyard.storage.threads import Thread
from threadyard.thread_access import Operation


async def authorizer_for(request: Request, operation: Operation, event: str, value: dict[str, Any]) -> Authorizer:
    """`event` and `value` are for the `Auth` handlers of threads, which may change `value`."""
    thread_id = value.get("thread_id")
    also_reads = thread_id and auth_user_of(request) and await _also_reads(request, operation, event, value)
    filters = await consult(request, "threads", event, value)
    if also_reads:
        filters |= await consult(request, "threads", "read", {"thread_id": thread_id})
    return Authorizer(request, operation, filters=filters, hides=True)


async def _also_reads(request: Request, operation: Operation, event: str, value: dict[str, Any]) -> bool:
    """Whether the answer or a webhook shows a thread's content. An app may guard that by `read` alone."""
    if event == "create":
        return value.get("if_exists") == "do_nothing" and bool(await find_thread(request, str(value["thread_id"])))
    if event == "create_run":
        return bool(value["kwargs"]["webhook"] or request.scope["path"].endswith(("/wait", "/stream")))
    return event == "search" or operation == "thread.update_state"


async def thread_for(
    request: Request, operation: Operation, thread_id: str, event: str = "read", **value: object
) -> Thread:
    authorizer = await authorizer_for(request, operation, event, {"thread_id": handler_id(thread_id), **value})
    return await authorizer.existing(thread_id)


async def may_read(request: Request, operation: Operation, thread: Thread) -> bool:
    """Whether an answer may also hold what another operation discloses. `Auth` has been asked already."""
    return await Authorizer(request, operation, filters=frozenset()).permits("read", thread)


async def may_see_prompts(request: Request, thread: Thread) -> bool:
    if not await may_read(request, "thread.pending_interrupts", thread):
        return False
    try:
        await check_parked_route(request, thread)
    except (Rejected, OtherTenant, ApiError):
        return False
    return True


def needs_full_access(what: str) -> ApiError:
    message = f"{what} needs full access, which this route does not give. Set server.langgraph.fullAccess to allow it."
    return ApiError(403, "full_access_required", message)


def require_background(request: Request, feature: str) -> None:
    """Refuse what would be stored and never acted on."""
    if replica_of(request).serverless:
        message = f"{feature} needs a server that runs between requests, and this app is serverless. Do without it."
        raise ApiError(400, "needs_background", message)
