"""Ask an app's predicate whether a call may go ahead. Whatever is not a clear answer is a denial."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Literal

from langgraph.errors import GraphBubbleUp

from threadyard.agents.tools.functions import fitted, invoke, is_for_context
from threadyard.context import Context
from threadyard.loading.agent import Approve
from threadyard.storage.fence import LeaseLost

log = logging.getLogger(__name__)


async def judge(
    predicate: Callable[..., Any], name: str, subject: object, context: Context
) -> Literal[True] | str | Approve:
    """True, the reason for a denial, or a request for approval. `name` is the tool's or the subagent's."""
    try:
        extra = [fitted(context, predicate)] if takes_context(predicate) else []
        named = {"name": name} if _takes_name(predicate) else {}
        verdict = await invoke(predicate, context, subject, *extra, **named)
    except (GraphBubbleUp, LeaseLost):
        raise
    except Exception:
        log.exception("The constraint of %s on %s failed", name, context.route)
        return "The call was denied: its constraint failed."
    if verdict is True:
        return True
    if isinstance(verdict, Approve) or (isinstance(verdict, str) and verdict):
        return verdict
    return "The call was denied by its constraint."


def takes_context(predicate: Callable[..., object]) -> bool:
    parameters = inspect.signature(predicate).parameters.values()
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return len(positional) > 1 and is_for_context(positional[1])


def _takes_name(predicate: Callable[..., object]) -> bool:
    """Whether a `name` is required beyond the subject and the context. One with a default is the author's own."""
    parameters = inspect.signature(predicate).parameters.values()
    return any(
        each.name == "name"
        and each.default is each.empty
        and (each.kind is each.KEYWORD_ONLY or (each.kind is each.POSITIONAL_OR_KEYWORD and position > 1))
        for position, each in enumerate(parameters)
    )
