"""Read the lists and objects that a model sent as JSON text, where a tool's schema leaves no doubt of it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn
from urllib.parse import unquote

from threadyard.agents.surrogates import without_surrogates

Schema = Mapping[str, Any]

_ANYTHING: Schema = {}
_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")


def decode_json_text(value: object, schema: Schema) -> Any:
    """Copy a value, with its JSON text decoded.

    Text stays text wherever the schema may take it as a string, or does not say.
    """
    try:
        return _decoded(value, [schema], schema)
    except RecursionError:
        return value


def _decoded(value: object, schemas: Iterable[object], root: Schema) -> object:
    """Decode a value that may fit any of the schemas."""
    if not isinstance(value, str | list | dict):
        return value
    # In a recursive union the same schemas would otherwise double at each level.
    distinct = {id(schema): schema for schema in schemas}.values()
    choices = [choice for schema in distinct for choice in _choices(schema, root)]
    if isinstance(value, str):
        if any(_takes(choice, "string") and _is_listed(value, choice) for choice in choices):
            return value
        if (parsed := _parsed(value)) is None:
            return value
        if not any(_takes(choice, "array" if isinstance(parsed, list) else "object") for choice in choices):
            return value
        value = parsed
    if isinstance(value, list):
        arrays = [choice for choice in choices if _takes(choice, "array")]
        return [_decoded(item, [_item(each, at) for each in arrays], root) for at, item in enumerate(value)]
    objects = [choice for choice in choices if _takes(choice, "object")]
    objects = [choice for choice in objects if _may_describe(choice, value)] or objects
    return {key: _decoded(item, [_property(each, key) for each in objects], root) for key, item in value.items()}


def _parsed(text: str) -> list[Any] | dict[str, Any] | None:
    try:
        parsed = json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    return without_surrogates(parsed) if isinstance(parsed, list | dict) else None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _choices(schema: object, root: Schema, followed: Sequence[str] = ()) -> list[Schema]:
    """The schema as alternatives that have no references or combinations at their top."""
    if not isinstance(schema, Mapping):
        return [] if schema is False else [_ANYTHING]
    demands = [_choices(part, root, followed) for part in schema.get("allOf", ())]
    if isinstance(reference := schema.get("$ref"), str):
        looped = reference in followed
        demands.append([] if looped else _choices(_target(reference, root), root, [*followed, reference]))
    for word in ("anyOf", "oneOf"):
        if word in schema:
            demands.append([choice for part in schema[word] for choice in _choices(part, root, followed)])
    choices: list[Schema] = [{word: value for word, value in schema.items() if word not in _COMBINERS}]
    for demand in demands:
        choices = [_both(one, other) for one in choices for other in demand]
    return choices


def _both(one: Schema, other: Schema) -> Schema:
    return {**one, **other, "properties": {**one.get("properties", {}), **other.get("properties", {})}}


def _target(reference: str, root: Schema) -> object:
    document, *steps = unquote(reference).split("/")
    found: object = root if document == "#" else None
    for step in steps:
        found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, Mapping) else None
    return found


def _takes(schema: Schema, kind: str) -> bool:
    kinds = schema.get("type", kind)
    return kind in kinds if isinstance(kinds, list) else bool(kind == kinds)


def _is_listed(value: object, schema: object) -> bool:
    """False if the schema names its values, and this is not one."""
    return not isinstance(schema, Mapping) or (
        value == schema.get("const", value) and value in schema.get("enum", [value])
    )


def _may_describe(schema: Schema, value: Mapping[str, object]) -> bool:
    """Tells the members of a union apart, by their required keys and their tags."""
    # Older drafts write `required: true` on a property.
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return all(key in value for key in required) and all(
        _is_listed(value[key], each) for key, each in schema.get("properties", {}).items() if key in value
    )


def _item(schema: Schema, position: int) -> object:
    first, rest = schema.get("prefixItems", []), schema.get("items")
    # A tuple, as older drafts and pydantic 1 write it.
    if isinstance(rest, list):
        first, rest = rest, schema.get("additionalItems")
    return first[position] if position < len(first) else rest


def _property(schema: Schema, key: str) -> object:
    if key in schema.get("properties", {}):
        return schema["properties"][key]
    for pattern, each in schema.get("patternProperties", {}).items():
        try:
            if re.search(pattern, key):
                return each
        except re.error:
            # Another dialect's pattern, so what it covers is unknown.
            return _ANYTHING
    return schema.get("additionalProperties")
