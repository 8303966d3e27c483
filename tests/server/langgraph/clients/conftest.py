"""The servers that the clients talk to, and the origin of the chat page."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.server.langgraph.apps import GRAPHS, NAMES
from tests.server.langgraph.clients.calling import TOKEN
from tests.serving import Server, write_app


@pytest.fixture(scope="session")
def site_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="session")
def site(site_folder):
    """The origin that serves `site_folder`, which is not a server's own."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site_folder)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{files.server_port}"
        files.shutdown()


def _serve(tmp_path_factory, scripted, files):
    server = Server(write_app(tmp_path_factory.mktemp("app"), files), scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    assert server.stop() == 0, server.log


@pytest.fixture(scope="module")
def json_server(tmp_path_factory, scripted, site):
    """A langgraph.json app, with no file of Threadyard's."""
    graphs = {name: f"./graphs.py:{name}" for name in NAMES} | {"concierge": "./concierge.py:graph"}
    manifest = {
        "dependencies": ["."],
        "graphs": graphs,
        "store": {"index": {"dims": 2, "embed": "./concierge.py:embed"}},
        "http": {"cors": {"allow_origins": [site], "allow_methods": ["*"], "allow_headers": ["*"]}},
    }
    files = {
        "langgraph.json": json.dumps(manifest),
        "graphs.py": GRAPHS,
        "concierge.py": Path(__file__).with_name("concierge.py").read_text(),
    }
    yield from _serve(tmp_path_factory, scripted, files)


@pytest.fixture(scope="module")
def agent_server(tmp_path_factory, scripted, site):
    """A declared agent, to which clients have no full access."""
    files = {
        "src/app/coder/agent.yaml": "model: gpt-5.4-mini\nsystemPrompt: You write code.\n",
        "workspace/": "",
        "threadyard.yaml": f"server: {{cors: {{origins: ['{site}']}}}}\n",
    }
    yield from _serve(tmp_path_factory, scripted, files)
