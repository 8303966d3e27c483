"""An agent's long-term memory, as its author declares it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, create_model

from threadyard.specs.memory import Dimension, MemoryField, MemoryKind, MemorySpec

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_FACT = dict.fromkeys(("subject", "predicate", "value"), MemoryField())


@dataclass(frozen=True, kw_only=True)
class Memory:
    """`memory = Memory(schema=…, scope=[…])` in a memory.py beside an agent gives it `remember` and `recall`."""

    schema: type[BaseModel]
    scope: Sequence[Dimension]
    """What records are kept apart by. Without tenant or user, all callers share them."""
    kind: MemoryKind = "semantic"
    identity: Sequence[str] = ()
    """The fields that say what a record is about. By default subject and predicate for semantic, all for procedural."""

    def __post_init__(self) -> None:
        if not (isinstance(self.schema, type) and issubclass(self.schema, BaseModel)):
            raise TypeError("schema must be a pydantic model")
        if self.kind not in get_args(MemoryKind):
            raise ValueError(f"kind must be one of {', '.join(get_args(MemoryKind))}")
        if not self.scope or not set(self.scope) <= set(get_args(Dimension)):
            raise ValueError(f"scope must be a list of one or more of {', '.join(get_args(Dimension))}")
        if missing := [name for name in self.identity_keys if name not in self._keys]:
            raise ValueError(
                f"identity names {missing[0]}, which the schema lacks. Name the fields that a record is known by"
            )

    @property
    def _keys(self) -> list[str]:
        return [field.serialization_alias or name for name, field in self.schema.model_fields.items()]

    @property
    def identity_keys(self) -> tuple[str, ...]:
        defaults = {"semantic": ("subject", "predicate"), "procedural": tuple(self._keys)}
        return tuple(self.identity) or defaults.get(self.kind, ())


def declared(spec: MemorySpec) -> Memory:
    # Under aliases, since a field may have a name that pydantic keeps for itself.
    fields: dict[str, Any] = {f"field_{n}": _field(*entry) for n, entry in enumerate((spec.fields or _FACT).items())}
    schema = create_model("Data", __config__=ConfigDict(extra="forbid"), **fields)
    return Memory(schema=schema, scope=spec.scope, kind=spec.kind, identity=spec.identity)


def _field(name: str, spec: MemoryField) -> tuple[Any, Any]:
    hint: Any = Literal[spec.choices] if spec.choices else _TYPES[spec.type]
    described = Field(None if spec.optional else ..., alias=name, description=spec.description)
    return hint | None if spec.optional else hint, described
