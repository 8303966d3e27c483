"""Build a validator from an SDK's TypedDicts.

pydantic's own reading of them will not do: it checks an `Iterable` only when something iterates it, lets unknown keys
through, and tries each branch of a union in turn.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic_core import CoreSchema, SchemaValidator, ValidationError, core_schema
from typing_extensions import get_type_hints, is_typeddict

from threadyard.testing.apis.base import Wire
from threadyard.testing.apis.sdk import mistyped

SCALARS: Mapping[object, CoreSchema] = {
    str: core_schema.str_schema(strict=True),
    int: core_schema.int_schema(strict=True),
    float: core_schema.float_schema(strict=True),
    bool: core_schema.bool_schema(strict=True),
    NoneType: core_schema.none_schema(),
    object: core_schema.any_schema(),
    Any: core_schema.any_schema(),
}


@dataclass(frozen=True)
class Leeway:
    """The ways in which a service takes more than its SDK's types say."""

    fields: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """Optional fields to add or replace, with their types, by the name of the TypedDict."""
    optional: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Fields that may be left out, by the name of the TypedDict."""
    lenient: bool = False
    """Ignore unknown fields, and take null for any optional one."""


class RequestType:
    def __init__(self, root: type, leeway: Leeway) -> None:
        self._leeway = leeway
        self._hints: dict[type, dict[str, Any]] = {}
        self._definitions: dict[type, CoreSchema | None] = {}
        schema = self._schema(root)
        definitions = [each for each in self._definitions.values() if each]
        self._validator = SchemaValidator(core_schema.definitions_schema(schema, definitions))

    def check(self, body: Wire) -> None:
        try:
            self._validator.validate_python(body)
        except ValidationError as error:
            raise mistyped(error, body) from None

    def _schema(self, hint: Any) -> CoreSchema:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Required, NotRequired, Annotated):
            return self._schema(arguments[0])
        if origin is Literal:
            return core_schema.literal_schema(list(arguments))
        if origin in (Union, UnionType):
            return self._union(arguments)
        if isinstance(origin, type) and issubclass(origin, Mapping):
            return core_schema.dict_schema(values_schema=self._schema(arguments[1]), strict=True)
        if origin is not None and hasattr(origin, "__iter__"):
            return core_schema.list_schema(self._schema(arguments[0]), strict=True)
        if is_typeddict(hint):
            return self._reference(hint)
        # What is left, such as a file or a response object, is converted by the client and cannot arrive as JSON.
        return SCALARS.get(hint) or core_schema.is_instance_schema(origin or hint)

    def _reference(self, typed: type) -> CoreSchema:
        name = f"{typed.__module__}.{typed.__qualname__}"
        if typed not in self._definitions:
            # Marked first, since a type may contain itself.
            self._definitions[typed] = None
            fields = {key: self._field(hint) for key, hint in self._fields(typed).items()}
            extra: Literal["ignore", "forbid"] = "ignore" if self._leeway.lenient else "forbid"
            self._definitions[typed] = core_schema.typed_dict_schema(fields, extra_behavior=extra, ref=name)
        return core_schema.definition_reference_schema(name)

    def _field(self, hint: Any) -> core_schema.TypedDictField:
        schema, required = self._schema(hint), get_origin(hint) is Required
        if self._leeway.lenient and not required:
            schema = core_schema.nullable_schema(schema)
        return core_schema.typed_dict_field(schema, required=required)

    def _fields(self, typed: type) -> dict[str, Any]:
        if typed not in self._hints:
            hints = get_type_hints(typed, include_extras=True) | dict(self._leeway.fields.get(typed.__name__, {}))
            for key in self._leeway.optional.get(typed.__name__, ()):
                hints[key] = get_args(hints[key])[0] if get_origin(hints[key]) is Required else hints[key]
            self._hints[typed] = hints
        return self._hints[typed]

    def _union(self, members: Collection[Any]) -> CoreSchema:
        """Pick the branch by its `type` or `role` where that can be done, and try the others in turn."""
        key, tagged = max(
            ((key, self._by_tag(members, key)) for key in ("type", "role")), key=lambda each: len(each[1])
        )
        choices: list[Any] = [self._schema(member) for member in members if member not in tagged.values()]
        if tagged:
            branches = {tag: self._schema(member) for tag, member in tagged.items()}
            choices.insert(0, core_schema.tagged_union_schema(branches, key))
        return core_schema.union_schema(choices, mode="left_to_right")

    def _by_tag(self, members: Iterable[Any], key: str) -> dict[str, type]:
        """The members that require a value of `key` which no other member has."""
        tags = {member: _tags(self._fields(member).get(key)) for member in members if is_typeddict(member)}
        counts = Counter(tag for own in tags.values() for tag in own)
        return {tag: member for member, own in tags.items() if all(counts[tag] == 1 for tag in own) for tag in own}


def _tags(hint: object) -> tuple[str, ...]:
    literal = get_args(hint)[0] if get_origin(hint) is Required else None
    return get_args(literal) if get_origin(literal) is Literal else ()
