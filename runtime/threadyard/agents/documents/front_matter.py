"""Read the name and description at the top of a SKILL.md.

The tools that skills are written for forgive invalid YAML there, so many published skills have some.
"""

import re
from contextlib import suppress

from pydantic import ConfigDict

from threadyard.loading.yaml_specs import BrokenFile, parse_spec
from threadyard.specs.base import Spec

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"(\w[\w.-]*)[ \t]*:(.*)")
_BLOCK_HEADER = re.compile(r"\A[ \t]*[|>][+-]?[ \t]*\n")
_EXAMPLE = "description: When to use this skill."


class FrontMatter(Spec):
    # Skills are shared between products, each of which has keys of its own.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    name: str | None = None
    description: str | None = None


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """The front matter, and the text after it."""
    if not (opening := _OPENING.match(text)):
        raise BrokenFile(f"has no front matter. Start it with `{_EXAMPLE}` between two lines of `---`.")
    if not (closing := _CLOSING.search(text, opening.end())):
        raise BrokenFile("the front matter is not closed. Put a line of `---` before the instructions.")
    head, body = text[: closing.start()].replace("\N{NO-BREAK SPACE}", " "), text[closing.end() :]
    with suppress(BrokenFile):
        if (front := parse_spec(head, FrontMatter, example=_EXAMPLE)).description:
            return front, body
    return FrontMatter.model_validate({key: _value("\n".join(lines)) for key, lines in _entries(head).items()}), body


def _entries(head: str) -> dict[str, list[str]]:
    """The lines of each value that is used, so that a fault under another key does not matter."""
    entries, value, after_gap = dict[str, list[str]](), list[str](), False
    for number, line in enumerate(head.split("\n"), 1):
        if found := _KEY.match(line):
            key, value = found[1].lower(), [found[2]]
            if key in entries:
                raise BrokenFile(f"line {number}: the key {key} appears twice. Remove one.")
            if key in FrontMatter.model_fields:
                entries[key] = value
        elif after_gap and line[:1] not in ("", " ", "\t", "#", "-"):
            # Most likely a rule in the instructions was taken for the closing line, and their start would be lost.
            raise BrokenFile(
                f"line {number} is in the front matter, and is not `key: value`. Indent it, or put `---` before it."
            )
        elif not line.startswith("#"):
            value.append(line)
        after_gap = not line.strip() or line.startswith("#")
    return entries


def _value(written: str) -> str | None:
    """Parse a value as YAML if that gives text, and otherwise take it as it is written."""
    with suppress(BrokenFile):
        return parse_spec(f"description: {written}", FrontMatter, example=_EXAMPLE).description
    return _BLOCK_HEADER.sub("", written)
