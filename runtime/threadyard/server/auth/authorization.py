"""Authorise a request for a thread, by asking the app's Auth, its thread policy and its middleware."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from starlette.requests import Request

from threadyard.loading.route import Route
from threadyard.runs.replica import Replica
from threadyard.server.auth import thread_events
from threadyard.server.auth.callers import Callers
from threadyard.server.auth.guard import auth_user_of, is_checked_elsewhere, user_of
from threadyard.server.auth.hooks import headers_of, url_of
from threadyard.server.auth.refusals import refusal
from threadyard.server.auth.tenants import tenant_of
from threadyard.server.auth.thread_policy import ThreadPolicy, is_creator
from threadyard.server.http.encoding import Json
from threadyard.server.http.errors import ApiError, Rejected
from threadyard.specs.base import JsonObject
from threadyard.storage import labels, threads
from threadyard.storage.administration import Administrator
from threadyard.storage.admission import OtherTenant
from threadyard.storage.labels import Labels
from threadyard.storage.runs import Caller
from threadyard.storage.threads import STATELESS, Thread, Ttl
from threadyard.thread_access import Action, Denial, Operation, Permit, StoredThread, ThreadRequest, deny

ADMINISTERED = "threadyard.administered"
"""In the scope of a request under /admin: its thread, once the administrator is checked and the act recorded."""

_READS = (
    "thread.list",
    "thread.get",
    "thread.state",
    "thread.pending_interrupts",
    "thread.files",
    "thread.fork",
    "run.attach",
)


def replica_of(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


def policy_of(request: Request) -> ThreadPolicy:
    policy: ThreadPolicy = request.app.state.thread_policy
    return policy


def callers_of(request: Request) -> Callers:
    callers: Callers = request.app.state.callers
    return callers


def not_found(operation: Operation) -> ApiError:
    """The one answer for what is missing and for what is hidden."""
    if operation == "thread.state":
        return ApiError(404, "state_not_found", "No thread with this id has state. Start a run on it.")
    return ApiError(404, "thread_not_found", "No thread has this id.")


async def administrator(request: Request) -> Administrator:
    """Raises unless the caller is one."""
    is_undeclared = not (callers_of(request).has_middleware or user_of(request))
    # Such a check may go by path, and would then let any of its users in here.
    if is_undeclared and is_checked_elsewhere(request, replica_of(request).services.app):
        message = (
            "A gateway, a host or http.app's middleware checks this app's callers, so Threadyard cannot tell who is an "
            "administrator. Add a src/middleware.py that returns allow(admin=True) for them."
        )
        raise ApiError(403, "admin_required", message)
    return await memory_administrator(request)


async def memory_administrator(request: Request) -> Administrator:
    """Raises unless the caller is one. Unlike `administrator`, it leaves the choice to a check in front of the app."""
    return await callers_of(request).administrator(request, has_users=policy_of(request).authored)


def administered(request: Request) -> Thread | None:
    thread: Thread | None = request.scope.get(ADMINISTERED)
    return thread


async def thread_for(request: Request, operation: Operation, thread_id: str) -> Thread:
    """The thread, to read or to cancel. Act on it by its `incarnation` or `run_id`, since its id can be used again."""
    return administered(request) or await Authorizer(request, operation).existing(thread_id)


async def sandbox_user(
    request: Request, operation: Operation, thread_id: str, *, create: bool = False, port: int | None = None
) -> tuple[Thread, Caller]:
    """The thread, for a request that uses its sandbox with no run, and who is calling."""
    # Asked though there is no route, or a thread that has never run would be open to those whom the middleware refuses.
    caller = await callers_of(request).identify(request, None, {})
    authorizer = Authorizer(request, operation, port=port)
    if create and await find_thread(request, thread_id) is None:
        thread = await authorizer.create(thread_id, None)
    else:
        thread = await authorizer.existing(thread_id)
    await check_routes(request, thread)
    return thread, caller


async def may_list(request: Request, thread: Thread) -> bool:
    return await Authorizer(request, "thread.list").permits("read", thread)


async def with_readable_title(request: Request, thread: Thread) -> Thread:
    """A title quotes the conversation, so it is left out for a caller whom the policy does not let read that."""
    if thread.title is None or not policy_of(request).authored:
        return thread
    may_read = await Authorizer(request, "thread.state", filters=frozenset()).permits("read", thread)
    return thread if may_read else replace(thread, title=None)


async def readable_stamp(request: Request, thread: Thread) -> JsonObject | None:
    """The thread's stamp, if the policy shows stamps and this caller may get the thread."""
    if thread.stamp is None or not policy_of(request).shows_stamp:
        return None
    # The request has been allowed and may have made the thread, so a refusal here only withholds the stamp.
    with suppress(ApiError, Rejected):
        if await Authorizer(request, "thread.get").permits("read", thread):
            return dict(thread.stamp)
    return None


