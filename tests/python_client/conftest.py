"""One server for the client's tests, and each kind of client behind the same async face."""

import inspect
from collections.abc import AsyncIterator, Iterator

import pytest

from tests.python_client.served import APP, TOKEN
from tests.serving import Server, write_app
from threadyard.client import AsyncClient, Client


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    server.kill()


class Either:
    """Has a call of either client awaited, with an iterator read into a list. Blocking ones run inside the loop."""

    def __init__(self, part):
        self._part = part

    def __getattr__(self, name):
        return Either(getattr(self._part, name))

    async def __call__(self, *arguments, **options):
        result = self._part(*arguments, **options)
        if isinstance(result, AsyncIterator):
            return [item async for item in result]
        if isinstance(result, Iterator):
            return list(result)
        return await result if inspect.isawaitable(result) else result


@pytest.fixture(params=["blocking", "async"])
async def either(request, server):
    with Client(server.url, TOKEN) as blocking:
        async with AsyncClient(server.url, TOKEN) as other:
            yield Either(blocking if request.param == "blocking" else other)


@pytest.fixture
def client(server):
    with Client(server.url, TOKEN) as client:
        yield client
