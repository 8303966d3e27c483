"""Find what the database holds of one subject: threads, runs, crons, audit entries, and a tenant of their own."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, select, true

from threadyard.storage import ledger, ownership, scopes, threads
from threadyard.storage.audit import Entry
from threadyard.storage.history.copying import batches
from threadyard.storage.langgraph.crons import Cron
from threadyard.storage.scopes import DIRECT_USES, Scope, caller_has, has_contribution, has_run, mentions
from threadyard.storage.tables import assistant_versions, assistants, audit, crons, grants, runs, store_items
from threadyard.storage.tables import threads as thread_rows
from threadyard.storage.threads import Thread
from threadyard.storage.workspaces import WorkspaceRecord

TENANT_TABLES = {"store_items": store_items, "assistants": assistants, "grants": grants}

# No index has a run's caller, so each transaction looks at the runs of only so many threads.
_THREADS_AT_ONCE = 500
_thread = thread_rows.c


@dataclass(frozen=True)
class Subject:
    name: str
    scope: Scope
    own_tenant: str | None = None
    """The tenant that is theirs alone, if there is one. It has their name."""
    may_share_tenant: bool = True
    """They may also keep data in a tenant that is not theirs alone."""


class Found(NamedTuple):
    """A thread that the subject owns or has used."""

    id: str
    is_theirs: bool
    is_deleting: bool
    has_workspace: bool
    tenant: str | None


def _next_threads(connection: Connection, last_id: str | None) -> tuple[ColumnElement[bool], str | None]:
    """The condition for the next few threads, and the id to go on from if there may be more."""
    later = true() if last_id is None else _thread.id > last_id
    end = connection.scalar(select(_thread.id).where(later).order_by(_thread.id).offset(_THREADS_AT_ONCE - 1).limit(1))
    return (later if end is None else later & (_thread.id <= end)), end


def recorded_in_tenant(connection: Connection, tenant: str) -> set[str | None]:
    """Up to two of the subjects who have worked in a tenant, by the audit trail, which outlives their threads."""
    worked = audit.c.action.in_(["run.started", *DIRECT_USES])
    return {*connection.scalars(select(audit.c.subject).where(audit.c.tenant == tenant, worked).distinct().limit(2))}


def runners_after(connection: Connection, tenant: str, last_id: str | None) -> tuple[set[str | None], str | None]:
    """The subjects who have run in a tenant on the next few threads, and the id to go on from."""
    window, end = _next_threads(connection, last_id)
    query = select(runs.c.caller).join(thread_rows).where(window, caller_has("tenant", tenant))
    return {each.get("subject") for each in connection.scalars(query) if each.get("tenant") == tenant}, end


def threads_after(connection: Connection, subject: Subject, last_id: str | None) -> tuple[list[Found], str | None]:
    """Those among the next few threads that are the subject's concern, and the id to go on from."""
    name, (window, end) = subject.name, _next_threads(connection, last_id)
    involved = (_thread.subject == name) | has_run(caller_has("subject", name)) | has_contribution("subject", name)
    ids = connection.scalars(select(_thread.id).where(window, involved).order_by(_thread.id)).all()
    return [each for thread_id in ids if (each := find(connection, subject, thread_id))], end


def find(connection: Connection, subject: Subject, thread_id: str) -> Found | None:
    """A thread with no owner is theirs if nobody else has run on it or contributed to it."""
    row = connection.execute(select(thread_rows).where(_thread.id == thread_id)).first()
    scope, callers = subject.scope, scopes.callers_on(connection, thread_id)
    # One that is being deleted has no runs left to tell its tenant.
    if row is None or not (scope.holds(row.tenant, callers) or (row.deleting and row.tenant == scope.tenant)):
        return None
    names = {each.subject for each in (*callers, *scopes.contributors_to(connection, thread_id))}
    is_theirs = row.subject == subject.name or (row.subject is None and names == {subject.name})
    if not (is_theirs or subject.name in names):
        return None
    return Found(row.id, is_theirs, row.deleting, row.sandbox_name is not None, scopes.tenant_of(row.tenant, callers))


def get(connection: Connection, subject: Subject, thread_id: str) -> Thread | None:
    """The thread, if it is still theirs."""
    found = find(connection, subject, thread_id)
    return threads.get(connection, thread_id) if found and found.is_theirs else None


def has_had_files(connection: Connection, thread_id: str) -> bool:
    """Whether the thread has a workspace that was ever ready, or has lost one."""
    row = connection.execute(select(thread_rows).where(_thread.id == thread_id)).first()
    return row is not None and ((workspace := WorkspaceRecord.of(row)).is_seeded or workspace.loss is not None)


