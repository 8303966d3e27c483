"""Work out which arguments a tool takes, and fit a model's arguments to them."""

import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool, Tool
from pydantic import AliasChoices, AliasPath, BaseModel, v1

from threadyard.agents.tools.authored import FunctionTool, function_of, validated
from threadyard.agents.tools.json_text import Schema, decode_json_text
from threadyard.agents.tools.mcp.schemas import argument_names, outline
from threadyard.agents.tools.mcp.tool import McpTool
from threadyard.agents.tools.signatures import InvalidArguments

_MOST_NAMED = 20


class UnknownArguments(ValueError):
    def __init__(self, tool: str, unknown: list[str], known: list[str]) -> None:
        names = ", ".join(json.dumps(name[:100], ensure_ascii=False) for name in unknown[:_MOST_NAMED])
        remedy = f"Its arguments are: {', '.join(known)}." if known else "It takes no arguments."
        super().__init__(f"{tool} was not run: it has no argument{'s' * (len(unknown) > 1)} {names}. {remedy}")


@dataclass(frozen=True)
class AcceptedArguments:
    tool: BaseTool
    schema: Schema
    """As the model is shown it."""
    names: frozenset[str] | None
    """None if the tool takes any name."""

    @classmethod
    def of(cls, tool: BaseTool) -> "AcceptedArguments":
        if isinstance(tool, McpTool):
            return cls(tool, outline(tool.parameters), argument_names(tool.parameters))
        shown = tool.tool_call_schema
        if not isinstance(shown, dict):
            shown = shown.model_json_schema() if issubclass(shown, BaseModel) else shown.schema()
        others = _other_names(tool)
        return cls(tool, shown, None if others is None else frozenset({*shown.get("properties", ()), *others}))

    def fit(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with their JSON text decoded. Raises UnknownArguments."""
        if self.names is not None and (unknown := [name for name in arguments if name not in self.names]):
            raise UnknownArguments(self.tool.name, unknown, [*self.schema.get("properties", ())])
        decoded: dict[str, Any] = decode_json_text(arguments, self.schema)
        if decoded == arguments:
            return arguments
        # A validator of the tool's may parse the text itself, and fail on anything else. No schema shows that.
        return arguments if not self._is_valid(decoded) and self._is_valid(arguments) else decoded

    def _is_valid(self, arguments: Mapping[str, object]) -> bool:
        try:
            validated(self.tool, arguments)
        except (InvalidArguments, TypeError, AttributeError, LookupError):
            # The built-in errors are from a validator that expected another type.
            return False
        return True


def _other_names(tool: BaseTool) -> set[str] | None:
    """What the tool takes beside the names that the model is shown. None for anything."""
    if isinstance(tool, FunctionTool):
        return set(_aliases(tool.signature.model))
    if isinstance(tool, Tool) and tool.args_schema is None:
        # It takes its one string under any name.
        return None
    if isinstance(tool.args_schema, dict):
        return _names_beside(tool.args_schema, tool)
    model = tool.get_input_schema()
    # Only a schema that LangChain inferred lists the `**` parameter. Any other keeps the rest from reaching it.
    if any(each.kind is each.VAR_KEYWORD and each.name in tool.args for each in _parameters(tool)):
        return None
    if issubclass(model, BaseModel):
        renames = any(each.info.mode != "after" for each in model.__pydantic_decorators__.model_validators.values())
        renames |= bool(model.__pydantic_decorators__.root_validators)
        return None if renames or model.model_config.get("extra") in ("allow", "ignore") else set(_aliases(model))
    if model.__pre_root_validators__ or model.__config__.extra is v1.Extra.allow:
        return None
    return {field.alias for field in model.__fields__.values() if field.has_alias}


def _names_beside(schema: Schema, tool: BaseTool) -> set[str] | None:
    """LangChain does not check a JSON schema. It passes the tool's function whatever was sent."""
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        return set()
    parameters = _parameters(tool)
    if isinstance(tool, Tool) or any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return {each.name for each in parameters}


def _parameters(tool: BaseTool) -> list[inspect.Parameter]:
    try:
        return [*inspect.signature(function_of(tool)).parameters.values()]
    except ValueError:
        # Some built-in functions have no signature.
        return []


def _aliases(model: type[BaseModel]) -> Iterator[str]:
    for field in model.model_fields.values():
        alias = field.validation_alias
        for choice in alias.choices if isinstance(alias, AliasChoices) else filter(None, [alias]):
            yield str(choice.path[0]) if isinstance(choice, AliasPath) else choice
