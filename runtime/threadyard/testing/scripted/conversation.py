"""A request to the model, in one form for every API."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic_core import from_json

from threadyard.agents.notice_format import split_notices
from threadyard.specs.base import JsonObject

CHARACTERS_PER_TOKEN = 4
Role = Literal["system", "user", "assistant", "tool"]


class CallMade(NamedTuple):
    id: str
    name: str
    arguments: str


class Message(NamedTuple):
    """One answer of the model, one tool result, or what a user or the system said."""

    role: Role
    position: int
    """Its index in the request's own list. Errors name it."""
    texts: tuple[str, ...] = ()
    attachments: tuple[str, ...] = ()
    """Whatever is not text, such as images, each as a string that identifies it."""
    calls: tuple[CallMade, ...] = ()
    call_id: str = ""
    reasoning: str | None = None

    @property
    def own_text(self) -> str:
        """The text without the runtime's notices."""
        return "".join(split_notices(text)[0] for text in self.texts)

    @property
    def tokens(self) -> int:
        characters = sum(map(len, self.texts))
        for call in self.calls:
            characters += len(call.name) + len(call.arguments)
        return characters // CHARACTERS_PER_TOKEN + 1


@dataclass(frozen=True)
class Conversation:
    model: str
    messages: Sequence[Message]
    stream: bool
    tools: str = ""
    """The definitions of the tools on offer, as JSON."""
    cacheable: bool = True

    @property
    def last_result(self) -> str:
        return next((message.own_text for message in reversed(self.messages) if message.role == "tool"), "")

    @cached_property
    def system(self) -> str:
        """The system prompt, and the latest notice of each name."""
        prompts, notices = [], {}
        for message in self.messages:
            if message.role == "system":
                prompts.append("".join(message.texts))
            elif message.role != "assistant":
                for text in message.texts:
                    notices.update(split_notices(text)[1])
        return "\n".join([*prompts, *notices.values()])

    @cached_property
    def sizes(self) -> list[int]:
        """The tokens of the tools, and then those of each message."""
        return [count_tokens(self.tools), *(message.tokens for message in self.messages)]

    @property
    def tokens(self) -> int:
        return sum(self.sizes)


def count_tokens(text: str) -> int:
    return len(text) // CHARACTERS_PER_TOKEN + 1 if text else 0


def parse_arguments(text: str) -> JsonObject | None:
    """A call's arguments, unless they are not a JSON object."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def results_then_user(results: Sequence[Message], user: Message) -> list[Message]:
    """Take apart a user message that may carry tool results. Only text of the user's own begins a new turn."""
    if not results or user.own_text.strip():
        return [*results, user]
    *earlier, last = results
    return [*earlier, last._replace(texts=last.texts + user.texts, attachments=last.attachments + user.attachments)]
