"""The endpoints that start a run: in the background, to wait for it, or to stream it. Each may be stateless."""

import uuid
from dataclasses import dataclass, replace

from fastapi import APIRouter, Request, Response
from pydantic import Field, RootModel, ValidationError

from threadyard.agents.programs.program import Program
from threadyard.runs.events.feed import Feed
from threadyard.runs.graphs.inputs import input_of
from threadyard.server import turns
from threadyard.server.auth.authorization import Authorizer, caller_of, replica_of
from threadyard.server.auth.guard import auth_user_of
from threadyard.server.forwarding.state import forwarding_of
from threadyard.server.http.errors import ApiError
from threadyard.server.http.requests import Body, ThreadId, invalid
from threadyard.server.langgraph.access import authorizer_for, handler_id, require_background, thread_for
from threadyard.server.langgraph.assistant_lookup import find_assistant
from threadyard.server.langgraph.runs.bodies import RunBody, run_request
from threadyard.server.langgraph.runs.handlers import as_handled, handler_value
from threadyard.server.langgraph.runs.remote_graphs import as_resume
from threadyard.server.langgraph.runs.results import Following, result_answer
from threadyard.server.langgraph.runs.streams import stream_answer
from threadyard.server.langgraph.runs.views import location_of, run_view
from threadyard.server.langgraph.webhook_hosts import check_webhook
from threadyard.server.langgraph.wire import answer
from threadyard.storage import records
from threadyard.storage.admission import RunRequest
from threadyard.storage.history import checkpoints
from threadyard.storage.ownership import Routing
from threadyard.storage.threads import STATELESS, ThreadReplaced, Ttl
from threadyard.thread_access import Operation

router = APIRouter()

STATELESS_TTL = Ttl(60, STATELESS)
"""Long enough for a client that has lost its connection to fetch the result."""
_THREADS_OF_RUNS = uuid.UUID("8f1c3a52-6a53-4c0e-9d0b-3e5b0c7a9e11")


class Batch(RootModel[list[RunBody]]):
    root: list[RunBody] = Field(min_length=1, max_length=100)


@dataclass(frozen=True)
class Plan:
    """A run that has been authorised as far as can be done without its thread."""

    program: Program
    wanted: RunRequest
    authorizers: list[Authorizer]
    new_thread: turns.NewThread | None
    body: RunBody
    """The request, as the app's `Auth` has left it."""


@router.post("/threads/{thread_id}/runs/wait")
async def wait_for_run(request: Request, thread_id: ThreadId, body: Body[RunBody]) -> Response:
    return await _wait(request, thread_id, body)


@router.post("/threads/{thread_id}/runs/stream")
async def stream_run(request: Request, thread_id: ThreadId, body: Body[RunBody]) -> Response:
    return await _stream(request, thread_id, body)


@router.post("/threads/{thread_id}/runs")
async def create_run(request: Request, thread_id: ThreadId, body: Body[RunBody]) -> Response:
    return await _create(request, thread_id, body)


@router.post("/runs/wait")
async def wait_for_stateless_run(request: Request, body: Body[RunBody]) -> Response:
    return await _wait(request, None, body)


@router.post("/runs/stream")
async def stream_stateless_run(request: Request, body: Body[RunBody]) -> Response:
    return await _stream(request, None, body)


@router.post("/runs")
async def create_stateless_run(request: Request, body: Body[RunBody]) -> Response:
    return await _create(request, None, body)


@router.post("/runs/batch")
async def create_runs(request: Request, batch: Body[Batch]) -> Response:
    """All are checked before any is made. They are queued, so that any replica with room takes them."""
    require_background(request, "A batch of runs")
    routings = [Routing(run_id=str(uuid.uuid4())) for _ in batch.root]
    plans = [await plan(request, "run.wait", None, body, each) for body, each in zip(batch.root, routings, strict=True)]
    views = []
    for each, routing in zip(plans, routings, strict=True):
        queued = replace(each, wanted=replace(each.wanted, delay=each.wanted.delay or 0))
        views.append(await _created(request, each.wanted.thread_id, await admit(queued, routing)))
    return answer(request, views)


async def start(request: Request, operation: Operation, thread_id: str | None, body: RunBody) -> Following:
    """Start or queue a run. With no `thread_id` it is stateless, and gets a thread of its own."""
    forwarding = forwarding_of(request)
    # Named at once, since a stateless run's thread is named after it, and must be the same at each try.
    routing = forwarding.routing = replace(forwarding.routing, run_id=forwarding.routing.run_id or str(uuid.uuid4()))
    forwarding.last_frame = b""
    planned = await plan(request, operation, thread_id, body, routing)
    feed = await admit(planned, routing)
    return Following(request, planned.wanted.thread_id, feed.incarnation, feed.run_id, planned.program, feed)


