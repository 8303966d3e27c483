"""Put a request's messages in an order and form that one API takes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage

from threadyard.agents.models.content import attachments_of, text_of
from threadyard.agents.models.model import Dialect
from threadyard.agents.notice_format import format_notices

_GO_ON = "(Go on.)"
_EMPTY = "(empty)"
NOTED = "(Noted.)"
ATTACHED = "The attachments of the tool results above:"


def in_dialect(system: str, messages: Sequence[AnyMessage], dialect: Dialect) -> list[AnyMessage]:
    sent: Iterable[AnyMessage] = _results(messages, dialect)
    if dialect.one_system_message:
        leading = [*takewhile(lambda message: isinstance(message, SystemMessage), messages)]
        system = "\n\n".join(filter(str.strip, [system, *map(text_of, leading)]))
        sent = _led_by_user(_results(messages[len(leading) :], dialect))
    if not dialect.user_after_result:
        sent = _parted(sent)
    return dialect.finish([SystemMessage(system), *sent] if system else [*sent])


def _results(messages: Iterable[AnyMessage], dialect: Dialect) -> Iterator[AnyMessage]:
    """Make results plain text. Attachments that may not be in them follow in a user's message."""
    for is_result, group in groupby(messages, lambda message: isinstance(message, ToolMessage)):
        if not is_result:
            yield from group
            continue
        moved = []
        for result in group:
            if (attachments := attachments_of(result)) and dialect.attachments_in_results:
                yield result
                continue
            moved += attachments
            text = text_of(result)
            # Anthropic refuses an error that says nothing, and Bedrock any blank text.
            text = text if text.strip() or not dialect.one_system_message else _EMPTY
            yield result if text is result.content else result.model_copy(update={"content": text})
        if moved:
            yield HumanMessage([{"type": "text", "text": ATTACHED}, *moved])


def _led_by_user(messages: Iterable[AnyMessage]) -> Iterator[AnyMessage]:
    """Make later system messages the user's, and have something for the model to answer before each reply."""
    is_asked = False
    for message in messages:
        if isinstance(message, AIMessage) and not is_asked:
            yield HumanMessage(_GO_ON)
        if isinstance(message, SystemMessage):
            yield HumanMessage(format_notices({"system_message": text_of(message)}))
        elif isinstance(message, HumanMessage) and not text_of(message).strip():
            yield HumanMessage([*attachments_of(message)] or _EMPTY)
        else:
            yield message
        is_asked = not isinstance(message, AIMessage)
    if not is_asked:
        yield HumanMessage(_GO_ON)


def _parted(messages: Iterable[AnyMessage]) -> Iterator[AnyMessage]:
    """Put a reply between a tool's result and a user's message."""
    after_result = False
    for message in messages:
        if after_result and isinstance(message, HumanMessage):
            yield AIMessage(NOTED)
        yield message
        after_result = isinstance(message, ToolMessage)
