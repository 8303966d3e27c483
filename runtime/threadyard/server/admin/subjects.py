"""The endpoints that count, export and erase what one subject has."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Annotated, NamedTuple
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from threadyard.sandbox.shell.transfer import Block
from threadyard.server.admin import holdings
from threadyard.server.admin.access import ADMIN, Admin, Name, has_tenant_claim, only_global, subject_is_tenant, within
from threadyard.server.admin.archive import zipped
from threadyard.server.admin.erasure import Erasure
from threadyard.server.admin.export import Export
from threadyard.server.admin.holdings import Holdings, Omission
from threadyard.server.api.files import transfer_slot
from threadyard.server.auth.authorization import callers_of, replica_of
from threadyard.server.http.downloads import Download
from threadyard.server.http.encoding import ResponseModel, UncachedJson
from threadyard.server.http.errors import ApiError
from threadyard.server.http.openapi import describe
from threadyard.server.http.requests import invalid
from threadyard.storage.administration import Administrator
from threadyard.storage.scopes import Scope
from threadyard.storage.subjects import Subject

_NAME = TypeAdapter[str](Name)
_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}

router = APIRouter(prefix="/subjects/{subject}", default_response_class=UncachedJson)


class SubjectQuery(BaseModel, extra="forbid"):
    tenant: Name | None = None
    all_tenants: bool = Field(False, description="Take this name in every tenant for the same person.")


class SubjectReport(ResponseModel):
    subject: str
    tenant: str | None
    has: Holdings
    kept: list[Omission] = Field(description="What an erasure would leave.")


class ErasureReport(ResponseModel):
    subject: str
    tenant: str | None
    removed: Holdings
    pending: list[str] = Field(description="The threads whose workspaces the server is still trying to remove.")
    kept: list[Omission]


class _Target(NamedTuple):
    admin: Administrator
    subject: Subject
    is_narrowed: bool
    """An administrator of every tenant has named one."""


async def _target(request: Request, admin: Admin, subject: str, query: Annotated[SubjectQuery, Query()]) -> _Target:
    name = _name_in(subject)
    if query.all_tenants and admin.scope.tenant is not None:
        raise only_global("use all_tenants")
    if query.all_tenants and query.tenant:
        raise ApiError(400, "invalid_request", "tenant contradicts all_tenants. Drop one of them.")
    narrowed = within(admin, query.tenant)
    has_tenants = has_tenant_claim(request) or callers_of(request).has_middleware
    if has_tenants and narrowed.scope.tenant is None and not query.all_tenants:
        message = "The same subject in another tenant may be another person. Name a tenant, or ask for all tenants."
        raise ApiError(400, "invalid_request", message)
    owns = await _owns_tenant(request, name, narrowed.scope)
    may_share = not owns or (callers_of(request).has_middleware and narrowed.scope.tenant is None)
    return _Target(narrowed, Subject(name, narrowed.scope, name if owns else None, may_share), narrowed != admin)


async def _owns_tenant(request: Request, name: str, scope: Scope) -> bool:
    """Whether the tenant that has a subject's name is theirs alone."""
    # With a tenant claim, it is still some organisation's.
    if has_tenant_claim(request) or scope.tenant not in (None, name):
        return False
    workers = await holdings.workers_in(replica_of(request).services.database, name)
    # A middleware can give the name to a team, which may have stored things and never run.
    is_default = subject_is_tenant(request) and not callers_of(request).has_middleware
    return workers == {name} or (is_default and not workers)


Target = Annotated[_Target, Depends(_target)]


@router.get("", openapi_extra=describe(ADMIN))
async def get_subject(request: Request, target: Target) -> SubjectReport:
    """Count what a subject has: what an export holds, and an erasure removes."""
    admin, subject, _ = target
    services = replica_of(request).services
    await services.database.transact(admin.record, "admin.subject.read", {"owner": subject.name})
    has, omissions = await holdings.count(services, subject)
    kept = await _kept(request, target, omissions)
    return SubjectReport(subject=subject.name, tenant=subject.scope.tenant, has=has, kept=kept)


@router.get("/export", openapi_extra=describe(ADMIN, "too_many_transfers", download=True))
async def export_subject(request: Request, target: Target) -> Response:
    """Download all that a subject has, as a zip. Its manifest.json names what is missing. It wakes their sandboxes."""
    export = Export(replica_of(request).services, target.admin, target.subject, await _elsewhere(request, target))

    @asynccontextmanager
    async def opening() -> AsyncIterator[tuple[str, AsyncIterator[Block]]]:
        async with (
            transfer_slot(request, "export"),
            aclosing(export.members()) as members,
            aclosing(zipped(members)) as parts,
        ):
            yield "export.zip", (Block(part, None) async for part in parts)

    return Download(opening, _PRIVATE)


@router.delete(
    "",
    responses={202: {"model": ErasureReport, "description": "Some workspaces are still to be removed."}},
    openapi_extra=describe(ADMIN, "run_in_flight"),
)
async def erase_subject(request: Request, response: Response, target: Target) -> ErasureReport:
    """Cancel a subject's runs, and remove all that they have, for good. It is safe to repeat."""
    admin, subject, _ = target
    erasure = Erasure(replica_of(request), admin, subject)
    if not await erasure.run():
        message = "The subject makes more while their data is erased. Stop their sign-in, and send this again."
        raise ApiError(409, "run_in_flight", message)
    omissions = holdings.unattributed(subject, erasure.shared)
    response.status_code = 202 if erasure.pending else 200
    return ErasureReport(
        subject=subject.name,
        tenant=subject.scope.tenant,
        removed=Holdings(**erasure.removed),
        pending=sorted(erasure.pending),
        kept=await _kept(request, target, omissions),
    )


async def _kept(request: Request, target: _Target, unattributed: list[Omission]) -> list[Omission]:
    files = [holdings.APP_FILES] if replica_of(request).services.sandboxes.filesystem else []
    return [holdings.AUDIT_TRAIL, *files, *unattributed, *await _elsewhere(request, target)]


async def _elsewhere(request: Request, target: _Target) -> list[Omission]:
    """Tell one who may know that the tenant they named does not hold all that has the subject's name."""
    if not target.is_narrowed:
        return []
    services = replica_of(request).services
    here, _ = await holdings.count(services, target.subject)
    anywhere, _ = await holdings.count(services, replace(target.subject, scope=Scope()))
    return [] if here == anywhere else [holdings.OTHER_TENANTS]


def _name_in(segment: str) -> str:
    try:
        return _NAME.validate_python(unquote(segment, errors="strict"))
    except UnicodeError:
        raise ApiError(400, "invalid_request", "subject: It must be percent-encoded UTF-8.") from None
    except ValidationError as error:
        raise invalid(error, "subject") from None
