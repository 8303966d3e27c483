"""Check a Gemini request against google-genai's types, and its tools' schemas against the service's narrower rules."""

from functools import cache
from types import GenericAlias
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.alias_generators import to_camel

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Wire, compact
from threadyard.testing.scripted.refusal import Refusal


def parse_request(body: Wire, *, on_vertex: bool) -> Wire:
    """The request with snake_case keys and decoded bytes, whichever of the two spellings it came in."""
    try:
        request = _request_type().model_validate_json(compact(body)).model_dump(exclude_none=True)
    except ValidationError as error:
        raise sdk.mistyped(error, body) from None
    for number, tool in enumerate(request.get("tools", ())):
        for index, function in enumerate(tool.get("function_declarations", ())):
            place = f"tools[{number}].function_declarations[{index}].parameters"
            if "parameters" in function and "parameters_json_schema" in function:
                raise Refusal(f"{place}: it cannot be given together with parameters_json_schema.")
            _check_schema(place, function.get("parameters", {}), on_vertex)
    return request


@cache
def _request_type() -> type[BaseModel]:
    """The SDK has types for the parts of the body, and none for the whole."""
    types = sdk.load("google.genai.types", "google-genai")
    optional = {
        "system_instruction": types.Content,
        "tools": GenericAlias(list, types.Tool),
        "tool_config": types.ToolConfig,
        "safety_settings": GenericAlias(list, types.SafetySetting),
        "generation_config": types.GenerationConfig,
        "labels": dict[str, str],
        "store": bool,
        **dict.fromkeys(("cached_content", "service_tier", "continuation_token"), str),
        **dict.fromkeys(("cache_control", "model_armor_config"), dict),
    }
    fields: dict[str, Any] = {name: (kind | None, None) for name, kind in optional.items()}
    config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", val_json_bytes="base64")
    contents: Any = (GenericAlias(list, types.Content), ...)
    return create_model("GenerateContentRequest", __config__=config, contents=contents, **fields)


def _check_schema(place: str, schema: Wire, on_vertex: bool) -> None:
    if schema.get("type") == "ARRAY" and not schema.get("items"):
        raise Refusal(f"{place}.items: missing field.")
    if "additional_properties" in schema and not on_vertex:
        raise Refusal(f"Unknown name \"additional_properties\" at '{place}': Cannot find field.")
    inner = {f"properties[{name}]": each for name, each in schema.get("properties", {}).items()}
    inner |= {f"any_of[{index}]": each for index, each in enumerate(schema.get("any_of", ()))}
    inner |= {"items": schema["items"]} if "items" in schema else {}
    for name, each in inner.items():
        _check_schema(f"{place}.{name}", each, on_vertex)
