"""An app and its routes, as loaded."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from langgraph.store.base import IndexConfig, TTLConfig
from langgraph_sdk import Auth
from pydantic import BaseModel

from threadyard.errors import StartupError
from threadyard.loading.memory import Memory, declared
from threadyard.specs.agent import AgentSpec
from threadyard.specs.base import JsonObject
from threadyard.specs.config import AppConfig

Kind = Literal["agent", "workflow", "graph", "chain"]
STORES = ("memory", "grants", "checkpointer")


@dataclass(frozen=True)
class AuthoredTool:
    name: str
    source: str
    """Its file, relative to the app's folder. Messages and grants name it by this."""
    target: object
    """A function, or a LangChain tool."""


@dataclass(frozen=True, eq=False)
class Route:
    path: str
    kind: Kind
    entry: object
    """An AgentSpec, a function, a LangGraph graph or a Runnable, by kind."""
    source: str
    """Its entry file, or its place in the AgentApp, for messages."""
    folder: Path | None = None
    params: tuple[str, ...] = ()
    """The names of its dynamic segments."""
    tools: Mapping[str, AuthoredTool] = field(default_factory=dict)
    """The app's shared tools, and its own over them."""
    state: type[BaseModel] | None = None
    subagents: Mapping[str, str] = field(default_factory=dict)
    """Route keys, by the name that this route's model knows each by."""
    memory_file: Memory | None = None
    from_langgraph_json: bool = False
    description: str | None = None
    """What langgraph.json says of its graph."""

    @cached_property
    def memory(self) -> Memory | None:
        """The route's memory, from its memory.py or from the agent's own field."""
        if not isinstance(self.entry, AgentSpec) or self.entry.memory is None:
            return self.memory_file
        if self.memory_file:
            raise StartupError(
                f"{self.source}: it has both a memory field and a memory.py. Keep one.", code="invalid_memory"
            )
        try:
            return declared(self.entry.memory)
        except ValueError as error:
            raise StartupError(f"{self.source}: memory: {error}.", code="invalid_memory") from None

    @property
    def key(self) -> str:
        """How requests name the route."""
        return f"{self.path}#{self.kind}"

    def params_in(self, given: JsonObject) -> JsonObject:
        """The values that an input gives for the dynamic segments."""
        return {name: given[name] for name in self.params if name in given}

    @property
    def served(self) -> bool:
        """Whether requests may reach the route.

        A request to a subagent would sidestep its parent's delegation policy.
        """
        return self.from_langgraph_json or "subagents" not in self.path.split("/")[:-1]


@dataclass(frozen=True)
class HttpApp:
    """A langgraph.json's own endpoints and middleware."""

    app: Any
    """A Starlette app. Its type is not named, since runs import this module and know nothing of HTTP."""
    auth_first: bool = False
    """Whether callers are authenticated before its middleware runs, as well as after."""
    state: dict[str, object] = field(default_factory=dict)
    """What its lifespan has yielded."""


@dataclass(frozen=True)
class LangGraphSettings:
    """What an app's langgraph.json sets, beside its graphs."""

    auth: Auth | None = None
    http_app: HttpApp | None = None
    store_index: IndexConfig | None = None
    store_ttl: TTLConfig | None = None
    thread_ttl: tuple[float, Literal["delete", "keep_latest"]] | None = None
    """In seconds, and what is deleted then."""
    warnings: tuple[str, ...] = ()
    """What in the file is not acted on."""


@dataclass(frozen=True)
class App:
    root: Path
    config: AppConfig
    routes: Mapping[str, Route]
    """By key."""
    workspace: Path | None
    """The folder that every new workspace starts as."""
    has_sandbox: bool
    """Whether its agents get the workspace tools: in a cluster, or with a workspace folder."""
    hooks: Mapping[str, ModuleType] = field(default_factory=dict)
    """Those of src/middleware.py, src/filesystem.py and the like that exist, by name."""
    problems: tuple[str, ...] = ()
    """What was wrong with the parts that are left out. They stop start-up, together with those found later."""
    langgraph: LangGraphSettings = LangGraphSettings()

    @property
    def own_stores(self) -> dict[str, Callable[..., object]]:
        """The functions of src/stores.py that make a store, by name."""
        found: dict[str, Any] = {name: getattr(self.hooks.get("stores"), name, None) for name in STORES}
        return {name: function for name, function in found.items() if _is_factory(function)}

    @cached_property
    def subagent_keys(self) -> frozenset[str]:
        return frozenset(key for route in self.routes.values() for key in route.subagents.values())


def _is_factory(value: Any) -> bool:
    """Whether it can be called with no arguments. If not, the app has the name for something else."""
    try:
        inspect.signature(value).bind()
    except (TypeError, ValueError):
        return False
    return True
