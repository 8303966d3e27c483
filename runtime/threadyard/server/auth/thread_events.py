"""Put the operations of Threadyard's own API to the app's `Auth` handlers of threads, as LangGraph's events."""

import uuid
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from starlette.requests import Request

from threadyard.server.auth.guard import auth_user_of
from threadyard.server.auth.refusals import refusal
from threadyard.server.auth.resources import consult, filter_from
from threadyard.specs.base import JsonObject
from threadyard.storage.labels import Labels
from threadyard.storage.options import default_assistant_id, graph_id_of
from threadyard.thread_access import Operation

# Our runs answer with the thread's content. Whoever uses its sandbox can read it, change it and run code in it.
_RUN, _SANDBOX = ("create_run", "read"), ("create_run", "read", "update")
EVENTS: Mapping[Operation, tuple[str, ...]] = {
    "thread.create": (),
    "thread.list": ("search",),
    "thread.get": ("read",),
    "thread.state": ("read",),
    "thread.pending_interrupts": ("read",),
    "thread.files": ("read",),
    "thread.fork": ("read",),
    "thread.update": ("update",),
    "thread.update_state": ("update", "read"),
    "thread.cancel": ("update",),
    "thread.delete": ("delete",),
    "thread.upload": _SANDBOX,
    "thread.remove_file": _SANDBOX,
    "thread.command": _SANDBOX,
    "thread.port": _SANDBOX,
    "run.wait": _RUN,
    "run.stream": _RUN,
    "run.resume": _RUN,
    "run.agui": _RUN,
    "run.attach": ("read",),
    "run.delete": ("delete",),
}
"""Beside `create`, which is asked for every thread that is made."""

_ANSWERS = "threadyard.auth_answers"


class RunAnswer(NamedTuple):
    filters: Labels
    metadata: JsonObject
    """What the thread starts with, if the run makes it."""
    input: JsonObject


class UpdateAnswer(NamedTuple):
    filters: Labels
    metadata: JsonObject
    """The changes, as the handler has left them."""
    guarded: frozenset[str]
    """The keys that the filters look at, but for those that the handler has set itself."""


def handler_id(name: str) -> uuid.UUID | str:
    """An id as `Auth` handlers are given it. Ours need not be UUIDs."""
    try:
        return parsed if str(parsed := uuid.UUID(name)) == name else name
    except ValueError:
        return name


async def filter_for(request: Request, operation: Operation, thread_id: str | None) -> Labels:
    """What the thread's metadata must match. A request asks each handler once about a thread, or once for a list."""
    if auth_user_of(request) is None:
        return frozenset()
    answers: dict[tuple[str, str | None], Labels] = request.scope.setdefault(_ANSWERS, {})
    keys = [(event, None if event == "search" else thread_id) for event in EVENTS[operation]]
    for event, about in keys:
        if (event, about) not in answers:
            answers[event, about] = await consult(request, "threads", event, _value(event, operation, about))
    return frozenset().union(*(answers[key] for key in keys))


async def ask_about_run(request: Request, thread_id: str, route_key: str, input: JsonObject | None) -> RunAnswer:
    """`input` is None for a resume."""
    if auth_user_of(request) is None:
        return RunAnswer(frozenset(), {}, input or {})
    value = _value("create_run", "run.wait", thread_id)
    value["assistant_id"] = handler_id(default_assistant_id(graph_id_of(route_key)))
    value["kwargs"]["input"] = input
    wanted = await consult(request, "threads", "create_run", value)
    kwargs = value["kwargs"]
    if kwargs.get("context") or any((kwargs.get("config") or {}).values()):
        # Our runs cannot take them, and they may be what confines this user.
        raise refusal(403, "The app's Auth sets this run's config or context. Start it through the LangGraph API.")
    wanted |= await filter_for(request, "thread.get", thread_id)
    return RunAnswer(wanted, value["metadata"], to_jsonable_python(kwargs.get("input") or {}))


async def ask_about_update(request: Request, thread_id: str, metadata: JsonObject) -> UpdateAnswer:
    """`read` is asked too, since the answer is the thread."""
    named = {"thread_id": handler_id(thread_id)}
    value: dict[str, Any] = {**named, "metadata": deepcopy(metadata)}
    update = await filter_from(request, "threads", "update", value)
    read = await filter_from(request, "threads", "read", named)
    stamped = {key for key, each in value["metadata"].items() if key not in metadata or metadata[key] != each}
    return UpdateAnswer(update.labels | read.labels, value["metadata"], (update.keys | read.keys) - stamped)


async def ask_about_new(request: Request, thread_id: str | None, metadata: JsonObject) -> tuple[Labels, JsonObject]:
    """The filter for a new thread, and its metadata as the handler has left it."""
    value: dict[str, Any] = {
        "thread_id": thread_id and handler_id(thread_id),
        "metadata": {**metadata},
        "if_exists": "raise",
    }
    return await consult(request, "threads", "create", value), value["metadata"]


def _value(event: str, operation: Operation, thread_id: str | None) -> dict[str, Any]:
    """As in `langgraph_sdk.auth.types`."""
    named = {"thread_id": thread_id and handler_id(thread_id)}
    match event:
        case "search":
            return {"metadata": {}, "values": {}, "status": None, "limit": 0, "offset": 0}
        case "update":
            return {**named, "metadata": {}, **({"action": "interrupt"} if operation == "thread.cancel" else {})}
        case "create_run":
            return {
                **named,
                "assistant_id": None,
                "run_id": None,
                "status": "pending",
                "metadata": {},
                "prevent_insert_if_inflight": True,
                "multitask_strategy": "reject",
                "if_not_exists": "create",
                "after_seconds": 0,
                "kwargs": {"input": None, "command": None, "config": {"configurable": {}}, "context": {}},
            }
    return named
