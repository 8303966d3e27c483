"""Turn exceptions into error responses, all in one shape and with a code."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Literal

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from threadyard.errors import shortened
from threadyard.memory import InvalidCursor, NoSuchRecord, NotACandidate
from threadyard.runs.replay import ResultExpired
from threadyard.runs.replica import ShuttingDown
from threadyard.server.http.encoding import Json, ResponseModel
from threadyard.server.http.langgraph_paths import is_langgraph
from threadyard.storage.admission import (
    CannotQueue,
    CannotRegenerate,
    IdempotencyKeyReused,
    NoSuchCheckpoint,
    NothingPending,
    OtherTenant,
    QueueFull,
    ResumeInProgress,
    ResumeRequired,
    RunInFlight,
    ServerBusy,
    TooManyRuns,
)
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.edits import GuardedKeyChanged, MetadataTooLarge
from threadyard.storage.ledger import DaySpent
from threadyard.storage.own_stores import StoreFailed
from threadyard.storage.pauses import AmbiguousAnswer, InterruptSetMismatch, NotADecision
from threadyard.storage.threads import ThreadBeingDeleted, ThreadExists, ThreadReplaced

log = logging.getLogger(__name__)

_LANGGRAPH_STATUSES = dict.fromkeys(("invalid_request", "invalid_json", "invalid_thread_id"), 422)


class ErrorDetails(ResponseModel, extra="allow"):
    code: str


class ErrorBody(ResponseModel):
    kind: Literal["request_error", "execution_error"]
    message: str
    details: ErrorDetails


class Error(ResponseModel):
    error: ErrorBody


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(shortened(message))
        self.status = status
        self.code = code
        self.headers = headers

    def response(self) -> Json:
        return _ErrorResponse(self)


class _ErrorResponse(Json):
    """Takes the shape of the API that the request is for."""

    def __init__(self, error: ApiError) -> None:
        kind = "execution_error" if error.status == 500 else "request_error"
        body = {"error": {"kind": kind, "message": str(error), "details": {"code": error.code}}}
        super().__init__(body, error.status, error.headers)
        self._for_langgraph = (
            {"detail": str(error), "code": error.code},
            _LANGGRAPH_STATUSES.get(error.code, error.status),
            error.headers,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = Json(*self._for_langgraph) if is_langgraph(scope) else super().__call__
        await respond(scope, receive, send)


class Rejected(Exception):
    """The app's middleware or thread policy has answered the request, in a shape of its own."""

    def __init__(self, response: Response) -> None:
        self.response = response


_REFUSALS: Mapping[type[Exception], tuple[int, str, str]] = {
    RunInFlight: (409, "run_in_flight", "The thread already has a run. Wait for it to end, or set onBusy."),
    CannotQueue: (
        409,
        "run_in_flight",
        "The thread already has a run, and a serverless app queues none. Wait for it to end, or cancel it.",
    ),
    QueueFull: (429, "too_many_runs", "The thread has as many queued runs as it may. Wait for one to start."),
    NoSuchCheckpoint: (
        404,
        "checkpoint_not_found",
        "The thread's history has no such checkpoint, or the route keeps none. Take an id from the thread's history.",
    ),
    CannotRegenerate: (
        409,
        "cannot_regenerate",
        "The checkpoint is another route's, or the thread has a subgraph with checkpointer=True. "
        "Branch from before the message, and send it again as the input.",
    ),
    ResultExpired: (410, "result_expired", "The run has ended, and its result has since left the thread's history."),
    ThreadBeingDeleted: (409, "thread_being_deleted", "The thread is still being deleted. Try again shortly."),
    ThreadReplaced: (404, "thread_not_found", "No thread has this id."),
    ThreadExists: (409, "thread_exists", "A thread has this id already. Choose another, or set if_exists."),
    MetadataTooLarge: (
        400,
        "invalid_request",
        "The thread's metadata would be over 1 MiB. Keep large values in the store.",
    ),
    GuardedKeyChanged: (
        403,
        "thread_access_denied",
        "The app's Auth decides who may reach the thread by metadata that this would change. Leave those keys alone.",
    ),
    AmbiguousAnswer: (
        400,
        "invalid_request",
        "The thread has several interrupts. Give each answer by its interrupt's id.",
    ),
    IdempotencyKeyReused: (
        409,
        "idempotency_key_reused",
        "This Idempotency-Key was used on the thread for another request. Use a new key.",
    ),
    ResumeRequired: (409, "resume_required", "The thread waits for answers. Read pending_interrupts, and resume it."),
    ResumeInProgress: (409, "resume_in_progress", "Another request has resumed the thread. Wait for its run to end."),
    NothingPending: (409, "stale_interrupt", "The thread has no pending interrupt. Start a run instead."),
    InterruptSetMismatch: (409, "interrupt_set_mismatch", "Answer each of pending_interrupts exactly once."),
    NotADecision: (400, "invalid_request", "The payload for a permission request is once, always or deny."),
    OtherTenant: (403, "thread_access_denied", "Only the tenant that started the turn may see or answer its prompts."),
    NoSuchRecord: (404, "record_not_found", "No record has this id."),
    NotACandidate: (409, "not_a_candidate", "The record is not waiting for approval."),
    InvalidCursor: (
        400,
        "invalid_request",
        "The cursor is damaged, or from a different query. Start again without it.",
    ),
    TooManyRuns: (429, "too_many_runs", "You have as many runs in flight as you may. Wait for one to end."),
    ServerBusy: (503, "server_busy", "The server has as many runs in flight as it takes. Try again shortly."),
    ShuttingDown: (503, "shutting_down", "The server is shutting down. Try again shortly."),
    DatabaseUnavailable: (503, "database_unavailable", "The database is failing. Try again shortly."),
}


def api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, StoreFailed):
        return ApiError(503, "database_unavailable", str(error))
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        return ApiError(status, status.name.lower(), "No endpoint has this method and path.", error.headers)
    if isinstance(error, DaySpent):
        return ApiError(429, "token_budget_exceeded", str(error), {"retry-after": str(error.seconds_left)})
    if refusal := _REFUSALS.get(type(error)):
        return ApiError(*refusal, {"retry-after": "1"} if refusal[0] in (429, 503) else None)
    return ApiError(500, "internal_error", "The server failed. Its log has the cause.")


def handle_errors(api: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> Response:
        if isinstance(error, DatabaseUnavailable):
            log.warning("%s", error)
        return error.response if isinstance(error, Rejected) else api_error(error).response()

    for kind in (ApiError, Rejected, HTTPException, DaySpent, *_REFUSALS, Exception):
        api.add_exception_handler(kind, respond)


def run_elsewhere(run_id: str | None) -> ApiError:
    message = "The run is on another serverless instance, which cannot be reached. Ask again later, or cancel it."
    return ApiError(409, "run_elsewhere", message, {"retry-after": "1", **({"x-run-id": run_id} if run_id else {})})


def handed_over(run_id: str) -> ApiError:
    message = (
        "The run is moving to another replica, or goes on when the server is back. "
        "Reattach, or send the request again with the same Idempotency-Key."
    )
    return ApiError(503, "run_handed_over", message, {"retry-after": "1", "x-run-id": run_id})
