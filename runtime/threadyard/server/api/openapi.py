"""The OpenAPI document. Endpoints read their own bodies, within limits, so FastAPI cannot derive it."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from ag_ui.core import RunAgentInput
from fastapi import FastAPI
from fastapi.routing import RouteContext, iter_route_contexts
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from threadyard.loading.route import App
from threadyard.memory import BrowseQuery, SearchQuery
from threadyard.server.api.listing import ListQuery
from threadyard.server.api.memory import StatsQuery
from threadyard.server.api.shapes import TEXT, Schema, ref, shapes
from threadyard.server.api.threads import ResumeBody, RunBody, ThreadBody
from threadyard.server.auth.guard import PROBES
from threadyard.server.http.requests import MAX_ID_LENGTH

CODES = {
    400: "invalid_json invalid_request invalid_thread_id",
    401: "unauthorized",
    403: "host_not_allowed origin_not_allowed thread_access_denied tenant_required admin_required",
    404: "thread_not_found route_not_found state_not_found record_not_found file_not_found not_found",
    409: "run_in_flight no_run_in_flight run_cancelled resume_required resume_in_progress stale_interrupt "
    "interrupt_set_mismatch thread_route_unknown thread_being_deleted idempotency_key_reused "
    "not_a_candidate file_unreadable",
    413: "body_too_large",
    429: "too_many_runs",
    500: "run_failed internal_error middleware_failed thread_access_failed",
    503: "server_busy run_handed_over sandbox_unavailable shutting_down database_unavailable "
    "jwks_unavailable not_started",
}

_GUARD = "unauthorized host_not_allowed origin_not_allowed internal_error jwks_unavailable not_started"
_STORE = f"{_GUARD} thread_access_denied thread_access_failed database_unavailable"
_BODY = "invalid_json invalid_request body_too_large"
_ID = f"{_STORE} invalid_thread_id not_found"
_THREAD = f"{_ID} thread_not_found"
_CONTENT = f"{_THREAD} thread_route_unknown tenant_required middleware_failed"
_NO_ROOM = "too_many_runs server_busy run_handed_over"
_ADMIT = f"{_CONTENT} {_BODY} run_in_flight thread_being_deleted shutting_down {_NO_ROOM}"
_RUN = f"{_ADMIT} route_not_found resume_required idempotency_key_reused"
_RESUME = f"{_ADMIT} resume_in_progress stale_interrupt interrupt_set_mismatch"
_FILE = f"{_CONTENT} file_not_found file_unreadable sandbox_unavailable"
_ADMIN = f"{_GUARD} admin_required tenant_required middleware_failed database_unavailable"
_RECORD = f"{_ADMIN} record_not_found not_found"

_SHORT = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": _SHORT, "description": "A retry with it starts nothing."}
_PATH = ({"name": "path", "in": "query", "schema": TEXT, "description": "Within the workspace."},)
_RUN_EXAMPLE = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": "List your files."}]}}
_EVENTS = (
    "Server-Sent Events whose data is JSON: chunk, reasoning, tool_call, tool_result, plan_update, compaction, "
    "workspace_reset, interrupt and subagent.*, and last done or detached."
)


@dataclass(frozen=True)
class Operation:
    summary: str
    errors: str
    answer: str | None = None
    """The name of the JSON answer's shape. With neither this nor `events`, the status is 204."""
    events: str | None = None
    body: type[BaseModel] | None = None
    parameters: tuple[Schema, ...] = ()
    names_run: bool = False
    is_download: bool = False


def _query(model: type[BaseModel]) -> tuple[Schema, ...]:
    # An optional field's schema is anyOf it and null, and a query cannot say null.
    fields = model.model_json_schema()["properties"]
    return tuple({"name": name, "in": "query", "schema": each.get("anyOf", [each])[0]} for name, each in fields.items())


