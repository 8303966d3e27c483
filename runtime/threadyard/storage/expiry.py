"""Transactions that delete or prune the threads that have gone unused."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, exists, select

from threadyard.storage import deletions, threads
from threadyard.storage.audit import NOBODY, Actor
from threadyard.storage.history import pruning
from threadyard.storage.tables import Now, crons, runs, webhooks
from threadyard.storage.tables import threads as thread_table
from threadyard.storage.threads import Ttl

_thread = thread_table.c
_AT_ONCE = 100
_AWAITED = (
    exists().where(runs.c.thread_id == _thread.id, runs.c.status == "pending", runs.c.not_before.is_not(None))
    | exists().where(webhooks.c.thread_id == _thread.id)
    | exists().where(crons.c.thread_id == _thread.id, crons.c.due_at.is_not(None))
)


def expire(connection: Connection, retention: timedelta) -> None:
    """Begin deleting the threads that are older than the app's retention."""
    for thread_id in _unused(connection, _thread.updated_at < Now() - retention.total_seconds()):
        deletions.begin(connection, thread_id, cause="retention")


def apply_ttls(connection: Connection, default: Ttl | None) -> bool:
    """Delete or prune the threads whose TTL has passed. True if there may be more."""
    passed = _thread.ttl.is_not(None) & (_thread.updated_at + _thread.ttl < Now())
    keeps = _thread.ttl_strategy == "keep_latest"
    to_delete, to_prune = [passed & ~keeps], [passed & keeps]
    if default:
        old = _thread.ttl.is_(None) & (_thread.updated_at < Now() - default.seconds)
        (to_prune if default.strategy == "keep_latest" else to_delete).append(old)
    grown = _thread.pruned_at.is_(None) | (_thread.pruned_at < _thread.updated_at)
    deleted = {each for condition in to_delete for each in _unused(connection, condition)}
    pruned = {each for condition in to_prune for each in _unused(connection, condition & grown)}
    for thread_id in deleted:
        deletions.begin(connection, thread_id, cause="ttl")
    for thread_id in pruned:
        _prune(connection, thread_id, NOBODY, "ttl")
    return max(len(deleted), len(pruned)) >= _AT_ONCE


def keep_latest(connection: Connection, thread_id: str, incarnation: str, by: Actor) -> bool:
    """Drop all of a thread's history but its latest state. False if it has a run."""
    thread = threads.lock(connection, thread_id, incarnation)
    if is_free := thread is not None and thread.run_id is None:
        _prune(connection, thread_id, by, "request")
    return is_free


def _prune(connection: Connection, thread_id: str, by: Actor, cause: deletions.Cause) -> None:
    pruning.keep_latest(connection, thread_id)
    marking = thread_table.update().where(_thread.id == thread_id).values(pruned_at=Now())
    deletions.record(connection, "thread.pruned", connection.execute(marking.returning(thread_table)).one(), by, cause)


def _unused(connection: Connection, condition: ColumnElement[bool]) -> list[str]:
    """Under their locks, so that none is one that a run has reached."""
    query = select(_thread.id).where(condition, _thread.run_id.is_(None), ~_thread.deleting, ~_AWAITED)
    return list(connection.scalars(query.limit(_AT_ONCE).with_for_update(skip_locked=True, of=thread_table)))
