"""Remember each tool's definition for a request. LangChain would work it out from the tool's schema at every call."""

import json
import weakref
from copy import deepcopy
from typing import Any, TypeVar

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_core import from_json

T = TypeVar("T")

# By the tool's id, while it lives: what the definition was made from, and its JSON.
_known: dict[int, tuple[object, str]] = {}


def defined(tool: T) -> T | dict[str, Any]:
    """A new copy of a tool's definition in OpenAI's form, which every client takes.

    A tool that has settings for a provider is returned as it is, and so is anything that is not a `BaseTool`.
    """
    if not isinstance(tool, BaseTool) or tool.extras or (tool.metadata or {}).get("type"):
        return tool
    # A middleware may change a tool in place.
    source, known = (tool.name, tool.description, tool.args_schema), _known.get(id(tool))
    if known is None:
        weakref.finalize(tool, _known.pop, id(tool), None)
    if known is None or known[0] != source:
        known = _known[id(tool)] = deepcopy(source), json.dumps(convert_to_openai_tool(tool))
    definition: dict[str, Any] = from_json(known[1])
    return definition
