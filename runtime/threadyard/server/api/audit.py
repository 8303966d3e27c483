"""The endpoint that reads the audit trail. It needs an administrator."""

import time
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from threadyard.server.auth.authorization import administrator, replica_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import describe
from threadyard.specs.base import JsonObject
from threadyard.specs.units import Time
from threadyard.storage import audit, audit_reading
from threadyard.storage.administration import Administrator
from threadyard.storage.audit import Actor, Entry
from threadyard.storage.audit_reading import Filter
from threadyard.timeouts import loop_timeout

_ERRORS = "admin_required tenant_required middleware_failed database_unavailable"
# Longer than Postgres lets a stopped replica keep a transaction open.
_SETTLE_SECONDS = 15
_READING_SECONDS = 600

router = APIRouter()


class AuditQuery(BaseModel, extra="forbid"):
    thread: str | None = Field(None, max_length=4096)
    subject: str | None = Field(None, max_length=4096)
    action: str | None = Field(None, pattern=r"^[a-z_.]{1,64}$", description="Such as command.ended.")
    since: Time | None = Field(None, description="Entries of this time and later.")
    until: Time | None = Field(None, description="Entries before this time.")
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$", description="A next_cursor, or an entry's id.")


class AuditEntry(ResponseModel):
    id: int
    time: Time
    action: str
    subject: str | None
    tenant: str | None
    thread_id: str | None
    run_id: str | None
    details: JsonObject


class AuditPage(ResponseModel):
    entries: list[AuditEntry]
    next_cursor: str | None


@router.get("/audit", response_model=AuditPage, openapi_extra=describe(_ERRORS))
async def read_audit(
    request: Request,
    admin: Annotated[Administrator, Depends(administrator)],
    query: Annotated[AuditQuery, Query()],
) -> Response:
    """Read who did what, oldest first. To follow the trail, send the last entry's id as the cursor."""
    database = replica_of(request).services.database
    try:
        async with loop_timeout(_SETTLE_SECONDS):
            through = await audit_reading.settled_position(database)
    except TimeoutError:
        message = "A transaction that writes to the audit trail is still open, so a page could miss its entries. Retry."
        raise ApiError(503, "database_unavailable", message) from None
    found = await database.transact(_read, Actor(admin.subject, admin.scope.tenant), query, through)
    page = found[: query.limit]
    cursor = str(page[-1].position) if len(found) > query.limit else None
    return UncachedJson({"entries": [entry.as_json() for entry in page], "next_cursor": cursor})


def _read(connection: Connection, reader: Actor, query: AuditQuery, through: int) -> list[Entry]:
    """A page and one entry more. Nothing is shown unless the read is recorded."""
    wanted = Filter(reader.tenant, query.thread, query.subject, query.action, query.since, query.until)
    found = audit_reading.page(connection, wanted, int(query.cursor or 0), through, query.limit + 1)
    # If each further page made an entry, whoever pages or follows would never reach the end.
    once = query.cursor and repr((reader, wanted, int(time.time() // _READING_SECONDS)))
    given = {name: value for name, value in query if name != "limit" and value is not None}
    filters = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in given.items()}
    audit.record(connection, "audit.read", reader, details={"filters": filters}, once=once)
    return found
