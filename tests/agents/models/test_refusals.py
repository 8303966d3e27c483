import pytest

from tests.client import code, thread_path
from threadyard.testing import Script


async def send(api, thread, **message):
    body = {"route": api.route, "input": {"messages": [{"role": "user", **message}]}}
    return await api.post(f"{thread_path(thread)}/runs/wait", json=body)


@pytest.mark.parametrize("part", [{"type": "image", "base64": "AA"}, {"type": "audio", "base64": "AA"}])
async def test_a_part_that_cannot_be_sent_to_the_model_is_refused_at_admission(api, thread, part):
    assert code(await send(api, thread, content=[part])) == (400, "invalid_request")


@pytest.mark.parametrize("content", ["refuse 400", "refuse 413", "refuse 422", [{"type": "additional_tools"}]])
async def test_refused_input_is_withdrawn_and_what_it_replaced_is_back(api, scripted, thread, content):
    for status in (400, 413, 422):
        scripted.add(Script().user(f"refuse {status}").fail(status).reply("Never."))
    scripted.add(Script().user("acceptable").reply("Yes."))
    before = (await api.wait(thread, "acceptable")).json()["messages"]

    response = await send(api, thread, content=content, id=before[0]["id"])

    assert await api.messages(thread) == before
    assert "input was not kept" in response.json()["error"]["message"]
    assert (await api.turn(thread, "acceptable")).text == "Yes."


async def test_a_refusal_later_in_the_turn_keeps_what_was_done(api, scripted, thread):
    scripted.add(Script().user("refuse later").call("listDir").fail(400).reply("Never."))

    assert code(await api.wait(thread, "refuse later")) == (500, "run_failed")
    assert [message["role"] for message in await api.messages(thread)] == ["user", "assistant", "tool"]
