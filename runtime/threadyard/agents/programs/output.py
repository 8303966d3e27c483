"""Convert a graph's values to what JSON can hold. Messages are left as they are, for the server to write."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic_core import to_jsonable_python

from threadyard.agents.surrogates import without_surrogates

# Python refuses to write an integer of more than 4,300 digits.
_MOST_BITS = 14_000


def visible(values: object, hidden: Collection[str] = ()) -> object:
    """A state without its private keys. What has no JSON form is shown by its type, so that the rest can be read."""
    if isinstance(values, Mapping):
        values = {key: value for key, value in values.items() if not str(key).startswith("_") and key not in hidden}
    return jsonable(values, fallback=_by_type)


def json_safe(value: object) -> Any:
    """A copy of any value that can be sent. One that cannot be converted, such as a cycle, is shown by its type."""
    try:
        return _with_writable_numbers(jsonable(without_surrogates(value), fallback=_by_type))
    except (ValueError, TypeError, RuntimeError):
        return _by_type(value)


def jsonable(value: object, fallback: Callable[[Any], str] | None = None) -> object:
    if isinstance(value, BaseMessage | str):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else _key(key): jsonable(item, fallback) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item, fallback) for item in value]
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=fallback)


def _by_type(value: object) -> str:
    return f"<{type(value).__name__}>"


def _with_writable_numbers(value: object) -> object:
    match value:
        case dict():
            return {key: _with_writable_numbers(item) for key, item in value.items()}
        case list():
            return [_with_writable_numbers(item) for item in value]
        # A pydantic model keeps its own NaNs.
        case float() if not math.isfinite(value):
            return None
        case int() if value.bit_length() > _MOST_BITS:
            return _by_type(value)
    return value


def _key(key: object) -> str:
    return str(to_jsonable_python(key, fallback=str))