async def plan(request: Request, operation: Operation, thread_id: str | None, body: RunBody, routing: Routing) -> Plan:
    if (assistant := await find_assistant(request, body.assistant_id)) is None:
        # As on LangGraph Server, a name that is no UUID is taken for a graph's, and is an invalid value.
        status = 404 if isinstance(handler_id(body.assistant_id), uuid.UUID) else 422
        raise ApiError(
            status, "assistant_not_found", "No assistant or graph has this id. Search the assistants for them."
        )
    if body.after_seconds:
        require_background(request, "after_seconds")
    if body.webhook is not None:
        require_background(request, "A webhook")
        check_webhook(replica_of(request).services.app.config.server.langgraph, body.webhook)
    program = assistant.program
    ttl = STATELESS_TTL if thread_id is None and body.on_completion == "delete" else None
    body = _stateless(body) if thread_id is None else await as_resume(request, thread_id, program.route.key, body)
    value = handler_value(body, assistant.id, thread_id, routing.run_id or "")
    thread_id = thread_id or str(uuid.uuid5(_THREADS_OF_RUNS, routing.run_id or ""))
    authorizer = await authorizer_for(request, operation, "create_run", value)
    body = await _at_root(request, thread_id, as_handled(body, value) if auth_user_of(request) else body)
    given = body.input if body.has_input and isinstance(body.input, dict) else {}
    caller = await caller_of(request, program.route, given)
    wanted = run_request(assistant, body, thread_id, caller)
    try:
        input_of(program, wanted)
    except ValidationError as error:
        raise invalid(error, "input") from None
    new_thread = turns.NewThread(body.metadata, ttl) if wanted.creates_thread and (body.metadata or ttl) else None
    return Plan(program, wanted, _authorizers(authorizer, body), new_thread, body)


async def admit(planned: Plan, routing: Routing) -> Feed:
    return await turns.admit(planned.authorizers, planned.program, planned.wanted, routing, planned.new_thread)


def _stateless(body: RunBody) -> RunBody:
    return body.model_copy(update={"if_not_exists": "create"})


def _authorizers(authorizer: Authorizer, body: RunBody) -> list[Authorizer]:
    """A run that can answer prompts is `run.resume` to the thread policy. One that can do more is a run too."""
    resuming = replace(authorizer, operation="run.resume", resuming=True)
    if body.answers and not (body.moves_graph or body.from_checkpoint):
        return [resuming]
    goes_on = not body.has_input and (body.command is not None or body.from_checkpoint is None)
    return [replace(authorizer, resuming=True), resuming] if goes_on else [authorizer]


async def _at_root(request: Request, thread_id: str, body: RunBody) -> RunBody:
    """A subgraph's latest checkpoint, which an update of its state returns, is where the thread goes on from anyway."""
    if not (namespace := body.checkpoint.checkpoint_ns):
        return body
    await thread_for(request, "thread.state", thread_id)
    database = replica_of(request).services.database
    latest = await database.transact(checkpoints.newest, 1, thread_id=thread_id, namespace=namespace)
    if not latest or body.checkpoint.checkpoint_id not in (None, latest[0].id):
        message = "checkpoint: a run cannot branch inside a subgraph. Name the checkpoint of the graph around it."
        raise ApiError(400, "invalid_request", message)
    return body.model_copy(update={"checkpoint": type(body.checkpoint)(), "checkpoint_id": None})


async def _wait(request: Request, thread_id: str | None, body: RunBody) -> Response:
    forwarding_of(request).leaving_cancels = body.on_disconnect == "cancel"
    modes = body.stream_mode if "stream_mode" in body.model_fields_set else []
    return result_answer(await start(request, "run.wait", thread_id, body.model_copy(update={"stream_mode": modes})))


async def _stream(request: Request, thread_id: str | None, body: RunBody) -> Response:
    forwarding_of(request).leaving_cancels = body.on_disconnect == "cancel"
    return stream_answer(await start(request, "run.stream", thread_id, body), body.stream_mode, after=0)


async def _create(request: Request, thread_id: str | None, body: RunBody) -> Response:
    run = await start(request, "run.wait", thread_id, body)
    assert run.feed is not None
    view = await _created(request, run.thread_id, run.feed)
    return answer(request, view, headers={"content-location": location_of(run.thread_id, run.run_id)})


async def _created(request: Request, thread_id: str, feed: Feed) -> dict[str, object]:
    """The run as it was made, whatever it has done since."""
    run = await replica_of(request).services.database.transact(records.get, thread_id, feed.run_id, even_hidden=True)
    if run is None:
        raise ThreadReplaced
    return run_view(thread_id, run, with_kwargs=True) | {"status": "pending"}
