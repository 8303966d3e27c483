"""Check that each of an app's files defines what it must."""

import inspect
from collections.abc import Callable
from pathlib import Path

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from threadyard.loading.agent import Agent
from threadyard.loading.memory import Memory
from threadyard.loading.modules import Modules
from threadyard.loading.route import AuthoredTool, Kind
from threadyard.loading.yaml_specs import BrokenFile, load_spec
from threadyard.specs.agent import AgentSpec


def _is_function(value: object) -> bool:
    return callable(value) and not inspect.isclass(value) and not isinstance(value, Runnable)


def is_tool(value: object) -> bool:
    return isinstance(value, BaseTool) or _is_function(value)


_KINDS: dict[Kind, tuple[str, Callable[[object], bool]]] = {
    "agent": ("a threadyard.Agent", lambda value: isinstance(value, Agent)),
    "workflow": ("a function", _is_function),
    "graph": ("a LangGraph graph", lambda value: isinstance(value, StateGraph | Pregel)),
    "chain": ("a LangChain Runnable", lambda value: isinstance(value, Runnable)),
}


def load_entry(file: Path, modules: Modules) -> tuple[Kind, object]:
    if file.suffix == ".yaml":
        return "agent", load_spec(file, AgentSpec, example="model: gpt-5.4-mini")
    defined = vars(modules.load(file))
    named = [kind for kind in _KINDS if kind in defined]
    # The type counts as well as the name: LangGraph's users call a builder `workflow`, and itertools has a `chain`.
    match [kind for kind in named if _KINDS[kind][1](defined[kind])]:
        case [kind]:
            return kind, defined[kind]
        case []:
            wrong = [f"{kind} is a {type(defined[kind]).__name__}, not {_KINDS[kind][0]}" for kind in named]
            cause = "; ".join(wrong) or "defines no agent, workflow, graph or chain"
            raise BrokenFile(f'{cause}. Define one of the four, such as `agent = Agent(model="gpt-5.4-mini")`.')
        case several:
            raise BrokenFile(f"defines {' and '.join(several)}, and a route has one entry. Rename all but one.")


def load_tool(file: Path, modules: Modules) -> AuthoredTool:
    target = vars(modules.load(file)).get(file.stem)
    if not is_tool(target):
        raise BrokenFile(
            f"defines no function or LangChain tool named {file.stem}. "
            f"Give the tool and its file one name, or rename the file to _{file.name} if it is no tool."
        )
    return AuthoredTool(file.stem, str(file.relative_to(modules.root)), target)


def load_state(file: Path, modules: Modules) -> type[BaseModel]:
    state = vars(modules.load(file)).get("State")
    if not (isinstance(state, type) and issubclass(state, BaseModel)):
        raise BrokenFile("defines no pydantic model named State. Add `class State(BaseModel)`, or rename the file.")
    return state


def load_memory(file: Path, modules: Modules) -> Memory:
    if not isinstance(memory := vars(modules.load(file)).get("memory"), Memory):
        raise BrokenFile("defines no threadyard.Memory named memory. Add `memory = Memory(…)`, or rename the file.")
    return memory
