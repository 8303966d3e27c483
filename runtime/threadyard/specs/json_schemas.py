"""JSON Schemas of agent.yaml and threadyard.yaml, with which an editor completes and checks them.

A schema never marks what the loader takes. The loader refuses more: rules between fields are its alone.
"""

import re
from datetime import timedelta
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from threadyard.specs.agent import AgentSpec
from threadyard.specs.base import Spec
from threadyard.specs.config import AppConfig
from threadyard.specs.mcp import McpServer
from threadyard.specs.units import format_duration

Schema = dict[str, Any]

MODELS: dict[str, type[Spec]] = {"agent.yaml": AgentSpec, "threadyard.yaml": AppConfig}

_CEL_PATTERN = re.compile(r"self\.matches\(r'([^']+)'\)(?: &&|$)")
# To an editor, which reads YAML 1.2, `yes` and `off` are strings.
_TRUTHS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")
_EMPTY: Schema = {"enum": [None, False, "", [], {}], "doNotSuggest": True}


def json_schema(file: str) -> Schema:
    """The schema of one of MODELS, in draft 7, which is the one that editors know best."""
    model = MODELS[file]
    schema = model.model_json_schema(schema_generator=_Generator, ref_template="#/definitions/{model}")
    schema["definitions"] = schema.pop("$defs")
    if not schema.get("required"):
        schema["type"] = ["object", "null"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_without_kubernetes(schema), "title": file}


class _Generator(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> Schema:
        if schema["type"] == "tagged-union":
            # The model hides its choices, since a CRD cannot have any.
            return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}
        return super().generate_inner(schema)

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        described = super().model_schema(schema)
        if schema["cls"] is McpServer:
            _allow_pasted(described["properties"])
        return described

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        return _or_quoted(super().int_schema(schema), r"[0-9][0-9_]*(\.0+)?", "must be a whole number")

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        return _or_quoted(super().float_schema(schema), r"[0-9.][0-9_.]*([eE][-+]?[0-9]+)?", "must be a number")

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        words = "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in _TRUTHS)
        return {"type": ["boolean", "string", "integer"], "minimum": 0, "maximum": 1} | _matching(
            f"^({words})$", "must be true or false"
        )

    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _matching(pattern: str, hint: str) -> Schema:
    return {"pattern": pattern, "patternErrorMessage": hint}


def _or_quoted(number: Schema, digits: str, hint: str) -> Schema:
    return number | {"type": [number["type"], "string"]} | _matching(f"^[-+]?{digits}$", hint)


def _allow_pasted(fields: Schema) -> None:
    """Add what McpServer takes from other products' settings."""
    fields["type"]["anyOf"].append({"enum": ["streamableHttp", "streamable_http"], "doNotSuggest": True})
    fields["transport"] = {"anyOf": fields["type"]["anyOf"], "description": "The same as type.", "doNotSuggest": True}
    fields["description"] = {"description": "A note for the reader. The model never sees it."}
    fields["args"]["anyOf"][0]["items"]["type"] = ["string", "integer"]
    fields["env"]["anyOf"][0]["additionalProperties"]["type"] = ["string", "integer"]
    for name in ("headers", "args", "env"):
        fields[name]["anyOf"].append(_EMPTY)
    for name in ("disabled", "autoApprove", "alwaysAllow", "cwd"):
        fields[name] = _EMPTY | {"description": "Not supported, and taken only when it is empty or false."}


def _without_kubernetes(node: Any) -> Any:
    """Say in plain JSON Schema what the models say in Kubernetes' extensions, where it can be said."""
    if isinstance(node, list):
        return [_without_kubernetes(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {key: _without_kubernetes(value) for key, value in node.items() if not key.startswith("x-kubernetes-")}
    if node.get("x-kubernetes-int-or-string"):
        plain["type"] = ["string", "number"]
    if node.get("x-kubernetes-preserve-unknown-fields") and "anyOf" in node:
        plain.pop("type", None)
    for check in node.get("x-kubernetes-validations", ()):
        if found := _CEL_PATTERN.match(check["rule"]):
            plain |= _matching(found[1], check["message"])
    return plain
