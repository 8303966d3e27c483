"""What is stored with a model's reply, so that it can be sent back as it came.

A stored reply's own content is plain text, which every client can show and every provider takes.
"""

from typing import Any, Literal, TypedDict, cast

from langchain_core.messages import BaseMessage

KEY = "threadyard"

StopReason = Literal["length", "refusal", "content_filter", "cancelled"]


class Upload(TypedDict, total=False):
    """What became of a file in a user's message: a path and a size, or an error."""

    path: str
    size: int
    is_text: bool
    media_type: str
    """Only of an image or a PDF, which the model is also shown."""
    error: str


class Record(TypedDict, total=False):
    """The metadata that is stored with a reply.

    It is in the reply's `response_metadata`. Replies that a client wrote have none.
    """

    origin: str
    """The model that wrote the reply."""
    content: list[Any]
    """The provider's own blocks, with reasoning and signatures. The arguments of calls are left out."""
    prefix: str
    """A digest of the request, where the reasoning is valid only after that very request."""
    notices: dict[str, str]
    """What was appended to the request's last message."""
    stripped: int
    """How much had to be left out of the request before the model took it. See `history.Strip`."""
    stop_reason: StopReason
    """Why the reply is cut short."""
    uploads: dict[str, Upload]
    """The files that came since the reply before."""
    keeps_files: bool
    """Marks a user's message whose files may not be saved in the workspace."""
    sent: str
    """Marks a user's message that came over AG-UI, with a digest of its text and then one of its `runId`."""
    is_summary: bool
    """Marks the message that stands for the earlier conversation. It is no reply, and is never stored."""


def record_of(message: BaseMessage) -> Record:
    return cast(Record, message.response_metadata.get(KEY) or {})
