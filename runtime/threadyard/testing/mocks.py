"""Replace what a tool does, and keep its name, description and schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from threadyard.agents.tools.functions import is_async
from threadyard.agents.tools.signatures import read_signature
from threadyard.errors import StartupError
from threadyard.loading.route import AuthoredTool, Route
from threadyard.specs.agent import AgentSpec


def with_mocks(route: Route, mocks: Mapping[str, Callable[..., Any]]) -> Route:
    servers = route.entry.mcp_servers if isinstance(route.entry, AgentSpec) else {}
    remote = {name: _any_arguments(name) for name in mocks if name.startswith(tuple(f"{each}_" for each in servers))}
    route = replace(route, tools={**remote, **route.tools})
    if unknown := sorted(mocks.keys() - route.tools.keys()):
        raise StartupError(
            f"{route.path} has no tool {unknown[0]} of its own to mock. It has: {', '.join(route.tools) or 'none'}."
        )
    return replace(
        route, tools={**route.tools, **{name: _mocked(route.tools[name], mock) for name, mock in mocks.items()}}
    )


def _any_arguments(name: str) -> AuthoredTool:
    """Stands in for an MCP server's tool, whose schema only the server knows. A route's own tool hides a server's."""
    schema = {"type": "object", "properties": {}, "additionalProperties": True}
    return AuthoredTool(name, f"a mock of {name}", StructuredTool(name=name, description=name, args_schema=schema))


def _mocked(tool: AuthoredTool, mock: Callable[..., Any]) -> AuthoredTool:
    original: Any = tool.target
    contexts = (
        () if isinstance(original, BaseTool) else read_signature(tool.name, original, tool.source).context_parameters
    )

    def call(**arguments: Any) -> Any:
        return mock(**{name: value for name, value in arguments.items() if name not in contexts})

    async def call_async(**arguments: Any) -> Any:
        return await result if inspect.isawaitable(result := call(**arguments)) else result

    if isinstance(original, BaseTool):
        schema: Any = original.tool_call_schema
        return replace(
            tool,
            target=StructuredTool(
                name=tool.name, description=original.description, args_schema=schema, coroutine=call_async
            ),
        )
    if is_async(mock) and not is_async(original):
        raise StartupError(f"{tool.name} is a plain function, so its mock must be one too.")
    return replace(tool, target=wraps(original)(call_async if is_async(original) else call))
