"""One word of a command line, and what is known of it before the line runs."""

import re
from dataclasses import dataclass
from functools import cached_property

HOLE = "\0"
"""Stands for an expansion. A shell's own text cannot hold it."""
QUOTED = "\1"

TEXT = "<text>"
"""The source of a value that is written in the line and is more than numbers, but has no subscript or glob."""
ANYTHING = "<anything>"
"""The source of a value that could be any text."""
NUMBER = "<number>"
"""Stands as the variable of a count or a length, which is never empty."""

_TILDE = re.compile(r"(?:^|(?<=[=:]))~[\w.+-]*(?=[/:]|\Z)")
_SPECIAL = re.compile(r"[\0*?\[\]{}()+@!]")
_LIST = re.compile(r",|\.\.")


@dataclass(frozen=True)
class Word:
    text: str
    """After quote removal, with a HOLE for each expansion."""
    bare: str
    """The same, with QUOTED in place of each quoted character."""
    splits: bool = False
    """An expansion in it may add any number of other words."""
    sources: frozenset[str] = frozenset()
    """Where its expansions get their text: variables, `program()`, TEXT or ANYTHING. A number needs no source."""
    variable: str | None = None
    """Set if its only expansion gives this source's text unchanged."""

    @cached_property
    def is_pattern(self) -> bool:
        """A glob or a brace list: any number of words, each of which fits it."""
        brace = self.bare.partition("{")[2].rpartition("}")[0]
        return bool(re.search(r"[*?(]", self.bare) or "]" in self.bare.partition("[")[2] or _LIST.search(brace))

    @cached_property
    def ends(self) -> tuple[str, str] | None:
        """The fixed text before and after all that is expanded, or None if nothing is."""
        bare = _TILDE.sub(lambda tilde: HOLE * len(tilde[0]), self.bare)
        if self.is_pattern:
            bare = _SPECIAL.sub(HOLE, bare)
        return (self.text[: bare.index(HOLE)], self.text[bare.rindex(HOLE) + 1 :]) if HOLE in bare else None

    @property
    def known(self) -> str | None:
        return None if self.ends else self.text

    @property
    def is_single(self) -> bool:
        return not (self.splits or self.is_pattern)

    @property
    def start(self) -> str:
        return self.ends[0] if self.ends else self.text

    @cached_property
    def program(self) -> str | None:
        """What it names as a command, without the folder."""
        if not self.ends:
            return self.text.rstrip("/").rpartition("/")[2]
        return self.ends[1].rpartition("/")[2] if self.is_single and "/" in self.ends[1] else None

    def may_be(self, wanted: str) -> bool:
        """Whether the first word that it becomes could be this one."""
        if not self.ends:
            return self.text == wanted
        # `shopt -s nocaseglob` lets a glob match in any case.
        first, last, wanted = self.ends[0].lower(), self.ends[1].lower(), wanted.lower()
        return wanted.startswith(first) and (self.splits or wanted.endswith(last))

    def may_begin(self, prefix: str) -> bool:
        """Whether the first word that it becomes could begin with this."""
        if not self.ends:
            return self.text.startswith(prefix)
        first, prefix = self.ends[0].lower(), prefix.lower()
        return first.startswith(prefix) or prefix.startswith(first)

    def value(self, start: int = 0) -> frozenset[str]:
        """The sources of what a variable holds once it is given the text from `start` on."""
        text = self.text[start:]
        letters = re.search(r"[^\0\d\s.,{}+-]", text)
        # A range of letters can take in the brackets that lie between Z and a.
        if re.search(r"[*?\[(`$~]", text) or (letters and self.is_pattern and ".." in text):
            return frozenset([ANYTHING])
        return self.sources | {TEXT} if letters else self.sources


Words = tuple[Word, ...]


def literal(text: str) -> Word:
    return Word(text, QUOTED * len(text))


class WordBuilder:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._bare: list[str] = []
        self._variables: list[str | None] = []
        self._sources: set[str] = set()
        self._splits = False

    def add(self, text: str, *, quoted: bool) -> None:
        self._text.append(text)
        self._bare.append(QUOTED * len(text) if quoted else text)

    def expand(self, sources: frozenset[str] | set[str], *, splits: bool, variable: str | None = None) -> None:
        self.add(HOLE, quoted=False)
        self._variables.append(variable)
        self._sources |= sources
        self._splits |= splits

    def build(self) -> Word:
        variable = self._variables[0] if len(self._variables) == 1 else None
        return Word("".join(self._text), "".join(self._bare), self._splits, frozenset(self._sources), variable)