def cancel_runs(connection: Connection, subject: Subject, thread: Found) -> list[str]:
    """Ask for the end of every run on a thread of theirs, or of their runs on another's. Gives those in flight."""
    query = select(runs.c.id, runs.c.caller, runs.c.status).where(
        runs.c.thread_id == thread.id, runs.c.status.in_(["pending", "running"])
    )
    unfinished = connection.execute(query).all()
    doomed = [run for run in unfinished if thread.is_theirs or (run.caller or {}).get("subject") == subject.name]
    for run in doomed:
        ownership.request_cancel(connection, run.id)
    return [run.id for run in doomed if run.status == "running"]


def any_running(connection: Connection, run_ids: list[str]) -> bool:
    query = select(runs.c.id).where(runs.c.id.in_(run_ids), runs.c.status == "running")
    return connection.scalar(query.limit(1)) is not None


def begin_deletion(connection: Connection, subject: Subject, thread_id: str) -> Found | None:
    """Delete a thread's data if it is still theirs. Its row names them until its sandbox has gone, for a second try."""
    row = threads.lock(connection, thread_id)
    if row is None or (found := find(connection, subject, thread_id)) is None or not found.is_theirs:
        return None
    threads.begin_deletion(connection, thread_id)
    threads.update(connection, thread_id, subject=subject.name, tenant=subject.scope.tenant or row.tenant)
    return found


def is_their_run(subject: Subject, run_id: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that a run was theirs. The audit trail still has those of threads that were deleted."""
    recorded = select(audit.c.run_id).where(audit.c.subject == subject.name, audit.c.action == "run.started")
    return run_id.in_(recorded) | exists().where(runs.c.id == run_id, caller_has("subject", subject.name))


def their_runs(connection: Connection, subject: Subject, run_ids: list[str]) -> set[str]:
    """Those of these runs that were theirs."""
    found = set[str]()
    for batch in batches(run_ids):
        recorded = select(audit.c.run_id).where(audit.c.subject == subject.name, audit.c.action == "run.started")
        found.update(connection.scalars(recorded.where(audit.c.run_id.in_(batch))))
        found.update(
            connection.scalars(select(runs.c.id).where(runs.c.id.in_(batch), caller_has("subject", subject.name)))
        )
    return found


def crons_after(connection: Connection, subject: Subject, last_id: str, count: int) -> list[Cron]:
    """The next few of the crons that run as them."""
    query = select(crons).where(mentions(crons.c.definition, "subject", subject.name), crons.c.id > last_id)
    found: list[Cron] = []
    with connection.execute(query.order_by(crons.c.id)) as rows:
        for cron in map(Cron.of, rows):
            caller = cron.definition.grant.caller
            if caller.subject == subject.name and subject.scope.tenant in (None, caller.tenant):
                found.append(cron)
            if len(found) == count:
                break
    return found


def count_in_tenant(connection: Connection, subject: Subject) -> dict[str, int]:
    """How many rows of each of `TENANT_TABLES` are theirs."""
    return {
        name: connection.execute(select(func.count()).where(_is_own(subject, table.c.tenant))).scalar_one()
        for name, table in TENANT_TABLES.items()
    }


def erase_tenant(connection: Connection, subject: Subject) -> dict[str, int]:
    if subject.own_tenant:
        ledger.disown(connection, subject.own_tenant)
    connection.execute(assistant_versions.delete().where(_is_own(subject, assistant_versions.c.tenant)))
    return {
        name: connection.execute(table.delete().where(_is_own(subject, table.c.tenant))).rowcount
        for name, table in TENANT_TABLES.items()
    }


def entries_after(connection: Connection, subject: Subject, position: int, count: int) -> list[Entry]:
    """The next few audit entries of what they did, and of what others did with what they own."""
    entry = audit.c
    # Not the other actions, whose details may quote a tool's arguments.
    names_owner = entry.action.startswith("admin.") | entry.action.startswith("thread.")
    owned = names_owner & (
        mentions(entry.details, "owner", subject.name) | mentions(entry.details, "former_owner", subject.name)
    )
    query = select(audit).where((entry.subject == subject.name) | owned, subject.scope.rows(entry.tenant))
    query = query.where(entry.position > position).order_by(entry.position).limit(count)
    return [*map(Entry.of, connection.execute(query))]


def _is_own(subject: Subject, tenant: ColumnElement[str]) -> ColumnElement[bool]:
    """With no tenant of their own this asks for a null, which no row has."""
    return tenant == subject.own_tenant
