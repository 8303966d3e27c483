"""The private parts of dependencies that we use. Any minor release may move one, so each has a ceiling below the next.

To raise a ceiling: change the pin in constraints.txt, run this file and the tests of what a row is for, and then
change pyproject.toml.
"""

import inspect
import tomllib
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def takes(*names):
    """A function whose parameters start with these."""
    return lambda part: tuple(inspect.signature(part).parameters)[: len(names)] == names


def accepts(*names):
    return lambda part: set(names) <= set(inspect.signature(part).parameters)


def uses(text):
    """A part whose source has this. An override that nothing calls any more would fail silently."""
    return lambda part: text in inspect.getsource(part)


def equals(value):
    return lambda part: part == value


def is_a(kind):
    return lambda part: isinstance(part, kind)


def has(*fields):
    return lambda part: set(fields) <= set(part.__annotations__)


TAKES_MESSAGES = takes("self", "messages", "stop")
WEBSOCKET = "uvicorn.protocols.websockets.websockets_sansio_impl:WebSocketsSansIOProtocol"

# By distribution and by what we use it for: the part, and what must be true of it.
PARTS = {
    "kubernetes-asyncio": {
        "raw responses, with a time limit": [
            ("kubernetes_asyncio.client:ApiClient.call_api", accepts("_preload_content", "_request_timeout")),
            ("kubernetes_asyncio.stream:WsApiClient.request", accepts("_preload_content")),
        ],
        "the operator's own election loop": [
            ("kubernetes_asyncio.leaderelection.leaderelection:LeaderElection.try_acquire_or_renew", takes("self")),
        ],
    },
    "aiohttp": {
        "reading what came before a connection broke": [("aiohttp:StreamReader._read_nowait", takes("self", "n"))],
    },
    "anthropic": {
        "writing a request with orjson": [("anthropic:AsyncAnthropic._build_request", uses("options.content"))],
    },
    "langchain-anthropic": {
        "putting the SDK on our transport": [
            ("langchain_anthropic:ChatAnthropic._async_client", is_a(cached_property)),
            ("langchain_anthropic:ChatAnthropic._client_params", is_a(cached_property)),
            ("langchain_anthropic:ChatAnthropic._acreate", uses("self._async_client.")),
        ],
        "counting input that is reported only at the start": [
            ("langchain_anthropic:ChatAnthropic._make_message_chunk_from_anthropic_event", takes("self", "event")),
            ("langchain_anthropic:ChatAnthropic._astream", uses("self._make_message_chunk_from_anthropic_event(")),
        ],
    },
    "langchain-aws": {
        "reading Bedrock in a thread of its own": [
            ("langchain_aws:ChatBedrockConverse._stream", TAKES_MESSAGES),
            ("langchain_aws:ChatBedrockConverse._stream", inspect.isgeneratorfunction),
        ],
    },
    "langchain-core": {
        "messages as content blocks": [
            ("langchain_core.language_models._compat_bridge:achunks_to_events", takes("chunks")),
            ("langchain_core.language_models._compat_bridge:message_to_events", takes("msg")),
        ],
        "copying a model cheaply": [
            ("langchain_core.language_models:BaseChatModel._serialized", is_a(cached_property)),
        ],
        "our own chat models": [
            ("langchain_core.language_models:BaseChatModel._generate", TAKES_MESSAGES),
            ("langchain_core.language_models:BaseChatModel._agenerate", TAKES_MESSAGES),
            ("langchain_core.language_models:BaseChatModel._astream", TAKES_MESSAGES),
            ("langchain_core.language_models:BaseChatModel._llm_type", is_a(property)),
            ("langchain_core.language_models:BaseChatModel._get_ls_params", takes("self", "stop")),
        ],
        "sending deltas past the callbacks": [
            ("langchain_core.language_models:BaseChatModel._agenerate_with_cache", TAKES_MESSAGES),
            ("langchain_core.language_models:BaseChatModel._agenerate_with_cache", accepts("run_manager")),
            ("langchain_core.language_models:BaseChatModel.agenerate", uses("self._agenerate_with_cache(")),
            ("langchain_core.utils._merge:merge_dicts", takes("left", "others")),
        ],
        "containing an author's tool": [
            ("langchain_core.tools:BaseTool._run", takes("self", "args", "kwargs")),
            ("langchain_core.tools:BaseTool._arun", takes("self", "args", "kwargs")),
            ("langchain_core.tools:BaseTool.arun", uses("self._arun(")),
        ],
    },
    "langchain-mistralai": {
        "keeping the text beside tool calls": [
            ("langchain_mistralai:ChatMistralAI._create_message_dicts", TAKES_MESSAGES),
            ("langchain_mistralai:ChatMistralAI._astream", uses("self._create_message_dicts(")),
        ],
    },
    "langchain-ollama": {
        "sending the request ourselves": [
            ("langchain_ollama:ChatOllama._acreate_chat_stream", TAKES_MESSAGES),
            ("langchain_ollama:ChatOllama._aiterate_over_stream", uses("self._acreate_chat_stream(")),
            ("langchain_ollama:ChatOllama._chat_params", TAKES_MESSAGES),
            ("langchain_ollama:ChatOllama", uses("self._async_client = AsyncClient(")),
        ],
        "keeping thinking that was not asked for": [
            ("langchain_ollama:ChatOllama._aiterate_over_stream", TAKES_MESSAGES),
            ("langchain_ollama:ChatOllama._aiterate_over_stream", uses('kwargs.get("reasoning"')),
            ("langchain_ollama:ChatOllama._astream", uses("self._aiterate_over_stream(")),
        ],
    },
    "langchain-openai": {
        "a model's profile, without importing the SDK": [
            ("langchain_openai.data._profiles:_PROFILES", is_a(dict)),
        ],
        "sending a long request cheaply": [
            ("langchain_openai.chat_models.base:_construct_responses_api_input", takes("messages", "store")),
            ("langchain_openai:ChatOpenAI._get_request_payload", takes("self", "input_")),
            ("langchain_openai:ChatOpenAI._astream_responses", uses("self._get_request_payload(")),
        ],
    },
    "langgraph": {
        "knowing whether a subagent has a checkpointer": [
            ("langgraph._internal._constants:CONFIG_KEY_CHECKPOINTER", equals("__pregel_checkpointer")),
        ],
        "checking an answer before the human-in-the-loop middleware reads it": [
            ("langgraph._internal._scratchpad:PregelScratchpad", has("resume", "interrupt_counter", "get_null_resume")),
            ("langgraph.types:interrupt", uses("conf[CONFIG_KEY_SCRATCHPAD]")),
            ("langgraph.types:interrupt", uses("conf[CONFIG_KEY_SEND]")),
        ],
        "knowing which callback streams a model's chunks": [
            ("langgraph.pregel._messages:StreamMessagesHandler.on_llm_new_token", uses("self._emit(")),
        ],
        "marking a command as stored": [
            ("langgraph._internal._constants:NO_WRITES", equals("__no_writes__")),
            ("langgraph.pregel._algo:apply_writes", uses("NO_WRITES")),
        ],
        "trying a command's update before it is stored": [
            ("langgraph._internal._constants:NULL_TASK_ID", is_a(str)),
            ("langgraph.pregel._checkpoint:achannels_from_checkpoint", takes("specs", "checkpoint", "saver", "config")),
        ],
        "running a subgraph that has no checkpointer": [
            ("langgraph.pregel._loop:PregelLoop", uses("self._put_checkpoint_fut = ")),
        ],
        "checking an agent's input on another server": [
            ("langgraph.pregel._read:PregelNode.copy", takes("self", "update")),
            ("langgraph.pregel._read:PregelNode", has("bound")),
        ],
        "a state field's default": [("langgraph.channels:BaseChannel.checkpoint", uses("return MISSING"))],
        "finding a graph's messages": [("langgraph.channels:BinaryOperatorAggregate", uses("self.operator = "))],
    },
    "langgraph-sdk": {
        "giving a graph's factory its runtime": [
            ("langgraph_sdk.runtime:_ExecutionRuntime", accepts("access_context", "user", "store", "context")),
            ("langgraph_sdk.runtime:_ReadRuntime", accepts("access_context", "user", "store")),
        ],
        "finding an Auth's handlers": [
            (
                "langgraph_sdk:Auth",
                lambda auth: {"_authenticate_handler", "_handlers", "_global_handlers"} <= {*auth.__slots__},
            ),
        ],
    },
    "langgraph-checkpoint": {
        "storing an error without its text": [("langgraph.checkpoint.serde.types:ERROR", equals("__error__"))],
        "keeping the steps that a later one is rebuilt from": [
            ("langgraph.checkpoint.base:CheckpointMetadata", has("counters_since_delta_snapshot")),
        ],
    },
    "ollama": {
        "sending a request past the SDK's types": [
            ("ollama:AsyncClient._request", takes("self", "cls", "args", "stream", "kwargs")),
            ("ollama:AsyncClient._request", inspect.iscoroutinefunction),
        ],
        "the scripted model's checks": [
            ("ollama._types:ChatRequest", has("messages", "tools")),
            ("ollama._types:Message", has("images")),
            ("ollama._types:Options", has("num_ctx")),
        ],
    },
    "openai": {
        "writing a request with orjson": [("openai:AsyncOpenAI._build_request", uses("options.content"))],
        "raising the SDK's errors for requests that we send ourselves": [
            ("openai:OpenAI._make_status_error_from_response", takes("self", "response")),
        ],
    },
    "openrouter": {
        "turning the SDK's retries off": [
            ("openrouter.basesdk:BaseSDK", has("sdk_configuration")),
            ("openrouter.chat:Chat.send_async", uses("self.sdk_configuration.retry_config is not UNSET")),
        ],
    },
    "pydantic": {
        "validators that stop at the first fault": [("pydantic_core:SchemaValidator", accepts("_use_prebuilt"))],
    },
    "psycopg": {
        "emptying a cursor that is kept": [
            ("psycopg:RawCursor._reset", uses("self._query = None")),
            ("psycopg:RawCursor._select_current_result", uses("self._tx.set_pgresult(")),
        ],
    },
    "sqlalchemy": {
        "reporting the failure of a statement that ran on the driver's cursor": [
            (
                "sqlalchemy:Connection._handle_dbapi_exception",
                takes("self", "e", "statement", "parameters", "cursor", "context"),
            ),
        ],
    },
    "uvicorn": {
        "draining before the socket closes": [
            ("uvicorn:Server", uses("await self.startup(sockets=sockets)")),
            ("uvicorn:Server", uses("await self.shutdown(sockets=sockets)")),
            ("uvicorn:Server", uses("self.server_state.tasks")),
            ("uvicorn:Server.serve", uses("with self.capture_signals():")),
        ],
        "bounding a WebSocket's pongs and fragments": [
            (f"{WEBSOCKET}.handle_events", uses("self.handle_ping()")),
            (f"{WEBSOCKET}.pause_writing", uses("self.writable.clear()")),
            (f"{WEBSOCKET}.handle_cont", uses("self.frames.append(")),
        ],
    },
}


@pytest.mark.parametrize(
    ("purpose", "name", "holds"),
    [
        pytest.param(purpose, name, holds, id=name)
        for purposes in PARTS.values()
        for purpose, parts in purposes.items()
        for name, holds in parts
    ],
)
def test_a_private_part_is_as_we_use_it(purpose, name, holds):
    assert holds(resolve_name(name)), f"{name} has changed, and we rely on it for {purpose}."


@pytest.mark.parametrize("distribution", PARTS)
def test_the_ceiling_admits_the_tested_release_and_not_the_next_minor_one(distribution):
    lines = [line for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()) for line in group]
    ranges = [each.specifier for each in map(Requirement, lines) if each.name == distribution]
    tested = Version(version(distribution))
    assert ranges, f"pyproject.toml does not name {distribution}."
    for allowed in ranges:
        assert tested in allowed
        assert f"{tested.major}.{tested.minor + 1}" not in allowed
