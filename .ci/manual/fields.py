"""Describe the fields of a schema in the form that a CRD has, as tables."""

import json
import re
from collections.abc import Iterator

from manual.text import anchor, blocks, prose, table
from threadyard.specs.crds import Schema

# An object that lies deeper than this has no table of its own. Its fields get dotted names in its parent's.
_DEPTH = 2
_OMITTED = re.compile(r" ?Omitted: (.+?)\.(?= [A-Z]|$)")
_VALUE = re.compile(r"true|false|\S*[\d./]\S*")


class Fields:
    """Describes each kind of object once. A later field of that kind links to the first, on whichever page."""

    def __init__(self) -> None:
        self._described: dict[str, tuple[str, str, str]] = {}

    def describe(self, schema: Schema, page: str, heading: str, prefix: str = "") -> str:
        """The tables of `schema`, which go under `heading` on `page`. `prefix` begins their own headings."""
        self._described.setdefault(_identity(schema), (page, heading, heading))
        return blocks(self._tables(schema, page, heading, prefix, depth=0))

    def _tables(self, schema: Schema, page: str, heading: str, prefix: str, depth: int) -> Iterator[str]:
        nested: list[tuple[str, Schema]] = []
        rows = list(self._rows(schema, page, heading, prefix, "", nested if depth < _DEPTH else None))
        yield table(("Field", "Type", "Default", "Description"), rows)
        for path, field in nested:
            yield f"{'#' * (depth + 3)} `{path}`"
            yield prose(field.get("description"))
            yield from self._tables(_element(field), page, path, f"{path}.", depth + 1)

    def _rows(
        self, schema: Schema, page: str, heading: str, prefix: str, within: str, nested: list[tuple[str, Schema]] | None
    ) -> Iterator[tuple[str, str, str, str]]:
        for name, field in schema["properties"].items():
            path, inner, kind = prefix + within + name, _element(field), _type(field)
            inline = False
            if "properties" in inner:
                if first := self._described.get(_identity(inner)):
                    kind += f", like [`{first[2]}`]({first[0] * (first[0] != page)}#{anchor(first[1])})"
                elif nested is None:
                    self._described[_identity(inner)], inline = (page, heading, path if len(path) < 40 else name), True
                else:
                    self._described[_identity(inner)], kind = (page, path, path), f"[{kind}](#{anchor(path)})"
                    nested.append((path, field))
            default, description = _default(field)
            yield f"`{within}{name}`", kind, "Required" if name in schema.get("required", ()) else default, description
            if inline:
                step = {"array": "[]", "object": "" if inner is field else ".NAME"}[field["type"]]
                yield from self._rows(inner, page, heading, prefix, f"{within}{name}{step}.", None)


def _identity(schema: Schema) -> str:
    return json.dumps(schema["properties"], sort_keys=True)


def _element(field: Schema) -> Schema:
    """What a list or a map holds, or else the field itself."""
    inner: Schema = field.get("items") or field.get("additionalProperties") or field
    return inner


def _type(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(_literal(value) for value in field["enum"])
    if (inner := _element(field)) is not field:
        return f"{'list' if 'items' in field else 'map'} of {_type(inner)}"
    if field.get("x-kubernetes-int-or-string"):
        return "string or number"
    if "duration(self)" in str(field.get("x-kubernetes-validations")) and "properties" not in field:
        return "duration"
    return ("time" if field.get("format") == "date-time" else str(field.get("type", "any"))) + _bounds(field)


def _bounds(field: Schema) -> str:
    if "minimum" not in field:
        return ""
    return f", {field['minimum']} to {field['maximum']}" if "maximum" in field else f", at least {field['minimum']}"


def _literal(value: object) -> str:
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def _default(field: Schema) -> tuple[str, str]:
    """The default and the description. A default that the API server does not fill in is a sentence of the latter."""
    description = field.get("description", "")
    if found := _OMITTED.search(description):
        return _literal(found[1]) if _VALUE.fullmatch(found[1]) or found[1] in field.get("enum", ()) else prose(
            found[1]
        ), prose(description.replace(found[0], ""))
    value = field.get("default")
    return "" if value in (None, {}, "") else _literal(value), prose(description)
