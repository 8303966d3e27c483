"""The endpoints that list and revoke what people have allowed with `always`."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from threadyard.server.admin.access import ADMIN, Admin, Name, within
from threadyard.server.auth.authorization import replica_of
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import describe
from threadyard.server.http.requests import Segment
from threadyard.specs.units import Time
from threadyard.storage import grants
from threadyard.storage.grants import Key

router = APIRouter(prefix="/grants", default_response_class=UncachedJson)


class GrantsQuery(BaseModel):
    tenant: Name | None = None
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, max_length=4096)


class Grant(ResponseModel):
    grant_id: str
    tenant: str | None
    gate: str
    pattern: str
    created_at: Time

    @classmethod
    def of(cls, grant: grants.Grant) -> Self:
        key = grants.key_of(grant)
        known = {"grant_id": _id_of(key), "tenant": key.tenant or None, "gate": key.gate}
        return cls.model_validate({**known, "pattern": grant.pattern, "created_at": grant.created_at})


class GrantPage(ResponseModel):
    grants: list[Grant]
    next_cursor: str | None


@router.get("", openapi_extra=describe(ADMIN))
async def list_grants(request: Request, admin: Admin, query: Annotated[GrantsQuery, Query()]) -> GrantPage:
    """List grants, by tenant and gate."""
    admin, last = within(admin, query.tenant), _key_of(query.cursor) if query.cursor else None
    if query.cursor and last is None:
        raise ApiError(400, "invalid_request", "The cursor is damaged. Start again without it.")
    services = replica_of(request).services
    await services.database.transact(admin.record, "admin.grants.listed")
    found = await services.grants.after(admin.scope.tenant, last, query.limit + 1)
    page = [*map(Grant.of, found[: query.limit])]
    return GrantPage(grants=page, next_cursor=page[-1].grant_id if len(found) > len(page) else None)


@router.delete("/{grant_id}", status_code=204, openapi_extra=describe(ADMIN, "grant_not_found"))
async def revoke_grant(request: Request, admin: Admin, grant_id: Segment) -> Response:
    """Revoke a grant. The next operation that it would have covered asks again."""

    def record(connection: Connection, grant: grants.Grant) -> None:
        details = {"gate": grant.gate, "pattern": grant.pattern}
        admin.record(connection, "admin.grant.revoked", details, tenant=grant.tenant)

    key, kept = _key_of(grant_id), replica_of(request).services.grants
    if not (key and admin.scope.tenant in (None, key.tenant) and await kept.revoke(key, record)):
        raise ApiError(404, "grant_not_found", "No grant has this id. List the grants for theirs.")
    return Response(status_code=204)


def _id_of(key: Key) -> str:
    return f"{key.gate}.{key.digest}.{urlsafe_b64encode(key.tenant.encode()).decode().rstrip('=')}"


def _key_of(grant_id: str) -> Key | None:
    try:
        gate, digest, tenant = grant_id.split(".")
        key = Key(urlsafe_b64decode(f"{tenant}==").decode(), gate, digest)
    except ValueError:
        return None
    return key if _id_of(key) == grant_id and "\0" not in "".join(key) else None
