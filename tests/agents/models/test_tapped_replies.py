"""A tapped reply is the one that LangChain's own client makes of the same stream, however that is cut up."""

import asyncio
import json
import random
from collections import defaultdict
from functools import partial
from typing import Literal

import anthropic
import langsmith
import openai
import pytest
from aiohttp import web
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langgraph.pregel._messages import StreamMessagesHandler
from openai._streaming import SSEDecoder

from tests.agents.in_process import responding
from tests.agents.models.providers import PIXEL
from tests.serving import MODEL_KEY
from threadyard.agents.models.calls import pieces_of
from threadyard.agents.models.content import reasoning_of, text_of
from threadyard.agents.models.factory import make_model
from threadyard.agents.models.providers import wire
from threadyard.agents.models.replies import Stream
from threadyard.agents.models.taps import Sink
from threadyard.specs.model import ModelSpec
from threadyard.testing import Script
from threadyard.testing.apis.base import Address
from threadyard.testing.apis.paths import PATHS
from threadyard.testing.scripted.answer import Answer, ToolCall, Usage

WORDS = ["a", " ", "word ", "é ", "😀", "\n\n", '" ', "\\", "\u2028 ", "data: ", "\r\n"]
TOOL = {"type": "function", "function": {"name": "save", "description": "Save.", "parameters": {"type": "object"}}}
SPECS = {
    "/v1/chat/completions": {"model": "deepseek-reasoner", "provider": "openai"},
    "/v1/responses": {"model": "gpt-5.4-mini", "api": "responses", "reasoning": {"effort": "low"}},
    "/v1/messages": {"model": "claude-sonnet-5-5"},
}


def some_text(chance):
    return "".join(chance.choices(WORDS, k=chance.choice([0, 1, 12])))


def some_events(chance, path, body):
    """A reply's events, some of them out of the usual order, with others between them, or missing at the end."""
    api = PATHS[path](Address(path, {}, {"anthropic-version": "2023-06-01"}))
    model = api.read(body).model
    arguments = [json.dumps({"text": some_text(chance)}) for _ in range(chance.randrange(3))]
    calls = tuple(ToolCall(f"call_{at}", "save", each) for at, each in enumerate(arguments))
    finish = chance.choice(["calls" if calls else "end", "end", "length", "refusal"])
    stream = api.stream(Answer(model, some_text(chance), some_text(chance), calls, finish, Usage(9, 1, 7, 2)))
    events = b"".join([*stream.chunks, stream.ending]).split(b"\n\n")[:-1]
    deltas = [at for at, each in enumerate(events) if b"delta" in each.partition(b"\n")[0] and b"message_" not in each]
    if len(deltas) > 1 and chance.random() < 0.3:
        first, second = sorted(chance.sample(deltas, 2))
        events.insert(second, events[first])
    if chance.random() < 0.3:
        events.insert(chance.randrange(len(events)), b": keep-alive")
    return events[: max(2, len(events) - chance.randrange(1, 8))] if chance.random() < 0.2 else events


def cut(chance, data):
    ends = sorted(chance.choices(range(len(data) + 1), k=chance.randrange(8)))
    return [part for start, end in zip([0, *ends], [*ends, len(data)], strict=True) if (part := data[start:end])]


class Heard:
    """What a run would be told: each kind of delta joined, and the order in which the kinds came."""

    def __init__(self):
        self.order, self.texts, self.deltas = [], defaultdict(str), 0

    def add(self, kind, text):
        if text:
            self.order += [] if self.order[-1:] == [kind] else [kind]
            self.texts[kind] += text
            self.deltas += 1

    def call(self, piece):
        self.add(("name", piece["index"]), piece["name"] and f"{piece['name']} {piece['id']}")
        self.add(("arguments", piece["index"]), piece["args"])

    def chunk(self, chunk):
        self.add("reasoning", reasoning_of(chunk))
        self.add("text", text_of(chunk))
        for piece in pieces_of(chunk):
            self.call(piece)


async def ask(client, tools, wants_chunks=None, handlers=(), question="Hello."):
    """The reply, its calls as they were streamed, what was heard of it, and the chunks. Tapped if `wants_chunks`."""
    heard, chunks, named = Heard(), [], []
    sink = Sink(partial(heard.add, "text"), partial(heard.add, "reasoning"), heard.call, wants_chunks)
    stream = Stream(named.append, wants_chunks and (lambda tap: tap.connect(sink)))
    messages = StreamMessagesHandler(lambda part: chunks.append(part[2][0]), False)
    config = {"callbacks": [messages, *handlers], "metadata": {"langgraph_checkpoint_ns": "model:1"}}
    watched = stream.watching(client)
    reply = await (watched.bind_tools(tools) if tools else watched).ainvoke(question, config)
    for chunk in () if wants_chunks else chunks:
        heard.chunk(chunk)
    whole = reply.model_dump(exclude={"id"} if reply.id.startswith("lc_") else None)
    return (whole, stream.calls(), stream.has_text, named, heard.order, heard.texts), heard.deltas, len(chunks)


def langchains_own(ours, url):
    same = {"base_url": url, "api_key": "k", "max_retries": 0}
    if isinstance(ours, ChatOpenAI):
        same |= {name: getattr(ours, name) for name in ("reasoning", "store", "include", "output_version")}
        return ChatOpenAI(model=ours.model_name, use_responses_api=True, **same)
    return ChatAnthropic(model=ours.model, **same) if isinstance(ours, ChatAnthropic) else ours


