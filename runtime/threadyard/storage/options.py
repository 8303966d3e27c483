"""What a run of the LangGraph API asks for beside its input, as it is stored with the run."""

import uuid
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, JsonValue

from threadyard.specs.base import JsonObject

Nodes = Literal["*"] | list[str]
Strategy = Literal["reject", "enqueue", "interrupt", "rollback"]

ROOT = "__root__"
"""The one key of a run's input, when what the client sent is not an object."""
# LangGraph Server's, so that an id which a client has stored names the same assistant here.
_ASSISTANT_NAMESPACE = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


class Send(BaseModel):
    node: str
    input: JsonValue = None


class GraphCommand(BaseModel):
    resume: JsonValue = None
    update: JsonObject | list[tuple[str, JsonValue]] | None = None
    goto: str | Send | list[str | Send] | None = None


class StateUpdate(BaseModel):
    values: JsonValue = None
    command: GraphCommand | None = None
    as_node: str | None = None


class RunOptions(BaseModel):
    assistant_id: str
    has_input: bool = False
    """Without input, the graph goes on from its checkpoint."""
    command: GraphCommand | None = None
    strict_resume: bool = False
    updates: list[list[StateUpdate]] = []
    """By step. A run that has some only writes them to the state, and runs no node."""
    checkpoint_ns: str = ""
    """The subgraph whose state is updated."""
    configurable: JsonObject = {}
    context: JsonObject = {}
    metadata: JsonObject = {}
    tags: list[str] = []
    recursion_limit: int | None = None
    interrupt_before: Nodes | None = None
    interrupt_after: Nodes | None = None
    stream_modes: list[str] = []
    subgraphs: bool = False
    multitask_strategy: Strategy = "enqueue"
    webhook: str | None = None


def graph_id_of(route_key: str) -> str:
    """The LangGraph API's name for a route: /coder#agent is coder."""
    return route_key.rpartition("#")[0].removeprefix("/") or route_key


@lru_cache(maxsize=1000)
def default_assistant_id(graph_id: str) -> str:
    return str(uuid.uuid5(_ASSISTANT_NAMESPACE, graph_id))
