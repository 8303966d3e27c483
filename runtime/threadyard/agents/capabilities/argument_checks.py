"""Refuse unknown arguments and decode JSON text. It goes before approvals, which must see what the tool will get."""

from langchain.agents.middleware import ToolCallRequest

from threadyard.agents.middleware import Middleware, ToolHandler, ToolReply, failure
from threadyard.agents.setup import Setup
from threadyard.agents.tools.accepted_arguments import AcceptedArguments, UnknownArguments
from threadyard.agents.tools.mcp.tool import McpTool


class ArgumentChecks(Middleware):
    def __init__(self) -> None:
        self._accepted: dict[str, AcceptedArguments] = {}

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        if (tool := request.tool) is None:
            return await handler(request)
        # An MCP server may change a tool.
        if tool.name not in self._accepted or isinstance(tool, McpTool):
            self._accepted[tool.name] = AcceptedArguments.of(tool)
        try:
            arguments = self._accepted[tool.name].fit(request.tool_call["args"])
        except UnknownArguments as error:
            return failure(request, str(error))
        # The stored call stays as the model wrote it.
        return await handler(request.override(tool_call={**request.tool_call, "args": arguments}))


def capability(setup: Setup) -> Middleware:
    return ArgumentChecks()
