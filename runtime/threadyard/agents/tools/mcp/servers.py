"""One MCP server as a replica knows it: its cached list of tools, and the calls to them."""

import asyncio
import json
import logging
from collections.abc import Mapping, Sequence
from contextvars import Context
from dataclasses import dataclass
from time import monotonic
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall, ToolMessage
from mcp import types

from threadyard.agents.context import RunContext, step_key
from threadyard.agents.tools.mcp.http import HttpTransport
from threadyard.agents.tools.mcp.names import full_names
from threadyard.agents.tools.mcp.results import message_of
from threadyard.agents.tools.mcp.schemas import UnfitSchema, portable
from threadyard.agents.tools.mcp.stdio import StdioTransport
from threadyard.agents.tools.mcp.tool import McpTool
from threadyard.agents.tools.mcp.transport import AnswerLost, ServerFailed, Transport
from threadyard.errors import shortened
from threadyard.sandbox.workspace import Workspace
from threadyard.specs.mcp import McpServer

log = logging.getLogger(__name__)

_MAX_DESCRIPTION_CHARS = 4000
_MAX_BLOCKS = 10_000
_CHECK = "Check what it did before repeating it."
_UNKNOWN = f"Outcome unknown: the runtime stopped while this call was running, and it was not run again. {_CHECK}"


@dataclass(frozen=True)
class Pace:
    """When a server is asked for its tools, and how long a model call waits for them. All are in seconds."""

    first_wait: float
    fresh_for: float
    first_retry: float
    last_retry: float = 300
    retry_wait: float = 1


URL_PACE = Pace(first_wait=10, fresh_for=300, first_retry=5)
# Each listing costs a sandbox, whose server changes only with the app.
SANDBOX_PACE = Pace(first_wait=30, fresh_for=float("inf"), first_retry=30)


class Server:
    def __init__(self, name: str, spec: McpServer) -> None:
        self.name = name
        self._transport: Transport = HttpTransport(spec) if spec.url else StdioTransport(name, spec)
        self._pace = URL_PACE if spec.url else SANDBOX_PACE
        self._tools: Mapping[str, McpTool] | None = None
        self._listing: asyncio.Task[None] | None = None
        self._due = self._wait_until = self._retry_after = 0.0
        self._failure = "the runtime is stopping"

    async def tools(self, workspace: Workspace) -> Mapping[str, McpTool] | None:
        """The tools by name, or None while there is no list. A list that is known never makes its caller wait."""
        if (listing := self._list_if_due(workspace)) and self._tools is None:
            await asyncio.wait([listing], timeout=max(self._wait_until - monotonic(), 0))
        return self._tools

    async def find(self, workspace: Workspace, name: str) -> McpTool | None:
        """A tool that is being called, perhaps on a replica that has no list yet. Raises ServerFailed."""
        if (listing := self._list_if_due(workspace)) and self._tools is None:
            await asyncio.wait([listing])
        if self._tools is None:
            raise ServerFailed(self._failure)
        return self._tools.get(name)

    async def _call(self, tool: McpTool, call: ToolCall, threadyard_runtime: ToolRuntime[RunContext]) -> ToolMessage:
        """Make a call at most once. A server's own word that a tool is idempotent is not taken."""
        run = threadyard_runtime.context
        if not await run.workspace.record_call(step_key(run, "call")):
            return await self.abandon(run, call)
        try:
            result = await self._transport.call(run, tool.remote_name, call["args"])
        except ServerFailed as error:
            return self.failed(run, call, error)
        if len(result.content) > _MAX_BLOCKS:
            return self.failed(run, call, AnswerLost(f"its result has more than {_MAX_BLOCKS:,} parts"))
        return await asyncio.to_thread(self._message, call, result)

    async def abandon(self, run: RunContext, call: ToolCall) -> ToolMessage:
        """Give up a call that an earlier owner of the run has made."""
        await self._transport.abandon(run)
        return _error(call, _UNKNOWN)

    def _message(self, call: ToolCall, result: types.CallToolResult) -> ToolMessage:
        if self._transport.secrets:
            result = types.CallToolResult.model_validate(self._hidden(result.model_dump(by_alias=True)))
        return message_of(call, result)

    def failed(self, run: RunContext, call: ToolCall, error: ServerFailed) -> ToolMessage:
        cause = shortened(run.redact(str(error))).rstrip(".")
        log.warning("The MCP server %s failed: %s", self.name, cause)
        if isinstance(error, AnswerLost):
            return _error(call, f"Outcome unknown: the MCP server {self.name} was called, but {cause}. {_CHECK}")
        return _error(call, f"The MCP server {self.name} could not run this call: {cause}.")

    def _list_if_due(self, workspace: Workspace) -> asyncio.Task[None] | None:
        """The listing that is under way. All runs share it, and none can cancel it."""
        if self._listing and not self._listing.done():
            return self._listing
        if monotonic() < self._due:
            return None
        self._wait_until = monotonic() + (self._pace.retry_wait if self._retry_after else self._pace.first_wait)
        self._listing = asyncio.create_task(self._list(workspace), context=Context())
        return self._listing

    async def _list(self, workspace: Workspace) -> None:
        try:
            tools = await asyncio.to_thread(self._described, await self._transport.list_tools(workspace))
        except Exception as error:  # noqa: BLE001 - an app's own sandbox provider may raise anything
            self._failure = self._hidden(str(error) if isinstance(error, ServerFailed) else repr(error))
            self._retry_after = min(self._retry_after * 2 or self._pace.first_retry, self._pace.last_retry)
            self._due = monotonic() + self._retry_after
            log.warning("The tools of the MCP server %s cannot be listed: %s", self.name, shortened(self._failure))
            return
        self._due, self._retry_after = monotonic() + self._pace.fresh_for, 0
        # The same objects for the same tools, since requests are compared by identity.
        if tools != self._tools:
            self._tools = tools
            log.info("The MCP server %s has the tools: %s", self.name, ", ".join(tools) or "none")

    def _described(self, listed: Sequence[types.Tool]) -> dict[str, McpTool]:
        """In the order of their names, so that every replica sends the same request."""
        by_name, tools = {tool.name: tool for tool in listed}, {}
        names = full_names(self.name, by_name)
        for remote_name in sorted(by_name.keys() - {*names.values()}):
            log.warning(
                "The tool %.100r of the MCP server %s is left out: its name is another's.", remote_name, self.name
            )
        for name, remote_name in sorted(names.items()):
            tool = by_name[remote_name]
            # Such a tool refuses a plain call.
            if tool.execution and tool.execution.task_support == "required":
                continue
            try:
                schema = portable(self._hidden(tool.input_schema))
            except UnfitSchema as error:
                log.warning("The MCP tool %s is left out: %s.", name, error)
                continue
            about = shortened(self._hidden(tool.description or tool.title or "").strip(), _MAX_DESCRIPTION_CHARS)
            size = len(name + about + json.dumps(schema, ensure_ascii=False))
            # Bedrock refuses an empty description.
            tools[name] = McpTool(
                name=name,
                description=about or name,
                args_schema=schema,
                remote_name=remote_name,
                size=size,
                coroutine=self._call,
            )
        return tools

    def _hidden(self, value: Any) -> Any:
        """Without the headers' secrets, which a server may send back."""
        if isinstance(value, str):
            for secret in sorted(self._transport.secrets, key=len, reverse=True):
                value = value.replace(secret, "[redacted]")
        elif isinstance(value, list):
            return [*map(self._hidden, value)]
        elif isinstance(value, dict):
            return {self._hidden(key): self._hidden(each) for key, each in value.items()}
        return value


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
