"""The ledger of tokens and sandbox time, by tenant and UTC day. It outlives the threads that used them.

A charge is a new row, so that no run waits for another's lock. `merge` later adds each to its day's row.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from math import ceil
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from threadyard.storage.engines import compiled
from threadyard.storage.tables import awake_sandboxes, usage

_AMOUNTS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "sandbox_seconds")
# Callers who cannot be told apart share one budget.
UNIDENTIFIED = "unidentified"
_BATCH = 2000

_row = usage.c
_CHARGE = usage.insert()
_SPENT = select(func.coalesce(func.sum(_row.input_tokens + _row.output_tokens), 0)).where(
    _row.caller_key == bindparam("key"), _row.day == bindparam("today")
)


class Payer(NamedTuple):
    tenant: str
    key: str
    """What the daily budget is counted by."""


class DaySpent(Exception):
    """The caller has used the day's tokens."""

    def __init__(self, budget: int) -> None:
        super().__init__(
            f"You have used today's budget of {budget} tokens (server.limits.tokensPerCallerPerDay). "
            "Send another message after 00:00 UTC."
        )
        self.seconds_left = ceil(_start_of(today() + timedelta(days=1)).timestamp() - datetime.now(UTC).timestamp())


def today() -> date:
    return datetime.now(UTC).date()


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def spent_today(connection: Connection, payer: Payer) -> int:
    """The caller's input and output tokens."""
    return int(connection.execute(_SPENT, {"key": payer.key, "today": today()}).scalar_one())


def check_budget(connection: Connection, payer: Payer, budget: int | None, uncharged: int = 0) -> None:
    if budget is not None and spent_today(connection, payer) + uncharged >= budget:
        raise DaySpent(budget)


def charge_tokens(connection: Connection, payer: Payer, tokens: Mapping[str, int]) -> None:
    compiled.write(connection, _CHARGE, {"day": today(), "tenant": payer.tenant, "caller_key": payer.key, **tokens})


def charge_sandboxes(connection: Connection, spans: Iterable[tuple[str, float, float]]) -> None:
    """Charge each tenant the time between two timestamps, to each day its part."""
    sums = defaultdict[tuple[date, str], float](float)
    for tenant, since, until in spans:
        for day, seconds in _by_day(since, until):
            sums[day, tenant] += seconds
    if rows := [{"day": day, "tenant": tenant, "sandbox_seconds": each} for (day, tenant), each in sums.items()]:
        connection.execute(usage.insert(), rows)


def _by_day(since: float, until: float) -> Iterator[tuple[date, float]]:
    while since < until:
        day = date(1970, 1, 1) + timedelta(days=since // 86400)
        end = min(until, _start_of(day + timedelta(days=1)).timestamp())
        yield day, end - since
        since = end


def report(connection: Connection, tenant: str | None, since: date, until: date) -> list[Row[Any]]:
    """The sums for each day and tenant, in that order. Both days are included."""
    sums = (func.sum(_row[name]).label(name) for name in _AMOUNTS)
    query = select(_row.day, _row.tenant, *sums).where(_row.day.between(since, until)).group_by(_row.day, _row.tenant)
    rows = connection.execute(query if tenant is None else query.where(_row.tenant == tenant))
    return sorted(rows, key=lambda row: (row.day, row.tenant))


def merge(connection: Connection) -> bool:
    """Add new rows to their day's, and forget who spent the tokens of past days. True if there may be more to do."""
    day = today()
    taken = [
        row
        for due in (~_row.merged, _row.caller_key.is_not(None) & (_row.day < day))
        for row in connection.execute(
            usage.delete()
            .where(_row.position.in_(select(_row.position).where(due).limit(_BATCH).with_for_update(skip_locked=True)))
            .returning(usage)
        )
    ]
    sums = defaultdict[tuple[date, str, str | None], Counter[str]](Counter)
    for row in taken:
        sums[row.day, row.tenant, row.caller_key if row.day >= day else None].update(
            {name: getattr(row, name) for name in _AMOUNTS}
        )
    for whose, amounts in sums.items():
        _add(connection, dict(zip(("day", "tenant", "caller_key"), whose, strict=True)), amounts)
    return len(taken) >= _BATCH


def _add(connection: Connection, whose: Mapping[str, object], amounts: Mapping[str, float]) -> None:
    """A second row for the same day does no harm, so a row that is locked is not waited for."""
    found = select(_row.position).where(_row.merged, *(_row[name] == value for name, value in whose.items()))
    adding = usage.update().values({name: _row[name] + amount for name, amount in amounts.items()})
    if (position := connection.scalar(found.limit(1).with_for_update(skip_locked=True))) is None:
        connection.execute(usage.insert(), {**whose, **amounts, "merged": True})
    else:
        connection.execute(adding.where(_row.position == position))


def disown(connection: Connection, tenant: str) -> None:
    """Take a tenant's name off its usage, which stays in the app's totals."""
    for table in (awake_sandboxes, usage):
        connection.execute(table.update().where(table.c.tenant == tenant).values(tenant=""))
