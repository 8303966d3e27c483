"""AWS's formats for Bedrock: check a body against botocore's service model, and frame an event stream."""

import json
import re
import struct
import zlib
from functools import cache
from typing import Any

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Wire
from threadyard.testing.apis.rules import check_base64
from threadyard.testing.scripted.refusal import Refusal

JSON_TYPES: dict[str, tuple[type, ...]] = {
    "structure": (dict,),
    "map": (dict,),
    "list": (list,),
    "string": (str,),
    "blob": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "long": (int,),
}
STRING_HEADER = 7


def check_request(body: Wire, *, streamed: bool) -> None:
    """botocore's own validator skips patterns, enums and upper limits, which the service enforces."""
    _check("", body, _input_shape("ConverseStream" if streamed else "Converse"))


def event(kind: str, **fields: object) -> bytes:
    """One message of an event stream: two lengths and their checksum, the headers, the payload, and a checksum."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(_header(name.encode(), value.encode()) for name, value in named.items())
    payload = json.dumps(fields).encode()
    prelude = _with_checksum(struct.pack(">II", 16 + len(headers) + len(payload), len(headers)))
    return _with_checksum(prelude + headers + payload)


def _header(name: bytes, value: bytes) -> bytes:
    return bytes([len(name)]) + name + struct.pack(">BH", STRING_HEADER, len(value)) + value


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


@cache
def _input_shape(operation: str) -> Any:
    # With no session, so nothing looks for credentials.
    description = sdk.load("botocore.loaders", "boto3").Loader().load_service_model("bedrock-runtime", "service-2")
    return sdk.load("botocore.model", "boto3").ServiceModel(description).operation_model(operation).input_shape


def _check(place: str, value: Any, shape: Any) -> None:
    kind = shape.type_name
    if kind == "structure" and shape.is_document_type:
        return
    if type(value) not in JSON_TYPES.get(kind, (int, float)):
        raise _invalid(place, f"be of the type {kind}")
    if kind == "structure":
        _check_structure(place, value, shape)
    elif kind == "blob":
        check_base64(place, value)
    else:
        _check_limits(place, value, shape.metadata)
    if kind in ("list", "map"):
        for key, item in enumerate(value) if kind == "list" else value.items():
            _check(f"{place}.{key}", item, shape.member if kind == "list" else shape.value)


def _check_structure(place: str, value: Wire, shape: Any) -> None:
    members = {name: member for name, member in shape.members.items() if "location" not in member.serialization}
    if shape.is_tagged_union and len(value) != 1:
        raise _invalid(place, f"set exactly one of: {', '.join(members)}")
    for name in shape.required_members:
        if name in members and name not in value:
            raise _invalid(f"{place}.{name}", "not be null")
    for name, item in value.items():
        if name not in members:
            raise _invalid(f"{place}.{name}", f"be one of: {', '.join(members)}")
        _check(f"{place}.{name}", item, members[name])


def _check_limits(place: str, value: Any, limits: Wire) -> None:
    size, measure = (value, "value") if isinstance(value, int | float) else (len(value), "length")
    if size < limits.get("min", size):
        raise _invalid(place, f"have {measure} greater than or equal to {limits['min']}")
    if size > limits.get("max", size):
        raise _invalid(place, f"have {measure} less than or equal to {limits['max']}")
    if "enum" in limits and value not in limits["enum"]:
        raise _invalid(place, f"satisfy enum value set: {limits['enum']}")
    if "pattern" in limits and not re.fullmatch(limits["pattern"], value):
        raise _invalid(place, f"satisfy regular expression pattern: {limits['pattern']}")


def _invalid(place: str, constraint: str) -> Refusal:
    return Refusal(f"Value at '{place.lstrip('.')}' failed to satisfy constraint: Member must {constraint}")
