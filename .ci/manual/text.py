"""Write Markdown that GitHub and MkDocs render alike."""

import re
from collections.abc import Iterable, Sequence

# It stands in a page wherever the source has no description, and makes the generator fail.
MISSING = "NO DESCRIPTION"
_CODE = re.compile(r"(```.*?```|`[^`]+`)", re.DOTALL)


def prose(docstring: str | None) -> str:
    """A docstring as Markdown. Outside backticks, `<name>` and `*` are text and not markup."""
    parts = _CODE.split(docstring or MISSING)
    parts[::2] = [re.sub(r"\*|(?<!\w)_|\](?=[(\[])", r"\\\g<0>", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_row(row) for row in rows]
    return "\n".join([_row(header), "|---" * len(header) + "|", *lines]) if lines else ""


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def blocks(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)
