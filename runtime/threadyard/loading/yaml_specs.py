"""Strict reading of YAML that people write, into a spec: no unknown keys, and none twice."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from threadyard.specs.base import Spec, problems

S = TypeVar("S", bound=Spec)


class BrokenFile(Exception):
    """A file that cannot be read. Its message is the cause and the remedy, to be put after the file's name."""


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # Checked before `<<` is applied, since overriding a merged key is no mistake.
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def load_spec(file: Path, spec: type[S], *, example: str) -> S:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise BrokenFile(f"cannot be read: {error.strerror}. Check the file and its permissions.") from error
    return parse_spec(content, spec, example=example)


def parse_spec(content: bytes | str, spec: type[S], *, example: str) -> S:
    """Parse YAML into a spec. `example` is a line to suggest when the content holds no settings."""
    try:
        data = yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise BrokenFile(f"is not valid YAML: {_fault(error)}. Correct it, and save it as UTF-8.") from error
    except RecursionError:
        raise BrokenFile("is nested too deeply to be read. Flatten it.") from None
    if data is None and not any(field.is_required() for field in spec.model_fields.values()):
        return spec()
    if not isinstance(data, dict):
        raise BrokenFile(f"does not hold settings. Start it with a line such as `{example}`.")
    try:
        return spec.model_validate(data, by_name=False)
    except ValidationError as error:
        raise BrokenFile(f"{explain(error, spec, by_alias=True)}.") from error


def explain(error: ValidationError, spec: type[BaseModel] | None, *, by_alias: bool) -> str:
    """Every fault, and beside an unknown key the ones that are valid in its place."""
    lines = []
    for fault, line in zip(error.errors(), problems(error), strict=True):
        if fault["type"] in ("extra_forbidden", "invalid_key") and (model := _model_at(spec, fault["loc"][:-1])):
            keys = ", ".join((by_alias and field.alias) or name for name, field in model.model_fields.items())
            line = f"{'.'.join(map(str, fault['loc']))}: is not a known key. The keys are {keys}"
        lines.append(line)
    return "; ".join(lines)


def _model_at(shape: Any, place: Sequence[str | int]) -> type[BaseModel] | None:
    origin, inner = get_origin(shape), get_args(shape)
    if origin in (dict, Mapping, tuple, list):
        return _model_at(inner[1] if origin in (dict, Mapping) else inner[0], place[1:])
    if origin:
        return next(filter(None, (_model_at(choice, place) for choice in inner)), None)
    if not (isinstance(shape, type) and issubclass(shape, BaseModel)):
        return None
    for name, field in shape.model_fields.items():
        if place and place[0] in (name, field.alias):
            return _model_at(field.annotation, place[1:])
    return None if place else shape


def _fault(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    return str(error).partition("\n")[0]