def listed_for(request: Request) -> tuple[str | None, str | None]:
    """The subject and the tenant that a listing can be narrowed to before any thread is asked about."""
    if policy_of(request).authored or (user := user_of(request)) is None:
        return None, None
    return None if auth_user_of(request) else user.subject, user.tenant


async def check_unchanged(request: Request, operation: Operation, thread: Thread) -> None:
    """After reading by id: what was read must not be a later thread's."""
    if not await still_there(request, thread):
        raise not_found(operation)


async def check_routes(request: Request, thread: Thread) -> Caller | None:
    """Ask the middleware about every route whose content the thread may disclose. Returns the caller, if it asked."""
    if administered(request):
        return None
    caller = None
    for key in thread.routes:
        if callers_of(request).has_middleware or key in replica_of(request).services.programs:
            caller = await caller_of(request, recorded_route(request, key), {})
            if thread.pause and thread.pause.route == key and thread.pause.tenant != caller.tenant:
                raise OtherTenant
    return caller


async def check_parked_route(request: Request, thread: Thread) -> None:
    """Ask the middleware about the route whose prompts are pending."""
    if administered(request):
        return
    caller = await caller_of(request, recorded_route(request, thread.route), {})
    if thread.pause and thread.pause.tenant != caller.tenant:
        raise OtherTenant


async def create_thread(request: Request, metadata: JsonObject, title: str | None) -> Thread:
    return await Authorizer(request, "thread.create").create(None, metadata, title=title)


