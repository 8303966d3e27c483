"""Cut texts down to their starts and ends, within limits that they share."""

from collections.abc import Sequence
from typing import NamedTuple


class Excerpt(NamedTuple):
    start: str
    left_out: int
    """How many characters lie between the start and the end."""
    end: str


def excerpts(texts: Sequence[str], lines: int, chars: int) -> list[Excerpt]:
    """Cut each text to an excerpt. Together they have at most this many lines and characters."""
    char_shares = _shares([len(text) for text in texts], chars)
    # One line that is cut in the middle becomes two.
    needs = [
        text.count("\n") + bool(text) + (len(text) > share) for text, share in zip(texts, char_shares, strict=True)
    ]
    return list(map(_excerpt, texts, _shares(needs, lines), char_shares))


def _shares(needs: Sequence[int], total: int) -> list[int]:
    """Equal shares, except that what a small need leaves goes to the larger ones."""
    shares = [0] * len(needs)
    for served, position in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[position] = min(needs[position], total // (len(needs) - served))
        total -= shares[position]
    return shares


def _excerpt(text: str, lines: int, chars: int) -> Excerpt:
    if len(text) <= chars and text.count("\n") < lines:
        return Excerpt(text, 0, "")
    # An odd line goes to the end, where a verdict is.
    start = "\n".join(text[: chars // 2].split("\n")[: lines // 2])
    last = text[len(text) - (chars - chars // 2) :].split("\n")
    end = "\n".join(last[max(len(last) - (lines - lines // 2), 0) :])
    return Excerpt(start, len(text) - len(start) - len(end), end)
