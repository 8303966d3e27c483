"""The parts of a run that a tool meets."""

import tempfile
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from threadyard.agents.context import RunContext
from threadyard.agents.redaction import Redactor
from threadyard.agents.tools import authored
from threadyard.agents.tools.context import context_for
from threadyard.context import Context
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.loading.route import App, AuthoredTool, Route
from threadyard.memory import MemoryStore
from threadyard.memory.of_run import RunMemory
from threadyard.middleware import Allowance
from threadyard.permissions.gate import Gate
from threadyard.permissions.grants import Grants
from threadyard.permissions.policy import Policy
from threadyard.sandbox.protocol import Provider
from threadyard.sandbox.workspace import Workspace
from threadyard.server.hosting.sandboxes import open_sandboxes
from threadyard.server.settings import Settings
from threadyard.specs.config import AppConfig, Permissions
from threadyard.storage import admission, runs
from threadyard.storage.database import open_database
from threadyard.storage.ownership import Placement
from threadyard.telemetry.metrics import Metrics
from threadyard.testing.local_app import find_route


@dataclass(frozen=True)
class Workbench:
    app: App
    route: Route
    run: RunContext

    def context(self) -> Context:
        # A scope of its own, or a repeated command would be taken for the earlier one.
        return context_for(self.run, self.route, self.app, uuid.uuid4().hex)

    async def call(self, tool: Any, arguments: Mapping[str, object]) -> object:
        if isinstance(tool, str) and tool not in self.route.tools:
            raise StartupError(f"There is no tool {tool}. The tools are: {', '.join(self.route.tools) or 'none'}.")
        name = getattr(tool, "name", None) or getattr(tool, "__name__", "tool")
        chosen = self.route.tools[tool] if isinstance(tool, str) else AuthoredTool(name, name, tool)
        return await authored.call(authored.prepare(chosen), arguments, self.context())


@asynccontextmanager
async def open_workbench(
    folder: Path | None, path: str | None, permissions: Mapping[str, Any], provider: Provider | None, allowed: Allowance
) -> AsyncIterator[Workbench]:
    with tempfile.TemporaryDirectory(prefix="threadyard-") as state:
        app = load_app(folder) if folder else App(Path(state), AppConfig(), {}, None, has_sandbox=True)
        route = find_route(app, path) if folder else Route("/test", "workflow", None, "the test")
        caller = runs.Caller(allowed.tenant, dict(allowed.context), allowed.user)
        sandboxes = await open_sandboxes(app, Settings(app.root, Path(state), None, None, None), None, Metrics())
        provider = provider or sandboxes.provider
        async with open_database(Path(state)) as database, aclosing(provider):
            run = await database.transact(
                admission.admit, admission.RunRequest("test", route.key, {}), Placement("test")
            )
            assert isinstance(run, runs.Run)
            workspace = Workspace(replace(sandboxes, provider=provider), database, run.lease, run.workspace)
            gate = Gate(
                Policy(Permissions.model_validate(permissions)), Grants(database), caller.tenant, {}, can_pause=False
            )
            memory = RunMemory(MemoryStore(database, app.config.memory), database, run.lease, caller)
            try:
                yield Workbench(
                    app, route, RunContext("test", run.lease.run_id, {}, workspace, Redactor({}), gate, caller, memory)
                )
            finally:
                if workspace.sandbox_name:
                    await provider.destroy(workspace.sandbox_name)
