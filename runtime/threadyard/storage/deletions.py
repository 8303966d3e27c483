"""Transactions that delete a thread, its history or a run's record, each with its entry in the audit trail."""

from typing import Any, Literal

from sqlalchemy import Connection, Row

from threadyard.storage import audit, records, scopes, threads
from threadyard.storage.audit import NOBODY, Actor

Cause = Literal["request", "retention", "ttl"]


def begin(
    connection: Connection, thread_id: str, incarnation: str | None = None, by: Actor = NOBODY, cause: Cause = "request"
) -> threads.Remains | None:
    """Begin deleting a thread. One that was being deleted already, as an unfinished fork is, gets no entry."""
    thread = threads.lock(connection, thread_id)
    if thread and not thread.deleting and incarnation in (None, thread.incarnation):
        record(connection, "thread.deleted", thread, by, cause)
    return threads.begin_deletion(connection, thread_id, incarnation)


def record(connection: Connection, action: str, thread: Row[Any], by: Actor, cause: Cause) -> None:
    """An actor with no tenant, such as the server, takes the thread's, so that its administrators see the entry."""
    if not by.tenant:
        by = by._replace(tenant=scopes.tenant_of(thread.tenant, scopes.callers_on(connection, thread.id)))
    audit.record(connection, action, by, thread.id, thread.run_id, {"by": cause, "owner": thread.subject})


def delete_run(connection: Connection, thread_id: str, run_id: str, by: Actor) -> bool:
    """Delete the record of a run that has ended. False if it has not."""
    if has_ended := records.hide(connection, thread_id, run_id):
        audit.record(connection, "run.deleted", by, thread_id, run_id, once=run_id)
    return has_ended