OPERATIONS = {
    "GET /healthz": Operation("Check that the process serves", "not_started", "Health"),
    "GET /readyz": Operation("Check that runs are taken", "not_started shutting_down database_unavailable", "Health"),
    "GET /openapi.json": Operation("Read this document", _GUARD, "Document"),
    "POST /threads": Operation("Create a thread", f"{_STORE} {_BODY}", "Thread", body=ThreadBody),
    "GET /threads": Operation("List threads", f"{_STORE} invalid_request", "ThreadPage", parameters=_query(ListQuery)),
    "GET /threads/{}": Operation("Read a thread", _THREAD, "Thread"),
    "DELETE /threads/{}": Operation("Delete a thread", f"{_ID} sandbox_unavailable"),
    "GET /threads/{}/state": Operation("Read the latest state", f"{_ID} state_not_found", "State"),
    "GET /threads/{}/pending_interrupts": Operation("Read the open prompts", _CONTENT, "PendingInterrupts"),
    "POST /threads/{}/runs/wait": Operation(
        "Run a turn, and wait for its end",
        f"{_RUN} run_failed run_cancelled",
        "Output",
        body=RunBody,
        parameters=(_KEY,),
        names_run=True,
    ),
    "POST /threads/{}/runs/stream": Operation(
        "Run a turn, and stream it", _RUN, events=_EVENTS, body=RunBody, parameters=(_KEY,), names_run=True
    ),
    "GET /threads/{}/runs/stream": Operation("Reattach", _CONTENT, events=f"{_EVENTS} The first is state."),
    "POST /threads/{}/resume": Operation("Answer prompts", _RESUME, events=_EVENTS, body=ResumeBody, names_run=True),
    "POST /threads/{}/cancel": Operation(
        "Cancel the run", f"{_THREAD} no_run_in_flight run_handed_over", "Cancellation"
    ),
    "GET /threads/{}/sandbox": Operation("Read the sandbox's phase", f"{_THREAD} sandbox_unavailable", "Sandbox"),
    "GET /threads/{}/files": Operation("List a folder", _FILE, "Folder", parameters=_PATH),
    "GET /threads/{}/file": Operation("Download a file", _FILE, parameters=_PATH, is_download=True),
    "GET /routes": Operation("List the routes", _GUARD, "Routes"),
    "GET /memory/candidates": Operation("List the candidates", _ADMIN, "Candidates"),
    "POST /memory/candidates/{}/approve": Operation("Approve one", f"{_RECORD} not_a_candidate", "Approval"),
    "POST /memory/candidates/{}/reject": Operation("Reject one", f"{_RECORD} not_a_candidate", "Ok"),
    "POST /memory/browse": Operation("Browse memory", f"{_ADMIN} {_BODY}", "MemoryPage", body=BrowseQuery),
    "POST /memory/search": Operation("Search memory", f"{_ADMIN} {_BODY}", "Recalled", body=SearchQuery),
    "GET /memory/stats": Operation(
        "Count records", f"{_ADMIN} invalid_request", "MemoryStats", parameters=_query(StatsQuery)
    ),
    "GET /memory/records/{}": Operation("Read a record", _RECORD, "RecordDetail"),
    "DELETE /memory/records/{}": Operation("Forget a record", _RECORD),
    "POST /agui/{}": Operation(
        "Run a turn for an AG-UI client",
        f"{_RUN} {_RESUME}",
        events="Server-Sent Events whose data is an AG-UI event.",
        body=RunAgentInput,
    ),
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def document(api: FastAPI, app: App) -> Mapping[str, Any]:
    """All but `servers`, which depends on the request. An endpoint that is not in OPERATIONS is a KeyError."""
    paths: dict[str, dict[str, Schema]] = {}
    for route in iter_route_contexts(api.routes):
        path = route.path_format or ""
        for method in sorted(route.methods or ()):
            operation = OPERATIONS[f"{method} {_PLACEHOLDER.sub('{}', path)}"]
            paths.setdefault(path, {})[method.lower()] = _describe(operation, route, path)
    bodies = dict.fromkeys(operation.body for operation in OPERATIONS.values() if operation.body)
    _, models = models_json_schema([(body, "validation") for body in bodies], ref_template=ref("{model}")["$ref"])
    answers = shapes(app.config.server.message_format)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Threadyard", "version": version("threadyard")},
        "paths": paths,
        "security": [{"bearer": []}],
        "components": {
            "schemas": {**models["$defs"], **answers},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer", "description": "The app's token, or a user's JWT."}
            },
        },
    }


def _describe(operation: Operation, route: RouteContext, path: str) -> Schema:
    segments = [
        {"name": name, "in": "path", "required": True, "schema": _SHORT if name == "thread_id" else TEXT}
        for name in _PLACEHOLDER.findall(path)
    ]
    described: dict[str, object] = {
        "operationId": route.name,
        "summary": operation.summary,
        "description": inspect.getdoc(route.endpoint) or operation.summary,
        "parameters": [*segments, *operation.parameters],
        "responses": {**_success(operation), **_failures(operation)},
    }
    if operation.body:
        required = any(field.is_required() for field in operation.body.model_fields.values())
        example = {"example": _RUN_EXAMPLE} if operation.body is RunBody else {}
        described["requestBody"] = {"required": required, "content": _json(operation.body.__name__, **example)}
    if path in PROBES:
        described["security"] = []
    return described


def _success(operation: Operation) -> Schema:
    headers = {"headers": {"X-Run-Id": {"required": True, "schema": TEXT}}} if operation.names_run else {}
    if operation.events:
        return {"200": {"description": operation.events, "content": {"text/event-stream": {}}, **headers}}
    if operation.is_download:
        return {"200": {"description": "OK", "content": {"application/octet-stream": {}}}}
    if operation.answer:
        return {"200": {"description": "OK", "content": _json(operation.answer), **headers}}
    return {"204": {"description": "Done, or there was nothing to do."}}


def _failures(operation: Operation) -> Schema:
    responses = {}
    for status, known in CODES.items():
        if codes := [code for code in known.split() if code in operation.errors.split()]:
            description = f"{HTTPStatus(status).phrase}: {', '.join(codes)}"
            responses[str(status)] = {"description": description, "content": _json("Error"), "x-error-codes": codes}
    return responses


def _json(name: str, **more: object) -> Schema:
    return {"application/json": {"schema": ref(name), **more}}
