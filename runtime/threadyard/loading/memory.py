"""An agent's long-term memory, as its author declares it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, create_model

from threadyard.specs.base import JsonObject
from threadyard.specs.memory import Dimension, MemoryField, MemoryKind, MemorySpec

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_FACT = dict.fromkeys(("subject", "predicate", "value"), MemoryField())


@dataclass(frozen=True, kw_only=True)
class ScopeRequest:
    """What a memory's `resolve_scope` is told of a run. None of it is the client's own claim."""

    route: str
    """The route's path."""
    tenant: str
    """The caller's tenant."""
    user: str | None
    """The caller's id, if it is known."""
    context: JsonObject = field(repr=False)
    """What the app's middleware gave to `allow`."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """`memory = Memory(schema=…, scope=[…])` in a memory.py beside an agent gives it `remember` and `recall`."""

    schema: type[BaseModel]
    """A pydantic model of the data that each record holds."""
    scope: Sequence[Dimension]
    """What records are kept apart by. Without tenant or user, all callers share them."""
    kind: MemoryKind = "semantic"
    """A semantic or procedural record replaces one of the same identity. Episodic and reflection records add up."""
    identity: Sequence[str] = ()
    """The fields that say what a record is about. By default subject and predicate for semantic, all for procedural."""
    resolve_scope: Callable[[ScopeRequest], Mapping[str, str]] | None = None
    """Gives each run the values of `workspace` and `agent`, whichever are in the scope."""

    def __post_init__(self) -> None:
        if not (isinstance(self.schema, type) and issubclass(self.schema, BaseModel)):
            raise TypeError("schema must be a pydantic model")
        if self.kind not in get_args(MemoryKind):
            raise ValueError(f"kind must be one of {', '.join(get_args(MemoryKind))}")
        if not self.scope or not set(self.scope) <= set(get_args(Dimension)):
            raise ValueError(f"scope must be a list of one or more of {', '.join(get_args(Dimension))}")
        if self.resolve_scope is not None:
            if not callable(self.resolve_scope) or inspect.iscoroutinefunction(self.resolve_scope):
                raise TypeError("resolve_scope must be a plain function. Look things up in src/middleware.py")
            if not self.resolved_dimensions:
                raise ValueError(
                    "resolve_scope gives the values of workspace and agent, so scope must have one of them"
                )
        if missing := [name for name in self.identity_keys if name not in self._keys]:
            raise ValueError(
                f"identity names {missing[0]}, which the schema lacks. Name the fields that a record is known by"
            )

    @property
    def resolved_dimensions(self) -> set[str]:
        """Never the tenant or the user: administration and erasure rely on those being the caller's."""
        return {"workspace", "agent"} & set(self.scope)

    @property
    def _keys(self) -> list[str]:
        return [each.serialization_alias or name for name, each in self.schema.model_fields.items()]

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
