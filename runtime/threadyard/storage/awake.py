"""Transactions on which sandboxes are awake, who is using them, and for how long they have been charged.

A replica records a hold before it uses a sandbox, and claims a sandbox before it puts it to sleep. Both lock the
sandbox's row, so a claim never succeeds beside a hold.
"""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from threadyard.storage import ledger, replicas
from threadyard.storage.engines.dialects import insert_new, take_turns
from threadyard.storage.tables import Now, awake_sandboxes, runs, sandbox_holds, threads
from threadyard.storage.threads import FORKING

RENEW_SECONDS = 10
# A held sandbox counts as awake for this much longer, so that no gap opens between two renewals.
_MARGIN_SECONDS = 1.5 * RENEW_SECONDS
CLAIM_SECONDS = 15
_CANDIDATES = 50
# Begins the period of a sandbox that was woken on a guess, until it is used. Its thread's run does not keep it awake.
_GUESS = "guess:"


class BeingStopped(Exception):
    """The sandbox is being put to sleep, which takes a moment."""


class AtLimit(Exception):
    """The caller has as many sandboxes awake as they may."""


@dataclass(frozen=True)
class Holder:
    replica: str
    idle_seconds: float
    """How long a sandbox stays awake after a use."""
    limit: int
    """Of sandboxes awake for one caller."""


class Held(NamedTuple):
    period: str
    """Changes whenever the sandbox may have been stopped."""
    sandbox_name: str | None
    has_caller: bool
    is_charged: bool
    is_guess: bool


class Candidate(NamedTuple):
    thread_id: str
    period: str
    sandbox_name: str | None


_row, _hold = awake_sandboxes.c, sandbox_holds.c
_THIS = _row.thread_id == bindparam("thread")
_HOLDS = select(_hold.replica).where(_hold.thread_id == _row.thread_id)
_IS_HELD = _HOLDS.where(_hold.replica.in_(replicas.alive())).exists()
_HAS_RUN = select(threads.c.id).where(threads.c.id == _row.thread_id, threads.c.run_id.is_not(None)).exists()
_IS_AWAKE = (_row.awake_until > Now()) | _IS_HELD
_IS_UNCLAIMED = _row.stopping_until.is_(None) | (_row.stopping_until <= Now())
_IS_GUESS = _row.period.startswith(_GUESS)
_IS_IDLE = ~_IS_HELD & (~_HAS_RUN | _IS_GUESS)

_THREAD = (
    select(threads.c.tenant, threads.c.sandbox_name)
    .where(threads.c.id == bindparam("thread"), ~threads.c.deleting | (threads.c.status == FORKING))
    .with_for_update(read=True, key_share=True)
)
_ROWS = select(awake_sandboxes, Now().label("now"))
_LOCK = _ROWS.where(_THIS).with_for_update()
_UPDATE = awake_sandboxes.update().where(_THIS)
_DELETE = awake_sandboxes.delete().where(_THIS)
_OF_CALLER = select(func.count()).where(_row.caller_key == bindparam("key"), ~_THIS, _IS_AWAKE)
_LAST_CALLER = (
    select(runs.c.caller)
    .where(runs.c.thread_id == bindparam("thread"), runs.c.started_at.is_not(None))
    .order_by(runs.c.position.desc())
    .limit(1)
)


def hold(
    connection: Connection,
    holder: Holder,
    thread_id: str,
    caller_key: str | None,
    tenant: str,
    *,
    is_guess: bool = False,
) -> Held | None:
    """Record that a replica is about to use a sandbox. None if the thread has gone. Safe to commit twice."""
    this = {"thread": thread_id}
    if (thread := connection.execute(_THREAD, this).first()) is None:
        return None
    row = _awake_row(connection, thread_id, is_guess=is_guess)
    if caller_key and row.caller_key is None:
        take_turns(connection, f"sandboxes:{caller_key}")
        if connection.execute(_OF_CALLER, {"key": caller_key, **this}).scalar_one() >= holder.limit:
            raise AtLimit
    # A new period also ends a claim that has lapsed.
    period = row.period.removeprefix(_GUESS) if row.stopping_until is None else uuid.uuid4().hex
    is_guess = is_guess and row.period.startswith(_GUESS)
    changes = {
        "period": _GUESS + period if is_guess else period,
        "stopping_until": None,
        "caller_key": row.caller_key or caller_key,
        "tenant": row.tenant or thread.tenant or tenant or _last_tenant(connection, row),
        "awake_until": row.now + holder.idle_seconds + _MARGIN_SECONDS,
    }
    connection.execute(_UPDATE, {**this, **changes})
    connection.execute(insert_new(connection, sandbox_holds), {"thread_id": thread_id, "replica": holder.replica})
    return Held(period, thread.sandbox_name, bool(changes["caller_key"]), row.counted_until is not None, is_guess)


def _awake_row(connection: Connection, thread_id: str, *, is_guess: bool) -> Row[Any]:
    """The sandbox's row, locked. It is a new one if the sandbox was asleep."""
    this = {"thread": thread_id}
    if row := connection.execute(_LOCK, this).first():
        if row.stopping_until and row.stopping_until > row.now:
            raise BeingStopped
        if row.awake_until > row.now or connection.scalar(select(_row.period).where(_THIS, _IS_HELD), this):
            return row
        _end(connection, row)
    period = (_GUESS if is_guess else "") + uuid.uuid4().hex
    fresh = {"thread_id": thread_id, "period": period, "tenant": "", "awake_until": 0}
    connection.execute(insert_new(connection, awake_sandboxes), fresh)
    if (row := connection.execute(_LOCK, this).first()) is None:
        raise BeingStopped
    return row


