"""The rules that several APIs have in common."""

import base64
import re
from collections.abc import Collection, Iterable, Sequence

from threadyard.testing.scripted.conversation import Message
from threadyard.testing.scripted.refusal import Refusal

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
DATA_URL = re.compile(r"data:([^;,]*);base64,")


def check_names_and_ids(
    messages: Sequence[Message], tools: Iterable[str], *, field: str = "messages", name: re.Pattern[str] = TOOL_NAME
) -> None:
    """Check the calls and the names of the `tools`. `field` is what the API calls its list of messages."""
    if not messages:
        raise Refusal(f"{field}: at least one message is required.", param=field)
    names = set(tools)
    for message in messages:
        if message.calls:
            names.update([call.name for call in message.calls])
            check_call_ids(f"{field}[{message.position}]", [call.id for call in message.calls])
    for each in sorted(names):
        if not name.fullmatch(each):
            raise Refusal(f"The tool name {each!r} does not match the pattern '^{name.pattern}$'.")


def check_no_empty_answer(messages: Iterable[Message]) -> None:
    for message in messages:
        if message.role == "assistant" and not (message.calls or any(message.texts) or message.attachments):
            raise Refusal(f"messages[{message.position}]: an assistant message must have content or tool calls.")


def check_call_ids(place: str, ids: Sequence[str]) -> None:
    if not all(ids):
        raise Refusal(f"{place}: a tool call has an empty id.")
    if len(ids) > 1 and len(set(ids)) < len(ids):
        raise Refusal(f"{place}: tool call ids must be unique, and these are not: {', '.join(ids)}.")


def check_tool_results(messages: Iterable[Message], field: str = "messages") -> None:
    """Every tool call has one result, straight after the message that made it."""
    unanswered: list[str] = []
    for message in messages:
        if message.role != "tool":
            if unanswered:
                break
            unanswered = [call.id for call in message.calls]
        elif message.call_id in unanswered:
            unanswered.remove(message.call_id)
        else:
            raise Refusal(
                "A tool result must be a response to a call in the assistant message before it. "
                f"{field}[{message.position}] answers {message.call_id!r}, which is not waiting for a result."
            )
    if unanswered:
        raise Refusal(
            "An assistant message with tool calls must be followed by a result for each call. "
            f"These have no response: {', '.join(unanswered)}."
        )


def check_image_url(place: str, url: str) -> None:
    """Check an image that is inline. One on the web is not fetched."""
    if inline := DATA_URL.match(url):
        check_image_type(place, inline[1])
        check_base64(place, url[inline.end() :])
    elif not url.startswith(("http://", "https://", "data:")):
        raise Refusal(f"{place}: an image must be an HTTP URL or a data URL.", code="invalid_image_url")


def check_image_type(place: str, media_type: str, allowed: Collection[str] = IMAGE_TYPES) -> None:
    if media_type not in allowed:
        raise Refusal(
            f"{place}: unsupported image type {media_type!r}. Use one of: {', '.join(allowed)}.",
            code="invalid_image_format",
        )


def check_base64(place: str, data: str) -> None:
    try:
        valid = bool(base64.b64decode(data, validate=True))
    except ValueError:
        valid = False
    if not valid:
        raise Refusal(f"{place}: invalid base64 data.", code="invalid_base64")
