"""Find the commands that a line would run, in bash or in a plain `sh` such as dash.

The grammars that editors use read here-documents and tests differently from the shells, and take quadratic time on
broken input. This reader makes one pass. It only has to know where a command can start, so it checks that blocks are
closed and leaves the rest of the syntax to the shell. Where the shells differ, it takes both readings or gives up.
"""

import re
from itertools import islice

from threadyard.permissions.conditions import read_condition
from threadyard.permissions.cursor import Cursor
from threadyard.permissions.expansions import WordReader
from threadyard.permissions.here_documents import HereDocument, take_body
from threadyard.permissions.line import MAX_LENGTH, Budget, Line, TooComplex
from threadyard.permissions.simple_commands import SimpleCommand, read_simple_command, skip_blanks
from threadyard.permissions.variables import printed_by
from threadyard.permissions.words import ANYTHING

_ENDS = r"(?=[ \t\n;&|()]|[<>](?!\()|\\\n|\Z)"
_KEYWORD = re.compile(
    rf"(?:if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function|coproc|[!{{}}]|\[\[){_ENDS}"
)
_TIME = re.compile(r"(?:time(?:[ \t]+-[p-])*[ \t]+)++")
_IN = re.compile(rf"in{_ENDS}")
_ESAC = re.compile(rf"esac{_ENDS}")
_SEPARATOR = re.compile(r";;&?|;&|&&|\|[|&]?|&(?!>)|[;\n]")
_PARENTHESES = re.compile(r"\([ \t]*\)")
_MAX_CHAIN = 16
_ANY = re.compile(r".", re.DOTALL)
_CLOSERS = {"if": "fi", "for": "done", "select": "done", "while": "done", "until": "done", "case": "esac", "{": "}"}


def parse(text: str, budget: Budget) -> Line:
    if len(text) > MAX_LENGTH:
        return Line(opaque=True)
    # Bash drops NUL, and uses the next character as a mark of its own.
    line = Line(opaque="\0" in text or "\1" in text, has_effects=bool(re.search(r"[\x02-\x08\x0b-\x1f]", text)))
    try:
        _Commands(Cursor(text, line, budget), in_substitution=False).read()
    except TooComplex:
        line.opaque = True
    line.commands = [words for words in line.commands if words]
    return line


def _read_nested(cursor: Cursor, in_substitution: bool) -> frozenset[str]:
    with cursor.nested():
        return _Commands(cursor, in_substitution=in_substitution).read()


