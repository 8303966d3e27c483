"""The models of the server's answers. Fields that a later server adds are ignored."""

from datetime import datetime
from typing import Any, Literal, TypeVar

import httpx
from pydantic import AliasPath, BaseModel, Field

from threadyard.client.errors import ApiFailure

ThreadStatus = Literal["idle", "busy", "interrupted"]


class Result(BaseModel, frozen=True, defer_build=True, validate_by_name=True):
    """Built at first use, since every command of the command line imports this module."""


class Usage(Result, frozen=True):
    """The tokens that model calls used."""

    input_tokens: int = 0
    """The tokens that were sent to the model."""
    cached_tokens: int = 0
    """Those of the input that the provider had cached."""
    output_tokens: int = 0
    """The tokens that the model wrote."""
    reasoning_tokens: int = 0
    """Those of the output that were reasoning."""


class Thread(Result, frozen=True):
    """One conversation, without its messages."""

    thread_id: str
    """The thread's id."""
    created_at: datetime
    """When it was created."""
    updated_at: datetime
    """When it last changed."""
    metadata: dict[str, Any]
    """What clients and the server have noted on it."""
    status: ThreadStatus
    """busy during a run, interrupted after one that parked or was cancelled, and otherwise idle."""
    usage: Usage = Field(default_factory=Usage)
    """The tokens of all its runs."""
    last_error: str | None = None
    """Why its last run failed, if it did."""
    title: str | None = None
    """Its title, once it has one."""
    stamp: dict[str, Any] | None = None
    """Its access stamp, if the app's thread policy shows it."""


class State(Result, frozen=True):
    """A thread's latest checkpoint."""

    checkpoint_id: str = Field(validation_alias=AliasPath("config", "configurable", "checkpoint_id"))
    """The checkpoint's id."""
    created_at: datetime | None
    """When it was saved."""
    next: tuple[str, ...]
    """The graph's nodes that would run next."""
    values: Any
    """The route's state, such as an agent's messages."""


class Checkpoint(State, frozen=True):
    """A state in a thread's history."""

    parent_checkpoint_id: str | None
    """The checkpoint before it, if there is one."""
    run_id: str
    """The run that saved it."""


class Caller(Result, frozen=True):
    """Who started a run."""

    subject: str | None
    """The user's id, if it is known."""
    tenant: str | None
    """The user's tenant, if it is known."""


class RunRecord(Result, frozen=True):
    """What the server keeps about one run."""

    run_id: str
    """The run's id."""
    thread_id: str
    """The thread's id."""
    route: str
    """The route that it ran."""
    status: Literal["pending", "running", "interrupted", "success", "error", "cancelled"]
    """Whether it is waiting or running, or how it ended."""
    caller: Caller
    """Who started it."""
    created_at: datetime
    """When it was accepted."""
    started_at: datetime | None
    """When it started, if it has."""
    ended_at: datetime | None
    """When it ended, if it has."""
    usage: Usage
    """The tokens that it used."""
    checkpoint_id: str | None
    """The thread's latest checkpoint when the run ended."""
    error: str | None = None
    """Why it failed, if it did."""
    stop_reason: str | None = None
    """Why the model's reply stopped early, if it did."""


class Folder(Result, frozen=True):
    """The listing of a folder in a workspace."""

    names: list[str]
    """The names of its files and folders."""
    folders: list[str]
    """Those of the first 100 names that are folders."""


class Uploaded(Result, frozen=True):
    """A file that was uploaded."""

    path: str
    """Its path in the workspace."""
    size: int
    """Its size in bytes."""


class Preview(Result, frozen=True):
    """A link that opens a sandbox's port in a browser."""

    url: str
    """The link's address."""
    expires_at: datetime = Field(validation_alias="expiresAt")
    """When it stops working."""


R = TypeVar("R", bound=Result)


def json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        message = f"The answer is not JSON. Check that the URL is a Threadyard app's: {response.text[:200]}"
        raise ApiFailure(message, response.status_code) from None


def parse(model: type[R], data: object) -> R:
    try:
        return model.model_validate(data)
    except ValueError as error:
        raise ApiFailure(f"The server's answer is not one that this client knows: {error}", 200) from None
