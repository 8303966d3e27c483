import json
import shutil

import pytest

from threadyard.testing import Script


@pytest.fixture
def call(api, scripted, thread):
    """Have the model make one call in the test's thread, and return the turn."""

    async def call(tool, raw=None, /, *, on=thread, **arguments):
        scripted.add(Script().user("use a tool").call(tool, raw, **arguments).reply("", quote_result=True))
        return await api.turn(on, "use a tool")

    return call


async def test_a_turn_streams_its_call_its_result_its_text_and_its_state(api, scripted, thread):
    command = "echo out; echo err >&2; exit 3"
    scripted.add(Script().user("run it").call("runBash", command=command).reply("It exited with three."))

    turn = await api.turn(thread, "run it")

    output = {"stdout": "out\n", "stderr": "err\n", "exitCode": 3}
    assert turn[:2] == [
        ("tool_call", {"id": "call_0_0", "name": "runBash", "input": {"command": command}}),
        ("tool_result", {"id": "call_0_0", "name": "runBash", "output": output, "status": "success"}),
    ]
    assert turn.all("chunk") == ["It", " exited", " with", " three."]
    messages = turn.output["messages"]
    assert messages == await api.messages(thread)
    assert all(message.pop("id") for message in messages)
    calls = [{"id": "call_0_0", "name": "runBash", "args": {"command": command}}]
    answer = {"tool_call_id": "call_0_0", "name": "runBash", "status": "success"}
    assert messages == [
        {"type": "human", "role": "user", "content": "run it"},
        {"type": "ai", "role": "assistant", "content": "", "tool_calls": calls},
        {"type": "tool", "role": "tool", "content": json.dumps(output), **answer},
        {"type": "ai", "role": "assistant", "content": "It exited with three."},
    ]


async def test_files_are_written_listed_and_read(call):
    assert (await call("writeFile", path="d/b.json", content='["é"]')).result["output"] == "wrote 6 bytes to d/b.json"
    assert (await call("listDir")).result["output"] == ["d", "notes"]
    assert (await call("listDir", path="d")).result["output"] == ["b.json"]
    assert (await call("readFile", path="d/b.json")).result["output"] == '["é"]'


async def test_a_workspace_starts_as_the_apps_folder_and_belongs_to_one_thread(call, thread):
    await call("writeFile", path="notes/seed.txt", content="changed")

    assert (await call("readFile", path="notes/seed.txt")).result["output"] == "changed"
    assert (await call("readFile", path="notes/seed.txt", on=f"{thread}-2")).result["output"] == "from the app\n"


async def test_a_thread_that_only_talks_has_no_sandbox(api, scripted, shared_server, thread):
    scripted.add(Script().user("just talk").reply("Hello."))

    assert (await api.turn(thread, "just talk")).text == "Hello."
    assert shared_server.sandbox(thread) is None


async def test_a_call_id_used_again_in_a_later_turn_runs_the_new_command(call):
    first, second = await call("runBash", command="echo one"), await call("runBash", command="echo two")

    assert first.result["id"] == second.result["id"]
    assert second.result["output"]["stdout"] == "two\n"


async def test_parallel_first_calls_share_one_new_sandbox(api, shared_server, scripted, thread):
    sandboxes = shared_server.state / "workspaces"
    before = set(sandboxes.glob("*"))
    scripted.add(Script().user("both").call("listDir").also("listDir").reply("Done."))

    first, second = (await api.turn(thread, "both")).results

    assert first["output"] == second["output"] == ["notes"]
    assert len(set(sandboxes.glob("*")) - before) == 1


async def test_a_file_is_read_up_to_256_kib_and_refused_beyond(call):
    await call("runBash", command="printf %0262144d 0 > fits; printf %0262145d 0 > over")

    assert len((await call("readFile", path="fits")).result["output"]) == 262144
    assert (await call("readFile", path="over")).result["status"] == "error"


async def test_paths_that_lead_outside_the_workspace_wait_for_a_person_who_may_refuse(call, api, thread, tmp_path):
    (tmp_path / "private").write_text("private")
    await call("runBash", command=f"ln -s {tmp_path} link")

    for tool, arguments in [
        ("readFile", {"path": "link/private"}),
        ("readFile", {"path": str(tmp_path / "private")}),
        ("writeFile", {"path": "link/private", "content": "changed"}),
        ("writeFile", {"path": "../workspace-2/file", "content": "changed"}),
        ("listDir", {"path": ".."}),
    ]:
        [prompt] = (await call(tool, **arguments)).all("interrupt")
        result = (await api.resume(thread, [prompt], "deny")).result
        assert (prompt["kind"], result["status"]) == ("path", "error"), result
    assert (tmp_path / "private").read_text() == "private"


@pytest.mark.parametrize(
    ("tool", "raw", "cause"),
    [
        ("readFile", '{"path": "missing.txt"}', "missing.txt"),
        ("readFile", "{}", "path"),
        ("runBash", '{"command": 7}', "command"),
        ("runBash", r'{"command": "echo \u0000"}', "NUL"),
        ("readFile", r'{"path": "a\u0000"}', "NUL"),
        ("teleport", "{}", "teleport"),
    ],
)
async def test_a_failing_call_is_an_error_result_and_the_turn_goes_on(call, tool, raw, cause):
    turn = await call(tool, raw)

    assert turn.result["status"] == "error"
    assert cause in turn.result["output"]
    assert turn.output["messages"][-1]["content"] == turn.result["output"]


async def test_a_call_with_unreadable_arguments_does_not_spoil_later_turns(call):
    await call("runBash", command="true")
    await call("runBash", "not JSON")

    assert (await call("runBash", command="echo fine")).result["output"]["stdout"] == "fine\n"


async def test_commands_do_not_see_the_servers_environment(call):
    assert "OPENAI" not in (await call("runBash", command="env")).result["output"]["stdout"]


async def test_the_agent_and_the_client_are_told_once_when_the_files_were_lost(call, shared_server, thread):
    await call("writeFile", path="work.txt", content="hours of it")
    shutil.rmtree(shared_server.sandbox(thread))

    turn = await call("readFile", path="work.txt")

    assert [event.name for event in turn[:3]] == ["tool_call", "workspace_reset", "tool_result"]
    assert turn[1].data["reason"] in turn.text
    assert turn.text.startswith("The workspace was reset")
    later = await call("listDir")
    assert (later.all("workspace_reset"), later.text) == ([], '["notes"]')


async def test_half_a_surrogate_pair_from_the_model_becomes_a_replacement_character(call):
    assert (await call("writeFile", r'{"path": "a", "content": "x\ud83d"}')).text == "wrote 4 bytes to a"
    assert (await call("readFile", path="a")).text == "x\ufffd"


async def test_a_file_that_is_not_text_is_refused_rather_than_garbled(call):
    await call("runBash", command=r"printf '\377' > binary")

    assert "binary is not UTF-8" in (await call("readFile", path="binary")).result["output"]
