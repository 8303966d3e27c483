"""Give an agent the tools of its MCP servers. They are added to each request, since start-up waits for no server."""

import asyncio
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import zip_longest
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest

from threadyard.agents.context import RunContext, step_key
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler, ToolReply, context_of
from threadyard.agents.prompts import with_notice
from threadyard.agents.setup import Setup
from threadyard.agents.tools.mcp.endpoint import unset_variables
from threadyard.agents.tools.mcp.names import server_name_problems
from threadyard.agents.tools.mcp.tool import McpTool
from threadyard.agents.tools.scope import is_named, server_of
from threadyard.errors import StartupError
from threadyard.specs.mcp import McpServer

if TYPE_CHECKING:
    from threadyard.agents.tools.mcp.servers import Server

log = logging.getLogger(__name__)

# OpenAI takes 128 tools in all, and this leaves room for the agent's others.
_MAX_TOOLS = 100
_MAX_IN_A_REQUEST = 128
_MAX_CHARS = 250_000

# An app's agents share the servers that they declare alike. An entry goes when the app's graphs do.
_SERVERS: "WeakValueDictionary[tuple[int, str, str], Server]" = WeakValueDictionary()


def within_limits(lists: Sequence[Sequence[McpTool]], most: int) -> list[McpTool]:
    """The tools that fit a request. Servers take turns, so that a huge one cannot crowd out the others."""
    kept, room = set[str](), _MAX_CHARS
    for tool in (tool for turn in zip_longest(*lists) for tool in turn if tool):
        if len(kept) < most and tool.size <= room:
            kept.add(tool.name)
            room -= tool.size
    return [tool for tools in lists for tool in tools if tool.name in kept]


class McpTools(Middleware):
    def __init__(self, setup: Setup, servers: Mapping[str, "Server"]) -> None:
        self._setup, self._servers = setup, servers
        self._warned: set[str] = set()

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        workspace = request.runtime.context.workspace
        found = await asyncio.gather(*(server.tools(workspace) for server in self._servers.values()))
        listed = {name: tools for name, tools in zip(self._servers, found, strict=True) if tools is not None}
        taken = {getattr(tool, "name", None) for tool in request.tools}
        lists = [[tool for name, tool in each.items() if self._offers(name, taken)] for each in listed.values()]
        # A page's tools and a typed answer's are added after these.
        later = 1 + (len(front_end["tools"]) if (front_end := request.runtime.context.caller.front_end) else 0)
        tools = within_limits(lists, min(_MAX_TOOLS, _MAX_IN_A_REQUEST - len(request.tools) - later))
        if left_out := sum(map(len, lists)) - len(tools):
            self._warn(f"{left_out} MCP tools do not fit in a request, and are left out. Choose with tools.deny.")
        self._check_names(listed)
        notice = "\n".join(
            f"The MCP server {name} is unavailable for now, so its tools ({name}_*) are missing."
            for name in self._servers
            if name not in listed
        )
        return await handler(with_notice(request.override(tools=[*request.tools, *tools]), "mcp", notice))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        from threadyard.agents.tools.mcp.transport import ServerFailed

        run, call = context_of(request), request.tool_call
        if request.tool or not (name := server_of(self._setup, call["name"])) or not self._offers(call["name"], set()):
            return await handler(request)
        server = self._servers[name]
        # Whatever the server says now, it may have acted.
        if await run.workspace.inherited_calls(step_key(run, "call")):
            return await server.abandon(run, call)
        try:
            tool = await server.find(run.workspace, call["name"])
        except ServerFailed as error:
            return server.failed(run, call, error)
        return await handler(request.override(tool=tool) if tool else request)

    def _offers(self, tool: str, taken: set[Any]) -> bool:
        if tool in taken or tool in self._setup.route.tools:
            self._warn(f"the MCP tool {tool} is left out, since the agent has a tool of that name. Rename the server.")
            return False
        return not is_named(self._setup, tool, self._setup.agent.tools.deny)

    def _check_names(self, listed: Mapping[str, Mapping[str, McpTool]]) -> None:
        """At start-up only the server in a name could be checked, and a misspelt name holds nothing back."""
        scope = self._setup.agent.tools
        for name in (*scope.deny, *scope.approve, *self._setup.constraints):
            tools = listed.get(server_of(self._setup, name) or "")
            if tools is not None and not any(is_named(self._setup, tool, [name]) for tool in tools):
                self._warn(f"tools names {name}, and its MCP server has no such tool. Check the name.")

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning("%s: %s", self._setup.route.source, warning)


def _problems(setup: Setup) -> Iterator[str]:
    servers = setup.agent.mcp_servers
    yield from server_name_problems(servers)
    if find_spec("mcp") is None:
        yield "mcpServers needs the MCP SDK. Run: pip install 'threadyard[mcp]'"
    for name, spec in servers.items():
        if spec.command and not setup.app.has_sandbox:
            yield (
                f"mcpServers.{name}: a command runs in the thread's sandbox, and this app has none. "
                "Add a workspace/ folder to the app, or give the server's url."
            )


def _server(setup: Setup, name: str, spec: McpServer) -> "Server":
    from threadyard.agents.tools.mcp.servers import Server

    if not setup.as_subagent:
        for variable in unset_variables(spec, os.environ):
            log.warning("%s: %s is not set, so the MCP server %s is unavailable.", setup.route.source, variable, name)
    return _SERVERS.setdefault((id(setup.app), name, spec.model_dump_json()), Server(name, spec))


def capability(setup: Setup) -> Middleware | None:
    if not (specs := setup.agent.mcp_servers):
        return None
    if problems := [f"{setup.route.source}: {problem}" for problem in _problems(setup)]:
        raise StartupError(*problems)
    return McpTools(setup, {name: _server(setup, name, spec) for name, spec in sorted(specs.items())})
