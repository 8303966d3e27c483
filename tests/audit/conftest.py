import pytest

from tests.audit.apps import APP, SECRET, Users
from tests.databases import postgres_template
from tests.serving import Server, write_app


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def server(request, tmp_path_factory, scripted):
    variables = {"DEPLOY_TOKEN": SECRET}
    if request.param == "postgres":
        postgres = request.getfixturevalue("postgres")
        url = postgres.new_database(postgres_template(postgres))
        variables |= {"DATABASE_URL": url, "THREADYARD_DATABASE_SCHEMA": "threadyard"}
    server = Server(write_app(tmp_path_factory.mktemp("audited"), APP), scripted.url, **variables).start()
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log, server.log[server.log.find("Traceback") :][:5000]


@pytest.fixture
async def users(server):
    async with Users(server) as users:
        yield users
