"""Apps that keep users apart where Threadyard cannot see it. Their checks know nothing of /admin."""

import json

import httpx
import pytest

from tests.client import code
from tests.serving import write_app
from threadyard import create_app

GRAPH = """
from langgraph.func import entrypoint
from starlette.applications import Starlette
from starlette.middleware import Middleware

app = Starlette(middleware=[Middleware(lambda app: app)])

@entrypoint()
def graph(given):
    return given
"""
MIDDLEWARE = """
from threadyard import allow

def middleware(request):
    return allow(admin="operator" in request.headers)
"""
PATHS = ("/admin/threads", "/admin/grants", "/audit", "/usage")


@pytest.mark.parametrize("has_middleware", [False, True])
@pytest.mark.parametrize("checker", ["host", "http.app"])
async def test_nobody_administers_until_the_middleware_says_who(tmp_path, monkeypatch, checker, has_middleware):
    manifest = {"graphs": {"echo": "guarded:graph"}} | ({} if checker == "host" else {"http": {"app": "guarded:app"}})
    files = {"guarded.py": GRAPH, "langgraph.json": json.dumps(manifest)}
    root = write_app(tmp_path, files | ({"src/middleware.py": MIDDLEWARE} if has_middleware else {}))
    if checker == "http.app":
        monkeypatch.setenv("THREADYARD_TOKEN", "shared")
    agents = create_app(root, auth="host" if checker == "host" else "environment")
    client = httpx.AsyncClient(transport=httpx.ASGITransport(agents), base_url="http://app")
    client.headers["authorization"] = "Bearer shared"
    async with agents.lifespan(), client:
        for path in PATHS:
            assert code(refusal := await client.get(path)) == (403, "admin_required")
            assert ("allow(admin=True)" in refusal.text) != has_middleware
            assert (await client.get(path, headers={"operator": "1"})).status_code == (200 if has_middleware else 403)
        assert (await client.get("/memory/candidates")).status_code == (403 if has_middleware else 200)
