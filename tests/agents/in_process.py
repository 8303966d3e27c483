"""An app served within the test's own process, which is quicker than a server when each test has its own settings."""

import os
from contextlib import asynccontextmanager

import httpx
from aiohttp import web
from aiohttp.test_utils import TestServer as HttpServer

from tests.client import Client
from tests.databases import copy_sqlite
from tests.serving import MODEL_KEY, write_app
from threadyard.agents.redaction import Redactor
from threadyard.loading.app import load_app
from threadyard.server.app import open_api
from threadyard.server.auth.guard import NoForeignPages
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings

CODER_FILE = "src/app/coder/agent.yaml"


class _Client(Client):
    def __init__(self, api):
        httpx.AsyncClient.__init__(self, transport=httpx.ASGITransport(api), base_url="http://localhost")
        self.route = "/coder#agent"


@asynccontextmanager
async def running(root, files, monkeypatch, model_url):
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    settings = read_settings(write_app(root, {CODER_FILE: "model: gpt-5.4-mini\n"} | files), {})
    copy_sqlite(settings.state_dir)
    async with (
        open_replica(load_app(root), settings, Redactor(os.environ)) as replica,
        open_api(replica, NoForeignPages(True)) as app,
        _Client(app) as api,
    ):
        yield api


@asynccontextmanager
async def responding(handler):
    """The address of a stand-in for a provider, for answers that the scripted model does not give."""
    app = web.Application()
    app.router.add_post("/{path:.*}", handler)
    async with HttpServer(app) as server:
        yield str(server.make_url(""))


async def relay(request, scripted):
    """The scripted model's answer, whatever path the client asked at."""
    async with httpx.AsyncClient(trust_env=False, headers={"authorization": f"Bearer {MODEL_KEY}"}) as http:
        answer = await http.post(f"{scripted.url}/chat/completions", json=await request.json())
    return web.Response(
        body=answer.content, status=answer.status_code, headers={"content-type": answer.headers["content-type"]}
    )
