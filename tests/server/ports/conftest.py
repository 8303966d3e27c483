import pytest

from tests.server.ports.sites import Site, app_with
from tests.serving import Server, write_app
from tests.telemetry.receiver import Receiver

TOKEN = "the-apps-own-token"
ACCESS = """
from threadyard import deny, permit

def fallback(request):
    if request.operation == "thread.port" and (request.action, request.port) == ("update", 9):
        return deny(403, {"closed": request.port})
    return deny() if request.headers.get("x-user") == "mallory" else permit()
"""
MIDDLEWARE = """
from threadyard import allow, reject

def middleware(request):
    return reject(402) if request.headers.get("x-user") == "debtor" else allow()
"""


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted, receiver):
    files = app_with(server="cors: {origins: [https://app.example]}")
    files |= {"src/thread_access.py": ACCESS, "src/middleware.py": MIDDLEWARE}
    variables = {
        "THREADYARD_TOKEN": TOKEN,
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
    }
    server = Server(write_app(tmp_path_factory.mktemp("app"), files), scripted.url, **variables).start()
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log, server.log


@pytest.fixture(scope="module")
def site(server, scripted):
    site = Site(server, "Ticket/42", {"authorization": f"Bearer {TOKEN}"}).start(scripted)
    yield site
    site.stop()


@pytest.fixture(scope="module")
def open_site(tmp_path_factory, scripted):
    """Its server has no token, and gives each link a host."""
    root = write_app(tmp_path_factory.mktemp("open"), app_with("previewUrl: 'http://*.preview.localhost'"))
    site = Site(Server(root, scripted.url).start(), "t", {}).start(scripted)
    yield site
    site.stop()
    site.server.kill()


@pytest.fixture
async def api(server):
    async with server.client(TOKEN) as client:
        yield client


@pytest.fixture
async def stranger(server):
    async with server.client() as client:
        yield client
