"""Write and read notices: the text that the runtime appends to a user's message or a tool's result.

What changes during a thread, such as the plan, reaches the model this way, so that the system prompt can stay the same.
The scripted model reads them too, so this imports nothing of LangChain's.
"""

import re
from collections.abc import Mapping

EMPTY_NOTICE = "(now empty)"
"""The text of a notice that once had more to say."""

_OPENING = re.compile(r'\n\n<context name="(\w+)">\n')
_CLOSING = "\n</context>"
# Only our own names, since a file with such tags of its own must reach the model as it is.
_LOOKALIKE = re.compile(r"<(?=context\s+name\s*=\s*\W{0,2}(plan|mcp|memory|front_end|system_message)\b)", re.IGNORECASE)


def escaped(text: str) -> str:
    """Text from a user or a tool, in a form that cannot be taken for a notice."""
    return _LOOKALIKE.sub("&lt;", text)


def format_notices(notices: Mapping[str, str]) -> str:
    """The text to append. Each notice has a name, and replaces the earlier ones of that name."""
    return "".join(f'\n\n<context name="{name}">\n{escaped(text)}{_CLOSING}' for name, text in notices.items())


def split_notices(text: str) -> tuple[str, dict[str, str]]:
    """A message's own text, and the notices at its end by name."""
    end, found = len(text), []
    for opening in reversed([*_OPENING.finditer(text)] if text.endswith(_CLOSING) else []):
        if not text.endswith(_CLOSING, opening.end(), end):
            break
        found.append((opening[1], text[opening.end() : end - len(_CLOSING)]))
        end = opening.start()
    return text[:end], dict(reversed(found))
