"""Name the caller for the audit trail, in a request that has no other need to know them."""

from contextlib import suppress

from starlette.requests import Request

from threadyard.server.auth.authorization import administered, administrator, callers_of, replica_of
from threadyard.server.auth.callers import IDENTIFIED
from threadyard.server.auth.guard import identity_of
from threadyard.storage import administration
from threadyard.storage.audit import NOBODY, Actor
from threadyard.storage.threads import Thread
from threadyard.timeouts import loop_timeout

# A cancel waits for the name, and must not wait long.
_PATIENCE_SECONDS = 3.0


async def actor_of(request: Request, thread: Thread) -> Actor:
    """The middleware may name the caller, once for a request. That is authorised, so a refusal stops nothing."""
    if administered(request):
        # In the thread's tenant, since the administrator's own must not learn of another's threads.
        admin, database = await administrator(request), replica_of(request).services.database
        reached = await database.transact(administration.reach, admin.scope, thread.id)
        return Actor(admin.subject, admin.scope.tenant or reached.tenant)
    if IDENTIFIED not in request.scope:
        request.scope[IDENTIFIED] = await _ask(request, thread)
    actor: Actor = request.scope[IDENTIFIED]
    return actor


async def _ask(request: Request, thread: Thread) -> Actor:
    """With no route, and then with the thread's, since a middleware may let in only the routes that it knows."""
    callers, program = callers_of(request), replica_of(request).services.programs.get(thread.route or "")
    with suppress(TimeoutError):
        async with loop_timeout(_PATIENCE_SECONDS):
            for route in (None, program.route) if program else (None,):
                if caller := await callers.recognise(request, route):
                    return caller.actor
    identity = identity_of(request)
    return Actor(identity.user.subject, identity.tenant) if identity else NOBODY
