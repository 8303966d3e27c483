"""One tool, or any code that takes a context, with a real workspace and permission gate and no agent."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from anyio.from_thread import start_blocking_portal

from threadyard.context import SyncContext
from threadyard.middleware import Allowance, allow
from threadyard.sandbox.protocol import Provider
from threadyard.testing.replay.source import Mode, ModelSource
from threadyard.testing.script import Script

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class ToolHarness:
    """Calls an app's tools for a test.

    Use it in a `with` block. The app gives its sandbox, its first files, its filesystem hook and its tools.
    """

    context: SyncContext
    """Its `fs` and `sandbox` reach the workspace that the calls share."""

    def __init__(
        self,
        app: str | Path | None = None,
        route: str | None = None,
        *,
        permissions: dict[str, Any] | None = None,
        sandbox: Provider | None = None,
        caller: Allowance | None = None,
        script: Script | None = None,
        fixture: str | Path | None = None,
        mode: Mode = "replay",
    ) -> None:
        """`permissions` is as in threadyard.yaml, and what it does not allow is denied. Omitted: all is allowed.

        `script`, `fixture` and `mode` are as for a `Harness`, for a tool that calls a model.
        """
        self._answers = (mode, script, fixture)
        self._given = (
            Path(app).resolve() if app else None,
            route,
            {"mode": "bypass"} if permissions is None else permissions,
            sandbox,
            caller or allow(),
        )
        self._running = ExitStack()

    def __enter__(self) -> Self:
        from threadyard.testing.workbench import open_workbench

        with ExitStack() as stack:
            self._source = stack.enter_context(ModelSource(*self._answers))
            self._portal = stack.enter_context(start_blocking_portal())
            with self._source.applied():
                self._bench = stack.enter_context(self._portal.wrap_async_context_manager(open_workbench(*self._given)))
            self.context = self._portal.call(self._bench.context).blocking()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._running:
            self._source.save()

    def call(self, tool: "str | Callable[..., Any] | BaseTool", /, **arguments: object) -> Any:
        """Call a tool of the app by name, or any function. Its arguments are validated, and its errors are raised."""
        with self._source.applied():
            return self._portal.call(self._bench.call, tool, arguments)
