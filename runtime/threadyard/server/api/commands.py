"""The endpoint that runs a command in a thread's sandbox, with no agent."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Coroutine

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from threadyard.agents.events import Event, ToolOutput
from threadyard.permissions import PermissionDenied
from threadyard.runs.events.endings import Completed, Ending
from threadyard.runs.events.feed import Feed
from threadyard.sandbox.direct import KeyedCommand, run_unkeyed
from threadyard.sandbox.output import listening
from threadyard.sandbox.protocol import CommandResult, SandboxError
from threadyard.sandbox.shell.files import unfit
from threadyard.sandbox.shell.sandbox import MAX_COMMAND_BYTES
from threadyard.server.api.file_errors import CHANGING, sandbox_errors
from threadyard.server.api.frames import frame
from threadyard.server.api.sandbox_use import gate_for, trail_for, using
from threadyard.server.auth import authorization
from threadyard.server.http.disconnects import while_connected
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError, api_error
from threadyard.server.http.openapi import CONTENT, describe
from threadyard.server.http.requests import Body, IdempotencyKey, ThreadId
from threadyard.server.http.slots import Limit, Slots
from threadyard.server.http.sse import EventStream, named_frame
from threadyard.storage.workspaces import Incarnation

log = logging.getLogger(__name__)

router = APIRouter(prefix="/threads")

_ERRORS = (
    f"{CONTENT} sandbox_api_disabled permission_denied thread_being_deleted idempotency_key_reused "
    "outcome_unknown too_many_commands sandbox_unavailable"
)
_EVENTS = "The result. With Accept: text/event-stream, tool_output events and then done or error."
_TOO_MANY = "A server runs at most {each} commands at once for one thread, and {in_all} in all. Wait for one to end."
# Each holds a connection to its sandbox.
COMMANDS = Limit(each=32, in_all=2000, queue_seconds=0, refusal=(429, "too_many_commands", _TOO_MANY))

Work = Callable[[], Coroutine[object, None, CommandResult]]


class CommandBody(BaseModel, extra="forbid"):
    command: str
    timeout: float | None = Field(None, gt=0, strict=True, description="In seconds, up to sandbox.maxCommandTimeout.")


class CommandOutput(ResponseModel):
    stdout: str
    stderr: str
    exit_code: int = Field(serialization_alias="exitCode")


@router.post("/{thread_id}/commands", response_model=CommandOutput, openapi_extra=describe(_ERRORS, or_events=_EVENTS))
async def run_command(
    request: Request, thread_id: ThreadId, body: Body[CommandBody], key: IdempotencyKey = None
) -> Response:
    """Run a command in the thread's sandbox. It creates the thread if need be."""
    work = await _admit(request, thread_id, body, key)
    # With a key the command goes on when its client leaves, and its result is kept for the retry.
    if "text/event-stream" in request.headers.get("accept", ""):
        return _CommandStream(work, outlives_client=key is not None)
    try:
        result = await (work() if key else while_connected(request.receive, work()))
    except ClientDisconnect:
        return Response(status_code=204)
    return UncachedJson(_output(result))


async def _admit(request: Request, thread_id: str, body: CommandBody, key: str | None) -> Work:
    """Refuse the command, or give the work of running it."""
    services = authorization.replica_of(request).services
    if not services.app.config.server.sandbox_api.commands:
        raise ApiError(403, "sandbox_api_disabled", "This app takes no commands. Set server.sandboxApi.commands.")
    if problem := unfit(body.command, MAX_COMMAND_BYTES):
        raise ApiError(400, "invalid_request", f"The command {problem}.")
    try:
        timeout = services.sandboxes.timeout_for(body.timeout)
    except SandboxError as error:
        raise ApiError(400, "invalid_request", str(error)) from None
    thread, caller = await authorization.sandbox_user(request, "thread.command", thread_id, create=True)
    trail = trail_for(request, thread, caller.actor)
    with sandbox_errors(CHANGING):
        try:
            (gate := gate_for(request, caller)).screen_tool("runBash")
            await gate.command(body.command)
        except PermissionDenied:
            await trail.record("command.refused", {"command": body.command})
            raise
    keyed = key and KeyedCommand(
        services.database, trail, Incarnation(thread.id, thread.incarnation), key, body.command, timeout
    )
    earlier = await keyed.find() if keyed else None

    async def work() -> CommandResult:
        slots: Slots = request.app.state.command_slots
        async with slots.hold(thread.incarnation), using(request, thread, caller, create=True) as sandbox:
            return await (keyed.run(sandbox, earlier) if keyed else run_unkeyed(sandbox, trail, body.command, timeout))

    return work


class _CommandStream(EventStream):
    def __init__(self, work: Work, *, outlives_client: bool) -> None:
        self._output, self._work, self._outlives_client = Feed(uuid.uuid4().hex), work, outlives_client
        super().__init__(self._output, {}, render=_frame, id_prefix="command-")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(self._run())
            await super().__call__(scope, receive, send)
            if not self._outlives_client:
                running.cancel()

    async def _run(self) -> None:
        feed = self._output
        try:
            with listening(lambda stream, text: feed.publish(ToolOutput(feed.run_id, stream, text))):
                feed.end(Completed(_output(await self._work())))
        except Exception as error:
            feed.end(Completed(refusal := api_error(error)))
            if refusal.code == "internal_error":
                log.exception("A command failed")


def _frame(event: Event | Ending) -> bytes:
    match event:
        case Completed(ApiError() as error):
            return named_frame("error", {"code": error.code, "message": str(error)})
        case Completed(output):
            return named_frame("done", output)
    return frame(event)


def _output(result: CommandResult) -> dict[str, object]:
    return {"stdout": result.stdout, "stderr": result.stderr, "exitCode": result.exit_code}
