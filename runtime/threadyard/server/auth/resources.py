"""Ask the app's `langgraph_sdk.Auth` handlers about a resource."""

import logging
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, cast

from langgraph_sdk import Auth
from langgraph_sdk.auth.types import AuthContext, Handler
from pydantic_core import to_jsonable_python
from starlette.requests import Request

from threadyard.agents.tools.functions import call
from threadyard.server.auth.filters import keys_in, labels_for
from threadyard.server.auth.guard import auth_user_of
from threadyard.server.auth.hooks import TIMEOUT_SECONDS
from threadyard.server.auth.refusals import failure, refusal, refusal_in
from threadyard.storage.labels import Labels
from threadyard.timeouts import loop_timeout

log = logging.getLogger(__name__)

Resource = Literal["threads", "assistants", "crons", "store"]


class Filter(NamedTuple):
    labels: Labels = frozenset()
    keys: frozenset[str] = frozenset()


async def consult(request: Request, resource: Resource, action: str, value: dict[str, Any]) -> Labels:
    """The filter that the resource's metadata must match. Raises ApiError to refuse. A handler may change `value`."""
    return (await filter_from(request, resource, action, value)).labels


async def filter_from(request: Request, resource: Resource, action: str, value: dict[str, Any]) -> Filter:
    """As `consult`, with the keys that the filter looks at."""
    if (user := auth_user_of(request)) is None:
        return Filter()
    if (handler := _handler(request.app.state.replica.services.app.langgraph.auth, resource, action)) is None:
        return Filter()
    context = AuthContext(user.permissions, user, resource, cast(Any, action))
    had_metadata = isinstance(value.get("metadata"), dict)
    try:
        async with loop_timeout(TIMEOUT_SECONDS):
            answer = await call(handler, ctx=context, value=value)
        if had_metadata or value.get("metadata"):
            # It is stored as JSON, and a handler may well have put a UUID or a time in it.
            value["metadata"] = to_jsonable_python(dict(value.get("metadata") or {}))
        wanted = _filter(answer)
    except Exception as error:
        if refused := refusal_in(error, 403):
            raise refused from None
        log.exception("The Auth handler for %s.%s failed, so the request is refused", resource, action)
        raise failure() from None
    if wanted is None:
        raise refusal(403)
    return wanted


def _handler(auth: Auth, resource: Resource, action: str) -> Handler | None:
    """The most specific one."""
    for key in ((resource, action), (resource, "*"), ("*", action)):
        if handlers := auth._handlers.get(key):
            return handlers[-1]
    return auth._global_handlers[-1] if auth._global_handlers else None


def _filter(answer: object) -> Filter | None:
    """None for a refusal."""
    if answer is None or isinstance(answer, bool):
        return None if answer is False else Filter()
    if isinstance(answer, Mapping):
        return Filter(labels_for(answer), keys_in(answer))
    raise TypeError(f"It returned {type(answer).__name__}. Return None, True, False or a filter.")
