"""An agent's response format: the schema that the model is shown, and the check of an answer against it."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, PydanticUserError, ValidationError

from threadyard.agents.tools.json_text import decode_json_text
from threadyard.errors import StartupError, shortened
from threadyard.specs.base import JsonObject, problems

_MOST_CAUSES = 10
_CAUSE_CHARS = 300
# The others are checked only if some further package happens to be installed.
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")


class InvalidAnswer(Exception):
    """An answer does not fit the format. The message is for the model."""


@dataclass(frozen=True)
class AnswerFormat:
    schema: dict[str, Any]
    _check: Callable[[JsonObject], JsonObject]

    def validated(self, answer: JsonObject) -> JsonObject:
        """The answer as JSON. Raises InvalidAnswer."""
        try:
            return self._check(decode_json_text(answer, self.schema))
        except RecursionError:
            raise InvalidAnswer("it is nested too deeply") from None


def answer_format(given: type[BaseModel] | JsonObject, place: str) -> AnswerFormat:
    """Read a pydantic model or a JSON Schema. `place` says where it is named, for messages."""
    schema, check = _of_schema(given, place) if isinstance(given, dict) else _of_model(given, place)
    if schema.get("type") != "object":
        raise StartupError(f"{place}: an answer is an object. Set type to object, and put any other value in a field.")
    try:
        dereference_refs(schema)
    except (TypeError, AttributeError):
        raise StartupError(f"{place}: LangChain takes any key named $ref for a reference. Rename the field.") from None
    return AnswerFormat({key: value for key, value in schema.items() if key not in ("$schema", "$id")}, check)


def _of_model(model: type[BaseModel], place: str) -> tuple[dict[str, Any], Callable[[JsonObject], JsonObject]]:
    try:
        schema = model.model_json_schema()
    except PydanticUserError as error:
        cause = error.message.split(". ")[0]
        raise StartupError(f"{place}: {model.__name__} has no JSON form ({cause}). Use plain types.") from error
    # That of a model which contains itself is only a reference.
    if reference := schema.pop("$ref", None):
        schema |= schema["$defs"][reference.rpartition("/")[2]]
    return schema, partial(_by_model, model)


def _by_model(model: type[BaseModel], answer: JsonObject) -> JsonObject:
    try:
        # As JSON, since a strict model takes a date or a tuple only from there.
        value = model.model_validate_json(json.dumps(answer))
    except ValidationError as error:
        raise _invalid(iter(problems(error))) from None
    written: JsonObject = json.loads(value.model_dump_json(by_alias=True))
    return written


def _of_schema(schema: dict[str, Any], place: str) -> tuple[dict[str, Any], Callable[[JsonObject], JsonObject]]:
    import jsonschema
    from referencing import Registry

    kind: Any = jsonschema.Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        kind = jsonschema.validators.validator_for(schema, kind)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        cause = shortened(error.message, _CAUSE_CHARS)
        raise StartupError(f"{place}: it is not a JSON Schema. At {error.json_path}: {cause}. Correct that.") from None
    if broken := sorted({*_broken_references(schema, kind.ID_OF(kind.META_SCHEMA))}):
        raise StartupError(
            f"{place}: {broken[0]} is not a place in this schema, and nothing is fetched. "
            "Put the definition under $defs, and refer to it as #/$defs/<name>."
        )
    kind = jsonschema.validators.extend(kind, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    # A reference to the root would go back to the stock validator of its $schema.
    root = {key: value for key, value in schema.items() if key != "$schema"}
    # With no registry of its own, the validator would fetch what it does not know.
    validator = kind(root, registry=Registry(), format_checker=jsonschema.FormatChecker(_FORMATS))

    def check(answer: JsonObject) -> JsonObject:
        if errors := [*islice(validator.iter_errors(answer), _MOST_CAUSES)]:
            raise _invalid(f"{each.json_path}: {each.message}" for each in errors)
        return answer

    return schema, check


def _multiple_of(validator: Any, step: float, value: Any, _: object) -> Iterator[Exception]:
    """Check `multipleOf` in decimals. In floats, as jsonschema has it, 19.99 is no multiple of 0.01."""
    import jsonschema

    is_endless = isinstance(value, float) and not math.isfinite(value)
    if validator.is_type(value, "number") and (is_endless or Fraction(str(value)) % Fraction(str(step))):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


def _broken_references(schema: dict[str, Any], dialect: str) -> Iterator[str]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    root = specification_with(dialect).create_resource(schema)
    resolver, waiting = Registry[Any]().resolver_with_root(root), [root]
    while waiting:
        waiting += (part := waiting.pop()).subresources()
        keywords = part.contents if isinstance(part.contents, Mapping) else {}
        for reference in (str(keywords[key]) for key in ("$ref", "$dynamicRef") if key in keywords):
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError):
                yield reference
            # Providers know no other kind.
            if reference != "#" and not reference.startswith("#/"):
                yield reference


def _invalid(causes: Iterator[str]) -> InvalidAnswer:
    return InvalidAnswer("; ".join(shortened(cause, _CAUSE_CHARS) for cause in islice(causes, _MOST_CAUSES)))
