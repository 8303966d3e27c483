"""Make a tool's schema one that providers take. One that they refuse would fail every request of the agent's."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MAX_CHARS = 32_000
_MAX_DEPTH = 32
# Each part takes at least this many characters.
_MAX_PARTS = MAX_CHARS // 4
_TOO_LARGE = f"its schema has more than {MAX_CHARS:,} characters"

_COMBINERS = ("allOf", "anyOf", "oneOf")
_ONE = {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains"}
_ONE |= {"not", "if", "then", "else"}
_LISTED = {*_COMBINERS, "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
_DROPPED = {"$schema", "$id", "$ref", "$defs", "definitions", "$anchor", "$comment", "additionalItems", "dependencies"}


class UnfitSchema(ValueError):
    """The message is the cause, as a clause."""


def portable(schema: Schema) -> Schema:
    """A schema of draft 2020-12 with no references, and a plain object at its top. Raises UnfitSchema."""
    # Imported here, since every agent imports this module and few use it.
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    plain = _Inliner(schema).inlined(schema, (), 0)
    try:
        if len(json.dumps(plain, ensure_ascii=False, allow_nan=False)) > MAX_CHARS:
            raise UnfitSchema(_TOO_LARGE)
        # Formats are not checked: a pattern is in JavaScript's dialect.
        Draft202012Validator.check_schema(plain, format_checker=FormatChecker(()))
    except SchemaError as error:
        raise UnfitSchema(f"its schema is not valid at {error.json_path[:200]}") from None
    except UnfitSchema:
        raise
    except ValueError:
        raise UnfitSchema("its schema is not JSON") from None
    return _as_object(plain)


def argument_names(schema: Schema) -> frozenset[str] | None:
    """None if the tool takes any name. Most servers ignore one that they do not know, which hides a mistake."""
    others = schema.get("additionalProperties", not schema["properties"])
    return frozenset(schema["properties"]) if others is False and "patternProperties" not in schema else None


def outline(schema: object) -> Schema:
    """Only the types. A server's patterns, and combinations of combinations, could take any time to work through."""
    if not isinstance(schema, dict):
        return {}
    kept = {"type": schema["type"]} if "type" in schema else {}
    if "properties" in schema:
        kept["properties"] = {name: outline(each) for name, each in schema["properties"].items()}
    if "items" in schema and "prefixItems" not in schema:
        kept["items"] = outline(schema["items"])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [*map(outline, choices)]
    return kept


def _as_object(schema: Schema) -> Schema:
    """OpenAI and Anthropic refuse a combination at the top. Its properties are offered, and the server checks them."""
    properties, required = dict(schema.get("properties", {})), [*schema.get("required", ())]
    for word in _COMBINERS:
        for part in (_as_object(each) for each in schema.get(word, ()) if isinstance(each, dict)):
            for name, each in part["properties"].items():
                known = properties.setdefault(name, each)
                if known != each:
                    properties[name] = {"allOf" if word == "allOf" else "anyOf": [known, each]}
            required += part.get("required", ()) if word == "allOf" else ()
    rest = {word: value for word, value in schema.items() if word not in (*_COMBINERS, "not", "enum", "const")}
    demands = {"required": [*dict.fromkeys(required)]} if required else {}
    return rest | {"type": "object", "properties": properties} | demands


class _Inliner:
    def __init__(self, root: Schema) -> None:
        self._root, self._parts, self._chars = root, 0, 0

    def inlined(self, schema: Any, followed: tuple[str, ...], depth: int) -> Any:
        self._parts += 1
        if self._parts > _MAX_PARTS or self._chars > MAX_CHARS:
            raise UnfitSchema(_TOO_LARGE)
        if depth > _MAX_DEPTH:
            raise UnfitSchema(f"its schema is nested more than {_MAX_DEPTH} deep")
        if not isinstance(schema, dict):
            return self._counted(schema)
        found: Schema = {}
        # A reference that loops, or leads nowhere, allows anything.
        if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
            target = self.inlined(self._target(reference), (*followed, reference), depth + 1)
            found = target if isinstance(target, dict) else {}
        found |= self._own_words(schema, followed, depth + 1)
        kinds = found.get("type")
        # OpenAI refuses an array that does not say what it holds.
        if kinds == "array" or (isinstance(kinds, list) and "array" in kinds):
            found.setdefault("items", {})
        return found

    def _own_words(self, schema: Schema, followed: tuple[str, ...], depth: int) -> Schema:
        found: Schema = {}
        for word, value in schema.items():
            if word in _LISTED | {"items"} and isinstance(value, list):
                parts = [self.inlined(each, followed, depth) for each in value]
                # Older drafts write a tuple so.
                found["prefixItems" if word == "items" else word] = parts
            elif word in _NAMED and isinstance(value, dict):
                named = {name: each for name, each in value.items() if name != "$ref"}
                found[word] = {self._counted(name): self.inlined(each, followed, depth) for name, each in named.items()}
            elif word in _ONE:
                found[word] = self.inlined(value, followed, depth)
            # LangChain takes any key $ref for a reference, even a property's name or one in an example.
            elif word not in _DROPPED and not _is_obsolete(word, value) and '"$ref":' not in json.dumps(value):
                found[self._counted(word)] = self._counted(value)
        return found

    def _counted(self, value: Any) -> Any:
        """References can make a small schema vast, so its size is counted as it grows."""
        self._chars += len(json.dumps(value, ensure_ascii=False))
        return value

    def _target(self, reference: str) -> object:
        document, *steps = unquote(reference).split("/")
        found: Any = self._root if document == "#" else None
        for step in steps:
            within = {str(at): each for at, each in enumerate(found)} if isinstance(found, list) else found
            found = within.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(within, Mapping) else None
        return found


def _is_obsolete(word: str, value: object) -> bool:
    """Drafts 3 and 4 gave these words a flag."""
    return word in ("required", "exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool)
