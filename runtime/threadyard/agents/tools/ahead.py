"""Tell when an agent's use of its workspace is in sight, so that the sandbox can be opened ahead of it."""

import asyncio
from collections.abc import Iterator

from langchain.agents.middleware import ModelRequest

from threadyard.agents.context import RunContext
from threadyard.agents.setup import Setup
from threadyard.agents.tools.scope import is_named, server_of
from threadyard.agents.tools.workspace_use import Use, Uses


class Lookahead:
    """Opens the sandbox while the model is still writing the arguments of a call that will use it."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._uses = Uses(setup) if setup.app.has_sandbox else None

    def on_call(self, request: ModelRequest[RunContext], tool: str) -> None:
        # A call that waits for a person ends its run first.
        if not self._needs_sandbox(tool) or is_named(self._setup, tool, self._setup.agent.tools.approve):
            return
        if any(getattr(each, "name", None) == tool for each in request.tools) and _on_loop():
            request.runtime.context.workspace.open_ahead()

    def has_use(self) -> bool:
        """Whether any tool of the agent's own needs the sandbox."""
        return any(map(self._needs_sandbox, self._tools()))

    def _tools(self) -> Iterator[str]:
        yield from self._uses.names if self._uses else ()
        yield from (f"{server}_" for server in self._setup.agent.mcp_servers)

    def _needs_sandbox(self, tool: str) -> bool:
        if self._uses is None or self._uses.of(tool) is Use.NONE:
            return False
        # An app's own filesystem may keep the files somewhere else.
        runs_there = tool == "runBash" or server_of(self._setup, tool) is not None
        return runs_there or "filesystem" not in self._setup.app.hooks


def _on_loop() -> bool:
    """A model with no async methods also reports its chunks from a worker thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
