"""Classify and explain a failed model call, for any provider, by its type, status and code.

Only an overflow and an unwanted attachment are also known by their words, since most servers give them no code. Classes
are known by name, so that no provider is imported for the sake of its errors.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from langchain_core.exceptions import ContextOverflowError, ModelError, ModelInvalidRequestError

from threadyard.agents.models.model import ModelUnavailable
from threadyard.agents.models.record import StopReason

_CONNECTION_CLASSES = {
    *("ConnectionError", "TimeoutError"),
    *("NetworkError", "TimeoutException", "RemoteProtocolError", "ProxyError"),  # httpx
    *("APIConnectionError", "NoResponseError", "ModelConnectionError", "ModelTimeoutError"),
    *("HTTPClientError", "ProtocolError", "ClientConnectionError", "ClientPayloadError"),  # botocore, urllib3, aiohttp
}
_CLIENT_PACKAGES = {"openai", "anthropic", "groq", "ollama", "openrouter", "langchain_google_genai"}
# These also serve tools, so their errors are the model's only if a model call raised them.
_CLOUD_PACKAGES = {"botocore", "google", "azure"}
# An error within a stream comes after the status 200.
_TRANSIENT_CODES = {
    *("server_error", "api_error", "overloaded_error", "rate_limit_error", "rate_limit_exceeded"),
    *("internalServerException", "modelStreamErrorException", "serviceUnavailableException", "throttlingException"),
}
# Client libraries raise the built-in errors as they convert a message.
_BAD_REQUEST_ERRORS = (ModelInvalidRequestError, ContextOverflowError, ValueError, KeyError, TypeError)
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "request_too_large"}
_OVERFLOW_WORDS = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|too many (input )?tokens"
    r"|maximum (prompt length|number of tokens allowed)|reduce the length of the messages|too large for model"
    r"|model token limit|prompt exceeds max length|range of input length|maximum allowed input length"
    r"|prompt token count of \d+ exceeds",
    re.IGNORECASE,
)
# A model that takes only text: llama.cpp says so with the status 500, and OpenRouter with 404.
_NO_ATTACHMENTS = re.compile(r"(image|audio|file) input is not supported|support (image|audio|file) input")
_STOPS = {
    "length": "The model reached its limit of output tokens before it wrote a reply. Raise maxOutputTokens, or lower "
    "reasoning.effort.",
    "refusal": "The model refused to answer.",
    "content_filter": "The provider's content filter stopped the reply.",
}
_NOTE = "Raised by a model call."


class StepLimitReached(Exception):
    """A turn has used all its model calls. The message says how to go on."""


class BudgetSpent(Exception):
    """A run may make no more model calls. The message says which budget it is, and how to go on."""

    def __str__(self) -> str:
        return f"token_budget_exceeded: {super().__str__()}"


class UnusableRequest(Exception):
    """An app's middleware has asked for a model call that cannot be made. The message says what to change."""


class NoValidAnswer(Exception):
    def __init__(self, tries: int, cause: str) -> None:
        super().__init__(
            f"The model gave no answer in the agent's response format, in {tries} tries. The last was refused: "
            f"{cause}. Send another message to go on, or make the format or the instructions clearer."
        )


class IncompleteReply(Exception):
    def __init__(self, finish_reason: str | None = None) -> None:
        cause = "the provider reported an error" if finish_reason else "its stream ended with no finish reason"
        super().__init__(f"The model's reply broke off: {cause}. It was not kept. Send the message again.")


class EmptyReply(Exception):
    def __init__(self) -> None:
        super().__init__("The model's reply was empty: it had no text and no tool call. Send another message to go on.")


class Stopped(Exception):
    """The model stopped before it wrote anything."""

    def __init__(self, reason: StopReason) -> None:
        super().__init__(_STOPS[reason])
        self.reason = reason


_SELF_EXPLAINING = (
    ModelUnavailable,
    StepLimitReached,
    BudgetSpent,
    UnusableRequest,
    NoValidAnswer,
    IncompleteReply,
    EmptyReply,
    Stopped,
)


def mark(error: BaseException) -> None:
    """Record that a model call raised this. Some clients raise the same errors as any other use of HTTP."""
    error.add_note(_NOTE)


def is_transient(error: BaseException) -> bool:
    """Whether the same request may succeed later."""
    chain = _chain(error)
    codes = {code for link in chain for code in _codes(link)}
    if _is_out_of_quota(error) or is_overflow(error) or _NO_ATTACHMENTS.search(str(error)):
        return False
    if isinstance(error, IncompleteReply | EmptyReply):
        return True
    if status := status_of(error):
        return status in (408, 409, 429) or status >= 500
    retryable = any(isinstance(link, ModelError) and link.is_retryable for link in chain)
    return retryable or bool(codes & _TRANSIENT_CODES) or _is_connection(error)


