import asyncio

from tests.patience import PATIENCE
from tests.serving import CODER, write_app
from threadyard.agents.redaction import Redactor
from threadyard.loading.app import load_app
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.storage import admission, queue, replicas, threads
from threadyard.storage.database import open_database
from threadyard.storage.ownership import Placement
from threadyard.testing import Script


async def test_upkeep_logs_an_unforeseen_error_and_goes_on(tmp_path, monkeypatch, caplog):
    beats = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def faulty_beat(*_):
        loop.call_soon_threadsafe(beats.put_nowait, None)
        raise RuntimeError("unforeseen")

    monkeypatch.setattr(replicas, "HEARTBEAT_SECONDS", 0.01)
    async with open_replica(load_app(write_app(tmp_path, CODER), None), read_settings(tmp_path, {}), Redactor({})):
        monkeypatch.setattr(replicas, "beat", faulty_beat)
        for _ in range(2):
            await asyncio.wait_for(beats.get(), PATIENCE)

    assert "unforeseen" in caplog.text


async def test_a_replica_that_has_joined_starts_though_its_first_upkeep_fails(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(queue, "offer_due", lambda connection: connection.exec_driver_sql("SELECT absent"))

    async with open_replica(load_app(write_app(tmp_path, CODER), None), read_settings(tmp_path, {}), Redactor({})):
        assert "The database failed" in caplog.text


async def test_a_deleted_conversation_cannot_be_read_from_the_databases_files(api, shared_server, scripted, thread):
    def readable():
        return any(b"confidential" in file.read_bytes() for file in shared_server.state.glob("threadyard.db*"))

    scripted.add(Script().user("confidential").reply("Noted."))
    await api.wait(thread, "confidential " * 2000)
    assert readable()

    await api.delete_thread(thread)

    assert not readable()


async def test_a_guest_takes_over_no_run(tmp_path):
    app, settings = load_app(write_app(tmp_path, CODER)), read_settings(tmp_path, {})
    async with open_database(settings.state_dir) as database:
        await database.transact(admission.admit, admission.RunRequest("t", "/coder#agent", {}), Placement("dead"))

    async with open_replica(app, settings, Redactor({}), skip_upkeep=True) as guest:
        assert (await guest.services.database.transact(threads.get, "t")).owner == "dead"
