"""A graph's values as JSON can hold them. Messages are left as they are, for the server to write."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic_core import to_jsonable_python


def visible(values: object) -> object:
    """A state without its private keys. What has no JSON form is shown by its type, so that the rest can be read."""
    if isinstance(values, Mapping):
        values = {key: value for key, value in values.items() if not str(key).startswith("_")}
    return jsonable(values, fallback=lambda value: f"<{type(value).__name__}>")


def jsonable(value: object, fallback: Callable[[Any], str] | None = None) -> object:
    if isinstance(value, BaseMessage | str):
        return value
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else _key(key): jsonable(item, fallback) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item, fallback) for item in value]
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=fallback)


def _key(key: object) -> str:
    return str(to_jsonable_python(key, fallback=str))
