"""Delete the threads of an assistant that is being deleted."""

from contextlib import suppress

from starlette.requests import Request

from threadyard.sandbox.protocol import SandboxError
from threadyard.server.auth.actors import actor_of
from threadyard.server.auth.authorization import is_guarded, listed_for, replica_of
from threadyard.server.langgraph.access import authorizer_for, handler_id
from threadyard.storage import labels, records, thread_search
from threadyard.storage.ownership import Routing
from threadyard.storage.thread_search import Criteria
from threadyard.storage.threads import Thread

_PAGE = 200


async def delete_threads_of(request: Request, tenant: str, assistant_id: str) -> None:
    """Those whose metadata names it. One that the caller may not delete is passed over."""
    replica, kept = replica_of(request), 0
    criteria = Criteria(labels.containing({"assistant_id": assistant_id}), None, None, *listed_for(request))
    while page := await replica.services.database.transact(
        thread_search.search, criteria, "created_at", descending=False, limit=_PAGE, offset=kept
    ):
        for thread in page:
            if await _is_of_tenant(request, thread, tenant) and await _may_delete(request, thread):
                # The upkeep goes on trying to remove a sandbox. A run on another replica is fenced, and stops.
                with suppress(SandboxError):
                    await replica.delete_thread(thread, Routing(stays=True), await actor_of(request, thread))
            else:
                kept += 1


async def _is_of_tenant(request: Request, thread: Thread, tenant: str) -> bool:
    """Two tenants can each have an assistant of one id, and an app with no thread policy opens every thread to both."""
    last = await replica_of(request).services.database.transact(records.newest, thread.id, 1)
    return (last[0].tenant or "") == tenant if last else not tenant or is_guarded(request)


async def _may_delete(request: Request, thread: Thread) -> bool:
    authorizer = await authorizer_for(request, "thread.delete", "delete", {"thread_id": handler_id(thread.id)})
    return await authorizer.permits("delete", thread)
