"""A position in a command line's text, which only moves forward."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from threadyard.permissions.line import MAX_DEPTH, Budget, Line, TooComplex


class Cursor:
    def __init__(self, text: str, line: Line, budget: Budget, depth: int = 0) -> None:
        budget.spend(len(text) // 64)
        self.text, self.at = text, 0
        self.line, self.budget, self.depth = line, budget, depth
        self.settled: set[str] = set()
        """The constants that are sure to have been set when the shell gets here."""

    def over(self, text: str) -> "Cursor":
        """A cursor over a part that the shell cuts out first, and then reads by itself."""
        return Cursor(text, self.line, self.budget, self.depth)

    @property
    def next(self) -> str:
        return self.text[self.at : self.at + 1]

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.budget.spend()
            self.at = found.end()
        return found

    def skip(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.budget.spend()
            self.at += len(text)
        return found

    def require(self, condition: object) -> None:
        """Mark the line as opaque unless the condition holds.

        Reading goes on after a fault, since a denied command further on is still to be denied.
        """
        if not condition:
            self.line.opaque = True

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self.depth >= MAX_DEPTH:
            raise TooComplex
        self.depth += 1
        yield
        self.depth -= 1
