"""What an app's src/middleware.py is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True)
class User:
    """Who a verified JWT says is calling."""

    subject: str
    """The token's `sub` claim, which is the user's id."""
    claims: Mapping[str, JsonValue] = field(repr=False)
    """All of the token's claims."""
    tenant: str | None = None
    """The value of auth.jwt.tenantClaim, or its digest if it is no name. Empty if absent, None with no such setting."""


@dataclass(frozen=True)
class Request:
    """The request that src/middleware.py is asked to `allow` or `reject`."""

    method: str
    """The HTTP method."""
    url: str
    """The path and query, as sent."""
    headers: Mapping[str, str] = field(repr=False)
    """Names are in lower case, and repeated headers are joined with commas."""
    route_id: str
    """Such as /hello/[name]. Empty for /admin and /memory, and for a use of a sandbox with no run."""
    assistant_id: str
    """Such as /hello/[name]#agent."""
    params: Mapping[str, JsonValue]
    """The route's dynamic segments, from a run's input. Empty for a request that has none."""
    user: User | None = None
    """None unless the server verifies JWTs."""


@dataclass(frozen=True)
class Allowance:
    context: Mapping[str, JsonValue]
    tenant: str
    user: str | None = None
    admin: bool = False


@dataclass(frozen=True)
class Rejection:
    status: int
    body: JsonValue


def allow(
    context: Mapping[str, JsonValue] | None = None, tenant: str = "", *, user: str | None = None, admin: bool = False
) -> Allowance:
    """Let the request through. Tools get the context, and `always` approvals are shared within the tenant.

    `user` is for memory that is scoped by user, where no JWT says. An `admin` may use the /admin and /memory
    endpoints: on the tenant's own data, or with no tenant on all.
    """
    for role, name in (("tenant", tenant), ("user", "" if user is None else user)):
        if not isinstance(name, str):
            raise TypeError(f"A {role} is a string, not {type(name).__name__}.")
        if len(name) > 512 or "\0" in name:
            raise ValueError(f"A {role} has at most 512 characters, and no NUL.")
    return Allowance(context or {}, tenant, user, admin is True)


def reject(status: int, body: JsonValue = None) -> Rejection:
    """Answer with this status and JSON body, and run nothing."""
    if not 400 <= status <= 599:
        raise ValueError(f"A rejection's status is from 400 to 599, not {status}.")
    return Rejection(status, body)
