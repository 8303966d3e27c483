"""A function's hints and docstring, read as a tool's schema, and arguments checked against a schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from threadyard.agents.tools.functions import context_mismatch, context_type
from threadyard.errors import StartupError
from threadyard.specs.base import problems


class InvalidArguments(ValueError):
    def __init__(self, tool: str, error: ValidationError) -> None:
        super().__init__(f"{tool} was not run, because of its arguments. {'; '.join(problems(error)[:20])}.")


class Validated(dict[str, Any]):
    """Arguments that are not validated again: a validator need not give the same value twice."""


@dataclass(frozen=True)
class Signature:
    name: str
    description: str
    schema: dict[str, Any]
    model: type[BaseModel]
    context_parameters: tuple[str, ...]

    def validate(self, arguments: Mapping[str, object]) -> Validated:
        if isinstance(arguments, Validated):
            return arguments
        try:
            values = self.model.model_validate(arguments)
        except ValidationError as error:
            raise InvalidArguments(self.name, error) from None
        return Validated({str(info.alias): getattr(values, key) for key, info in self.model.model_fields.items()})


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def read_signature(name: str, function: Callable[..., object], source: str) -> Signature:
    try:
        hints = get_type_hints(function, include_extras=True)
    except (NameError, TypeError, AttributeError, SyntaxError) as error:
        raise StartupError(
            f"{source}: the hints of {name} cannot be read ({error}). Import what they name, outside TYPE_CHECKING."
        ) from error
    parameters = inspect.signature(function).parameters.values()
    if faults := [(each.name, fault) for each in parameters if (fault := _fault(function, each, hints))]:
        raise StartupError(*(f"{source}: parameter {parameter}: {fault}." for parameter, fault in faults))

    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    described = {entry.arg_name: entry.description for entry in doc.params}
    contexts = tuple(each.name for each in parameters if context_type(hints[each.name]))
    # Under aliases, since a parameter may have a name that pydantic keeps for itself, such as `schema`.
    fields: dict[str, Any] = {
        f"field_{position}": _field(each, hints[each.name], described.get(each.name))
        for position, each in enumerate(parameters)
        if each.name not in contexts
    }
    try:
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema(schema_generator=_Untitled)
    except PydanticUserError as error:
        raise StartupError(
            f"{source}: a parameter of {name} has no JSON form ({error.message.split('. ')[0]}). "
            "Use plain types, dataclasses or pydantic models."
        ) from error
    return Signature(name, (doc.description or "").strip(), schema, model, contexts)


def _fault(function: Callable[..., object], parameter: inspect.Parameter, hints: Mapping[str, object]) -> str | None:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        return "a model gives each argument by name. Use named parameters, without *, ** or /"
    if parameter.name not in hints:
        return f"it has no type hint, which the model needs. Add one, such as `{parameter.name}: str`"
    return context_mismatch(function, hints[parameter.name])


def _field(parameter: inspect.Parameter, hint: Any, documented: str | None) -> tuple[Any, Any]:
    notes = [*(get_args(hint)[1:] if get_origin(hint) is Annotated else ()), parameter.default]
    texts = [note for note in notes[:-1] if isinstance(note, str)]
    texts += [note.description for note in notes if isinstance(note, FieldInfo) and note.description]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, Field(alias=parameter.name, description=next(iter(texts), documented))], default
