"""Replace the characters that UTF-8 cannot hold, wherever they are in a value.

Python decodes a byte of a file name that is not UTF-8 as a lone surrogate. No provider or database takes one.
"""

import copy
import dataclasses
import re
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, TypeVar, cast

from pydantic import BaseModel

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")


def without_surrogates(value: T) -> T:
    """The value with U+FFFD for each. It is never changed, and only the parts that hold one are copied."""
    return cast(T, _mended(value))


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() or not _SURROGATE.search(value) else _SURROGATE.sub("\ufffd", value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return _mended_mapping(value)
    if isinstance(value, list | tuple | set | frozenset | deque):
        items = list(map(_mended, value))
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        # A named tuple's constructor takes its items one by one.
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, PurePath):
        return type(value)(_mended(str(value))) if _SURROGATE.search(str(value)) else value
    if isinstance(value, BaseModel):
        changed = _changed(vars(value) | (value.model_extra or {}))
        return value.model_copy(update=changed) if changed else value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _mended_dataclass(value)
    return map(_mended, value) if isinstance(value, Iterator) else value


def _mended_mapping(mapping: Mapping[Any, Any]) -> Mapping[Any, Any]:
    mended: dict[Any, Any] = {}
    changed = False
    for key, item in mapping.items():
        new_key, new_item = _mended(key), _mended(item)
        changed |= new_key is not key or new_item is not item
        # Names that differ only in such bytes must not lose each other's entries.
        name, number = new_key, 1
        while new_key is not key and (name in mended or name in mapping):
            number += 1
            name = f"{new_key} ({number})"
        mended[name] = new_item
    return mended if changed else mapping


def _mended_dataclass(value: Any) -> Any:
    if not (changed := _changed({field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)})):
        return value
    mended = copy.copy(value)
    for name, item in changed.items():
        # It may be frozen, or have fields that its constructor does not take.
        object.__setattr__(mended, name, item)
    return mended


def _changed(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: mended for name, item in fields.items() if (mended := _mended(item)) is not item}
