"""Run the app's own tools. A call is recorded before it starts, so that a crash never makes it run twice unseen."""

import asyncio
from functools import partial

from langchain.agents.middleware import ToolCallRequest
from langgraph.errors import GraphBubbleUp, GraphDrained

from threadyard.agents.context import step_key
from threadyard.agents.middleware import Middleware, ToolHandler, ToolReply, context_of, failure
from threadyard.agents.setup import Setup
from threadyard.agents.tools.authored import FunctionTool, message_for, tools_of
from threadyard.agents.tools.context import context_for
from threadyard.agents.tools.signatures import InvalidArguments
from threadyard.context import is_idempotent, using

_UNKNOWN = (
    "Outcome unknown: the server stopped while this call was running, and it was not run again. "
    "Check what it did before repeating it."
)


class AuthoredTools(Middleware):
    def __init__(self, setup: Setup) -> None:
        self._route, self._app = setup.route, setup.app
        self.tools = [tool for name, tool in tools_of(setup.route).items() if name not in setup.agent.tools.deny]

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        if request.tool is None or (authored := self._route.tools.get(request.tool.name)) is None:
            return await handler(request)
        if is_idempotent(authored.target):
            return await self._call(request, handler)
        return await at_most_once(request, partial(self._call, handler=handler))

    async def _call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        call, context = request.tool_call, context_for(context_of(request), self._route, self._app)
        try:
            if isinstance(request.tool, FunctionTool):
                return message_for(call["name"], call["id"], await request.tool.call(call["args"], context))
            with using(context):
                return await handler(request)
        except InvalidArguments as error:
            return failure(request, str(error))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) is None or task.cancelling():
                raise
            return failure(request, "CancelledError: something that the tool waited for was cancelled.")


async def at_most_once(request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
    """Make a call, unless an earlier owner of the run has started it."""
    run = context_of(request)
    key = step_key(run, "call")
    if not await run.workspace.record_call(key):
        return failure(request, _UNKNOWN)
    try:
        return await handler(request)
    except GraphBubbleUp as pause:
        # A drain can stop a graph inside the tool. That is no reason to do the tool's earlier work again.
        if not isinstance(pause, GraphDrained):
            await run.workspace.release_call(key)
        raise


def capability(setup: Setup) -> Middleware | None:
    return AuthoredTools(setup) if setup.route.tools else None
