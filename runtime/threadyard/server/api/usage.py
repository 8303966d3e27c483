"""The endpoint that reports tokens and sandbox time. It needs an administrator."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from threadyard.server.auth.authorization import administrator, replica_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import describe
from threadyard.storage import ledger
from threadyard.storage.administration import Administrator

MAX_DAYS = 366

router = APIRouter()


class UsageQuery(BaseModel):
    tenant: str | None = Field(None, max_length=512)
    since: date | None = Field(None, description="The first UTC day. Omitted: the first of until's month.")
    until: date | None = Field(None, description="The last UTC day, which is included. Omitted: today.")


class TenantDay(ResponseModel):
    day: date
    tenant: str = Field(description="Empty for callers who have none.")
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int
    sandbox_seconds: float


class UsageReport(ResponseModel):
    since: date
    until: date
    usage: list[TenantDay]


@router.get(
    "/usage",
    response_class=UncachedJson,
    openapi_extra=describe("admin_required tenant_required middleware_failed database_unavailable"),
)
async def report_usage(
    request: Request, admin: Annotated[Administrator, Depends(administrator)], query: Annotated[UsageQuery, Query()]
) -> UsageReport:
    """Sum tokens and sandbox-seconds by day and tenant. A tenant's administrator gets only that tenant's."""
    if (own := admin.scope.tenant) is not None and query.tenant not in (None, own):
        raise ApiError(403, "admin_required", "You administer only your own tenant. Leave out the tenant.")
    until = query.until or ledger.today()
    since = query.since or until.replace(day=1)
    if not 0 <= (until - since).days < MAX_DAYS:
        raise ApiError(400, "invalid_request", f"since: give a day from until back, for at most {MAX_DAYS} days.")
    database = replica_of(request).services.database
    days_read = {"since": since.isoformat(), "until": until.isoformat()}
    await database.transact(admin.record, "admin.usage.read", days_read, tenant=query.tenant)
    await replica_of(request).services.sandboxes.charge()
    rows = await database.transact(ledger.report, query.tenant if own is None else own, since, until)
    days = [TenantDay(**row._asdict() | {"sandbox_seconds": round(row.sandbox_seconds, 3)}) for row in rows]
    return UsageReport(since=since, until=until, usage=days)
