"""Reach a server that runs in the thread's sandbox, on its standard input and output.

The server outlives each call, and no replica holds a connection to it. What its session needs is left with it in the
sandbox, as a note. A call that ends in any other way than with an answer stops the server, and so its work.
"""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import anyio
from mcp import ClientSession, MCPError, types
from mcp.shared.message import SessionMessage
from mcp.types.version import MODERN_PROTOCOL_VERSIONS, SUPPORTED_PROTOCOL_VERSIONS

from threadyard.agents.context import RunContext
from threadyard.agents.tools.mcp.transport import (
    CLIENT,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    AnswerLost,
    ServerFailed,
    all_tools,
    sdk_errors,
    ungrouped,
)
from threadyard.sandbox.protocol import Sandbox, SandboxError
from threadyard.sandbox.shell import ShellSandbox
from threadyard.sandbox.shell.programs import MAX_LINE_BYTES, Program
from threadyard.sandbox.workspace import Workspace
from threadyard.specs.mcp import McpServer
from threadyard.specs.units import format_duration
from threadyard.storage.fence import LeaseLost
from threadyard.timeouts import loop_timeout

Result = TypeVar("Result")

# npx and uvx first download the server.
_START = timedelta(minutes=2)
_STOP_SECONDS = 5
_NOTE = re.compile(r"(\S+) ([0-9]{1,9})")