@dataclass(frozen=True)
class Authorizer:
    request: Request
    operation: Operation
    resuming: bool = False
    port: int | None = None
    filters: Labels | None = None
    """What the app's `Auth` requires of the thread's metadata. With None, it is asked about the operation."""
    hides: bool = False
    """A refusal reads as a missing thread, unless the policy gives a status."""

    async def existing(self, thread_id: str, metadata: JsonObject | None = None) -> Thread:
        thread = await find_thread(self.request, thread_id)
        action: Action = (
            "read" if self.operation in _READS else "delete" if self.operation == "run.delete" else "update"
        )
        await self.require(action, thread_id, thread, metadata)
        if thread is None:
            raise not_found(self.operation)
        # A run that is about to be stopped must not take another step first.
        if self.operation not in ("thread.cancel", "thread.delete", "run.delete"):
            await replica_of(self.request).attend_to(thread)
        return thread

    async def permits(self, action: Action, thread: Thread) -> bool:
        return isinstance(await self.ask(action, thread.id, thread), Permit)

    async def create(
        self,
        thread_id: str | None,
        metadata: JsonObject | None,
        *,
        ttl: Ttl | None = None,
        must_be_new: bool = False,
        title: str | None = None,
    ) -> Thread:
        new_id = str(uuid.uuid4()) if thread_id is None else thread_id
        if auth_user_of(self.request):
            metadata = await self.stamped(new_id, metadata or {}, stateless=bool(ttl and ttl.strategy == STATELESS))
        stamp = (await self.require("create", thread_id, None, metadata)).stamp
        user = user_of(self.request)
        thread = await replica_of(self.request).services.database.transact(
            threads.create,
            new_id,
            metadata or {},
            user.subject if user else None,
            None if stamp is None else dict(stamp),
            user.tenant if user else None,
            ttl=ttl,
            must_be_new=must_be_new,
            title=title,
        )
        # Someone else may have taken the id meanwhile, and then this is their thread.
        await self.require("update", thread.id, thread)
        return thread

    async def stamped(self, thread_id: str | None, metadata: JsonObject, *, stateless: bool = False) -> JsonObject:
        """A new thread's metadata, with what the app's `Auth` adds. Raises if its maker could not then use it."""
        wanted = await self._wanted(thread_id) if thread_id else frozenset()
        if self.filters is None or self.operation not in ("thread.create", "thread.fork"):
            try:
                own, metadata = await thread_events.ask_about_new(self.request, thread_id, metadata)
                wanted |= own
            except ApiError as error:
                # An app may allow stateless runs and no threads.
                if not stateless or error.status >= 500:
                    raise
        fits = stateless or labels.matches(labels.with_graph(metadata), wanted)
        # A thread that has the id already is judged by its own metadata.
        if not (fits or (thread_id and await find_thread(self.request, thread_id))):
            raise refusal(403, "The new thread's metadata would not match the filter that the app's Auth gives you.")
        return metadata

    async def require(
        self, action: Action, thread_id: str | None, thread: Thread | None, metadata: JsonObject | None = None
    ) -> Permit:
        decision = await self.ask(action, thread_id, thread, metadata)
        if isinstance(decision, Permit):
            return decision
        raise self._refusal(action, decision)

    async def require_reads(self, thread: Thread, operations: Iterable[Operation]) -> None:
        """For an operation that discloses what these others do, so that a policy which denies them holds for it."""
        for operation in operations:
            if isinstance(decision := await replace(self, operation=operation).ask("read", thread.id, thread), Denial):
                raise self._refusal("read", decision)

    def _refusal(self, action: Action, denial: Denial) -> Exception:
        is_hidden = action == "read" or (self.hides and action != "create")
        status = denial.status if denial.status in (403, 404) else 404 if is_hidden else 403
        if denial.body is not None:
            return Rejected(Json(denial.body, status))
        if status == 404:
            return not_found(self.operation)
        return ApiError(403, "thread_access_denied", "You may not do this to a thread with this id.")

    async def ask(
        self, action: Action, thread_id: str | None, thread: Thread | None, metadata: JsonObject | None = None
    ) -> Permit | Denial:
        http = self.request
        wanted = frozenset() if action == "create" else await self._wanted(thread_id)
        # A missing thread is denied too, so that no answer tells it from someone else's.
        if wanted and not (thread and labels.matches(labels.with_graph(thread.metadata), wanted)):
            return deny(404)
        question = ThreadRequest(
            action=action,
            operation=self.operation,
            thread_id=thread_id,
            thread=await _stored(http, thread) if thread else None,
            method=http.method,
            url=url_of(http),
            headers=headers_of(http),
            user=user_of(http),
            requested_metadata=metadata,
            resuming=self.resuming,
            port=self.port,
        )
        return await policy_of(http).decide(question)

    async def _wanted(self, thread_id: str | None) -> Labels:
        if self.filters is not None:
            return self.filters
        return await thread_events.filter_for(self.request, self.operation, thread_id)


async def settle_tenant(request: Request, thread: Thread) -> None:
    """Before a run: a thread with no recorded tenant takes that of its creator's token."""
    user = user_of(request)
    if thread.tenant is None and user and user.tenant and is_creator(user, await _stored(request, thread)):
        await replica_of(request).services.database.transact(threads.settle_tenant, thread, user.tenant)


async def _stored(request: Request, thread: Thread) -> StoredThread:
    tenant = await tenant_of(thread, request, replica_of(request).services, callers_of(request))
    return StoredThread(
        thread.id,
        thread.created_at,
        thread.updated_at,
        thread.status,
        thread.metadata,
        thread.stamp,
        thread.subject,
        tenant,
    )


def is_guarded(request: Request) -> bool:
    return policy_of(request).authored or user_of(request) is not None


async def find_thread(request: Request, thread_id: str) -> Thread | None:
    return await replica_of(request).services.database.transact(threads.get, thread_id)


async def still_there(request: Request, thread: Thread) -> bool:
    now = await find_thread(request, thread.id)
    return now is not None and now.incarnation == thread.incarnation


def recorded_route(request: Request, key: str | None) -> Route:
    if key and (program := replica_of(request).services.programs.get(key)):
        return program.route
    message = "The thread has never run, or the app no longer has its route. Start a new turn on it."
    raise ApiError(409, "thread_route_unknown", message)


async def caller_of(request: Request, route: Route, given: JsonObject) -> Caller:
    return await callers_of(request).identify(request, route, route.params_in(given))
