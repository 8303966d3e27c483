"""The base of every spec model: camelCase on the wire, no unknown keys, and rules for the API server."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, JsonValue, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, ErrorDetails

from threadyard.specs.docstrings import field_docstrings

JsonObject = dict[str, JsonValue]
Provider = Literal[
    "openai", "anthropic", "google", "mistral", "groq", "ollama", "xai", "openrouter", "azure", "bedrock", "vertex"
]


class Spec(BaseModel):
    """A field's docstring is its description in `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        # A process uses few of these models, and building them all would slow its start.
        defer_build=True,
        hide_input_in_errors=True,
        json_schema_serialization_defaults_required=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        # Pydantic's use_attribute_docstrings would parse each model's source at import, schema or no schema.
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in field_docstrings(cls).items():
            if (field := cls.model_fields.get(name)) and not field.description and field.alias in properties:
                properties[field.alias]["description"] = text
        return schema

    def wire(self) -> JsonObject:
        """The model as Kubernetes takes it."""
        return self.model_dump(mode="json", exclude_none=True)


class Portable(Spec):
    """Settings that the runtime reads. The API server fills in none of their defaults.

    So an omitted field yields to the app's own file, and a runtime meets only the fields that its author wrote.
    """


def rule(cel: str, message: str, field: str | None = None) -> JsonObject:
    """A CEL rule, which the API server checks at `kubectl apply`."""
    return {"rule": cel, "message": message, **({"fieldPath": f".{field}"} if field else {})}


def rules(*checks: JsonObject) -> JsonObject:
    """The `json_schema_extra` of a model or field that has CEL rules."""
    return {"x-kubernetes-validations": list(checks)}


def keyed_by(*keys: str) -> JsonObject:
    """The `json_schema_extra` of a list in which no two items share these keys."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}


def problems(error: ValidationError) -> list[str]:
    """One line for each fault, naming the field and never echoing its value, which may be a secret."""
    return [problem(fault) for fault in error.errors()]


def problem(fault: ErrorDetails) -> str:
    cause = fault["msg"].removeprefix("Value error, ")
    field = ".".join(str(part) for part in fault["loc"])
    return f"{field}: {cause}" if field else cause
