"""The base class of the scripted model's APIs, and their streams."""

import json
import secrets
import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic_core import to_json

from threadyard.testing.script import Step
from threadyard.testing.scripted.answer import Answer
from threadyard.testing.scripted.conversation import Conversation, Message
from threadyard.testing.scripted.refusal import Refusal

Wire = dict[str, Any]
"""JSON in an API's own form. It goes no further in than that API's modules."""


@dataclass(frozen=True)
class Address:
    """Where and how a request was sent."""

    path: str
    params: Mapping[str, str]
    """The variable parts of the path."""
    headers: Mapping[str, str]


class Stream:
    """A streamed answer, cut at its content chunks, which are what a script's `after_chunks` counts."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.ending = b""

    def frame(self, event: bytes) -> None:
        """Add an event with no content. It is sent with the next chunk, or else as part of the ending."""
        self.ending += event

    def content(self, event: bytes) -> None:
        self.chunks.append(self.ending + event)
        self.ending = b""


class Api(ABC):
    """One request to one API: `read` comes first, and may keep what the answer will need."""

    stream_type: ClassVar[str] = "text/event-stream"

    def __init__(self, address: Address) -> None:
        self.address = address

    def given_keys(self) -> Iterable[str]:
        """The API keys that the request presents, in the headers where this API looks for one."""
        return bearer(self.address.headers)

    def wrong_key(self) -> Refusal:
        return Refusal("Incorrect API key provided.", status=401, code="invalid_api_key")

    @abstractmethod
    def read(self, body: Wire) -> Conversation:
        """Check the request as the service would, and put it in the neutral form."""

    def fit(self, conversation: Conversation, window: int | None) -> Conversation:
        """What the model gets to see of the request."""
        if window is not None and conversation.tokens > window:
            raise self.overflow(conversation.tokens, window)
        return conversation

    @abstractmethod
    def overflow(self, tokens: int, window: int) -> Refusal:
        """The service's error for a request that is larger than the context window."""

    def check_replay(self, model: str, replayed: Iterable[tuple[Message, Step]]) -> None:  # noqa: B027
        """Refuse an earlier answer that has lost something which its step said. Most APIs cannot tell."""

    @abstractmethod
    def call_id(self, step: int, index: int) -> str | None: ...

    @abstractmethod
    def whole(self, answer: Answer) -> Wire: ...

    @abstractmethod
    def stream(self, answer: Answer) -> Stream: ...

    @abstractmethod
    def error(self, refusal: Refusal) -> Wire: ...

    def error_headers(self, refusal: Refusal) -> dict[str, str]:
        return {}


def bearer(headers: Mapping[str, str]) -> list[str]:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    return [token] if scheme == "Bearer" else []


def data_event(data: Wire) -> bytes:
    # ASCII, because some clients also end a line at U+2028.
    return f"data: {json.dumps(data)}\n\n".encode()


def typed_event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\n".encode() + data_event({"type": kind, **fields})


def compact(value: object) -> str:
    return to_json(value).decode()


def random_id(length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
    return "".join(secrets.choice(alphabet) for _ in range(length))
