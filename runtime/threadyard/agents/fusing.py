"""Combine several middleware into one.

LangChain wraps each hook for tracing, which costs a task and two trips to a worker thread even with tracing off.
"""

from collections.abc import Sequence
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

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler, ToolReply


def fused(layers: Sequence[Middleware]) -> list[Middleware]:
    """Combine the layers into one middleware.

    The layers may have tools, state, `awrap_model_call` and `awrap_tool_call`. The first is the outermost.
    """
    return [Capabilities(layers), *map(_Declarations, layers)]


class _Declarations(Middleware):
    def __init__(self, layer: Middleware) -> None:
        self._name = layer.name
        self.tools = getattr(layer, "tools", [])
        self.state_schema = layer.state_schema

    @property
    def name(self) -> str:
        return self._name


class Capabilities(Middleware):
    def __init__(self, layers: Sequence[Middleware]) -> None:
        self._around_model = _hooks(layers, "awrap_model_call")
        self._around_tools = _hooks(layers, "awrap_tool_call")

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


def _hooks(layers: Sequence[Middleware], name: str) -> list[Any]:
    """The layers' hooks, the innermost first."""
    default = getattr(AgentMiddleware, name)
    return [getattr(layer, name) for layer in reversed(layers) if getattr(type(layer), name) is not default]
