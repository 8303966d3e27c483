import threading
from types import SimpleNamespace

import pytest
from starlette.requests import Request as HttpRequest

from threadyard import Request, allow, reject
from threadyard.errors import StartupError
from threadyard.loading.route import Route
from threadyard.server.auth import callers
from threadyard.server.http.errors import ApiError
from threadyard.storage.runs import Caller


def callers_of(**module):
    return callers.Callers(SimpleNamespace(hooks={"middleware": SimpleNamespace(**module)}))


async def identify(middleware):
    headers = [(b"x-a", b"1"), (b"x-a", b"2")]
    http = HttpRequest({"type": "http", "method": "POST", "path": "/p", "query_string": b"q=1", "headers": headers})
    return await callers_of(middleware=middleware).identify(http, Route("/[a]", "agent", None, ""), {"a": "b"})


async def test_an_async_middleware_sees_the_request_and_names_the_caller():
    async def middleware(request):
        assert request == Request("POST", "/p?q=1", {"x-a": "1, 2"}, "/[a]", "/[a]#agent", {"a": "b"})
        return allow({"user": 1}, tenant="acme")

    assert await identify(middleware) == Caller("acme", {"user": 1})


@pytest.mark.parametrize(
    "middleware",
    [
        lambda _: 1 / 0,
        lambda _: True,
        lambda _: next(iter(())),
        lambda _: allow({"a": object()}),
        lambda _: allow(tenant=None),
        lambda _: reject(200),
    ],
)
async def test_a_faulty_middleware_lets_nobody_in(middleware):
    with pytest.raises(ApiError, match=r"middleware\.py failed"):
        await identify(middleware)


async def test_a_middleware_that_hangs_lets_nobody_in(monkeypatch):
    monkeypatch.setattr("threadyard.server.auth.hooks.TIMEOUT_SECONDS", 0.01)
    released = threading.Event()
    with pytest.raises(ApiError, match=r"middleware\.py failed"):
        await identify(lambda _: released.wait() and allow())
    released.set()


@pytest.mark.parametrize("defined", [{"midleware": allow}, {"middleware": lambda: allow()}])
def test_a_file_without_a_function_that_can_be_called_stops_start_up(defined):
    with pytest.raises(StartupError, match="no middleware function"):
        callers_of(**defined)
