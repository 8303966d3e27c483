"""Apply `approve`, `constrain` and `permissions.deny.tool` to each tool call. Any denial is an error result.

A tool that is built on others is also held by whatever names those.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool
from pydantic_core import to_jsonable_python

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ToolHandler, ToolReply, context_of, failure
from threadyard.agents.setup import Setup
from threadyard.agents.tools.authored import validated
from threadyard.agents.tools.constraints import judge, takes_context
from threadyard.agents.tools.context import context_for
from threadyard.agents.tools.gated import GatedFiles
from threadyard.agents.tools.scope import FILE_TOOLS, is_named, origin_of
from threadyard.agents.tools.signatures import InvalidArguments, Validated
from threadyard.loading.agent import Approve
from threadyard.permissions import PermissionDenied
from threadyard.permissions.policy import PathKey
from threadyard.sandbox.protocol import SandboxError

# Left out where the model gives none, so that a call is the same to a constraint and a prompt as before they existed.
_LATER_ARGUMENTS = {"runBash": ("timeout",), "readFile": ("offset", "limit")}


class Approvals(Middleware):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._constraints = setup.constraints

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        try:
            return await handler(await self._cleared(request, request.tool) if request.tool else request)
        except (PermissionDenied, InvalidArguments) as refusal:
            return failure(request, str(refusal))

    async def ask_ahead(self, request: ToolCallRequest) -> None:
        """Raise the prompt that a call would raise now, without making it. It is judged afresh when its turn comes."""
        if (tool := request.tool) is None:
            return
        # With a context, a constraint could run commands out of turn.
        names = (tool.name, *self._setup.bases_of(tool.name))
        if any(takes_context(self._constraints[name]) for name in names if name in self._constraints):
            return
        run = context_of(request)
        # The calls before it may yet change the cause of a refusal.
        with suppress(PermissionDenied, InvalidArguments, SandboxError, OSError):
            await self._cleared(request, tool)
            if tool.name in self._setup.route.tools:
                return
            arguments = validated(tool, request.tool_call["args"])
            if operations := self._operations(tool.name):
                await GatedFiles(run).permitted_all(operations, str(arguments["path"]))
            elif tool.name == "runBash":
                await run.gate.command(str(arguments["command"]))

    async def clear_write(self, run: RunContext, path: str, content: bytes, edit: Mapping[str, object]) -> None:
        """Put an edit to writeFile's constraint, as the call that would leave the same file."""
        if "writeFile" not in self._constraints:
            return
        if ask := await self._asks(run, "writeFile", {"path": path, "content": content.decode(errors="replace")}):
            await self._ask(run, "editFile", {"writeFile": ask}, edit)

    async def _cleared(self, request: ToolCallRequest, tool: BaseTool) -> ToolCallRequest:
        setup, run, call = self._setup, context_of(request), request.tool_call
        names = (tool.name, *setup.bases_of(tool.name))
        approve = setup.agent.tools.approve
        for name in names:
            run.gate.screen_tool(name)
        if not any(name in self._constraints or is_named(setup, name, approve) for name in names):
            return request

        arguments = validated(tool, call["args"])
        if later := tool.name not in setup.route.tools and _LATER_ARGUMENTS.get(tool.name):
            arguments = {name: value for name, value in arguments.items() if value is not None or name not in later}
        asking: dict[str, Approve] = {}
        for name in names:
            if name not in self._constraints:
                is_needed = is_named(setup, name, approve) and not await self._has_own_gate(run, name, arguments)
                ask = Approve() if is_needed else None
            elif name == tool.name:
                ask = await self._asks(run, name, arguments)
            else:
                # That of writeFile needs the new content, so the tool calls `clear_write`.
                ask = None if name == "writeFile" else await self._asks(run, name, {"path": arguments["path"]})
            asking |= {name: ask} if ask else {}
        await self._ask(run, tool.name, asking, arguments)
        return request.override(tool_call={**call, "args": arguments}) if isinstance(arguments, Validated) else request

    async def _asks(self, run: RunContext, name: str, arguments: Mapping[str, object]) -> Approve | None:
        """The approval that a tool's constraint wants, if any. Raises if it denies the call."""
        context = context_for(run, self._setup.route, self._setup.app, "constraint")
        if isinstance(verdict := await judge(self._constraints[name], name, dict(arguments), context), str):
            raise PermissionDenied(verdict)
        return None if verdict is True else verdict

    async def _ask(
        self, run: RunContext, tool: str, asking: Mapping[str, Approve], arguments: Mapping[str, object]
    ) -> None:
        if asking:
            origins = {name: origin_of(self._setup, name) for name in asking}
            reason = " ".join(str(each.reason) for each in asking.values() if each.reason)
            await run.gate.tool_as(tool, origins, to_jsonable_python(arguments, fallback=str), reason)

    def _operations(self, name: str) -> Sequence[PathKey]:
        """What a built-in tool does with its path."""
        return [cast(PathKey, name)] if name in FILE_TOOLS else self._setup.bases_of(name)

    async def _has_own_gate(self, run: RunContext, name: str, arguments: Mapping[str, object]) -> bool:
        """Whether the command or path gate will ask or refuse, so that asking here would be asking twice."""
        if name in self._setup.route.tools:
            return False
        for operation in self._operations(name):
            path = await GatedFiles(run).screened(operation, str(arguments["path"]))
            if path.startswith("/") and not run.gate.has_rule_for(operation, path):
                return True
        return name == "runBash" and not run.gate.has_rule_for("bash", str(arguments["command"]))


def capability(setup: Setup) -> Middleware:
    return Approvals(setup)
