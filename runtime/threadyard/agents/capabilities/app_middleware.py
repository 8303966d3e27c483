"""Run an app's own LangChain middleware between two layers of ours, which keep the runtime's promises.

It comes before the checks on a call, so those judge what the tool will really get. It comes before the capabilities
that add to the system prompt too, so a prompt that it sets takes none of theirs away.
"""

import re
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, cast

from langchain.agents.middleware import (
    AgentState,
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, convert_to_messages
from langgraph.errors import GraphBubbleUp

from threadyard.agents.capabilities import answers
from threadyard.agents.capabilities.authored import at_most_once
from threadyard.agents.capabilities.call_order import CallOrder
from threadyard.agents.context import RunContext
from threadyard.agents.events import Chunk
from threadyard.agents.hooks.adapters import adapter_of
from threadyard.agents.hooks.configs import current, is_streamed
from threadyard.agents.hooks.updates import answered_in, last_reply, reconciled
from threadyard.agents.middleware import (
    OWN_SETTINGS,
    Middleware,
    ModelHandler,
    ToolHandler,
    ToolReply,
    Value,
    context_of,
    failure,
    result_of,
)
from threadyard.agents.models.content import text_of
from threadyard.agents.models.errors import UnusableRequest
from threadyard.agents.models.history import paired
from threadyard.agents.models.record import record_of
from threadyard.agents.setup import Setup
from threadyard.context import is_idempotent
from threadyard.errors import StartupError
from threadyard.loading.agent import Agent
from threadyard.storage.fence import LeaseLost


@dataclass
class _Passage:
    """What the two layers know of one model call or tool call."""

    request: Any
    """As the middleware got it."""
    tries: int = 0
    stop: BaseException | None = None
    """A pause or a lost lease, which stands even if the middleware catches it."""
    has_failed: bool = False
    """Whether a try raised. The middleware may then quote the error, with any secret that is in it."""
    reported: set[str | None] = field(default_factory=set)
    """The ids of the messages that the client has been sent."""
    content: object = None
    """Of the tool's own result."""
    response: ModelResponse[Any] | None = None
    """The model's last, as the middleware got it."""


_PASSAGE: ContextVar[_Passage] = ContextVar("threadyard.passage")


@contextmanager
def _passing(request: object) -> Iterator[_Passage]:
    token = _PASSAGE.set(passage := _Passage(request))
    try:
        yield passage
    except Exception:
        if passage.stop is None:
            raise
    finally:
        _PASSAGE.reset(token)
    if passage.stop:
        raise passage.stop


@contextmanager
def _trying() -> Iterator[_Passage]:
    if (passage := _PASSAGE.get()).stop:
        raise passage.stop
    passage.tries += 1
    try:
        yield passage
    except (GraphBubbleUp, LeaseLost) as stop:
        passage.stop = stop
        raise
    except Exception:
        passage.has_failed = True
        raise


class Outside(Middleware):
    """Makes what the middleware returns fit to store, and tells the client what it has not seen of it."""

    def __init__(self, setup: Setup, given: Sequence[Middleware]) -> None:
        self.adapters = [adapter_of(each, setup) for each in given]
        self.inside = Inside(setup)
        # Within the middleware, a call that waited for its turn could hold a lock that an earlier one needs.
        self._queue = CallOrder(setup, asks_ahead=False) if setup.app.has_sandbox else None

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        with _passing(request) as passage:
            response = await handler(request)
        history, emit = request.state["messages"], request.runtime.stream_writer
        taken, result = {each.id for each in history}, list[AnyMessage]()
        for message in map(reconciled, cast(list[AnyMessage], response.result)):
            # One from a cache would replace its earlier self, and be marked as this run's in the cache too.
            if message.id in taken or message.id is None:
                fresh = {"id": str(uuid.uuid4()), "response_metadata": {**message.response_metadata}}
                message = message.model_copy(update=fresh)
            if passage.has_failed and not record_of(message):
                _redact(message, request.runtime.context)
            result.append(message)
        unseen = [each for each in result if each.id not in passage.reported]
        # A message that has no record reaches the stream by itself.
        for text in filter(None, (text_of(each) for each in unseen if record_of(each))):
            emit(Chunk(text))
        for event in answered_in(history, unseen):
            emit(event)
        # A middleware that builds a response of its own from the same messages does not mean to drop the answer.
        if response.structured_response is None and passage.response and passage.response.result == response.result:
            response = passage.response
        return replace(response, result=[*result])

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        if self._queue is None:
            return await self._call(request, handler)
        queued = replace(request, state=_with_only_running(request.state, request.tool_call))
        return await self._queue.awrap_tool_call(queued, lambda _: self._call(request, handler))

    async def _call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        with _passing(request) as passage:
            # A hook may change the arguments in place, and they are those of the stored reply.
            reply = await handler(replace(request, tool_call=deepcopy(request.tool_call)))
        if (message := result_of(reply)) and passage.has_failed:
            _redact(message, context_of(request))
        # The client gets the tool's own value only if the middleware has left its text alone.
        if message and isinstance(message.artifact, Value) and message.content != passage.content:
            message.artifact = message.artifact.displaced
        return reply


class Inside(Middleware):
    """Makes what the middleware asks for fit for the capabilities within."""

    def __init__(self, setup: Setup) -> None:
        self._denied = setup.agent.tools.deny
        self._route = setup.route

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        if request.response_format is not None:
            raise UnusableRequest("A middleware set the request's response_format. Set it on the Agent instead.")
        with _trying() as passage:
            own = {key: value for key, value in passage.request.model_settings.items() if key.startswith(OWN_SETTINGS)}
            sent = request.override(
                messages=paired([*map(reconciled, cast(list[AnyMessage], convert_to_messages(request.messages)))]),
                tools=[tool for tool in request.tools if getattr(tool, "name", None) not in self._denied],
                model_settings={**request.model_settings, **own},
            )
            response = passage.response = await handler(sent)
        streamed = is_streamed(current())
        passage.reported |= {each.id for each in response.result if streamed or not isinstance(each, AIMessage)}
        return response

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        with _trying() as passage:
            original: ToolCallRequest = passage.request
            name = request.tool.name if request.tool else request.tool_call["name"]
            call: ToolCall = {**request.tool_call, "id": original.tool_call["id"], "name": name}
            run = context_of(original)
            # A retry is a call of its own, and not one that a crash has left unfinished.
            if passage.tries > 1:
                run = replace(run, key_salt=f"{run.key_salt}/try {passage.tries}")
            runtime = replace(cast(Any, request.runtime), context=run)
            request = replace(request, tool_call=call, state=_with_only_running(request.state, call), runtime=runtime)
            if name in self._denied:
                return failure(request, f"Permission denied: this agent may not use {name}.")
            reply = await (at_most_once(request, handler) if self._is_unlisted(request, original) else handler(request))
        passage.content = (message := result_of(reply)) and message.content
        return reply

    def _is_unlisted(self, request: ToolCallRequest, original: ToolCallRequest) -> bool:
        """Whether the tool is one that the middleware brought to this call, which nothing else records."""
        if (tool := request.tool) is None or is_idempotent(tool):
            return False
        return all(each.name != tool.name for each in filter(None, [original.tool, *original.runtime.tools]))


def _redact(message: AnyMessage, run: RunContext) -> None:
    if isinstance(message.content, str):
        message.content = run.redact(message.content)


def _with_only_running(state: Any, call: ToolCall) -> Any:
    """The state with only the calls that the step runs. They wait for each other by their positions among those."""
    reply, results = last_reply(history := state["messages"])
    if reply is None:
        return state
    answered = {result.tool_call_id for result in results}
    calls = [call if each["id"] == call["id"] else each for each in reply.tool_calls if each["id"] not in answered]
    running = reply.model_copy(update={"tool_calls": calls})
    return {**state, "messages": [running if each is reply else each for each in history]}


def shared_keys(setup: Setup, layers: Sequence[Middleware]) -> Iterator[str]:
    """A problem for each key of the state that both the app's middleware and a capability declare."""
    ours = {key for layer in layers for key in _keys(layer)} - {*AgentState.__annotations__}
    for each in _given(setup):
        for key in sorted(ours & {*_keys(each)}):
            yield (
                f"{setup.route.source}: middleware: {each.name} keeps {key} in the state, which the agent has already, "
                "from its state.py, its plan or the runtime. Rename or remove one of them."
            )


def _keys(layer: Middleware) -> Mapping[str, object]:
    return layer.state_schema.__annotations__


def _given(setup: Setup) -> Sequence[Middleware]:
    return setup.agent.middleware if isinstance(setup.agent, Agent) else ()


def _faults(setup: Setup) -> Iterator[str]:
    given = _given(setup)
    reviewed = {name for each in given if isinstance(each, HumanInTheLoopMiddleware) for name in each.interrupt_on}
    if answers.TOOL in reviewed and setup.agent.response_format is not None:
        yield f"{answers.TOOL} cannot be reviewed: the answer is taken as it is written. Take it out of interrupt_on."
    for name, uses in Counter(each.name for each in given).items():
        if uses > 1:
            yield f"{uses} are named {name}. Keep one, or give the others a subclass with another name."
        if re.search("[:|]", name):
            yield f"the name {name} has a : or a |, which LangGraph keeps for itself. Rename it."


def capability(setup: Setup) -> Middleware | None:
    if faults := [*_faults(setup)]:
        raise StartupError(*(f"{setup.route.source}: middleware: {fault}" for fault in faults))
    return Outside(setup, given) if (given := _given(setup)) else None
