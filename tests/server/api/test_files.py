import asyncio
import shutil

import pytest

from tests.client import code
from tests.serving import CODER, until
from threadyard.testing import Script

either_endpoint = pytest.mark.parametrize("endpoint", ["files", "file?path=notes/seed.txt"])


@pytest.fixture
async def sandbox(api, scripted, shared_server, thread):
    """The folder of the thread's sandbox, after a turn that wrote work.txt."""
    scripted.add(Script().user("write work").call("writeFile", path="work.txt", content="mine").reply("Written."))
    scripted.add(Script().user("look around").call("listDir", path=".").reply("Seen."))
    await api.turn(thread, "write work")
    return shared_server.sandbox(thread)


async def test_a_workspace_is_listed_and_read(api, sandbox, thread):
    assert (await api.get(f"/threads/{thread}/files")).json() == {"names": ["notes", "work.txt"], "folders": ["notes"]}
    assert (await api.get(f"/threads/{thread}/file?path=work.txt")).text == "mine"
    assert (await api.get(f"/threads/{thread}/sandbox")).json() == {"phase": "Local"}


async def test_looking_gives_no_sandbox_to_a_thread_that_has_only_talked(api, scripted, shared_server, thread):
    scripted.add(Script().user("only talk").reply("Talked."))
    await api.turn(thread, "only talk")

    assert code(await api.get(f"/threads/{thread}/files")) == (404, "file_not_found")
    assert (await api.get(f"/threads/{thread}/sandbox")).json() == {"phase": None}
    assert shared_server.sandbox(thread) is None


@either_endpoint
async def test_lost_files_are_reported_to_the_reader_and_still_to_the_agent(api, sandbox, thread, endpoint):
    shutil.rmtree(sandbox)

    for _ in range(2):
        response = await api.get(f"/threads/{thread}/{endpoint}")
        assert "files were lost" in response.text
        assert code(response) == (404, "file_not_found")

    assert len((await api.turn(thread, "look around")).all("workspace_reset")) == 1
    assert (await api.get(f"/threads/{thread}/{endpoint}")).status_code == 200


@either_endpoint
async def test_a_workspace_whose_seeding_was_cut_short_is_not_shown(api, sandbox, shared_server, thread, endpoint):
    shared_server.query("UPDATE threads SET workspace_id = NULL WHERE id = ?", thread)

    response = await api.get(f"/threads/{thread}/{endpoint}")

    assert response.status_code == 404
    assert "no workspace yet" in response.text


SLOW_PROVIDER = """
import asyncio, contextlib
from threadyard.sandbox.local import LocalProvider

class Slow(LocalProvider):
    @contextlib.asynccontextmanager
    async def open(self, name, thread_id):
        while (self.state / "hold").exists():
            (self.state / "held").touch()
            await asyncio.sleep(0.01)
        async with super().open(name, thread_id) as sandbox:
            yield sandbox

def provider(state_dir):
    Slow.state = state_dir
    return Slow(state_dir / "workspaces")
"""


async def test_a_thread_deleted_while_its_sandbox_wakes_keeps_no_sandbox(start_server, scripted, thread):
    server = start_server(CODER | {"src/sandbox.py": SLOW_PROVIDER})
    scripted.add(Script().user("look around").call("listDir", path=".").reply("Seen."))
    async with server.client() as api:
        await api.turn(thread, "look around")
        (server.state / "hold").touch()
        listing = asyncio.create_task(api.get(f"/threads/{thread}/files"))
        await until((server.state / "held").exists)
        await api.delete_thread(thread)
        (server.state / "hold").unlink()
        response = await listing

    assert list((server.state / "workspaces").iterdir()) == []
    assert code(response) == (404, "thread_not_found")
