"""Make a thread's title from a message, and the text that a search compares. No I/O."""

import re

from threadyard.storage.folding import plain
from threadyard.storage.options import ROOT

DEFAULT_LENGTH = 80

_ENOUGH = 2000
_LONGEST_WORD = 20
# Postgres takes no NUL or surrogate, and an override of direction would spill into the text around a title.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def default_title(input: object) -> str | None:
    """The start of the first user message that has text, in a run's input or a state."""
    match input:
        case {"messages": messages}:
            pass
        case dict() if ROOT in input:
            messages = input[ROOT]
        case _:
            return None
    lines = (_line(_user_content(each)) for each in (messages if isinstance(messages, list) else [messages]))
    return next(map(_cut, filter(None, lines)), None)


def columns(thread_id: str, title: str | None) -> dict[str, str | None]:
    """What a thread's row holds for a title. A blank one is none."""
    title = one_line(title or "")
    return {"title": title or None, "search_text": folded(f"{title} {thread_id}")}


def words(query: str) -> frozenset[str]:
    return frozenset(folded(one_line(query)).split())


def folded(text: str) -> str:
    """Without its case or accents."""
    return plain(text)


def _user_content(message: object) -> object:
    """Takes each form of a message that LangChain does, since a graph's input is not checked."""
    match message:
        case str():
            return message
        case (
            ["user" | "human", content]
            | {"role": "user" | "human", "content": content}
            | {"type": "human" | "user", "content": content}
            | {"id": [*_, "HumanMessage" | "HumanMessageChunk"], "kwargs": {"content": content}}
        ):
            return content
    return None


def _line(content: object) -> str:
    parts = content if isinstance(content, list) else [content]
    return one_line(" ".join(_text(part).lstrip()[:_ENOUGH] for part in parts).lstrip()[:_ENOUGH])


def _text(part: object) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
    return ""


def _cut(line: str) -> str:
    if len(line) <= DEFAULT_LENGTH:
        return line
    space = line.rfind(" ", DEFAULT_LENGTH - _LONGEST_WORD, DEFAULT_LENGTH)
    return f"{line[: DEFAULT_LENGTH - 1 if space < 0 else space]}…"
