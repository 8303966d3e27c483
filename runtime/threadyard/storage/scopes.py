"""Tell which threads are a tenant's, for an administrator who is held to that tenant.

A thread records the tenant claim of its creator's token, and each run records its caller's tenant, which the app's
middleware may have named. A thread is in a scope only if all that it records agrees. Where a thread has no runs, the
audit trail tells who has filled its workspace.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, exists, func, select, true

from threadyard.storage.audit import Actor
from threadyard.storage.tables import audit, runs, threads

Callers = Collection[Actor]
"""Who has run on a thread."""

DIRECT_USES = ("file.uploading", "command.started")
"""The actions that put something of a caller's into a thread, where the entry has no run."""

# A deleted thread's id can be used again. A fork's is new, and its entry is just older than it.
_IS_CONTRIBUTION = (audit.c.action == "fork.created") | (
    audit.c.action.in_(DIRECT_USES) & audit.c.run_id.is_(None) & (audit.c.created_at >= threads.c.created_at)
)


@dataclass(frozen=True)
class Scope:
    tenant: str | None = None
    """None for every tenant."""
    claim: str | None = None
    """The administrator's own tenant claim, which the middleware may know by the name in `tenant`."""

    def holds(self, recorded: str | None, callers: Callers) -> bool:
        """Whether a thread with this recorded tenant and these callers is in the scope."""
        if self.tenant is None:
            return True
        if recorded == self.tenant and self.claim in (None, self.tenant):
            # Before the app had tenants, a run's tenant was empty or its subject.
            return all(each.tenant in (None, self.tenant, each.subject) for each in callers)
        agrees = self.claim is None or recorded in (None, "", self.tenant, self.claim)
        return agrees and {each.tenant for each in callers} == {self.tenant}

    def candidates(self) -> ColumnElement[bool]:
        """A condition on threads that leaves out most of those that `holds` would refuse."""
        if self.tenant is None:
            return true()
        has_used = has_run(caller_has("tenant", self.tenant)) | has_contribution("tenant", self.tenant)
        return (threads.c.tenant == self.tenant) | has_used

    def rows(self, tenant: ColumnElement[Any]) -> ColumnElement[bool]:
        """The condition for a table that has a caller's tenant in a column."""
        return true() if self.tenant is None else tenant == self.tenant


def callers_on(connection: Connection, thread_id: str) -> Callers:
    """Who has run on a thread, or if nobody has, its contributors."""
    # Read here, since Postgres cannot look into JSON that holds a NUL.
    stored = connection.scalars(select(cast(runs.c.caller, Text)).where(runs.c.thread_id == thread_id).distinct())
    callers = (json.loads(each or "{}") for each in stored)
    ran = {Actor(each.get("subject"), each.get("tenant") or None) for each in callers}
    return ran or contributors_to(connection, thread_id)


def contributors_to(connection: Connection, thread_id: str) -> Callers:
    """Who has, with no run, uploaded to a thread, sent it a command, or made it by forking."""
    pairs = audit.join(threads, threads.c.id == thread_id)
    query = select(audit.c.subject, audit.c.tenant).select_from(pairs).where(audit.c.thread_id == thread_id)
    return {Actor(*row) for row in connection.execute(query.where(_IS_CONTRIBUTION).distinct())}


def tenant_of(recorded: str | None, callers: Callers) -> str | None:
    """The one tenant whose administrators reach the thread, if there is one."""
    names = [recorded] if recorded and Scope(recorded).holds(recorded, callers) else [each.tenant for each in callers]
    return names[0] if len(set(names)) == 1 else None


def has_run(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(runs.c.thread_id == threads.c.id, condition)


def has_contribution(field: str, value: str) -> ColumnElement[bool]:
    """The condition that a thread has a contributor with this subject or tenant."""
    # Of what AnyName escapes, a thread's id can hold only the backslash.
    stored_id = func.replace(threads.c.id, "\\", "\\u005c")
    # Given the bare column, SQLite would go through all of that caller's entries for each thread.
    is_theirs = func.coalesce(audit.c[field], "") == value
    return exists().where(audit.c.thread_id == stored_id, _IS_CONTRIBUTION, is_theirs)


def caller_has(field: str, value: str) -> ColumnElement[bool]:
    """The condition that a run's caller has this value. Until the run ends, its context can meet it too."""
    return mentions(runs.c.caller, field, value)


def mentions(document: ColumnElement[Any], field: str, value: str) -> ColumnElement[bool]:
    """The condition that a JSON column has this field and value, at any depth."""
    return includes(cast(document, Text), json.dumps({field: value})[1:-1])


def includes(text: ColumnElement[str], part: str) -> ColumnElement[bool]:
    """Not LIKE, which ignores case on SQLite."""
    return func.replace(text, part, "") != text