@pytest.mark.filterwarnings("ignore:Received unexpected tool content block")
@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 600), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("path", SPECS)
async def test_a_tap_changes_neither_the_request_nor_the_reply_nor_what_the_run_hears(path, seeds):
    """LangChain has no client that keeps all of Chat Completions, so there ours is compared with itself."""
    bodies, events, chance, saved = [], [], random.Random(), 0

    async def model(request):
        bodies.append(await request.json())
        if not events:
            events.extend(some_events(chance, path, bodies[-1]))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        data = b"".join(each + b"\n\n" for each in events).replace(b"\n", chance.choice([b"\n", b"\r\n"]))
        for part in cut(chance, data):
            await response.write(part)
            await asyncio.sleep(0)
        return response

    async with responding(model) as origin:
        url = origin if path == "/v1/messages" else f"{origin}/v1"
        ours = make_model(ModelSpec.model_validate({**SPECS[path], "baseUrl": url}), "A test").client
        theirs = langchains_own(ours, url)
        for seed in seeds:
            chance.seed(seed)
            events.clear()
            tools, share = chance.choice([[TOOL], [TOOL], []]), chance.choice([0, 0, 0.3, 1])
            wanted, deltas, chunks = await ask(theirs, tools)
            got, tapped_deltas, tapped_chunks = await ask(ours, tools, lambda share=share: chance.random() < share)

            assert (got, tapped_deltas, bodies[-1]) == (wanted, deltas, bodies[-2]), seed
            assert share < 1 or tapped_chunks == chunks, seed
            saved += chunks - tapped_chunks

    assert saved > len(seeds)


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages"])
async def test_a_thread_is_sent_as_langchains_own_client_sends_it(path):
    call = {"id": "call_1", "name": "save", "args": {"text": "é", "big": 2**70 if "messages" in path else 1}}
    blocks = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret", "index": 0},
        {"type": "text", "text": "Saving.", "id": "msg_1", "phase": "commentary", "index": 1},
        {"type": "function_call", "call_id": "call_1", "name": "save", "arguments": "{}", "id": "fc_1", "index": 2},
    ]
    thread = [
        SystemMessage("Be brief."),
        HumanMessage([{"type": "text", "text": "Look."}, {"type": "image", "base64": PIXEL, "mime_type": "image/png"}]),
        AIMessage("Plain.", name="earlier"),
        HumanMessage("Save it."),
        AIMessage(blocks, tool_calls=[call], response_metadata={"id": "resp_1", "model_provider": "openai"}),
        ToolMessage("Saved.", tool_call_id="call_1"),
        AIMessage("Again.", tool_calls=[call | {"id": "call_2"}]),
        ToolMessage("No.", tool_call_id="call_2", status="error"),
    ]
    bodies = []

    @tool
    def save(text: str, title: Literal["a", "b"] | None = None) -> str:
        """Save a text."""

    async def refuse(request):
        bodies.append(await request.json())
        return web.json_response({"error": {"message": "No."}}, status=429)

    async with responding(refuse) as url:
        ours = make_model(ModelSpec.model_validate({**SPECS[path], "baseUrl": url}), "A test").client
        for save.description in ("Save a text.", "Changed in place."):
            for client in (langchains_own(ours, url), ours):
                with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)):
                    await anext(client.bind_tools([save]).astream(thread))

    assert bodies[0] == bodies[1] != bodies[2] == bodies[3]


class Uploads(langsmith.Client):
    """Keeps what LangSmith would be sent about a call that has ended."""

    def create_run(self, *_, **__):
        pass

    def update_run(self, *_, **fields):
        self.ended = fields


@pytest.mark.parametrize("path", SPECS)
async def test_langsmith_gets_the_first_token_and_the_whole_reply(path, scripted, thread, monkeypatch):
    scripted.add(Script().user(thread).reply(text := "first" + " more" * 30))
    monkeypatch.setenv("SCRIPTED", MODEL_KEY)
    reach = {"baseUrl": scripted.origin if path == "/v1/messages" else scripted.url, "apiKeyEnv": "SCRIPTED"}
    client = make_model(ModelSpec.model_validate(SPECS[path] | reach), "A test").client
    uploads = Uploads("http://127.0.0.1:1", api_key="unused", auto_batch_tracing=False, info={})

    _, deltas, chunks = await ask(client, [], lambda: False, [LangChainTracer(client=uploads)], thread)

    assert (deltas, 1 < chunks < 10, text in str(uploads.ended["outputs"])) == (31, True, True)
    assert "new_token" in [event["name"] for event in uploads.ended["events"]]


async def test_events_are_those_that_the_sdk_reads_wherever_the_stream_is_cut():
    lines = [b"data: {}", b"data:x", b"data", b"data:  y", b"event: a", b"event:b", b": note", b"id: 1", b"", b""]
    for seed in range(1000):
        chance = random.Random(seed)
        data = b"".join(each + chance.choice([b"\n", b"\n", b"\r\n", b"\r"]) for each in chance.choices(lines, k=12))
        parts = cut(chance, data)
        wanted = [((each.event or "").encode(), each.data.encode()) for each in SSEDecoder().iter_bytes(iter(parts))]

        async def read(parts=parts):
            return parts.pop(0) if parts else b""

        got = [wire.fields(each) async for batch in wire.events(read) for each in batch]

        assert [*filter(any, got)] == [*filter(any, wanted)], seed
