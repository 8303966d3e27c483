"""The examples in the guides that `threadyard add` prints, served as one app."""

import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest

from tests.cli.running import cli
from tests.manual import app_of, text_of
from tests.serving import CODER, Server, until, write_app
from tests.telemetry.receiver import Receiver

GUIDES = ("tool", "opentelemetry", "documents", "pinecone")
FILES = {name: text for guide in GUIDES for name, text in app_of(f"{guide}.md").items()}
CALLER = {
    "src/app/call/index.py": "def workflow(input, ctx):\n    return getattr(ctx.tools, input['tool'])(query='q')",
    "src/middleware.py": "from threadyard import allow\n\nmiddleware = lambda request: allow(tenant='a/b')",
}


def vector(*start):
    return [*start, *[0.0] * (1536 - len(start))]


class Services(BaseHTTPRequestHandler):
    """Stands in for OpenAI's embeddings, and for Pinecone, whose one hit tells what was asked."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/embeddings":
            answer = {"data": [{"index": 0, "embedding": vector(1.0)}]}
        else:
            fields = {"source": self.path, "text": f"{self.headers['api-key']} {asked['query']['inputs']['text']}"}
            answer = {"result": {"hits": [{"_id": "1", "_score": 1, "fields": fields}]}}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, postgres, collector):
    with psycopg.connect(documents := postgres.new_database()) as database:
        database.execute(FILES["passages.sql"])
        for tenant, source, embedding in [("a/b", "far", (0, 1)), ("a/b", "near", (1, 1)), ("other", "theirs", (1,))]:
            database.execute("INSERT INTO passages VALUES (%s, %s, '', %s)", (tenant, source, str(vector(*embedding))))
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as services:
        threading.Thread(target=services.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{services.server_port}"
        variables = {"DOCUMENTS_URL": documents, "PINECONE_URL": url, "PINECONE_API_KEY": "key"}
        variables |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        started = Server(write_app(tmp_path_factory.mktemp("app"), FILES | CALLER), url, **variables).start()
        yield started
        started.kill()
        services.shutdown()


async def run(server, route, given, **headers):
    async with server.client() as api:
        body = {"route": f"{route}#workflow", "input": given}
        response = await api.post("/threads/t/runs/wait", json=body, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()


async def test_a_workflow_calls_the_new_tool(server):
    assert await run(server, "/quote", {"kilograms": 2}) == {"euros": 14}


async def test_an_apps_own_span_joins_the_runs_trace(server, collector):
    trace = "ab" * 16
    assert await run(server, "/total", {"prices": [1, 2]}, traceparent=f"00-{trace}-{'cd' * 8}-01") == 3

    [span] = await until(lambda: [each for each in collector.spans(trace) if each.name == "add up"])
    assert (span.attributes["shop.items"], span.attributes["service.name"]) == (2, server.root.name)


async def test_pgvector_gives_only_the_tenants_passages_and_the_nearest_first(server):
    assert [each["source"] for each in await run(server, "/call", {"tool": "search_documents"})] == ["near", "far"]


async def test_pinecone_is_asked_in_the_tenants_namespace(server):
    hit = {"source": "/records/namespaces/tenant-a%2Fb/search", "text": "key q"}
    assert await run(server, "/call", {"tool": "search_pinecone"}) == [hit]


def test_the_docker_guides_build_keeps_its_file_of_secrets_out(tmp_path):
    [command] = re.findall(r"^threadyard (.+)$", text_of("docker.md"), re.MULTILINE)

    done = cli(write_app(tmp_path, CODER), *shlex.split(command))

    assert "docker build --tag helper:1 ." in done.stdout
    assert "**/*.env" in (tmp_path / ".dockerignore").read_text().split()
