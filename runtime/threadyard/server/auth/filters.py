"""Turn the filter that a `langgraph_sdk.Auth` handler returns into labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from threadyard.storage.labels import AnyOf, Labels, equals, has_item


def labels_for(answer: Mapping[str, object]) -> Labels:
    """Raises ValueError for a condition that cannot be honoured, since leaving it out would let more through."""
    return frozenset(_labels(to_jsonable_python(dict(answer))))


def keys_in(answer: Mapping[str, Any]) -> frozenset[str]:
    """The keys of the metadata that a filter looks at. `labels_for` has checked its shape."""
    joined = (part for key, parts in answer.items() if key.startswith("$") for part in parts)
    return frozenset(key for key in answer if not key.startswith("$")).union(*map(keys_in, joined))


def _labels(conditions: Any) -> Iterator[bytes | AnyOf]:
    for key, condition in conditions.items():
        match key, condition:
            case "$and", [_, *_] as parts if all(part and isinstance(part, dict) for part in parts):
                for part in parts:
                    yield from _labels(part)
            case "$or", [_, *_] as parts if all(part and isinstance(part, dict) for part in parts):
                yield AnyOf(tuple(frozenset(_labels(part)) for part in parts))
            case _ if key.startswith("$"):
                raise ValueError(
                    f"The filter has {key}. Only $and and $or, with a list of filters, can join conditions."
                )
            case _, dict(operators) if operators:
                for operator, operand in operators.items():
                    yield from _compared(key, operator, operand)
            case _, dict():
                raise ValueError(f"The filter has an empty object for {key}, which anything would match.")
            case _:
                yield equals((key,), condition)


def _compared(key: str, operator: str, operand: object) -> list[bytes]:
    if operator == "$eq":
        return [equals((key,), operand)]
    if operator != "$contains":
        raise ValueError(f"The filter has the operator {operator} for {key}. Use $eq or $contains.")
    if operand == []:
        raise ValueError(f"The filter has an empty $contains for {key}, which anything would match. Return False.")
    return [has_item((key,), item) for item in (operand if isinstance(operand, list) else [operand])]
