from datetime import UTC, datetime

import pytest

from tests.client import code, thread_path
from threadyard.testing import Script


async def test_a_thread_is_created_run_read_and_deleted(api, scripted):
    scripted.add(Script().user("hello").reply("Hi."))

    created = (await api.post("/threads", json={"metadata": {"team": "é"}})).json()
    thread = created["thread_id"]
    assert created.keys() == {"thread_id", "title", "created_at", "updated_at", "metadata", "status"}
    assert (created["status"], created["metadata"]) == ("idle", {"team": "é"})
    assert datetime.fromisoformat(created["created_at"]).tzinfo == UTC
    assert await api.thread(thread) == created
    assert code(await api.get(f"/threads/{thread}/state")) == (404, "state_not_found")

    values = (await api.wait(thread, "hello")).json()
    state = (await api.get(f"/threads/{thread}/state")).json()
    assert state.keys() == {"config", "created_at", "metadata", "next", "parent_config", "values"}
    assert (state["values"], state["next"], state["config"]["configurable"]["thread_id"]) == (values, [], thread)
    assert (await api.thread(thread))["metadata"] == {"team": "é", "route": "/coder#agent"}

    assert [(await api.delete(f"/threads/{thread}")).status_code for _ in range(2)] == [204, 204]
    assert code(await api.get(f"/threads/{thread}/state")) == (404, "state_not_found")


async def test_a_thread_needs_no_body(api):
    assert (await api.post("/threads")).json()["metadata"] == {}


async def test_a_thread_id_is_any_text(api, scripted):
    scripted.add(Script().user("id is").reply("Noted."))
    ids = ["Ticket/42", "Ticket%2F42", "ticket-42", "заявка 42", "a", "a/state", "100%", "?#+ \n'", "../x", "я" * 256]

    for thread in ids:
        await api.turn(thread, f"id is {thread}")

    for thread in ids:
        assert (await api.thread(thread))["thread_id"] == thread
        assert [message["content"] for message in await api.messages(thread)] == [f"id is {thread}", "Noted."]


@pytest.mark.parametrize("segment", ["x" * 257, "a%00", "%FF", "%ED%A0%80"])
async def test_an_id_that_cannot_be_stored_is_refused(api, segment):
    for method, suffix in [("GET", ""), ("DELETE", ""), ("GET", "/state"), ("POST", "/runs/wait")]:
        assert code(await api.request(method, f"/threads/{segment}{suffix}")) == (400, "invalid_thread_id")


def run(message):
    return '{"route": "/coder#agent", "input": {"messages": [' + message + "]}}"


BAD_RUNS = {
    "cut short": ('{"route": ', 400, "invalid_json"),
    "not UTF-8": (b'{"route": "\xff"}', 400, "invalid_json"),
    "lone surrogate": (run(r'{"role": "user", "content": "\ud800"}'), 400, "invalid_json"),
    "NaN": (run("NaN"), 400, "invalid_json"),
    "bottomless": ("[" * 100_000, 400, "invalid_json"),
    "deep": (run('{"role": "user", "content": "x", "y": ' + "[" * 70 + "]" * 70 + "}"), 400, "invalid_request"),
    "NUL": (run(r'{"role": "user", "content": "\u0000"}'), 400, "invalid_request"),
    "huge number": (run('{"role": "user", "content": [{"type": "x", "n": ' + "9" * 30 + "}]}"), 400, "invalid_request"),
    "infinite": (run('{"role": "user", "content": [{"type": "x", "n": 1e999}]}'), 400, "invalid_request"),
    "empty": ("", 400, "invalid_request"),
    "a list": ("[]", 400, "invalid_request"),
    "route's type": ('{"route": 1}', 400, "invalid_request"),
    "input's type": ('{"route": "/coder#agent", "input": "hi"}', 400, "invalid_request"),
    "unknown key": ('{"route": "/coder#agent", "input": {"message": "hi"}}', 400, "invalid_request"),
    "unknown role": (run('{"role": "wizard", "content": "x"}'), 400, "invalid_request"),
    "content's type": (run('{"role": "user", "content": 1}'), 400, "invalid_request"),
    "part with no text": (run('{"role": "user", "content": [{"type": "text"}]}'), 400, "invalid_request"),
    "result with no call": (run('{"role": "tool", "content": "x"}'), 400, "invalid_request"),
    "route with no kind": ('{"route": "/coder"}', 404, "route_not_found"),
    "too large": (" " * (8 * 2**20 + 1), 413, "body_too_large"),
}


@pytest.mark.parametrize(("body", "status", "expected"), BAD_RUNS.values(), ids=BAD_RUNS)
async def test_a_bad_run_is_refused_with_a_code_and_creates_nothing(api, thread, body, status, expected):
    for endpoint in ("wait", "stream"):
        response = await api.post(f"{thread_path(thread)}/runs/{endpoint}", content=body)

        assert code(response) == (status, expected)
        assert response.json()["error"]["kind"] == "request_error"
    assert code(await api.get(thread_path(thread))) == (404, "thread_not_found")


async def test_a_body_of_unstated_length_is_held_to_the_limit(api):
    async def body():
        for _ in range(9):
            yield b" " * 2**20

    assert code(await api.post("/threads", content=body())) == (413, "body_too_large")


async def test_a_body_may_start_with_a_byte_order_mark(api):
    response = await api.post("/threads", content='{"metadata": {"a": 1}}\r\n'.encode("utf-8-sig"))

    assert response.json()["metadata"] == {"a": 1}


async def test_unknown_paths_and_methods_get_the_same_error_shape(api):
    assert code(await api.get("/nowhere")) == (404, "not_found")
    assert code(await api.put("/threads")) == (405, "method_not_allowed")


async def test_any_line_break_in_the_models_text_stays_inside_its_event(api, scripted, thread):
    text = "a\n\nevent: done\r\nb\u2028c\x85d"
    scripted.add(Script().user("break lines").reply(text))

    assert (await api.turn(thread, "break lines")).text == text
