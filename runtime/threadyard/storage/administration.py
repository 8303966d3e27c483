"""Transactions in which an administrator lists, reads, stops and hands over threads. Each writes its audit entry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from threadyard.specs.base import JsonObject
from threadyard.storage import audit, edits, ownership, records, scopes, thread_search, threads
from threadyard.storage.admission import RunInFlight
from threadyard.storage.langgraph import crons
from threadyard.storage.scopes import Scope
from threadyard.storage.thread_search import Criteria
from threadyard.storage.threads import Position, Thread, ThreadReplaced, ThreadStatus


class OwnerNeedsTenant(Exception):
    """Subjects repeat among the app's tenants, and nothing says which tenant the new owner is in."""


@dataclass(frozen=True)
class Administrator:
    subject: str | None
    scope: Scope

    def record(
        self,
        connection: Connection,
        action: str,
        details: Mapping[str, object] | None = None,
        *,
        tenant: str | None = None,
        thread_id: str | None = None,
        run_id: str | None = None,
        once: str | None = None,
    ) -> None:
        """`tenant` is whose data it is, where the scope does not say."""
        actor = audit.Actor(self.subject, self.scope.tenant or tenant)
        audit.record(connection, action, actor, thread_id, run_id, details, once=once)


class Reached(NamedTuple):
    thread: Thread
    tenant: str | None


@dataclass(frozen=True)
class Handover:
    subject: str
    tenant: str | None
    """None leaves the thread's as it is."""
    stamp: JsonObject | None
    metadata: JsonObject
    needs_tenant: bool
    """The app has a tenant claim."""
    subject_is_tenant: bool
    """A caller's tenant is their subject, unless the middleware names one."""


def reach(connection: Connection, scope: Scope, thread_id: str) -> Reached:
    """The thread, locked. One outside the scope is as missing as one that does not exist."""
    row, callers = threads.lock(connection, thread_id), scopes.callers_on(connection, thread_id)
    if row is None or row.deleting or not scope.holds(row.tenant, callers):
        raise ThreadReplaced
    return Reached(Thread.of(row), scopes.tenant_of(row.tenant, callers))


def list_threads(
    connection: Connection,
    admin: Administrator,
    criteria: Criteria,
    limit: int,
    status: ThreadStatus | None,
    before: Position | None,
) -> tuple[list[Reached], bool]:
    """A page, and whether more follow. It is filled here, since a short one would tell of other tenants' threads."""
    found: list[Reached] = []
    while len(found) <= limit:
        batch = thread_search.newest(
            connection, criteria, limit + 1, status=status, before=before, where=[admin.scope.candidates()]
        )
        for thread in batch:
            if admin.scope.holds(thread.tenant, callers := scopes.callers_on(connection, thread.id)):
                found.append(Reached(thread, scopes.tenant_of(thread.tenant, callers)))
        if len(batch) <= limit:
            break
        before = batch[-1].position
    admin.record(connection, "admin.threads.listed", {"owner": criteria.subject, "count": len(found[:limit])})
    return found[:limit], len(found) > limit


def read(connection: Connection, admin: Administrator, thread_id: str, details: Mapping[str, object]) -> Reached:
    reached = reach(connection, admin.scope, thread_id)
    about = {"owner": reached.thread.subject, **details}
    admin.record(connection, "admin.thread.read", about, tenant=reached.tenant, thread_id=thread_id)
    return reached


def cancel(connection: Connection, admin: Administrator, thread_id: str, run_id: str | None) -> Reached:
    """Store the wish to cancel a run: by default, the one in flight. Whoever has the run then ends it."""
    reached = reach(connection, admin.scope, thread_id)
    if (run_id := run_id or reached.thread.run_id) and (run := records.get(connection, thread_id, run_id)):
        ownership.request_cancel(connection, run_id)
        about = {"owner": reached.thread.subject, "status_before": run.status}
        admin.record(
            connection, "admin.run.cancelled", about, tenant=reached.tenant, thread_id=thread_id, run_id=run_id
        )
    return reached


def hand_over(connection: Connection, admin: Administrator, thread_id: str, to: Handover) -> Reached:
    """Give a thread a new owner. The former owner's crons on it are deleted, since they would go on reading it."""
    thread, former_tenant = reach(connection, admin.scope, thread_id)
    # A run that parked afterwards would wait for the former owner's answer.
    if thread.run_id or thread.queued:
        raise RunInFlight
    tenant = to.tenant or thread.tenant or admin.scope.claim or None
    if to.needs_tenant and not tenant:
        raise OwnerNeedsTenant
    columns: dict[str, object] = {"subject": to.subject, "tenant": tenant}
    if to.stamp is not None:
        columns["stamp"] = to.stamp
    if thread.pause:
        answerer = _answering_tenant(thread, thread.pause.tenant, to, tenant)
        columns["pause"] = thread.pause.model_copy(update={"tenant": answerer}).model_dump()
    threads.update(connection, thread_id, **columns)
    edits.apply(connection, thread, edits.Edit(to.metadata))
    is_former = thread.subject is not None and (thread.subject, thread.tenant or tenant) != (to.subject, tenant)
    removed = crons.delete_on_thread(connection, thread_id, thread.subject) if thread.subject and is_former else 0
    reached = reach(connection, Scope(), thread_id)
    about: dict[str, object] = {"owner": to.subject, "former_owner": thread.subject, "crons_deleted": removed}
    about |= {"owner_tenant": tenant, "stamp_changed": to.stamp is not None, "metadata_keys": [*to.metadata]}
    # An entry about two tenants is for neither's administrators.
    moved = former_tenant not in (None, thread.subject) and tenant not in (None, thread.tenant, former_tenant)
    admin.record(
        connection, "admin.thread.handed_over", about, tenant=None if moved else reached.tenant, thread_id=thread_id
    )
    return reached


def _answering_tenant(thread: Thread, parked_by: str, to: Handover, tenant: str | None) -> str:
    """The tenant that may answer a parked turn once it is the new owner's. A name that the middleware gave stays."""
    if parked_by not in ("", thread.subject, thread.tenant):
        return parked_by
    return tenant or (to.subject if to.subject_is_tenant else parked_by)