def _last_tenant(connection: Connection, row: Row[Any]) -> str:
    if row.counted_until is not None:
        return ""
    return str((connection.scalar(_LAST_CALLER, {"thread": row.thread_id}) or {}).get("tenant", ""))


def start_charging(connection: Connection, thread_id: str) -> None:
    """The sandbox has answered. The wait for it is free."""
    connection.execute(_UPDATE.where(_row.counted_until.is_(None)).values(counted_until=Now()), {"thread": thread_id})


def renew(connection: Connection, holder: Holder, thread_ids: Collection[str]) -> set[str]:
    """Count sandboxes that are still in use as awake for longer. Returns those that have lost the replica's hold."""
    until = Now() + holder.idle_seconds + _MARGIN_SECONDS
    free = select(_row.thread_id).where(_row.thread_id.in_(thread_ids)).with_for_update(skip_locked=True)
    connection.execute(awake_sandboxes.update().where(_row.thread_id.in_(free)).values(awake_until=until))
    return {*thread_ids} - {*connection.scalars(select(_hold.thread_id).where(_hold.replica == holder.replica))}


def let_go(connection: Connection, holder: Holder, idle_for: Mapping[str, float]) -> None:
    """End a replica's holds. It gives the seconds since its last use of each sandbox."""
    mine = (_hold.replica == holder.replica, _hold.thread_id == bindparam("thread"))
    # In order, so that two replicas cannot deadlock.
    for thread_id, seconds in sorted(idle_for.items()):
        this = {"thread": thread_id}
        row = connection.execute(_LOCK, this).first()
        if row and connection.execute(sandbox_holds.delete().where(*mine), this).rowcount:
            connection.execute(
                _UPDATE.where(~_IS_HELD), {**this, "awake_until": row.now - seconds + holder.idle_seconds}
            )


def longest_idle(connection: Connection, caller_key: str | None) -> list[Candidate]:
    """The sandboxes that may be put to sleep, the first choice first: the caller's, or with None anyone's."""
    query = (
        select(_row.thread_id, _row.period, threads.c.sandbox_name)
        .join_from(awake_sandboxes, threads)
        .where(_IS_UNCLAIMED, ~_IS_HELD, threads.c.run_id.is_(None) | _IS_GUESS)
        .order_by(_row.awake_until)
        .limit(_CANDIDATES)
    )
    # One whose time is up no longer counts against its caller, but its Pod may not have gone yet.
    query = query if caller_key is None else query.where(_row.caller_key == caller_key, _row.awake_until > Now())
    return [Candidate(*row) for row in connection.execute(query)]


def may_soon_be_free(connection: Connection, caller_key: str, replica_id: str) -> bool:
    """Whether a sandbox of the caller's is being stopped, or is held only by a guess or by another replica.

    Another replica's hold may be stale.
    """
    held_here = _HOLDS.where(_hold.replica == replica_id).exists()
    may_go = (~_HAS_RUN & ~held_here) | _IS_GUESS | ~_IS_UNCLAIMED
    query = select(_row.thread_id).where(_row.caller_key == caller_key, _IS_AWAKE, may_go)
    return connection.scalar(query.limit(1)) is not None


def claim(connection: Connection, candidate: Candidate, token: str) -> bool:
    """Keep everyone from a sandbox for a moment, if it is still idle. The token's own claim may be made again."""
    this = {"thread": candidate.thread_id}
    # Locked first, since a statement that waits for the lock would not see the hold that it waited for.
    connection.execute(_LOCK, this)
    claiming = _UPDATE.where(_row.period.in_([candidate.period, token]), _IS_IDLE)
    return bool(connection.execute(claiming.values(period=token, stopping_until=Now() + CLAIM_SECONDS), this).rowcount)


def end_claim(connection: Connection, thread_id: str, token: str, *, is_asleep: bool) -> None:
    if (row := connection.execute(_LOCK, {"thread": thread_id}).first()) is None or row.period != token:
        return
    if is_asleep:
        _end(connection, row)
    else:
        connection.execute(_UPDATE, {"thread": thread_id, "stopping_until": None})


def forget(connection: Connection, thread_id: str) -> None:
    """Charge the last seconds of a deleted thread's sandbox. A later thread of the same id is left alone."""
    row = connection.execute(_LOCK, {"thread": thread_id}).first()
    if row and connection.scalar(select(threads.c.deleting).where(threads.c.id == thread_id)):
        _end(connection, row)


def charge(connection: Connection, overrun: float = 0) -> None:
    """Bring the ledger up to date, and drop the rows of the sandboxes that have gone to sleep by themselves.

    `overrun` is the seconds for which one may stay awake past its time.
    """
    rows = connection.execute(_ROWS.with_for_update(skip_locked=True)).all()
    _charge(connection, rows)
    if charged := [{"thread": row.thread_id, "counted_until": until} for row in rows if (until := _due(row))]:
        connection.execute(_UPDATE, charged)
    if lapsed := [{"thread": row.thread_id} for row in rows if row.awake_until + overrun <= row.now]:
        connection.execute(_DELETE.where(~_IS_HELD), lapsed)


def _end(connection: Connection, row: Row[Any]) -> None:
    _charge(connection, [row])
    connection.execute(_DELETE, {"thread": row.thread_id})


def _charge(connection: Connection, rows: Sequence[Row[Any]]) -> None:
    ledger.charge_sandboxes(connection, ((row.tenant, row.counted_until, end) for row in rows if (end := _due(row))))


def _due(row: Row[Any]) -> float | None:
    """The time up to which the sandbox is yet to be charged."""
    until: float = min(row.now, row.awake_until)
    return until if row.counted_until is not None and until > row.counted_until else None
