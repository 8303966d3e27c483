"""Derive the OpenAPI document from the endpoints, and add the error codes that each can answer with."""

from collections.abc import Collection
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

_CODES = {
    400: "invalid_json invalid_request invalid_thread_id invalid_path upload_incomplete",
    401: "unauthorized",
    403: "host_not_allowed origin_not_allowed thread_access_denied tenant_required admin_required "
    "sandbox_api_disabled permission_denied auth_refused",
    404: "thread_not_found route_not_found state_not_found record_not_found file_not_found not_found "
    "run_not_found checkpoint_not_found grant_not_found",
    409: "run_in_flight no_run_in_flight run_cancelled resume_required resume_in_progress stale_interrupt "
    "interrupt_set_mismatch thread_route_unknown thread_being_deleted idempotency_key_reused "
    "not_a_candidate file_unreadable file_unwritable files_elsewhere outcome_unknown cannot_regenerate run_elsewhere",
    410: "result_expired",
    413: "body_too_large file_too_large",
    429: "too_many_commands too_many_transfers too_many_connections too_many_runs token_budget_exceeded",
    500: "run_failed internal_error middleware_failed thread_access_failed auth_failed",
    501: "ports_unsupported",
    502: "port_unreachable invalid_port_response",
    503: "server_busy run_handed_over sandbox_unavailable shutting_down database_unavailable "
    "jwks_unavailable not_started",
    507: "disk_full",
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}
_GUARDED = "unauthorized host_not_allowed origin_not_allowed internal_error jwks_unavailable auth_refused auth_failed"
_IMPLIED_BY_PARAMETER = {"path": "not_found", "query": "invalid_request", "header": "invalid_request"}
_BEARER = {"type": "http", "scheme": "bearer", "description": "The app's token, or a user's JWT."}

# The codes of an endpoint that asks the thread policy, reads a thread, shows its content, or starts or resumes a run.
POLICY = "thread_access_denied thread_access_failed database_unavailable"
THREAD = f"{POLICY} invalid_thread_id thread_not_found"
CONTENT = f"{THREAD} thread_route_unknown tenant_required middleware_failed"
_ADMISSION = f"{CONTENT} run_in_flight thread_being_deleted shutting_down too_many_runs server_busy run_handed_over"
_ADMISSION += " token_budget_exceeded run_elsewhere"
_BRANCH = "checkpoint_not_found cannot_regenerate"
RUN = f"{_ADMISSION} {_BRANCH} route_not_found resume_required idempotency_key_reused result_expired"
RESUME = f"{_ADMISSION} resume_in_progress stale_interrupt interrupt_set_mismatch"


def describe(
    *errors: str,
    events: str = "",
    or_events: str = "",
    download: bool = False,
    upload: bool = False,
    run_id: bool = False,
) -> dict[str, Any]:
    """An endpoint's `openapi_extra`: what its signature cannot say.

    `errors` are codes, separated by spaces. Those of authentication, the body and the parameters are implied.
    `events` describes an answer of Server-Sent Events, and `or_events` one that may be that or JSON. `run_id` says
    that the answer has X-Run-Id.
    """
    success: dict[str, object] = {}
    if events or or_events:
        success |= {"description": events or or_events, "content": {"text/event-stream": {}}}
    if download:
        success["content"] = {"application/octet-stream": {}}
    if run_id:
        success["headers"] = {"X-Run-Id": {"required": True, "schema": {"type": "string"}}}
    body: dict[str, object] = {"requestBody": {"content": {"application/octet-stream": {}}}} if upload else {}
    return {"x-error-codes": " ".join(errors), "responses": {"200": success} if success else {}, **body}


def derive_document(api: FastAPI, unguarded: Collection[str]) -> dict[str, Any]:
    document = get_openapi(title=api.title, version=version("threadyard"), routes=api.routes)
    document["security"] = [{"bearer": []}]
    document["components"]["securitySchemes"] = {"bearer": _BEARER}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if path in unguarded:
                operation["security"] = []
            _correct_defaults(operation, document["components"]["schemas"])
            _list_errors(operation)
    return document


def _correct_defaults(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    # FastAPI lists JSON beside any other media type, though the endpoint has no model.
    content = operation["responses"].get("200", {}).get("content", {})
    if len(content) > 1 and not content["application/json"]["schema"]:
        del content["application/json"]
    # An optional parameter's schema is anyOf it and null, and neither a query nor a header can say null.
    for parameter in operation.get("parameters", ()):
        parameter["schema"] = parameter["schema"].get("anyOf", [parameter["schema"]])[0]
    # No body is taken as {}.
    if body := _json_body(operation):
        model = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        body["required"] = "required" in schemas[model]


def _json_body(operation: dict[str, Any]) -> dict[str, Any] | None:
    body: dict[str, Any] | None = operation.get("requestBody")
    return body if body and "application/json" in body["content"] else None


def _list_errors(operation: dict[str, Any]) -> None:
    """Replace the app's `default` response by one for each status."""
    given = [
        operation.pop("x-error-codes", ""),
        "not_started" if operation.get("security") == [] else f"not_started {_GUARDED}",
        "invalid_json invalid_request body_too_large" if _json_body(operation) else "",
        *(_IMPLIED_BY_PARAMETER[parameter["in"]] for parameter in operation.get("parameters", ())),
    ]
    codes, default = sorted(set(" ".join(given).split())), operation["responses"].pop("default")
    for status in sorted({_STATUS[code] for code in codes}):
        listed = [code for code in codes if _STATUS[code] == status]
        description = f"{HTTPStatus(status).phrase}: {', '.join(listed)}"
        operation["responses"][str(status)] = {**default, "description": description, "x-error-codes": listed}
