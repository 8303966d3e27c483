"""Reading what clients send, within stated limits. Whatever passes can be stored in any database and sent back."""

import codecs
import math
from typing import TypeVar
from urllib.parse import quote, unquote, unquote_to_bytes

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.server.http.errors import ApiError
from threadyard.specs.base import problems
from threadyard.specs.units import parse_quantity

MAX_DEPTH = 64
MAX_ID_LENGTH = 256
_PROBLEMS_SHOWN = 5

Body = TypeVar("Body", bound=BaseModel)


class RawPaths:
    """Has the router match the path as it was sent, so that an escaped slash stays inside its segment."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope = {**scope, "path": scope.get("root_path", "") + _own_path(scope)}
        await self._app(scope, receive, send)


def _own_path(scope: Scope) -> str:
    """What follows the mount's prefix, still escaped. Only the decoded path says where the prefix ends."""
    path: str = scope["path"]
    prefix, raw = scope.get("root_path", ""), (scope.get("raw_path") or b"").decode("latin-1")
    own = path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path
    segments, slashes = raw.split("/"), own.count("/")
    start = len(segments)
    while slashes > 0 and start > 0:
        start -= 1
        slashes -= 1 + unquote(segments[start]).count("/")
    tail = "/" + "/".join(segments[start:])
    # They differ when a host has rewritten the path, and then its word holds.
    return tail if unquote(tail) == own else quote(own)


def read_thread_id(segment: str) -> str:
    try:
        thread_id = unquote_to_bytes(segment.encode("latin-1")).decode()
    except UnicodeError:
        raise ApiError(400, "invalid_thread_id", "A thread id must be percent-encoded UTF-8.") from None
    if len(thread_id) > MAX_ID_LENGTH or "\0" in thread_id:
        raise ApiError(400, "invalid_thread_id", f"A thread id has at most {MAX_ID_LENGTH} characters, and no NUL.")
    return thread_id


def read_idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= MAX_ID_LENGTH:
        raise ApiError(400, "invalid_request", f"An Idempotency-Key has 1 to {MAX_ID_LENGTH} characters.")
    return key


async def read_body(request: Request, model: type[Body]) -> Body:
    content = (await _content(request)).removeprefix(codecs.BOM_UTF8)
    try:
        data = from_json(content or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise ApiError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise ApiError(400, "invalid_request", "The body must be a JSON object.")
    _check_values(data)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise invalid(error) from None


def read_query(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise invalid(error) from None


def invalid(error: ValidationError, within: str = "") -> ApiError:
    faults = [f"{within}{problem}" for problem in problems(error)[:_PROBLEMS_SHOWN]]
    return ApiError(400, "invalid_request", f"{'; '.join(faults)}.")


async def _content(request: Request) -> bytes:
    size = request.app.state.replica.services.app.config.server.limits.body_size
    limit = int(parse_quantity(size))
    too_large = ApiError(413, "body_too_large", f"The body is over the limit of {size} (server.limits.bodySize).")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    content = bytearray()
    try:
        async for part in request.stream():
            content += part
            if len(content) > limit:
                raise too_large
    except ClientDisconnect:
        raise ApiError(400, "invalid_json", "The body was cut short.") from None
    return bytes(content)


def _check_values(value: object, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ApiError(400, "invalid_request", f"The body is nested more than {MAX_DEPTH} levels deep.")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_values(item, depth + 1)
    elif isinstance(value, str) and "\0" in value:
        raise ApiError(400, "invalid_request", "The body holds a NUL character. Remove it.")
    elif (isinstance(value, int) and value.bit_length() > 63) or (isinstance(value, float) and math.isinf(value)):
        raise ApiError(400, "invalid_request", "The body holds a number too large for 64 bits. Send it as a string.")
