"""The tokens that a run has used, which are also added to its thread's and to the ledger."""

from dataclasses import dataclass, fields
from operator import sub
from typing import Any, Self

from sqlalchemy import BigInteger, Connection, Date, Row, Text, bindparam, select

from threadyard.storage import fence, ledger
from threadyard.storage.any_name import AnyName
from threadyard.storage.engines import compiled
from threadyard.storage.fence import Lease
from threadyard.storage.ledger import Payer
from threadyard.storage.tables import runs
from threadyard.storage.tables import usage as ledger_rows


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

    @property
    def tokens(self) -> int:
        """What a budget counts."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(vars(self).values(), vars(other).values(), strict=True)))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, vars(self).values(), vars(other).values()))


NOTHING = Usage()


_run = runs.c
_IS_BEHIND = (_run.id == bindparam("run_id")) & (_run.input_tokens + _run.output_tokens < bindparam("total"))
_CHARGE = ledger_rows.insert().from_select(
    ["day", "tenant", "caller_key", *vars(NOTHING)],
    select(
        bindparam("today", type_=Date),
        bindparam("payer_tenant", type_=AnyName),
        bindparam("payer_key", type_=Text),
        *(bindparam(f"new_{name}", type_=BigInteger) - _run[name] for name in vars(NOTHING)),
    )
    .where(_IS_BEHIND)
    .with_for_update(),
)
_SAVE = runs.update().where(_IS_BEHIND)


def save(connection: Connection, lease: Lease, payer: Payer, usage: Usage) -> None:
    """Store a run's usage so far, for whoever may take the run over. Fenced, and safe to commit twice."""
    fence.check(connection, lease)
    charge(connection, lease, payer, usage)
    connection.execute(_SAVE, {"run_id": lease.run_id, "total": usage.tokens, **vars(usage)})


def charge(connection: Connection, lease: Lease, payer: Payer, usage: Usage) -> None:
    """Add to the ledger what the run's row does not have yet. The same transaction must then update that row."""
    if usage.tokens:
        counts = {f"new_{name}": count for name, count in vars(usage).items()}
        whose = {"today": ledger.today(), "payer_tenant": payer.tenant, "payer_key": payer.key}
        compiled.write(connection, _CHARGE, {"run_id": lease.run_id, "total": usage.tokens, **whose, **counts})


def charge_unsaved(connection: Connection, lease: Lease, payer: Payer, saved: Usage, used: Usage) -> None:
    """Add to the ledger what a run used after its last save, unless a commit whose answer was lost has. Not fenced."""
    row = connection.execute(select(*(_run[name] for name in vars(NOTHING))).where(_run.id == lease.run_id)).first()
    if row is None or Usage.of(row) != used:
        ledger.charge_tokens(connection, payer, vars(used - saved))
