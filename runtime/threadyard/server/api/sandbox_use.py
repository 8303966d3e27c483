"""What the endpoints share that change a sandbox with no run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from threadyard.permissions.gate import Gate
from threadyard.sandbox.service import ThreadSandbox
from threadyard.sandbox.trail import Trail
from threadyard.server.api.file_errors import CHANGING, sandbox_errors
from threadyard.server.auth.authorization import replica_of
from threadyard.storage import workspaces
from threadyard.storage.audit import Actor
from threadyard.storage.runs import Caller
from threadyard.storage.threads import Thread
from threadyard.storage.workspaces import Incarnation


def gate_for(request: Request, caller: Caller) -> Gate:
    """The rules and the tenant's grants decide alone, since there is no turn to pause for an approval."""
    services = replica_of(request).services
    return Gate(services.policy, services.grants, caller.tenant, {}, can_pause=False)


def trail_for(request: Request, thread: Thread, actor: Actor) -> Trail:
    return Trail(replica_of(request).services.database, actor, thread.id)


@asynccontextmanager
async def using(request: Request, thread: Thread, caller: Caller, *, create: bool) -> AsyncIterator[ThreadSandbox]:
    """The thread's sandbox. With `create`, a workspace is started if there is none."""
    services = replica_of(request).services
    await services.database.transact(workspaces.mark_used, Incarnation(thread.id, thread.incarnation))
    with sandbox_errors(CHANGING):
        async with services.sandboxes.without_run(
            services.database, thread, read_only=not create, caller=caller.key, tenant=caller.tenant
        ) as sandbox:
            yield sandbox
