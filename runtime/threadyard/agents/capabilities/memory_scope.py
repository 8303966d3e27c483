"""Find the namespace of a run's memory, asking the app's `resolve_scope` if it has one."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from functools import partial

from threadyard.loading.memory import Memory, ScopeRequest
from threadyard.memory.namespaces import NoScope
from threadyard.memory.of_run import RunMemory
from threadyard.storage.runs import Caller

log = logging.getLogger(__name__)


def namespace_of(run: RunMemory, declared: Memory, route: str) -> str:
    return run.namespace(declared.scope, route, partial(_resolved, declared, route))


def _resolved(declared: Memory, route: str, caller: Caller) -> Mapping[str, str]:
    """No value has a default here, since that would be a namespace which other callers share."""
    if declared.resolve_scope is None:
        return {}
    request = ScopeRequest(route=route, tenant=caller.tenant, user=caller.subject, context=deepcopy(caller.context))
    try:
        values = declared.resolve_scope(request)
    except Exception as error:
        log.exception("The resolve_scope of %s failed", route)
        # Not the error's text, which the client would be sent.
        raise NoScope(
            f"The memory of {route} has no scope: resolve_scope raised {type(error).__name__}. See the app's log."
        ) from None
    wanted = declared.resolved_dimensions
    if not (isinstance(values, Mapping) and values.keys() == wanted and all(map(_is_name, values.values()))):
        raise NoScope(
            f"The memory of {route} has no scope: resolve_scope must return a dict with a printable, non-empty "
            f"string for {' and '.join(sorted(wanted))}, and nothing else."
        )
    return values


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()
