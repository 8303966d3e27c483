"""Build an app's graphs, and give each of their steps the context that a run would."""

import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.runnables import ensure_config
from langgraph.func import entrypoint
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler
from threadyard.agents.programs.builder import build_programs
from threadyard.agents.programs.program import Program
from threadyard.agents.redaction import Redactor
from threadyard.build.langgraph import obstacles
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.loading.route import App
from threadyard.permissions.policy import Policy
from threadyard.standalone.approvals import InterruptingGate
from threadyard.standalone.inputs import ParamsState, with_checked_input
from threadyard.standalone.memory import PlatformMemory
from threadyard.standalone.workspace import RemoteWorkspaces
from threadyard.storage.runs import Caller


def load_graphs(folder: Path) -> Mapping[str, object]:
    """Load the app's graphs, by route key. It refuses what the build refuses, which may have been added since."""
    app = load_app(folder.resolve(), langgraph_json=False)
    programs = build_programs(app, host := _Host(app))
    if problems := list(obstacles(app)):
        raise StartupError(*problems)
    return {
        key: with_checked_input(each) if each.checkpointed else _called(each, host) for key, each in programs.items()
    }


class _State(ParamsState):
    _incarnation: NotRequired[Annotated[str, PrivateStateAttr]]
    """Clients choose threads' ids. Without this, whoever took a deleted thread's id would get its workspace."""


class _Host(Middleware):
    state_schema = _State

    def __init__(self, app: App) -> None:
        self._policy, self._redact = Policy(app.config.permissions), Redactor(os.environ)
        self._memory, self._workspaces = app.config.memory, RemoteWorkspaces(app)

    def context(self, incarnation: str = "", *, can_pause: bool = True) -> RunContext:
        known, runtime = ensure_config().get("configurable", {}), get_runtime()
        thread_id, caller = str(known.get("thread_id", "")), _caller(runtime)
        return RunContext(
            thread_id,
            str(known.get("run_id") or uuid.uuid4()),
            {},
            cast(Any, self._workspaces.of(thread_id, incarnation, caller)),
            self._redact,
            InterruptingGate(self._policy, can_pause=can_pause, has_sandbox=self._workspaces.has_server),
            caller,
            cast(Any, PlatformMemory(runtime.store, self._memory, caller)),
        )

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> Any:
        if incarnation := cast(_State, request.state).get("_incarnation"):
            return await handler(self._with_context(request, incarnation))
        response = await handler(self._with_context(request, incarnation := uuid.uuid4().hex))
        return ExtendedModelResponse(response, Command(update={"_incarnation": incarnation}))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> Any:
        return await handler(self._with_context(request, request.state.get("_incarnation", "")))

    def _with_context(self, request: Any, incarnation: str) -> Any:
        context = replace(self.context(incarnation), params=request.state.get("_params", {}))
        return replace(request, runtime=replace(request.runtime, context=context))


def _caller(runtime: Runtime[Any]) -> Caller:
    """Who the platform has authenticated. LangGraph takes no plain data, such as a client could send, for a user."""
    user = runtime.server_info.user if runtime.server_info else None
    if user is None or not getattr(user, "is_authenticated", False):
        return Caller()
    tenant = getattr(user, "tenant", None)
    return Caller(tenant if isinstance(tenant, str) else "", subject=user.identity or None)


def _called(program: Program, host: _Host) -> object:
    @entrypoint()
    async def route(given: dict[str, Any]) -> object:
        context = replace(host.context(can_pause=False), params=program.route.params_in(given))
        return program.present(await program.graph.ainvoke(program.prepare(given), context=context))

    return route
