"""A run takes a reply's deltas through a tap, unless someone needs LangChain's chunks."""

import pytest
from langchain_core.messages import AIMessage

from tests.agents.models.providers import APIS, agent
from tests.client import Turn, read_events
from tests.serving import MODEL_KEY, Server, write_app
from threadyard.runs.events.feed import MAX_BACKLOG
from threadyard.testing import Script

TAPPED = ["chat", "responses", "anthropic"]
WORDS = [f" w{number}" for number in range(40)]
# It tells the client, after the call, how many chunks LangChain made of the reply.
WATCHED = """
from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import ChatGenerationChunk

from threadyard import Agent

made = []
make = ChatGenerationChunk.__init__
ChatGenerationChunk.__init__ = lambda self, **fields: (made.append(1), make(self, **fields))[1]


class Tokens(BaseCallbackHandler):
    run_inline = True

    def __init__(self):
        self.seen = []

    def on_llm_new_token(self, token, *, chunk, **_):
        self.seen.append(chunk.text)


class Around(AgentMiddleware):
    async def awrap_model_call(self, request, handler):
        tokens, write = Tokens(), request.runtime.stream_writer
        if "listen" in request.messages[-1].text:
            request = request.override(model=request.model.model_copy(update={"callbacks": [tokens]}))
        made.clear()
        write("before")
        response = await handler(request)
        write({"chunks": len(made), "tokens": [*filter(None, tokens.seen)]})
        return response
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    files = {}
    for name in TAPPED:
        api = APIS[name]
        files[f"src/app/{name}/agent.yaml"] = agent(api, scripted.origin)
        options = {"provider": api.provider, "model": api.model, "base_url": scripted.origin + api.path}
        options |= {"api_key_env": "OPENAI_API_KEY"} | ({"api": name} if name == "responses" else {})
        source = f"{WATCHED}\nagent = Agent(**{options}, middleware=[Around()])\n"
        files[f"src/app/watched-{name}/index.py"] = source
    server = Server(write_app(tmp_path_factory.mktemp("app"), files), scripted.url, SCRIPTED=MODEL_KEY).start()
    yield server
    server.stop()


@pytest.mark.parametrize("name", TAPPED)
@pytest.mark.parametrize("listens", [False, True])
async def test_each_token_comes_in_its_place_and_is_a_chunk_only_for_a_handler(server, scripted, thread, name, listens):
    scripted.add(Script().user(thread).reply("".join(WORDS)))

    async with server.client() as api:
        turn = await api.turn(thread, thread + " listen" * listens, route=f"/watched-{name}#agent")

    before, *tokens, after = [data for event, data in turn if event in ("custom", "chunk")]
    assert (before, tokens, after["tokens"]) == ("before", WORDS, WORDS if listens else [])
    assert (after["chunks"] >= len(WORDS)) == listens


@pytest.mark.parametrize("name", TAPPED)
async def test_a_reader_keeps_up_with_more_tokens_at_once_than_a_viewer_may_lag(server, scripted, thread, name):
    scripted.add(Script().user(thread).reply(text := " a" * (MAX_BACKLOG * 2)))

    async with server.client() as api:
        turn = await api.turn(thread, thread, route=f"/{name}#agent")

    assert turn.text == turn.output["messages"][-1]["content"] == text


@pytest.mark.parametrize("name", TAPPED)
async def test_a_cancelled_reply_is_kept_as_far_as_it_was_seen(server, scripted, thread, name):
    scripted.add(Script().user(thread).hold(thread, after_chunks=5).reply("".join(WORDS)))

    async with server.client() as api, api.watch(thread, thread, route=f"/{name}#agent") as events:
        seen = Turn()
        while seen.text != "".join(WORDS[:5]):
            seen.append(await anext(events))
        await api.post(f"/threads/{thread}/cancel")
        seen += [each async for each in events]

        assert (await api.messages(thread))[-1]["content"] == seen.text == "".join(WORDS[:5])


@pytest.mark.parametrize("name", TAPPED)
async def test_a_client_that_asks_for_messages_in_the_middle_of_a_reply_gets_the_rest(server, scripted, thread, name):
    scripted.add(Script().user(thread).hold(thread, after_chunks=5).reply("".join(WORDS)))

    async with server.client() as api, api.watch(thread, thread, route=f"/{name}#agent") as events:
        seen = Turn()
        while seen.text != "".join(WORDS[:5]):
            seen.append(await anext(events))
        [run] = (await api.get(f"/langgraph/threads/{thread}/runs")).json()
        path = f"/langgraph/threads/{thread}/runs/{run['run_id']}/stream?stream_mode=messages-tuple"
        async with api.stream("GET", path) as joined:
            scripted.release(thread)
            late = [data[0]["content"] async for event, data in read_events(joined) if event == "messages"]
        seen += [each async for each in events]

    texts = [text for each in late if (text := AIMessage(each).text)]
    assert (seen.all("chunk"), texts[-30:]) == (WORDS, WORDS[-30:])
