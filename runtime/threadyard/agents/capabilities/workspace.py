"""The basic workspace tools. Their docstrings are what the model reads."""

import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated

from langchain.agents.middleware import ToolCallRequest
from langchain.tools import BaseTool, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from pydantic import Field, JsonValue

from threadyard.agents.context import RunContext
from threadyard.agents.events import WorkspaceReset
from threadyard.agents.middleware import Middleware, ToolHandler, ToolReply, Value, context_of, failure
from threadyard.agents.models.attachments import Block, attachment
from threadyard.agents.models.content import attachments_of
from threadyard.agents.setup import Setup
from threadyard.agents.tools.functions import in_thread
from threadyard.agents.tools.gated import GatedCommands, GatedFiles
from threadyard.agents.tools.live_output import live_output
from threadyard.agents.tools.reading import read
from threadyard.agents.tools.terminal import render
from threadyard.permissions import PARENT_CALL
from threadyard.sandbox.protocol import CommandResult, SandboxError

_Path = Annotated[str, "A path relative to the workspace."]
# More than this could hold up the event loop for tens of milliseconds.
_RENDER_AT_ONCE_CHARS = 8192
# BusyBox takes no larger count.
_MAX_LINE = 2_000_000_000


@dataclass(frozen=True)
class CommandOutput(Value):
    """A command's result. The client gets what the command wrote, and the model what a terminal would show of it."""

    shown: CommandResult = field(kw_only=True)


async def run_bash(
    command: Annotated[str, "The command line."],
    runtime: ToolRuntime[RunContext],
    timeout: Annotated[
        float | None, Field(gt=0, description="The seconds that it may run for, if the default will not do.")
    ] = None,
) -> tuple[str, Value]:
    """Run a shell command in the workspace, and return its stdout, stderr and exitCode.

    Each command starts in a new shell at the workspace's root. One that runs too long is stopped with exit code 124.
    """
    with live_output(runtime):
        result = await GatedCommands(runtime.context, "runBash").run(command, timeout=timeout)
    shown = replace(result, stdout=await _shown(result.stdout), stderr=await _shown(result.stderr))
    return json.dumps(_as_json(shown), ensure_ascii=False), CommandOutput(_as_json(result), shown=shown)


async def _shown(written: str) -> str:
    return render(written) if len(written) <= _RENDER_AT_ONCE_CHARS else await in_thread(lambda: render(written))


def _as_json(result: CommandResult) -> JsonValue:
    return {"stdout": result.stdout, "stderr": result.stderr, "exitCode": result.exit_code}


async def read_file(
    path: _Path,
    runtime: ToolRuntime[RunContext],
    offset: Annotated[int | None, Field(ge=1, le=_MAX_LINE, description="The first line, counted from 1.")] = None,
    limit: Annotated[int | None, Field(ge=1, le=_MAX_LINE, description="The most lines to read.")] = None,
) -> tuple[str | list[Block], Value | None]:
    """Read UTF-8 text, an image or a PDF from the workspace. A large text file gives its first part."""
    if isinstance(found := await read(runtime.context, path, offset, limit), str):
        return found, None
    text = f"{path} is a file of type {found.media_type}, with {found.size} bytes."
    return [{"type": "text", "text": text}, attachment(found.media_type, found.base64)], Value(text)


async def write_file(path: _Path, content: Annotated[str, "The whole text."], runtime: ToolRuntime[RunContext]) -> str:
    """Create or replace a UTF-8 text file in the workspace, making its folders."""
    size = await GatedFiles(runtime.context).write(path, content)
    return f"wrote {size} bytes to {path}"


async def list_dir(runtime: ToolRuntime[RunContext], path: _Path = ".") -> tuple[str, Value]:
    """List the names in a folder of the workspace."""
    names: JsonValue = [*await GatedFiles(runtime.context).list(path)]
    return json.dumps(names, ensure_ascii=False), Value(names)


@cache
def _tools() -> tuple[BaseTool, ...]:
    """Made at their first use, since their schemas are slow to build."""
    return (
        tool("runBash", response_format="content_and_artifact")(run_bash),
        tool("readFile", response_format="content_and_artifact")(read_file),
        tool("writeFile")(write_file),
        tool("listDir", response_format="content_and_artifact")(list_dir),
    )


class WorkspaceTools(Middleware):
    def __init__(self) -> None:
        self.tools = _tools()

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        try:
            reply = await handler(request)
        except SandboxError as error:
            reply = failure(request, str(error))
        subagent = PARENT_CALL.get()
        if isinstance(reply, ToolMessage) and (reason := context_of(request).workspace.report_loss(subagent)):
            if subagent is None:
                request.runtime.stream_writer(WorkspaceReset(reason))
            reply.artifact = reply.artifact or Value(reply.text)
            text = f"The workspace was reset, and its earlier files are gone. {reason}\n\n{reply.text}"
            reply.content = [{"type": "text", "text": text}, *media] if (media := attachments_of(reply)) else text
        return reply


def capability(setup: Setup) -> Middleware | None:
    return WorkspaceTools() if setup.app.has_sandbox else None
