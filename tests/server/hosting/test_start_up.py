"""A start pays only for what the app uses."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from fastapi.routing import iter_route_contexts

from tests.serving import FreshServer, Server, write_app
from threadyard.server.hosting.lazy_package import import_lazily
from threadyard.server.routers import ROUTERS

APP = {
    "src/app/hello/agent.yaml": "model: gpt-5.4-mini",
    "src/app/modules/index.py": "import sys\n\nasync def workflow(input, ctx):\n    return list(sys.modules)\n",
    "src/app/collector/index.py": "import gc\n\nasync def workflow(input, ctx):\n    return gc.isenabled()\n",
}
UNUSED = re.compile(
    r"(ag_ui|alembic|anthropic|boto3|google\.genai|jsonschema|kopf|kubernetes_asyncio|markdown_it|mcp"
    r"|langchain_openai|langsmith\.types\.rule|openai|opentelemetry\.exporter|psycopg|threadyard_operator"
    r"|threadyard\.(build|client|evals|inspector|testing|server\.(admin|agui|langgraph\.router)))(\.|$)"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    """On a database that an earlier start made."""
    root = write_app(tmp_path_factory.mktemp("app"), APP)
    Server(root, scripted.url).start().stop()
    yield (server := FreshServer(root, scripted.url).start())
    server.stop()


async def output_of(client, route):
    response = await client.post(f"/threads/{route}/runs/wait", json={"route": f"/{route}#workflow", "input": {}})
    return response.raise_for_status().json()


async def test_what_the_app_does_not_use_is_imported_at_the_first_request_for_it(server):
    async with server.client() as client:
        assert (await client.get("/readyz")).is_success
        assert not [name for name in await output_of(client, "modules") if UNUSED.match(name)]
        paths = ["/langgraph/ok", "/agui/hello", "/openapi.json"] * 3
        answers = await asyncio.gather(*map(client.get, paths))
        assert [each.status_code for each in answers] == [200, 405, 200] * 3
        assert {"/admin/threads", "/agui/{route}"} <= answers[2].json()["paths"].keys()
        assert "ag_ui" in await output_of(client, "modules")


async def test_garbage_is_collected_once_the_server_has_started(server):
    async with server.client() as client:
        assert await output_of(client, "collector") is True


def test_a_router_that_waits_has_no_path_that_would_not_wake_it():
    for name, segment in ROUTERS.items():
        # The LangGraph API's gets its prefix as it is included.
        if segment not in (None, "langgraph"):
            routes = iter_route_contexts(import_module(f"threadyard.server.{name}").router.routes)
            assert {segment in route.path.split("/") for route in routes} == {True}


def test_a_lazy_package_runs_once_when_a_name_is_first_used(tmp_path, monkeypatch):
    files = {
        "outer/__init__.py": "runs = []",
        "outer/big/__init__.py": "import time, outer\nouter.runs += [1]\nfrom . import part\ntime.sleep(.1)\nwhole = 2",
        "outer/big/part.py": "",
        "outer/big/small.py": "value = 1",
    }
    monkeypatch.syspath_prepend(write_app(tmp_path, files))
    import_lazily("outer.big")
    outer = import_module("outer")
    assert (import_module("outer.big.small").value, outer.runs) == (1, [])
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: outer.big.whole, range(4))) == [2] * 4
    assert (outer.runs, hasattr(outer.big, "absent")) == ([1], False)
