"""Going on from `Last-Event-ID` through a replica that does not own the thread."""

from tests.client import Turn, read_frames, thread_path
from tests.replicas.fleet import TOKEN
from threadyard.testing import Script


async def test_an_id_works_through_any_replica_until_the_run_is_taken_over(fleet, scripted, thread):
    owner, other = fleet.start(2)
    path = f"{thread_path(thread)}/runs/stream"
    scripted.add(Script().user("stay").hold("stay", after_chunks=3).reply("a b c d e"))
    scripted.add(Script().user("move").hold("move", after_chunks=1).reply("f g h"))
    async with owner.client(TOKEN) as direct, other.client(TOKEN) as api:
        async with direct.stream("POST", path, json=api.body("stay")) as response:
            first_id, _ = await anext(read_frames(response))
        async with api.rejoin(thread, first_id) as frames:
            scripted.release("stay")
            live = Turn([event async for _, event in frames])
        ended = await api.rest(thread, first_id)
        assert (live.text, ended.text, ended[-1]) == (" b c d e", " b c d e", live[-1])

        async with api.stream("POST", path, json=api.body("move")) as response:
            last_id, _ = await anext(frames := read_frames(response))
            assert fleet.owner(thread) is owner
            owner.kill()
            assert [frame async for frame in frames] == [(last_id, ("detached", {"reason": "handover"}))]
        async with api.rejoin(thread, last_id) as frames:
            _, state = await anext(frames)
            scripted.release("move")
            rest = Turn([event async for _, event in frames])
        assert (state.name, state.data["live"]) == ("state", True)
        assert "".join(entry["data"] for entry in state.data["turn"]) + rest.text == "f g h"
        assert (await api.rest(thread, first_id))[0].name == "state"
