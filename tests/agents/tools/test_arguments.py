import json

import pytest

from tests.runs.test_takeover import gated, settled
from tests.serving import until
from threadyard.testing import Script


@pytest.mark.parametrize("shape", ['{"command": "touch RAN', '{"command": "touch RAN" x}', '{"command": x}', '["RAN"]'])
async def test_a_call_with_broken_arguments_never_runs_and_the_model_tries_again(
    api, scripted, thread, tmp_path, shape
):
    raw = shape.replace("RAN", str(tmp_path / "ran"))
    scripted.add(Script().user("garble").call("runBash", raw).also("runBash", command="echo whole").reply("Again."))

    turn = await api.turn(thread, "garble")

    assert not (tmp_path / "ran").exists()
    assert {"id": "call_0_0", "name": "runBash", "input": {"INVALID_JSON": raw}} in turn.all("tool_call")
    assert {result["id"]: result["status"] for result in turn.results} == {"call_0_0": "error", "call_0_1": "success"}
    assert turn.text == "Again."
    *_, asked, refused, _ = scripted.requests[-1]["messages"]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"INVALID_JSON": raw}
    assert "was not run" in refused["content"]


async def test_a_call_that_was_cut_off_does_not_run_after_a_takeover(start_server, scripted, tmp_path):
    script = Script().user("cut and crash").call("runBash", command=gated(tmp_path))
    scripted.add(script.also("runBash", f'{{"command": "touch {tmp_path}/ran').reply("Done."))
    server = start_server()
    async with server.client() as api, api.watch("t", "cut and crash"):
        await until((tmp_path / "starts").exists)
        server.kill()
    # As if the crash had come before any result was stored.
    server.query("DELETE FROM writes")
    (tmp_path / "go").touch()

    async with server.start().client() as api:
        await settled(api, "t")
        messages = await api.messages("t")

    assert not (tmp_path / "ran").exists()
    assert [message.get("status") for message in messages] == [None, None, "success", "error", None]
