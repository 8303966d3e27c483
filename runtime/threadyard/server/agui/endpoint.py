"""The endpoint that runs a turn for an AG-UI client, or shows it the thread."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from urllib.parse import quote

from ag_ui import core
from fastapi import APIRouter, Request, Response
from langchain_core.messages import AnyMessage
from langgraph.types import StateSnapshot

from threadyard.agents.programs.program import Program
from threadyard.runs.events.endings import Detached
from threadyard.runs.events.feed import Feed
from threadyard.runs.state import read_with, reading
from threadyard.server import turns
from threadyard.server.agui import inbound, turn
from threadyard.server.agui.activities import spent_subagent_cards
from threadyard.server.agui.changes import results_for
from threadyard.server.agui.frames import frames
from threadyard.server.agui.joining import join
from threadyard.server.agui.snapshots import messages_in
from threadyard.server.agui.state import pages_own
from threadyard.server.agui.translation import Translator
from threadyard.server.auth import authorization, thread_events
from threadyard.server.forwarding.state import forwarding_of
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import RESUME, RUN, describe
from threadyard.server.http.requests import Body, Segment, read_thread_id
from threadyard.server.http.sse import EventStream
from threadyard.specs.base import JsonObject
from threadyard.storage.front_end import FrontEnd
from threadyard.storage.pauses import Answer
from threadyard.storage.threads import Thread

router = APIRouter()

_NOTHING_TO_RUN = "messages: there is no user message, and no such thread to show. Send one, or a resume."


@router.post(
    "/agui/{route}", openapi_extra=describe(RUN, RESUME, events="Server-Sent Events whose data is an AG-UI event.")
)
async def run_for_agui(request: Request, route: Segment, body: Body[core.RunAgentInput]) -> Response:
    """Run a turn with what is new in `messages`, or answer the interrupts in `resume`.

    With nothing new, send the conversation and the rest of any run in flight.
    """
    if not (thread_id := read_thread_id(quote(body.thread_id, safe=""))):
        raise ApiError(400, "invalid_thread_id", "threadId is empty. Give the thread an id.")
    forwarding_of(request).last_frame = frames(Translator(body.thread_id, body.run_id).translate(Detached("handover")))
    thread = await authorization.find_thread(request, thread_id)
    if body.resume:
        return await _resume(request, body, thread_id, thread, route)
    program = turns.program_for(request, route)
    wanted = await _plan(request, body, thread_id, thread, program) if body.messages else None
    # A client that lost its stream before any reply sends the same request again.
    if wanted is None or (wanted.is_repeat and thread and thread.run_id):
        return await _join(request, body, thread_id)
    given = {**wanted.input, **_params(body, program.route.params)}
    front_end = _front_end(request, body)
    feed = await turns.start_run(
        request, "run.agui", thread_id, route, given, checkpoint=wanted.checkpoint, front_end=front_end
    )
    return _stream(request, body, feed, wanted.values, wanted.history)


async def _join(request: Request, body: core.RunAgentInput, thread_id: str) -> Response:
    try:
        return await join(request, body, thread_id)
    except ApiError as error:
        # A thread that is missing and one that is hidden get the same answer.
        if error.code == "thread_not_found":
            raise ApiError(400, "invalid_request", _NOTHING_TO_RUN) from None
        raise


async def _plan(
    request: Request, body: core.RunAgentInput, thread_id: str, thread: Thread | None, program: Program
) -> turn.Turn | None:
    database = authorization.replica_of(request).services.database
    async with _reading(request, thread_id, thread, program.route.key) as (opened, latest):
        if opened is None:
            return turn.newest_only(body, {})
        return await turn.plan(body, database, opened, latest, has_failed=bool(thread and thread.last_error))


async def _resume(
    request: Request, body: core.RunAgentInput, thread_id: str, thread: Thread | None, route: str
) -> Response:
    parked_by = thread.pause.route if thread and thread.pause else route
    async with _reading(request, thread_id, thread, parked_by, resuming=True) as (_, latest):
        stored = messages_in(latest and latest.values) or []
    answers = [Answer(each.interrupt_id, each.payload, each.status == "cancelled") for each in body.resume or ()]
    front_end = _front_end(request, body, results_for(body.messages, stored))
    feed = await turns.resume_run(request, "run.agui", thread_id, route, answers, front_end)
    return _stream(request, body, feed, latest and latest.values, stored)


@asynccontextmanager
async def _reading(
    request: Request, thread_id: str, thread: Thread | None, route: str, *, resuming: bool = False
) -> AsyncIterator[tuple[Program | None, StateSnapshot | None]]:
    """The route's program, if it keeps state, and the thread's. The run itself is authorised when it is admitted."""
    if thread:
        filters = await thread_events.filter_for(request, "run.attach", thread_id)
        await authorization.Authorizer(request, "run.agui", resuming, filters=filters).require(
            "update", thread_id, thread
        )
    services = authorization.replica_of(request).services
    caller = None
    # A factory is the app's own code, and is told who calls.
    if (known := services.programs.get(route)) and known.factory:
        caller = await authorization.caller_of(request, known.route, {})
    async with reading(services, route, thread_id, caller) as program:
        config = {"thread_id": thread_id}
        yield program, await read_with(program, {"configurable": config}) if program and thread else None


def _params(body: core.RunAgentInput, names: Iterable[str]) -> JsonObject:
    sources = [source for source in (body.state, body.forwarded_props) if isinstance(source, dict)]
    return {name: source[name] for name in names for source in sources if name in source}


def _front_end(request: Request, body: core.RunAgentInput, results: dict[str, JsonObject] | None = None) -> FrontEnd:
    """Read what the client brings to a run. From here on, its leaving may cancel the run."""
    settings = authorization.replica_of(request).services.app.config.server.agui
    forwarding_of(request).leaving_cancels = settings.on_disconnect == "cancel"
    return inbound.front_end(body, results)


def _stream(
    request: Request, body: core.RunAgentInput, feed: Feed, values: object, history: Sequence[AnyMessage]
) -> Response:
    replica, forwarding = authorization.replica_of(request), forwarding_of(request)
    translator = Translator(
        body.thread_id, body.run_id, body.messages, spent_subagent_cards(history), pages_own(body, values)
    )
    opening = [translator.start()]
    if ignored := inbound.ignored_tools(body):
        opening.append(core.CustomEvent(name="ignored_tools", value=ignored))
    cancels = forwarding.leaving_cancels and not forwarding.routing.forwarded
    return EventStream(
        feed,
        {"x-run-id": feed.run_id},
        opening=frames(opening),
        render=lambda event: frames(translator.translate(event)),
        id_prefix="agui-",
        on_disconnect=(lambda: replica.abandon(feed.run_id)) if cancels else None,
    )
