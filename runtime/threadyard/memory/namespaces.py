"""Build a memory namespace from a scope's values.

They are in a fixed order, and escaped so that no value can pass for another dimension.
"""

from collections.abc import Collection, Mapping
from typing import get_args
from urllib.parse import unquote

from threadyard.specs.memory import Dimension
from threadyard.storage.runs import Caller

MAX_BYTES = 2000
# A database belongs to one app. With its name here, renaming the app would hide all its records.
WORKSPACE = "app"
_ESCAPES = str.maketrans({"%": "%25", "|": "%7C", "=": "%3D"})


class NoScope(Exception):
    """The caller gives no value for a dimension that the route's memory is scoped by."""


def namespace(**scope: str) -> str:
    """Build a namespace, as in `namespace(workspace="app", route="/support", tenant="acme")`."""
    if not scope or not scope.keys() <= set(get_args(Dimension)) or not all(scope.values()):
        raise ValueError(f"A namespace has a value for one or more of {', '.join(get_args(Dimension))}.")
    return "|".join(f"{name}={scope[name].translate(_ESCAPES)}" for name in get_args(Dimension) if name in scope)


def tenant_of(name: str) -> str | None:
    return next((unquote(part[7:]) for part in name.split("|") if part.startswith("tenant=")), None)


def for_caller(scope: Collection[Dimension], route: str, own: Mapping[str, str], caller: Caller) -> str:
    """`own` has the values that are the app's to choose: the agent, and perhaps the workspace."""
    values = {"workspace": WORKSPACE, **own, "route": route, "tenant": caller.tenant, "user": caller.subject}
    # Two tenants may each have a user of the same name.
    wanted = {*scope, "tenant"} if "user" in scope and caller.tenant else set(scope)
    if missing := sorted(name for name in wanted if not values[name]):
        raise NoScope(
            f"The memory of {route} is kept by {' and '.join(missing)}, and nothing says who is calling. "
            "Turn on auth.jwt, or have src/middleware.py return allow(tenant=…, user=…)."
        )
    if len((name := namespace(**{each: str(values[each]) for each in wanted})).encode()) > MAX_BYTES:
        raise NoScope(f"The memory of {route} cannot be kept: the caller's names are over {MAX_BYTES} bytes together.")
    return name
