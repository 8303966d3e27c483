"""An agent's graph, built at start-up and shared by its runs."""

import logging
from collections.abc import Callable

from langchain.agents import create_agent

from threadyard.agents.capabilities import (
    answers,
    app_middleware,
    approvals,
    argument_checks,
    authored,
    call_order,
    compaction,
    editing,
    front_end,
    mcp,
    memory,
    model_calls,
    notes,
    offloading,
    planning,
    searching,
    skills,
    state,
    steps,
    subagents,
    uploads,
    workspace,
)
from threadyard.agents.context import RunContext
from threadyard.agents.fusing import fused
from threadyard.agents.middleware import Middleware
from threadyard.agents.refusals import Refusals
from threadyard.agents.setup import Graph, Setup
from threadyard.agents.tool_calls import ToolCalls
from threadyard.agents.tools import scope
from threadyard.errors import StartupError, all_with_code, coded, noting

log = logging.getLogger(__name__)

# Each gives its middleware, or None where it is switched off. The first is the outermost, and first in the prompt.
CAPABILITIES: tuple[Callable[[Setup], Middleware | None], ...] = (
    steps.capability,
    coded("invalid_mcp_server")(mcp.capability),
    front_end.capability,
    offloading.capability,
    app_middleware.capability,
    answers.capability,
    workspace.capability,
    editing.capability,
    searching.capability,
    argument_checks.capability,
    call_order.capability,
    approvals.capability,
    authored.capability,
    state.capability,
    notes.capability,
    memory.capability,
    planning.capability,
    coded("invalid_skill")(skills.capability),
    subagents.capability,
    uploads.capability,
    compaction.capability,
    model_calls.capability,
    # The last is the nearest to the model and the tools.
)


def build_graph(setup: Setup, host: Middleware | None = None) -> Graph:
    """Build an agent's graph. It has no checkpointer: each run gives it one that is bound to the run's lease.

    On another server, the `host` supplies the run's context.
    """
    middleware: list[Middleware] = [*filter(None, [host]), ToolCalls(setup), Refusals()]
    problems: list[str] = []
    for capability in CAPABILITIES:
        with noting(problems):
            middleware += filter(None, [capability(setup)])
    built_in = [each for each in middleware if hasattr(each, "tools") and not isinstance(each, authored.AuthoredTools)]
    built_in_names = {tool.name for each in built_in for tool in each.tools}
    problems += all_with_code("invalid_tool_policy", scope.problems(setup, built_in_names))
    problems += app_middleware.shared_keys(setup, middleware)
    if problems:
        raise StartupError(*dict.fromkeys(problems))
    for each in built_in:
        each.tools = [tool for tool in each.tools if tool.name == scope.TASK or setup.offers(tool.name)]
    # Every agent is built once as a route of its own, at start-up.
    if not setup.as_subagent:
        for warning in scope.warnings(setup):
            log.warning("%s", warning)
    return create_agent(
        setup.models[0].client,
        system_prompt=setup.agent.system_prompt or None,
        middleware=_arranged(middleware),
        state_schema=None if setup.agent.response_format is None else answers.AnswerState,
        context_schema=None if host else RunContext,
    )


def _arranged(layers: list[Middleware]) -> list[Middleware]:
    """Fuse the layers on either side of the app's own middleware, which LangChain is left to run."""
    for position, layer in enumerate(layers):
        if isinstance(layer, app_middleware.Outside):
            outer, inner = layers[: position + 1], [layer.inside, *layers[position + 1 :]]
            return [*fused(outer, "threadyard.outer"), *layer.adapters, *fused(inner, "threadyard.inner")]
    return fused(layers)
