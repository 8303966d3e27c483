"""Combine several middleware into one.

LangChain wraps each hook for tracing, which costs a task and two trips to a worker thread even with tracing off.
"""

from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langgraph.types import Command
from langsmith.utils import tracing_is_enabled

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler, ToolReply


def fused(layers: Sequence[Middleware], name: str = "Capabilities") -> list[Middleware]:
    """Combine the layers into one middleware.

    The layers may have tools, state, `awrap_model_call` and `awrap_tool_call`. The first is the outermost.
    """
    kind = Capabilities if tracing_is_enabled() else _Untraced
    return [kind(layers, name), *map(_Declarations, layers)]


class _Declarations(Middleware):
    def __init__(self, layer: Middleware) -> None:
        # No middleware of an app's has such a name.
        self._name = f"threadyard.{layer.name}"
        self.tools = getattr(layer, "tools", [])
        self.state_schema = layer.state_schema

    @property
    def name(self) -> str:
        return self._name


class Capabilities(Middleware):
    def __init__(self, layers: Sequence[Middleware], name: str) -> None:
        self._name = name
        self._around_model = _hooks(layers, "awrap_model_call")
        self._around_tools = _hooks(layers, "awrap_tool_call")

    @property
    def name(self) -> str:
        return self._name

    async def awrap_model_call(
        self, request: ModelRequest[RunContext], handler: ModelHandler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        update: dict[str, object] = {}

        async def layer(hook: Any, inner: ModelHandler, request: ModelRequest[RunContext]) -> Any:
            if not isinstance(answer := await hook(request, inner), ExtendedModelResponse):
                return answer
            # Each capability writes keys of its own.
            update.update(answer.command.update or {} if answer.command else {})
            return answer.model_response

        for hook in self._around_model:
            handler = partial(layer, hook, handler)
        response = await handler(request)
        return ExtendedModelResponse(response, Command(update=update)) if update else response

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        for hook in self._around_tools:
            handler = partial(hook, handler=handler)
        return await handler(request)


class _Untraced(Capabilities):
    """Its hooks are plain functions that return the coroutine, and LangSmith wraps those with no task or thread.

    Their spans would end before the work does, so this is only for a process that traces nothing.
    """

    def awrap_model_call(
        self, request: ModelRequest[RunContext], handler: ModelHandler
    ) -> Coroutine[Any, Any, ModelResponse[Any] | ExtendedModelResponse[Any]]:
        return super().awrap_model_call(request, handler)

    def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> Coroutine[Any, Any, ToolReply]:
        return super().awrap_tool_call(request, handler)


def _hooks(layers: Sequence[Middleware], name: str) -> list[Any]:
    """The layers' hooks, the innermost first."""
    default = getattr(AgentMiddleware, name)
    return [getattr(layer, name) for layer in reversed(layers) if getattr(type(layer), name) is not default]
