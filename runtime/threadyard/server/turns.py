"""Starting, resuming and deleting, for every protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError
from starlette.requests import Request

from threadyard.agents.programs.agent_input import has_files, without_uploads
from threadyard.agents.programs.program import Program
from threadyard.runs.events.feed import Feed
from threadyard.runs.graphs.inputs import input_of
from threadyard.runs.services import Services
from threadyard.server.auth.actors import actor_of
from threadyard.server.auth.authorization import (
    Authorizer,
    caller_of,
    find_thread,
    is_guarded,
    not_found,
    recorded_route,
    replica_of,
    settle_tenant,
    still_there,
)
from threadyard.server.auth.thread_events import ask_about_run
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.errors import ApiError
from threadyard.server.http.requests import invalid
from threadyard.specs.base import JsonObject
from threadyard.storage import threads
from threadyard.storage.admission import NoSuchCheckpoint, OnBusy, ResumeRequest, RunRequest
from threadyard.storage.front_end import FrontEnd
from threadyard.storage.ownership import Routing
from threadyard.storage.pauses import Answer
from threadyard.thread_access import Operation


class NewThread(NamedTuple):
    """What a thread gets if a run has to make it."""

    metadata: JsonObject | None = None
    ttl: threads.Ttl | None = None


async def delete_thread(authorizer: Authorizer, thread_id: str) -> None:
    request = authorizer.request
    thread = await find_thread(request, thread_id)
    replica, routing = replica_of(request), routing_of(request)
    # An earlier try was allowed to delete it, and has.
    is_done = thread is None and routing.incarnation is not None
    if not is_done:
        await authorizer.require("delete", thread_id, thread)
    if is_done or (thread is None and not is_guarded(request)):
        await replica.finish_deleting(thread_id)
    # A call can join a deletion that was meant for an earlier thread of the id, and that leaves this one alone.
    while thread and routing.incarnation in (None, thread.incarnation) and await still_there(request, thread):
        await replica.delete_thread(thread, routing, await actor_of(request, thread))


def program_for(request: Request, route_key: str) -> Program:
    if (program := replica_of(request).services.programs.get(route_key)) is None:
        message = f"The app has no route {route_key}. A route is named by its path and kind, as in /coder#agent."
        raise ApiError(404, "route_not_found", message)
    return program


async def start_run(
    request: Request,
    operation: Operation,
    thread_id: str,
    route_key: str,
    input: JsonObject,
    idempotency_key: str | None = None,
    *,
    on_busy: OnBusy = "reject",
    checkpoint: str | None = None,
    front_end: FrontEnd | None = None,
) -> Feed:
    program = program_for(request, route_key)
    filters, metadata, input = await ask_about_run(request, thread_id, route_key, input)
    caller = replace(await caller_of(request, program.route, input), front_end=front_end)
    wanted = RunRequest(thread_id, route_key, input, idempotency_key, caller, None, on_busy, checkpoint)
    authorizer, new = Authorizer(request, operation, filters=filters), NewThread(metadata) if metadata else None
    return await admit([authorizer], program, wanted, routing_of(request), new)


async def admit(
    authorizers: Sequence[Authorizer],
    program: Program,
    wanted: RunRequest,
    routing: Routing,
    new: NewThread | None = None,
) -> Feed:
    """Start or queue a run that each of the authorizers permits."""
    request = authorizers[0].request
    if wanted.on_busy == "rollback":
        check_can_roll_back(replica_of(request).services)
    try:
        if is_guarded(request) or new:
            thread = await _thread_for_run(authorizers, program, wanted, routing, new or NewThread())
            wanted = replace(wanted, incarnation=thread.incarnation)
            if program.route.kind == "agent" and has_files(wanted.input) and not await may_upload(request, thread):
                wanted = replace(wanted, input=without_uploads(wanted.input))
        return await replica_of(request).start(wanted, routing)
    except ValidationError as error:
        raise invalid(error, "input") from None


async def _thread_for_run(
    authorizers: Sequence[Authorizer], program: Program, wanted: RunRequest, routing: Routing, new: NewThread
) -> threads.Thread:
    if new.ttl and new.ttl.strategy == threads.STATELESS:
        # The server chose the id, so the thread is no one else's, whatever its metadata.
        authorizers = [replace(each, filters=frozenset()) for each in authorizers]
    first, *others = authorizers
    if thread := await find_thread(first.request, wanted.thread_id):
        await first.require("update", thread.id, thread)
        await check_rollback(first.request, wanted, thread)
        await settle_tenant(first.request, thread)
    elif routing.incarnation:
        raise threads.ThreadReplaced
    elif not wanted.creates_thread:
        await first.require("update", wanted.thread_id, None)
        raise threads.ThreadReplaced
    elif wanted.from_checkpoint is not None:
        await first.require("create", wanted.thread_id, None)
        raise NoSuchCheckpoint
    else:
        # Input that will be refused must not leave a thread behind.
        input_of(program, wanted)
        thread = await first.create(wanted.thread_id, new.metadata, ttl=new.ttl)
    for authorizer in others:
        await authorizer.require("update", thread.id, thread)
    return thread


async def check_rollback(request: Request, wanted: RunRequest, thread: threads.Thread) -> None:
    if wanted.on_busy == "rollback":
        await require_rollback(request, thread)


async def require_rollback(request: Request, thread: threads.Thread) -> None:
    """To roll a run back is to delete it, with the results that it added to an earlier checkpoint."""
    await Authorizer(request, "run.delete", filters=frozenset()).require("delete", thread.id, thread)
    check_can_roll_back(replica_of(request).services)


def check_can_roll_back(services: Services) -> None:
    if services.own.checkpointer is not None:
        problem = "The app has a checkpointer of its own, from which a run cannot be rolled back. Use interrupt."
        raise ApiError(400, "invalid_request", problem)


async def may_upload(request: Request, thread: threads.Thread) -> bool:
    """A refusal does not stop the run, whose model may still be sent the files."""
    if not replica_of(request).services.app.has_sandbox:
        return True
    try:
        return await Authorizer(request, "thread.upload", filters=frozenset()).permits("update", thread)
    except ApiError:
        # A policy may fail on an operation that it does not know.
        return False


async def resume_run(
    request: Request,
    operation: Operation,
    thread_id: str,
    route_key: str,
    answers: Sequence[Answer],
    front_end: FrontEnd | None = None,
) -> Feed:
    """The turn goes on with the route that parked it, whichever the request names."""
    thread = await find_thread(request, thread_id)
    parked_by = thread and (thread.pause.route if thread.pause else thread.route)
    filters = (await ask_about_run(request, thread_id, parked_by or route_key, None)).filters
    await Authorizer(request, operation, resuming=True, filters=filters).require("update", thread_id, thread)
    if thread is None:
        raise not_found(operation)
    route = recorded_route(request, parked_by or route_key)
    caller = replace(await caller_of(request, route, {}), front_end=front_end)
    return await replica_of(request).resume(
        ResumeRequest(thread.id, route.key, answers, caller, incarnation=thread.incarnation), routing_of(request)
    )
