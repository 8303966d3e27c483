"""Check an agent's input against its state.py and dynamic segments, as admission does on Threadyard's server."""

from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import OmitFromOutput
from langchain_core.runnables import RunnableLambda
from langgraph.constants import START
from langgraph.pregel import Pregel

from threadyard.agents.programs.program import Program
from threadyard.specs.base import JsonObject


class ParamsState(AgentState[Any]):
    _params: NotRequired[Annotated[JsonObject, OmitFromOutput]]
    """The turn's dynamic segments. They are in the state since a run that answers an approval has no input."""


def with_checked_input(program: Program) -> Pregel[Any, Any, Any, Any]:
    """The program's graph, with the check in its start node. In any later node, the state would have the input."""
    graph, route = program.graph, program.route
    if route.kind != "agent":
        return graph

    def check(given: Any) -> object:
        # Messages are left to LangGraph, which takes forms of them that Threadyard's own API does not.
        rest = {key: value for key, value in given.items() if key != "messages"}
        checked: Any = program.prepare(rest) if route.state or route.params else rest
        return checked | {"messages": given.get("messages", []), "_params": route.params_in(given)}

    start = graph.nodes[START].copy({"bound": RunnableLambda(check)})
    return graph.copy({"nodes": {**graph.nodes, START: start}})
