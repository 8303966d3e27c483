"""Who may follow a thread and for how long, and what is shown of another server's graph."""

import asyncio
from uuid import uuid4

import httpx
import pytest
import websockets

from tests.patience import PATIENCE
from tests.server.langgraph.apps import ROUTES, events, sdk
from tests.server.langgraph.thread_streams import command, connected, joined, subscribed
from tests.serving import Server, write_app
from threadyard.testing import Script

POLICY = """
from pathlib import Path

from threadyard import deny, permit

def fallback(request):
    is_revoked = Path(request.headers.get("x-deny-after", "/none")).exists()
    return deny() if is_revoked or request.action == request.headers.get("x-deny") else permit()
"""
MIDDLEWARE = """
from threadyard import allow, reject

def middleware(request):
    if request.route_id == request.headers.get("x-refuse"):
        return reject(418)
    if request.headers.get("accept-language") == "tlh":
        return reject(406)
    return allow(tenant=request.headers.get("x-tenant", "acme"))
"""
FAR = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph

async def far(state, config):
    return await RemoteGraph("chat", url=state["messages"][0].content, api_key="none").ainvoke(state, config)

graph = StateGraph(MessagesState).add_node(far).add_edge(START, "far").compile()
"""
TOKEN = {"authorization": "Bearer first"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    files = ROUTES | {"src/thread_access.py": POLICY, "src/middleware.py": MIDDLEWARE, "token": "first"}
    files["src/app/far/index.py"] = FAR
    root = write_app(tmp_path_factory.mktemp("app"), files)
    server = Server(root, scripted.url, THREADYARD_TOKEN_FILE=str(root / "token")).start()
    yield server
    assert server.stop() == 0, server.log
    assert "Traceback" not in server.log


async def run(server, thread_id, graph="steps", headers=TOKEN):
    body = {"assistant_id": graph, "input": {}, "if_not_exists": "create"}
    async with httpx.AsyncClient(headers=headers) as http:
        (await http.post(f"{server.url}/langgraph/threads/{thread_id}/runs/wait", json=body)).raise_for_status()
    return thread_id


async def status_of(opening):
    try:
        async with opening:
            return 200
    except httpx.HTTPStatusError as refusal:
        return refusal.response.status_code


@pytest.mark.parametrize("stream", [joined, subscribed])
async def test_the_token_the_policy_the_middleware_and_the_tenant_each_refuse_a_stream(server, stream):
    thread_id = await run(server, uuid4(), "asking")
    tries = [({}, 200), ({"authorization": "Bearer no"}, 401), ({"x-deny": "read"}, 404)]
    for headers, status in [*tries, ({"x-refuse": "/asking"}, 418), ({"x-tenant": "other"}, 403)]:
        assert await status_of(stream(server, thread_id, headers=TOKEN | headers)) == status, headers


async def test_they_refuse_a_websockets_commands_and_subscriptions_too(server):
    thread_id = await run(server, uuid4(), "asking")
    with pytest.raises(websockets.InvalidStatus, match="401"):
        async with connected(server, thread_id):
            pass
    tries = [({"x-deny": "read"}, 4404), ({"x-refuse": "/asking"}, 4418), ({"x-tenant": "other"}, 4403)]
    for headers, code in [*tries, ({"accept-language": "tlh"}, 4406)]:
        async with connected(server, thread_id, TOKEN | headers) as socket:
            answered = await socket.command("input.respond", interrupt_id="0" * 32, response=1)
            assert answered["error"] in ("permission_denied", "unknown_error"), headers
            assert ((await socket.subscribe())["type"], await socket.closed(), socket.events) == ("error", code, [])


async def test_another_sites_page_gets_no_websocket_even_with_the_token(server):
    with pytest.raises(websockets.InvalidStatus, match="403"):
        async with connected(server, uuid4(), TOKEN | {"origin": "https://other.example"}):
            pass


async def test_only_a_caller_who_may_make_a_thread_can_wait_for_one(server):
    assert await status_of(subscribed(server, uuid4(), headers=TOKEN)) == 200
    assert await status_of(subscribed(server, uuid4(), headers=TOKEN | {"x-deny": "create"})) == 404


async def test_a_stream_that_waited_for_a_thread_gets_nothing_of_one_that_is_hidden(server):
    async with subscribed(server, thread_id := uuid4(), headers=TOKEN | {"x-deny": "read"}) as stream:
        await run(server, thread_id)
        await stream.reading
    assert [name for name, _ in stream.pairs] == ["error"]


async def test_access_is_checked_again_for_each_run(server, tmp_path):
    thread_id, revoked = await run(server, uuid4()), tmp_path / "revoked"
    async with (
        joined(server, thread_id, "lifecycle", TOKEN | {"x-deny-after": str(revoked)}) as by_policy,
        joined(server, thread_id, "lifecycle", TOKEN | {"x-refuse": "/asking"}) as by_route,
    ):
        await run(server, thread_id)
        await asyncio.gather(by_policy.ended(), by_route.ended())
        revoked.touch()
        await run(server, thread_id, "asking")
        await asyncio.gather(by_policy.reading, by_route.reading)
    assert [each.get("error") for each in by_policy.events] == [None, None, "thread_not_found"]
    assert [each.get("error") for each in by_route.events] == [None, None, "thread_access_denied"]


async def test_a_stream_takes_up_no_run_once_its_token_has_been_replaced(server):
    thread_id = await run(server, uuid4())
    async with joined(server, thread_id, headers=TOKEN) as stream, connected(server, thread_id, TOKEN) as socket:
        await socket.subscribe()
        (server.root / "token").write_text("second")
        try:
            await run(server, thread_id, headers={"authorization": "Bearer second"})
            await asyncio.wait_for(stream.reading, PATIENCE)
            assert await socket.closed() == 4401
        finally:
            (server.root / "token").write_text("first")
    assert [each["error"] for each in stream.events] == ["unauthorized"]


async def test_a_command_cannot_answer_for_another_tenant_or_on_a_hidden_thread(server):
    thread_id = await run(server, uuid4(), "asking")
    async with subscribed(server, thread_id, headers=TOKEN, since=1) as stream:
        [asked] = (await stream.ended()).data("input.requested")
    answers = {
        "input.respond": {"interrupt_id": asked["interrupt_id"], "response": "mine"},
        "run.start": {"assistant_id": "asking", "input": {"log": []}},
    }
    for method, params in answers.items():
        refused = await command(server, thread_id, method, TOKEN | {"x-tenant": "other"}, **params)
        assert refused["error"] == "permission_denied"
        with pytest.raises(httpx.HTTPStatusError, match="404"):
            await command(server, thread_id, method, TOKEN | {"x-deny": "update"}, **params)


async def test_a_remote_subgraphs_messages_are_streamed_without_their_provider_fields(
    server, full_server, client, scripted
):
    scripted.add(Script().user("Ask afar.").call("add", a=1, b=2).reply("From afar."))
    given = {"messages": [f"{full_server.url}/langgraph", "Ask afar."]}
    thread_id = (await client.threads.create())["thread_id"]
    async with subscribed(server, thread_id, headers=TOKEN) as stream, sdk(server, "first") as near:
        await command(server, thread_id, "run.start", TOKEN, assistant_id="far", input=given)
        await stream.ended()
        modes = ["messages", "messages-tuple", "tools"]
        sent = await events(near.runs.stream(thread_id, "far", input=given, stream_mode=modes, stream_subgraphs=True))
    deltas = [each["delta"].get("text", "") for each in stream.data("messages", at_root=False) if "delta" in each]
    assert (stream.phases, "".join(deltas)) == (["running", "completed"], "From afar.")
    assert "error" not in dict(sent)
    assert "From afar." in str([data for name, data in sent if name.startswith("messages/partial")])
    assert "gpt-5" not in str([stream.data("messages", at_root=False), sent])
