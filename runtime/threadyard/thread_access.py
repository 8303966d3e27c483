"""What the functions of an app's src/thread_access.py are given, and what they answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from threadyard.middleware import User

Action = Literal["create", "read", "update", "delete"]
Operation = Literal[
    "thread.create",
    "thread.list",
    "thread.get",
    "thread.state",
    "thread.pending_interrupts",
    "thread.update",
    "thread.update_state",
    "thread.files",
    "thread.upload",
    "thread.remove_file",
    "thread.command",
    "thread.port",
    "thread.fork",
    "thread.cancel",
    "thread.delete",
    "run.wait",
    "run.stream",
    "run.resume",
    "run.attach",
    "run.agui",
    "run.delete",
]


@dataclass(frozen=True)
class StoredThread:
    """A thread that exists, as `ThreadRequest.thread`."""

    thread_id: str
    """The thread's id."""
    created_at: datetime
    """When it was created."""
    updated_at: datetime
    """When it last changed."""
    status: str
    """idle, busy or interrupted."""
    metadata: Mapping[str, JsonValue]
    """Written by clients, and so no ground for a decision."""
    access: Mapping[str, JsonValue] | None
    """The stamp that the thread was created with."""
    subject: str | None
    """The subject of the JWT that it was created with."""
    tenant: str | None = None
    """That JWT's `user.tenant`. None where it is not known."""


@dataclass(frozen=True)
class ThreadRequest:
    """The request for a thread that a function of src/thread_access.py is asked to `permit` or `deny`."""

    action: Action
    """The kind of access: create, read, update or delete."""
    operation: Operation
    """Exactly what is asked for, such as thread.get or run.stream."""
    thread_id: str | None
    """The thread's id. None only when POST /threads or a fork is about to choose one."""
    thread: StoredThread | None
    """The thread as it is stored. None when no thread has the id."""
    method: str
    """The HTTP method."""
    url: str
    """The path and query, as sent."""
    headers: Mapping[str, str] = field(repr=False)
    """Names are in lower case, and repeated headers are joined with commas."""
    user: User | None = None
    """None unless the server verifies JWTs."""
    requested_metadata: Mapping[str, JsonValue] | None = None
    """For `create`: what the client sent to POST /threads, or a fork's. For thread.update: the changes."""
    resuming: bool = False
    """Whether the request answers a parked turn's prompts, through whichever endpoint."""
    port: int | None = None
    """For thread.port: the port that is asked for, or that a link is asked for."""


@dataclass(frozen=True)
class Permit:
    stamp: Mapping[str, JsonValue] | None


@dataclass(frozen=True)
class Denial:
    status: int | None
    body: JsonValue


def permit(stamp: Mapping[str, JsonValue] | None = None) -> Permit:
    """Let the request through. From `create`, the stamp is stored, and comes back as `request.thread.access`."""
    return Permit(stamp)


def deny(status: int | None = None, body: JsonValue = None) -> Denial:
    """Refuse with 404 for a read and 403 for the rest. A status other than those two is ignored."""
    return Denial(status, body)
