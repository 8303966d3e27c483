"""Look for a denied command in a line, also where another command would start it."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from threadyard.permissions.line import Budget
from threadyard.permissions.prefixes import ending_in, prefix_of
from threadyard.permissions.shell import parse
from threadyard.permissions.variables import may_run_a_value, with_constants
from threadyard.permissions.words import HOLE, NUMBER, Word, Words
from threadyard.permissions.wrappers import starts

Rule = tuple[str, ...]

_SHELLS = re.compile("(ba|da|a|k|z)?sh|su")
_SHELL_FLAGS = re.compile(r"-[celnuvx]*o?|--(login|norc|noprofile|posix)")
_MAX_SCRIPTS = 64
_MAX_PATTERNS = 32


class Search:
    """One search of one line. The scripts inside the line share its budget, which bounds the cost."""

    def __init__(self, rules: Sequence[Rule], text: str) -> None:
        self._rules: dict[str, list[Rule]] = {}
        for rule in rules:
            self._rules.setdefault(PurePosixPath(rule[0]).name, []).append(rule)
        self._by_prefix = {rule: prefix for rule in rules if (prefix := prefix_of(rule[0]))}
        self._budget, self._scripts = Budget(), _MAX_SCRIPTS
        self.line = parse(text, self._budget)
        self._lines = [self.line]
        self.in_doubt = False
        """Whether a denied command could hide in what was searched."""
        self.runs_a_value = False
        """Whether bash could find a command, of any name, inside a variable's value."""

    def find(self) -> Rule | None:
        rule = self._in_commands(with_constants(self.line))
        self.in_doubt |= any(line.opaque for line in self._lines)
        self.runs_a_value = may_run_a_value(self._lines if self._rules else [self.line])
        return rule

    def _in_commands(self, commands: Sequence[Words]) -> Rule | None:
        for words in commands:
            found = starts(words)
            for start in (0, *found.possible):
                doubted = self.in_doubt
                if rule := self._at(words, start):
                    return rule
                if start not in found.named:
                    self.in_doubt = doubted
        return None

    def _at(self, words: Words, start: int) -> Rule | None:
        if (program := words[start].program) is None:
            self.in_doubt |= not _is_number(words[start])
            return None
        for rule in self._rules.get(program, ()):
            if self._matches(rule[1:], words, start + 1):
                return rule
        for rule, prefix in self._by_prefix.items():
            # A prefix that is a folder has no name in it, and the empty name would begin every program's.
            name = prefix.rpartition("/")[2]
            if program.startswith(name) if name else self._is_in(prefix, words, start):
                return rule
        if program in ("eval", "trap", "alias") or _SHELLS.fullmatch(program):
            return self._in_script(program, words, start + 1)
        return None

    def _is_in(self, folder: str, words: Words, start: int) -> bool:
        if (path := words[start].known) is None:
            return self._matches(ending_in((), folder), words, start)
        return "/" in path and _tidy(path).startswith(f"{_tidy(folder).rstrip('/')}/")

    def _matches(self, expected: Rule, words: Words, start: int) -> bool:
        arguments, certain = words[start : start + len(expected)], True
        for index, (wanted, word) in enumerate(zip(expected, arguments, strict=False), start):
            if (prefix := prefix_of(wanted)) is not None and word.start.startswith(prefix):
                continue
            if not word.is_single:
                self.in_doubt |= _may_come_first(wanted, words[index : index + _MAX_PATTERNS])
                return False
            if not _may_fit(word, wanted):
                return False
            certain &= word.known is not None
        complete = len(arguments) == len(expected)
        self.in_doubt |= complete and not certain
        return complete and certain

    def _in_script(self, program: str, words: Words, start: int) -> Rule | None:
        if self._scripts <= 0:
            self.in_doubt = True
            return None
        self._scripts -= 1
        arguments, is_shell = words[start:], bool(_SHELLS.fullmatch(program))
        known = [word.text for word in arguments if word.known is not None]
        operands = [text for text in known if not text.startswith("-")]
        if not (is_shell and program != "su" and _has_known_script(arguments)):
            # With no operand, a shell reads its commands from its input.
            self.in_doubt |= len(known) < len(arguments) or not operands or program == "alias"
        if is_shell and not any(re.fullmatch("-[a-z]*", text) and "c" in text for text in known):
            return None
        line = parse(" ".join(known) if program == "eval" else "\n".join(operands), self._budget)
        self._lines.append(line)
        return self._in_commands(line.commands)


def _tidy(path: str) -> str:
    """A path with no doubled slash, and no `..` that can be worked out. A relative one begins with a dot."""
    tidy = posixpath.normpath(re.sub("^/+", "/", path))
    return tidy if tidy == "." or tidy.startswith(("/", "../")) else f"./{tidy}"


def _may_fit(word: Word, wanted: str) -> bool:
    return word.may_be(wanted) if (prefix := prefix_of(wanted)) is None else word.may_begin(prefix)


def _may_come_first(wanted: str, words: Words) -> bool:
    for word in words:
        if _may_fit(word, wanted):
            return True
        # With nullglob, a glob that matches nothing leaves its place to the next word.
        if not word.is_pattern:
            return False
    return len(words) == _MAX_PATTERNS


def _is_number(word: Word) -> bool:
    """Whether a word expands to a number, such as `$#`, which dash takes for a command in `(( $# > 1 ))`."""
    return word.text == HOLE and word.variable == NUMBER


def _has_known_script(arguments: Words) -> bool:
    """Whether a shell is told what to run before any unknown word, which is then only an argument to that."""
    inline, wants_value = False, False
    for word in arguments:
        if wants_value:
            if not word.known:
                return False
            wants_value = False
        elif word.known in ("--version", "--help"):
            return True
        elif word.known not in (None, "-") and _SHELL_FLAGS.fullmatch(word.text):
            inline |= "c" in word.text and not word.text.startswith("--")
            wants_value = word.text.endswith("o")
        elif inline:
            return bool(word.known) and not word.text.startswith(("-", "+")) and "{}" not in word.text
        else:
            # An option has no slash, and a file's name does not say what is in it, known or not.
            is_input = re.fullmatch(r"stdin|\d+|\{\}", word.program or "0")
            return not is_input and not word.start.startswith(("-", "+"))
    return False
