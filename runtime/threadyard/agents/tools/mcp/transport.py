"""What the two ways to a server have in common: their protocol, their errors, and the listing of tools."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Protocol

from mcp import ClientSession, MCPError
from mcp.types import CallToolResult, Implementation, PaginatedRequestParams, Tool
from pydantic import ValidationError

from threadyard.agents.context import RunContext
from threadyard.sandbox.workspace import Workspace

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
TOO_LARGE = f"it sent more than {MAX_MESSAGE_BYTES // 2**20} MiB"
NOT_MCP = "its answer is not valid MCP"
CLIENT = Implementation(name="threadyard", version=version("threadyard"))

_MAX_TOOLS = 1000
_MAX_PAGES = 100


class ServerFailed(Exception):
    """The server did not do what it was asked. The message is the cause, as a clause."""


class AnswerLost(ServerFailed):
    """The server was sent the request, and may have acted on it."""


class Transport(Protocol):
    """Each method raises ServerFailed, within a bounded time."""

    @property
    def secrets(self) -> Collection[str]:
        """What the server is sent, and nobody else may see."""

    async def list_tools(self, workspace: Workspace) -> list[Tool]:
        """The tools, for all threads. Nothing of the workspace's own thread is used."""

    async def call(self, run: RunContext, tool: str, arguments: dict[str, Any]) -> CallToolResult: ...

    async def abandon(self, run: RunContext) -> None:
        """End a call that an earlier owner of the run left, if that can be done."""


async def all_tools(session: ClientSession) -> list[Tool]:
    tools, cursor, size = list[Tool](), None, 0
    for _ in range(_MAX_PAGES):
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor) if cursor else None)
        tools += page.tools
        if len(tools) > _MAX_TOOLS:
            raise ServerFailed(f"it has more than {_MAX_TOOLS} tools")
        if (size := size + len(page.model_dump_json())) > MAX_MESSAGE_BYTES:
            raise ServerFailed(TOO_LARGE)
        if not (cursor := page.next_cursor):
            return tools
    raise ServerFailed(f"its list of tools has more than {_MAX_PAGES} pages")


@contextmanager
def ungrouped() -> Iterator[None]:
    """Raise an error as itself. The SDK's task groups wrap whatever passes through them."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__


@contextmanager
def sdk_errors() -> Iterator[None]:
    """Raise what the SDK finds wrong with an answer as ServerFailed."""
    try:
        yield
    except MCPError as error:
        raise ServerFailed(f"it answered with the error: {error.message}") from error
    except ValidationError as error:
        raise AnswerLost(NOT_MCP) from error
    except RuntimeError as error:
        # An unknown version of the protocol, or a request for input that this client does not offer.
        raise ServerFailed(f"it needs a part of MCP that Threadyard does not have ({error})") from error
