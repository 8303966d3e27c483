"""The tokens that a run has used, and their sum on its thread."""

from dataclasses import astuple, dataclass, fields
from typing import Any, Self

from sqlalchemy import Connection, Row

from threadyard.storage import fence
from threadyard.storage.fence import Lease
from threadyard.storage.tables import runs


@dataclass(frozen=True)
class Usage:
    """As the providers count it. The fields are also the columns, and the names that clients see."""

    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that the provider read from its prompt cache."""
    output_tokens: int = 0
    reasoning_tokens: int = 0
    """The part of the output that was reasoning."""

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        return cls(*(getattr(row, each.name) for each in fields(cls)))

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(astuple(self), astuple(other), strict=True)))


NOTHING = Usage()


def save(connection: Connection, lease: Lease, usage: Usage) -> None:
    """Store a run's usage so far, for whoever may take the run over. Fenced."""
    fence.check(connection, lease)
    connection.execute(runs.update().where(runs.c.id == lease.run_id).values(**vars(usage)))
