"""Check and call the app's own hook functions, such as those in src/middleware.py."""

import inspect
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from starlette.requests import Request

from threadyard.agents.tools.functions import call
from threadyard.errors import with_code
from threadyard.loading.route import App
from threadyard.server.http.errors import ApiError
from threadyard.server.http.limits import sent_headers
from threadyard.timeouts import loop_timeout

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0
T = TypeVar("T")


def url_of(http: Request) -> str:
    path: str = http.scope["path"]
    query = http.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path


def headers_of(http: Request) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in sent_headers(http).items():
        values.setdefault(name, []).append(value)
    return {name: ", ".join(parts) for name, parts in values.items()}


async def ask(
    file: str, failure: tuple[int, str], hook: Callable[..., object], question: object, read: Callable[[object], T]
) -> T:
    """What `read` makes of the answer. A hook that fails, hangs or answers nonsense refuses the request."""
    try:
        async with loop_timeout(TIMEOUT_SECONDS):
            return read(await call(hook, question))
    except Exception:
        log.exception("%s failed or took over %g s, so the request is refused", file, TIMEOUT_SECONDS)
        raise ApiError(*failure, f"The app's {file} failed. The log has the cause.") from None


def hook_problems(app: App, module: str, name: str, *parameters: str, may_await: bool = False) -> Iterator[str]:
    if module not in app.hooks:
        return
    function: Any = getattr(app.hooks[module], name, None)
    remedy = f"Define `def {name}({', '.join(parameters)})`."
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError):
        yield with_code("invalid_hook", f"src/{module}.py: it has no {name} function that can be called. {remedy}")
    else:
        if inspect.iscoroutinefunction(function) and not may_await:
            yield with_code("invalid_hook", f"src/{module}.py: {name} is async. {remedy}")
