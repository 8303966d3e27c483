import re

import pytest

from tests.agents.authoring import asked, serving
from tests.manual import app_of
from threadyard.testing import Script


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    files = app_of("context.md") | {"workspace/": "", "src/app/brief/agent.yaml": "model: gpt-5.4\nmaxSteps: 2\n"}
    files["threadyard.yaml"] = files["threadyard.yaml"].replace("allow: {bash: [seq]}", "mode: bypass")
    with serving(tmp_path_factory.mktemp("app"), files, scripted) as server:
        yield server


async def test_a_large_result_is_saved_and_only_the_client_gets_it_whole(server, scripted, thread):
    scripted.add(Script().user("count up").call("runBash", command="seq 2000; exit 3").reply("Done."))
    async with server.client() as api:
        output = (await api.turn(thread, "count up")).result["output"]
        stub = (await api.messages(thread))[2]["content"]
    assert stub.startswith("Exit code: 3")
    assert len(stub) < 500
    saved = server.sandbox(thread) / "workspace" / re.search(r"tool-outputs/\S+", stub)[0]
    assert saved.read_text() == output["stdout"]


async def test_older_turns_are_summarized_for_the_model_alone(server, scripted, thread):
    script = Script().user("long ago").reply("Yes.").user("and lately").reply("Still.")
    scripted.add(script.user("The conversation to summarize").reply("GIST"))
    async with server.client() as api:
        await api.turn(thread, "long ago " * 100)
        assert (await api.turn(thread, "and lately")).text == "Still."
        assert len(await api.messages(thread)) == 4
    assert asked(scripted, "and lately")[-1]["messages"][-2]["content"].endswith("GIST")


async def test_a_turn_ends_at_its_step_limit_and_the_next_one_works(server, scripted, thread):
    scripted.add(Script().user("loop on").call("listDir").call("listDir").reply("No.").user("go on").reply("Yes."))
    async with server.client() as api:
        assert "limit of 2" in (await api.turn(thread, "loop on", route="/brief#agent")).output["error"]
        assert (await api.turn(thread, "go on", route="/brief#agent")).text == "Yes."
