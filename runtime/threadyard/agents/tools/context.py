"""Build the public Context from a run's own."""

from collections.abc import Callable, Coroutine
from copy import deepcopy
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from threadyard.agents.context import RunContext
from threadyard.agents.tools import authored
from threadyard.agents.tools.gated import GatedCommands, GatedFiles
from threadyard.context import Bridge, Context, Toolbox
from threadyard.loading.route import App, Route


def context_for(run: RunContext, route: Route, app: App, scope: str = "") -> Context:
    """Build a Context.

    Two contexts in one step of a graph need different scopes, or they would take each other's commands.
    """

    def find(name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if route.kind == "agent":
            # It would be a way around deny, approve and constrain.
            raise AttributeError("Only the model calls an agent's tools. Import the code that you need.")
        if name not in route.tools:
            raise AttributeError(f"{route.path} has no tool {name}. It has: {', '.join(route.tools) or 'none'}.")
        tool = authored.prepare(route.tools[name])

        async def call(**arguments: Any) -> object:
            if name in app.config.permissions.deny.tool:
                run.gate.screen_tool(name)
            # A bridge of its own, so that giving up on one call cancels no other.
            with run.tool_call(name):
                return await authored.call(tool, arguments, replace(context, _bridge=Bridge()))

        return call

    context = Context(
        thread_id=run.thread_id,
        run_id=run.run_id,
        route=route.path,
        params=MappingProxyType(deepcopy(run.params)),
        tenant=run.caller.tenant,
        request=MappingProxyType(deepcopy(run.caller.context)),
        _bridge=Bridge(),
        fs=GatedFiles(run),
        sandbox=GatedCommands(run, scope),
        tools=Toolbox(find),
    )
    return context