def is_overflow(error: BaseException) -> bool:
    """Whether the request was more than the model can hold."""
    chain, status = _chain(error), status_of(error)
    if status == 413 or any(
        isinstance(link, ContextOverflowError) or _OVERFLOW_CODES & {*_codes(link)} for link in chain
    ):
        return True
    # Limits on tokens per minute are worded alike.
    is_limit = status == 429 or any(_TRANSIENT_CODES & {*_codes(link)} for link in chain if status is None)
    return not is_limit and not isinstance(error, Stopped | NoValidAnswer) and bool(_OVERFLOW_WORDS.search(str(error)))


def is_bad_request(error: BaseException) -> bool:
    """Whether the fault may lie in what was sent."""
    if isinstance(error, Stopped):
        return error.reason != "length"
    is_invalid = isinstance(error, _BAD_REQUEST_ERRORS) or status_of(error) in (400, 413, 422)
    return is_invalid or is_overflow(error) or bool(_NO_ATTACHMENTS.search(str(error)))


def status_of(error: BaseException) -> int | None:
    """The HTTP error status behind an error."""
    # aiohttp gives the code 400 to a response that broke off.
    for link in (each for each in _chain(error) if not type(each).__module__.startswith("aiohttp.http_exceptions")):
        for status in (
            getattr(link, "status_code", None),
            getattr(getattr(link, "response", None), "status_code", None),
            getattr(link, "code", None),
            _from_botocore(link, "ResponseMetadata").get("HTTPStatusCode"),
        ):
            if isinstance(status, int) and 400 <= status < 600:
                return int(status)
    return None


def retry_after(error: BaseException) -> float | None:
    """The seconds that the provider asked us to wait."""
    # Ollama's client hides the response behind `from None`.
    for link in _chain(error, hidden=True):
        headers = getattr(getattr(link, "response", link), "headers", None)
        if isinstance(headers, Mapping) and (value := headers.get("retry-after")):
            return _seconds(value.strip())
    return None


def explain(error: BaseException, describe: Callable[[BaseException], str] = str) -> str | None:
    """What to tell a user about a model's failure, or None for any other error. Pass a `describe` that redacts."""
    if isinstance(error, _SELF_EXPLAINING):
        return str(error)
    packages = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    from_client = isinstance(error, ModelError) or bool(packages & _CLIENT_PACKAGES)
    if not from_client and _NOTE not in getattr(error, "__notes__", ()):
        return None
    if status_of(error) is None and _is_connection(error):
        # Only the causes' types: their texts may quote a request's headers.
        causes = ", from ".join(dict.fromkeys(type(link).__name__ for link in _chain(error, hidden=True)[1:]))
        return (
            f"The connection to the model failed or broke off ({describe(error)} Cause: {causes or 'unknown'}). "
            "If it keeps happening, check the network and the provider's address, such as OPENAI_BASE_URL."
        )
    if from_client or status_of(error) or packages & _CLOUD_PACKAGES:
        wait = retry_after(error)
        advice = f" The provider asks for a wait of {wait:.0f} s." if wait else ""
        spent = " Its quota is used up (insufficient_quota)." if _is_out_of_quota(error) else ""
        return f"The model call failed: {describe(error)}{spent or advice}"
    return None


def _chain(error: BaseException, *, hidden: bool = False) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or (chain[-1].__context__ if hidden else None)) and cause not in chain:
        chain.append(cause)
    return chain


def _is_out_of_quota(error: BaseException) -> bool:
    return any("insufficient_quota" in _codes(link) for link in _chain(error))


def _is_connection(error: BaseException) -> bool:
    return any(kind.__name__ in _CONNECTION_CLASSES for link in _chain(error) for kind in type(link).__mro__)


def _codes(error: BaseException) -> list[str]:
    body = getattr(error, "body", None)
    detail = body.get("error", body) if isinstance(body, dict) else None
    values = (detail.get("code"), detail.get("type")) if isinstance(detail, dict) else ()
    return [value for value in (*values, _from_botocore(error, "Error").get("Code")) if isinstance(value, str)]


def _from_botocore(error: BaseException, part: str) -> Mapping[str, object]:
    response = getattr(error, "response", None)
    return response.get(part) or {} if isinstance(response, dict) else {}


def _seconds(value: str) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
