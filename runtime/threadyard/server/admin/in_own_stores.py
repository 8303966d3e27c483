"""Find and erase what a subject has in the stores that the app brings."""

from collections.abc import AsyncIterator

from threadyard.memory import Record, of_subject
from threadyard.permissions.grants import OwnGrants
from threadyard.runs.services import Services
from threadyard.storage.grants import Grant
from threadyard.storage.subjects import Subject


def records_of(services: Services, subject: Subject) -> AsyncIterator[Record]:
    return of_subject.in_own_store(services.memory, subject)


async def grants_of(services: Services, subject: Subject) -> list[Grant]:
    grants = services.grants
    return await grants.of(subject.own_tenant) if subject.own_tenant and isinstance(grants, OwnGrants) else []


async def erase(services: Services, subject: Subject) -> dict[str, int]:
    theirs = await grants_of(services, subject)
    if isinstance(grants := services.grants, OwnGrants):
        for grant in theirs:
            await grants.remove(grant)
    return {"memories": await of_subject.erase_in_own_store(services.memory, subject), "grants": len(theirs)}
