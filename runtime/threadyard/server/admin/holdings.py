"""Count what one subject has, and say what cannot be attributed to them."""

from collections.abc import AsyncIterator, Sequence
from typing import Literal

from threadyard.memory import of_subject
from threadyard.runs.services import Services
from threadyard.server.admin import in_own_stores
from threadyard.server.http.encoding import ResponseModel
from threadyard.storage import subjects
from threadyard.storage.database import Database
from threadyard.storage.langgraph.crons import Cron
from threadyard.storage.subjects import Found, Subject

_CRONS_AT_ONCE = 20


class Holdings(ResponseModel):
    threads: int = 0
    workspaces: int = 0
    memories: int = 0
    crons: int = 0
    store_items: int = 0
    assistants: int = 0
    grants: int = 0


class Omission(ResponseModel):
    """Something that an export or an erasure does not cover."""

    kind: Literal[
        "audit_trail",
        "app_files",
        "shared_memory",
        "tenant_data",
        "shared_threads",
        "other_tenants",
        "history",
    ]
    reason: str
    threads: list[str] = []  # noqa: RUF012 - pydantic copies it


AUDIT_TRAIL = Omission(
    kind="audit_trail", reason="Entries stay for the trail's own retention, and no API removes them."
)
APP_FILES = Omission(kind="app_files", reason="Files that the app's src/filesystem.py keeps outside a sandbox stay.")
OTHER_TENANTS = Omission(
    kind="other_tenants",
    reason="A subject of this name has data under another tenant's name, or under none. It may be someone else.",
)
_SHARED_MEMORY = Omission(
    kind="shared_memory",
    reason="In a namespace that others share, remembered facts, summaries and insights name no author.",
)
_TENANT_DATA = Omission(
    kind="tenant_data",
    reason="A tenant that others may share has store items, assistants and grants, which name no author.",
)


async def threads_of(database: Database, subject: Subject) -> AsyncIterator[Found]:
    """Each thread that the subject owns or has used."""
    last_id = None
    while True:
        page, last_id = await database.transact(subjects.threads_after, subject, last_id)
        for found in page:
            yield found
        if last_id is None:
            return


async def workers_in(database: Database, tenant: str) -> set[str | None]:
    """The subjects who are known to have worked in a tenant. It stops looking once it has two."""
    found, last_id = await database.transact(subjects.recorded_in_tenant, tenant), None
    while len(found) < 2:
        runners, last_id = await database.transact(subjects.runners_after, tenant, last_id)
        found |= runners
        if last_id is None:
            break
    return found


async def crons_of(database: Database, subject: Subject) -> AsyncIterator[Cron]:
    last_id = ""
    while page := await database.transact(subjects.crons_after, subject, last_id, _CRONS_AT_ONCE):
        for cron in page:
            yield cron
        last_id = page[-1].id


async def count(services: Services, subject: Subject) -> tuple[Holdings, list[Omission]]:
    database = services.database
    holdings, shared = Holdings(**await database.transact(subjects.count_in_tenant, subject)), []
    holdings.memories = await database.transact(of_subject.count, subject)
    holdings.memories += sum([1 async for _ in in_own_stores.records_of(services, subject)])
    holdings.grants += len(await in_own_stores.grants_of(services, subject))
    holdings.crons = sum([1 async for _ in crons_of(database, subject)])
    async for thread in threads_of(database, subject):
        if thread.is_theirs:
            holdings.threads += not thread.is_deleting
            holdings.workspaces += thread.has_workspace
        else:
            shared.append(thread.id)
    return holdings, unattributed(subject, shared)


def unattributed(subject: Subject, shared_threads: Sequence[str]) -> list[Omission]:
    reason = "They have used these threads, which are not theirs alone. What they said is in the conversations."
    shared = [Omission(kind="shared_threads", reason=reason, threads=[*shared_threads])] if shared_threads else []
    return [_SHARED_MEMORY, *([_TENANT_DATA] if subject.may_share_tenant else []), *shared]
