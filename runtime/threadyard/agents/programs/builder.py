"""Building what each of an app's routes runs as."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import cast

from threadyard.agents.capabilities import answers
from threadyard.agents.graph import build_graph
from threadyard.agents.middleware import Middleware
from threadyard.agents.programs.agent_input import agent_input
from threadyard.agents.programs.graphs import graph_program
from threadyard.agents.programs.output import visible
from threadyard.agents.programs.program import Program, with_access
from threadyard.agents.programs.workflows import chain_program, workflow_program
from threadyard.agents.setup import Graph, Setup
from threadyard.agents.tools.ahead import Lookahead
from threadyard.errors import StartupError, noting
from threadyard.loading.route import App, Route
from threadyard.specs.agent import AgentSpec

__all__ = ["Program", "build_programs"]


def build_programs(app: App, host: Middleware | None = None) -> Mapping[str, Program]:
    """The routes that are served, by key. Raises with all that is wrong with the app. `host` is as for a graph."""

    def setup(route: Route, as_subagent: bool) -> Setup:
        return Setup(app, route, cast(AgentSpec, route.entry), as_subagent, subagent_graph)

    def graph(route: Route, as_subagent: bool) -> Graph:
        return build_graph(setup(route, as_subagent), None if as_subagent else host)

    @cache
    def subagent_graph(route: Route) -> Graph:
        return graph(route, as_subagent=True)

    def agent_program(_: App, route: Route) -> Program:
        return _agent_program(route, graph(route, as_subagent=False))

    builders = {"agent": agent_program, "workflow": workflow_program, "graph": graph_program, "chain": chain_program}
    programs, problems = {}, list(app.problems)
    for key, route in app.routes.items():
        if route.served:
            with noting(problems):
                program = with_access(app, builders[route.kind](app, route))
                programs[key] = replace(program, may_use_workspace=_may_use_workspace(app, route, setup))
        if route.kind == "agent" and (key in app.subagent_keys or not route.served):
            with noting(problems):
                subagent_graph(route)
    if problems:
        raise StartupError(*dict.fromkeys(problems), code="invalid_route")
    return programs


def _may_use_workspace(app: App, route: Route, setup: Callable[[Route, bool], Setup]) -> bool:
    if route.kind != "agent":
        return route.kind != "chain" and "filesystem" not in app.hooks
    agents = [setup(route, False), *(setup(each, True) for each in _below(app, route))]
    return any(Lookahead(each).has_use() for each in agents)


def _below(app: App, route: Route) -> list[Route]:
    """The agents that an agent can reach by delegation. They may name each other."""
    found = [route]
    for parent in found:
        children = (app.routes[key] for key in parent.subagents.values() if key in app.routes)
        found += [child for child in children if child.kind == "agent" and child not in found]
    return found[1:]


def _agent_program(route: Route, graph: Graph) -> Program:
    prepare = agent_input(route)
    # Middleware marks its private keys in the state's schema.
    hidden = {*graph.channels} - {*graph.output_channels}
    if cast(AgentSpec, route.entry).response_format is None:
        # A thread may hold an answer from when its route had a format.
        return Program(route, graph, prepare, partial(visible, hidden={*hidden, answers.KEY}))
    return Program(route, graph, lambda raw: {**prepare(raw), answers.KEY: None}, partial(visible, hidden=hidden))