class StdioTransport:
    secrets: Collection[str] = ()

    def __init__(self, name: str, spec: McpServer) -> None:
        exports = [shlex.join(["export", f"{key}={value}"]) for key, value in (spec.env or {}).items()]
        self._command = "; ".join([*exports, shlex.join(["exec", spec.command or "", *(spec.args or ())])])
        # With its command, so that a server whose settings have changed is another program.
        self._program = f"mcp\0{name}\0{self._command}"
        self._name, self._timeout = name, spec.timeout

    async def list_tools(self, workspace: Workspace) -> list[types.Tool]:
        listing = partial(self._use, work=all_tools, limit=max(self._timeout, _START))
        try:
            return await workspace.in_pristine(f"mcp:{self._name}", listing)
        except SandboxError as error:
            raise ServerFailed(str(error)) from error

    async def call(self, run: RunContext, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        async with run.workspace.lock(self._program), run.workspace.open() as sandbox:
            await run.workspace.trail.record("mcp.called", {"server": self._name, "tool": tool})
            return await self._use(sandbox, lambda session: session.call_tool(tool, arguments), self._timeout)

    async def abandon(self, run: RunContext) -> None:
        with suppress(SandboxError):
            async with run.workspace.lock(self._program), run.workspace.open() as sandbox:
                await self._stop(sandbox)

    async def _use(
        self, sandbox: Sandbox, work: Callable[[ClientSession], Awaitable[Result]], limit: timedelta
    ) -> Result:
        if not isinstance(sandbox, ShellSandbox):
            raise ServerFailed("the app's sandbox provider has no shell to run it in")
        pipes, start = None, max(self._timeout, _START)
        try:
            async with sandbox.program(self._program) as program:
                pipes = _Pipes(program, await program.take(self._command, start + limit))
                async with pipes.session() as session:
                    await pipes.within(start, "start", pipes.greet(session))
                    return await pipes.within(limit, "answer", work(session))
        except SandboxError as error:
            raise (AnswerLost if pipes and pipes.has_called else ServerFailed)(str(error)) from error
        finally:
            if not (pipes and pipes.is_left):
                await self._stop(sandbox)

    async def _stop(self, sandbox: Sandbox) -> None:
        """If this fails, the server's next user stops it."""
        if isinstance(sandbox, ShellSandbox):
            with suppress(SandboxError, TimeoutError, LeaseLost):
                async with loop_timeout(_STOP_SECONDS), sandbox.program(self._program) as program:
                    await program.stop()


class _Pipes:
    """Carries a session's messages, a request at a time. It reads only for an answer, so it leaves no reader behind."""

    def __init__(self, program: Program, note: str) -> None:
        found = _NOTE.fullmatch(note)
        self._program = program
        self._version = found[1] if found and found[1] in SUPPORTED_PROTOCOL_VERSIONS else None
        self._last_id = int(found[2]) if found else 0
        self._received = bytearray()
        self._is_waiting = False
        self._failure: Exception | None = None
        self.has_called = False
        self.is_left = False
        """Whether the server was left in order for its next user."""

    @asynccontextmanager
    async def session(self) -> AsyncIterator[ClientSession]:
        answers, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](1)
        # With room, so that the SDK's notice of a cancel never waits behind the request that it cancels.
        outgoing, messages = anyio.create_memory_object_stream[SessionMessage](8)

        async def carry() -> None:
            with answers, messages:
                try:
                    async for each in messages:
                        if answer := await self._exchange(each.message):
                            await answers.send(SessionMessage(answer))
                except Exception as error:  # noqa: BLE001 - the task that waits for the answer raises it
                    self._failure = error

        carrier = asyncio.create_task(carry())
        try:
            with ungrouped(), incoming, outgoing:
                async with ClientSession(
                    incoming, outgoing, client_info=CLIENT, validate_tool_results=False
                ) as session:
                    yield session
        finally:
            carrier.cancel()
            await asyncio.wait([carrier])
            if self._version and not (self._is_waiting or self._failure):
                # The answer stands even if this fails.
                with suppress(SandboxError):
                    await self._program.leave(f"{self._version} {self._last_id}")
                    self.is_left = True

    async def greet(self, session: ClientSession) -> None:
        abilities = types.ServerCapabilities(tools=types.ToolsCapability())
        if self._version in MODERN_PROTOCOL_VERSIONS:
            session.adopt(types.DiscoverResult(supported_versions=[self._version], capabilities=abilities))
        elif self._version:
            known = types.InitializeResult(protocol_version=self._version, capabilities=abilities, server_info=CLIENT)
            session.adopt(known)
        else:
            # The older handshake goes first, since some older servers exit at any other first message.
            try:
                await session.initialize()
            except MCPError as refusal:
                try:
                    await session.discover()
                except MCPError:
                    raise refusal from None
            self._version = session.protocol_version

    async def within(self, limit: timedelta, doing: str, work: Awaitable[Result]) -> Result:
        try:
            async with loop_timeout(limit.total_seconds()):
                with sdk_errors():
                    return await work
        except TimeoutError:
            failure = AnswerLost if self.has_called else ServerFailed
            raise failure(f"it did not {doing} within {format_duration(limit)}, and was stopped") from None
        except ServerFailed:
            if self._failure:
                raise self._failure from None
            raise

    async def _exchange(self, message: types.JSONRPCMessage) -> types.JSONRPCMessage | None:
        if not isinstance(message, types.JSONRPCRequest):
            await self._program.send(_line(message))
            return None
        # Each ClientSession counts from 1, and a server's one session must not see an id twice.
        self._last_id += 1
        line = _line(message.model_copy(update={"id": self._last_id}))
        if len(line.encode()) > MAX_LINE_BYTES:
            refusal = types.ErrorData(code=types.INVALID_PARAMS, message="the arguments are larger than 4 MiB")
            return types.JSONRPCError(jsonrpc="2.0", id=message.id, error=refusal)
        self._is_waiting, self.has_called = True, message.method == "tools/call"
        await self._program.send(line)
        answer = await self._answer()
        self._is_waiting = False
        return answer.model_copy(update={"id": message.id})

    async def _answer(self) -> types.JSONRPCMessage:
        size = 0
        while True:
            self._received += (output := await self._program.receive())
            if (size := size + len(output)) > MAX_MESSAGE_BYTES:
                raise (AnswerLost if self.has_called else ServerFailed)(f"{TOO_LARGE}, and was stopped")
            if b"\n" not in output:
                continue
            *lines, self._received = self._received.split(b"\n")
            for message in map(_parsed, lines):
                if isinstance(message, types.JSONRPCRequest):
                    await self._program.send(_line(_reply_to(message)))
                # An error has no id if the server could not read the request.
                elif isinstance(message, types.JSONRPCResponse | types.JSONRPCError) and message.id in (
                    self._last_id,
                    None,
                ):
                    return message


def _line(message: types.JSONRPCMessage) -> str:
    return message.model_dump_json(by_alias=True, exclude_unset=True)


def _parsed(line: bytearray) -> types.JSONRPCMessage | None:
    """None for anything else that a server prints, such as a banner."""
    if b'"jsonrpc"' not in line:
        return None
    try:
        return types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
    except ValueError:
        return None


def _reply_to(request: types.JSONRPCRequest) -> types.JSONRPCMessage:
    if request.method == "ping":
        return types.JSONRPCResponse(jsonrpc="2.0", id=request.id, result={})
    refusal = types.ErrorData(code=types.METHOD_NOT_FOUND, message="Method not found")
    return types.JSONRPCError(jsonrpc="2.0", id=request.id, error=refusal)
