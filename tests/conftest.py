"""Fixtures for the runtime's tests. A server takes seconds to start, so tests share one unless they need their own."""

import gc
import signal
import sys
import uuid

import pytest

import tests.patience
import tests.trust_store  # noqa: F401
from kind.postgres import running_postgres
from tests.databases import copy_sqlite, postgres_template
from tests.sampling import mark_the_unsampled_slow
from tests.serving import CODER, MODEL_KEY, FreshServer, Server, forget_requests, write_app
from threadyard.storage.database import open_database
from threadyard.testing import ScriptedModel

# In the background of a script SIGINT is ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_APP = CODER | {
    "src/app/(public)/support/index.py": (
        "from threadyard import Agent\n\nagent = Agent(model='gpt-5.4', system_prompt='You resolve tickets.')\n"
    ),
    "workspace/notes/seed.txt": "from the app\n",
}
# These start first, before the cluster's shared tests compete for the processors.
FIRST = (
    # Long files, with which one worker would be left at the end.
    *("tests/agents/models/test_every_provider.py", "tests/cli/", "tests/server/api/test_openapi.py"),
    # A browser, or a replica's heartbeat, has to be on time.
    *("tests/inspector/", "tests/server/langgraph/clients/test_use_stream.py", "tests/replicas/", "tests/runs/"),
)
# The machine never crashes under a test, and vacuuming would visit every database that a test has left.
POSTGRES_SETTINGS = ("fsync=off", "autovacuum=off")
MODEL = pytest.StashKey[ScriptedModel]()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Scanning every imported library again and again took a tenth of the tests' time, in pauses of seconds.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    mark_the_unsampled_slow(items)
    yield
    items.sort(key=lambda item: not item.nodeid.startswith(FIRST))


@pytest.fixture(scope="session")
def scripted(pytestconfig):
    """The model. A later turn for the same user text replaces an earlier one, so each test adds its own."""
    with ScriptedModel(api_key=MODEL_KEY) as model:
        pytestconfig.stash[MODEL] = model
        yield model


@pytest.fixture(scope="module", autouse=True)
def _no_requests_of_other_files(pytestconfig):
    if model := pytestconfig.stash.get(MODEL, None):
        forget_requests(model)


@pytest.fixture(autouse=True)
def _no_imports_of_other_tests():
    """A langgraph.json app goes on sys.path, where later tests and the servers that they fork would find its files."""
    before = [*sys.path]
    yield
    # A library may add a folder of its own, which it goes on using.
    if added := {folder for folder in sys.path if folder not in before and not folder.startswith(sys.prefix)}:
        for name, module in list(sys.modules.items()):
            spec = str(getattr(module, "__dict__", {}).get("__spec__"))
            if any(folder in spec for folder in added) and "threadyard_app" not in name:
                del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in added]


@pytest.fixture(scope="session")
def postgres():
    with running_postgres(*POSTGRES_SETTINGS) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """A new database of each kind. None stands for the SQLite file in the state folder."""
    if request.param == "sqlite":
        return None
    server = request.getfixturevalue("postgres")
    return server.new_database(postgres_template(server) if "database" in request.fixturenames else "template1")


@pytest.fixture
async def database(tmp_path, database_url):
    if database_url is None:
        copy_sqlite(tmp_path)
    async with open_database(tmp_path, database_url) as database:
        yield database


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, scripted):
    server = FreshServer(write_app(tmp_path_factory.mktemp("app"), SHARED_APP), scripted.url).start()
    yield server
    assert server.stop() == 0, server.log


@pytest.fixture
async def api(shared_server):
    async with shared_server.client() as client:
        yield client


@pytest.fixture
def thread():
    """A thread id that no other test uses."""
    return f"thread-{uuid.uuid4()}"


@pytest.fixture
def start_server(tmp_path, scripted):
    """Start a server of the test's own: `start_server(files, *arguments, **variables)`."""
    servers = []

    def start(files=CODER, *arguments, **variables):
        root = write_app(tmp_path / f"app-{len(servers)}", files)
        servers.append(Server(root, scripted.url, *arguments, **variables).start())
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