class _Commands:
    def __init__(self, cursor: Cursor, *, in_substitution: bool) -> None:
        self._cursor, self._line = cursor, cursor.line
        self._words = WordReader(cursor, _read_nested)
        self._in_substitution = in_substitution
        self._open: list[str] = []
        """What closes each block that the cursor is in."""
        self._documents: list[HereDocument] = []
        self._printed: set[str] = set()
        self._after = ";"
        """The separator or keyword before the cursor. Empty after a command."""
        self._chain: list[tuple[str, bool]] = []
        """The constants set in this chain of `&&`, and whether each waits on an earlier command's success."""

    def read(self) -> frozenset[str]:
        """Read commands, and return the sources of what they print."""
        cursor, closed = self._cursor, False
        while skip_blanks(cursor):
            if separator := cursor.take(_SEPARATOR):
                self._separator(separator[0])
            elif self._in_substitution and not self._open and cursor.skip(")"):
                closed = True
                break
            elif self._compound():
                self._printed.add(ANYTHING)
            else:
                self._simple()
        cursor.require(closed == self._in_substitution and not self._open and not self._documents)
        return frozenset(self._printed)

    def _separator(self, separator: str) -> None:
        if separator == "\n":
            self._here_documents()
            if self._after:
                return
        self._cursor.require(not self._after or separator.startswith(";"))
        self._after = separator
        if separator in (";;", ";&", ";;&"):
            self._cursor.require(self._open[-1:] == ["esac"])
            self._patterns()
        elif separator != "&&" and not self._open:
            self._cursor.settled -= {name for name, waits in self._chain if waits or separator == "&"}
            # An `&` further on would put the whole chain in a subshell.
            self._chain = [] if separator in (";", "\n", "&") else self._chain

    def _here_documents(self) -> None:
        for document in self._documents:
            body = take_body(self._cursor, document, in_substitution=self._in_substitution)
            if document.expands:
                WordReader(self._cursor.over(body), _read_nested).document()
        self._documents.clear()

    def _skip_lines(self) -> None:
        while skip_blanks(self._cursor) and self._cursor.skip("\n"):
            self._here_documents()

    def _compound(self) -> bool:
        cursor = self._cursor
        if (time := cursor.sees(_TIME)) and (
            _KEYWORD.match(cursor.text, time.end()) or cursor.text.startswith("(", time.end())
        ):
            cursor.take(_TIME)
            self._after = "time"
        elif cursor.skip("(("):
            self._arithmetic()
        elif cursor.skip("("):
            self._open.append(")")
            self._after = "("
        elif cursor.skip(")"):
            self._close(")")
        elif keyword := cursor.take(_KEYWORD):
            self._keyword(keyword[0])
        else:
            return False
        return True

    def _keyword(self, keyword: str) -> None:
        cursor, before, self._after = self._cursor, self._after, keyword
        if keyword in _CLOSERS:
            self._open.append(_CLOSERS[keyword])
        match keyword:
            case "fi" | "done" | "esac" | "}":
                self._close(keyword)
            case "for" | "select":
                self._loop()
            case "case":
                skip_blanks(cursor)
                cursor.require(self._words.word())
                self._skip_lines()
                cursor.require(cursor.take(_IN))
                self._patterns()
            case "function":
                skip_blanks(cursor)
                name = self._words.word()
                skip_blanks(cursor)
                cursor.take(_PARENTHESES)
                self._define(name.text if name else "")
            case "[[":
                read_condition(cursor, self._words, may_go_on=before in ("!", "||", "time", "|"))
                self._after = ""
            case _:
                # With extglob, `!(a)` is a pattern, and runs the first file that it matches.
                cursor.require(keyword != "coproc" and not (keyword == "!" and cursor.next == "("))

    def _close(self, closer: str) -> None:
        self._cursor.require(self._open and self._open.pop() == closer)
        self._after = ""

    def _define(self, function: str) -> None:
        self._line.writes.append((f"{function}()", frozenset([ANYTHING])))
        self._line.has_effects = True
        self._after = "function"

    def _arithmetic(self) -> None:
        cursor, start = self._cursor, self._cursor.at
        self._words.arithmetic("))")
        # To dash it is a command in two subshells.
        _read_nested(cursor.over(cursor.text[start : cursor.at].removesuffix("))")), False)
        self._after = ""

    def _loop(self) -> None:
        cursor = self._cursor
        skip_blanks(cursor)
        if cursor.skip("(("):
            for end in (";", ";", "))"):
                self._words.arithmetic(end)
            return
        name = word.bare if (word := self._words.word()) else ""
        # `for PATH in …` is an assignment too.
        self._line.has_effects |= not re.fullmatch("[a-z][a-z0-9]*", name)
        self._skip_lines()
        listed = cursor.take(_IN)
        sources = set() if listed else {ANYTHING}
        while listed and skip_blanks(cursor) and (word := self._words.word()):
            sources |= word.value()
        self._line.writes.append((name, frozenset(sources)))
        self._after = "" if listed else "for"

    def _patterns(self) -> None:
        cursor = self._cursor
        self._skip_lines()
        if cursor.sees(_ESAC):
            return
        cursor.skip("(")
        while skip_blanks(cursor) and self._words.word() and skip_blanks(cursor) and cursor.skip("|"):
            pass
        cursor.require(cursor.skip(")"))

    def _simple(self) -> None:
        cursor, start = self._cursor, self._cursor.at
        command = read_simple_command(cursor, self._words, self._documents)
        if cursor.at == start:
            cursor.require(False)
            cursor.take(_ANY)
        elif len(command.words) == 1 and cursor.take(_PARENTHESES):
            self._line.commands[command.index] = ()
            self._define(command.words[0].text)
            return
        cursor.require(cursor.next != "(")
        cursor.require(not command.words or not _KEYWORD.fullmatch(command.words[0].bare))
        if not (cursor.next == "|" and not cursor.text.startswith("||", cursor.at)):
            self._printed |= {ANYTHING} if command.redirects_output else printed_by(command.words)
            self._settle(command)
        self._after = ""

    def _settle(self, command: SimpleCommand) -> None:
        if self._open or self._cursor.depth or self._after not in (";", "\n", "&", "&&"):
            return
        for name, text in islice(command.constants.items(), _MAX_CHAIN - len(self._chain)):
            self._line.constants[name] = text
            self._cursor.settled.add(name)
            self._chain.append((name, self._after == "&&"))
