"""What a capability is given when an agent's graph is built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from threadyard.agents.context import RunContext
from threadyard.agents.models.factory import make_models
from threadyard.agents.models.model import Model
from threadyard.loading.route import App, Route
from threadyard.specs.agent import AgentSpec

Graph = CompiledStateGraph[Any, RunContext, Any, Any]


@dataclass(frozen=True)
class Setup:
    app: App
    route: Route
    agent: AgentSpec
    as_subagent: bool
    subagent_graph: Callable[[Route], Graph]
    """Call it when the graph runs, not while it is built: agents may name each other."""

    @cached_property
    def models(self) -> list[Model]:
        """The agent's own model, and then its fallbacks."""
        return make_models(self.agent, self.route.source)

    def offers(self, tool: str) -> bool:
        """Whether the model gets this built-in tool. A subagent gets only those that it allows."""
        scope = self.agent.tools
        return tool not in scope.deny and (not self.as_subagent or tool in scope.allow)
