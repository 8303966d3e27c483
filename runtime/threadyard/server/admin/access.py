"""Check that the caller is an administrator, and narrow what they reach to the tenant that they ask for."""

from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from threadyard.server.auth.authorization import administrator
from threadyard.server.auth.guard import auth_user_of, user_of
from threadyard.server.http.errors import ApiError
from threadyard.storage.administration import Administrator
from threadyard.storage.scopes import Scope

ADMIN = "admin_required tenant_required middleware_failed database_unavailable"

Admin = Annotated[Administrator, Depends(administrator)]
"""A dependency, so that the caller is checked before the body or the query is judged."""
Name = Annotated[str, Field(min_length=1, max_length=512, pattern=r"^[^\x00]*$")]
"""Of a subject or a tenant."""


def within(admin: Administrator, tenant: str | None) -> Administrator:
    if tenant is None or tenant == admin.scope.tenant:
        return admin
    if admin.scope.tenant is not None:
        raise only_global("name another tenant")
    return replace(admin, scope=Scope(tenant))


def only_global(what: str) -> ApiError:
    return ApiError(403, "admin_required", f"Only an administrator of every tenant may {what}.")


def has_tenant_claim(request: Request) -> bool:
    return (user := user_of(request)) is not None and user.tenant is not None


def subject_is_tenant(request: Request) -> bool:
    """Whether a caller's tenant is their subject, where neither a claim nor the middleware names one."""
    return bool(user_of(request)) and not auth_user_of(request)
