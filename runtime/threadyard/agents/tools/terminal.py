"""Command output as a terminal would show it, with no colours and only the last state of what was redrawn.

Terminal emulators such as pyte have a grid of a fixed size, which wraps long lines and scrolls text away. This screen
has no right or bottom edge. Each character takes one cell, and a newline also returns to the first column.
"""

import re

_CONTROL = re.compile(
    r"""
    \x1b\[ (?P<parameters>[0-?]*) [ -/]* (?P<action>[@-~])?
    # A title or a link. One that is never closed must not swallow the lines after it.
    | \x1b[\]PX^_] [^\a\x1b\n]* (?:\a|\x1b\\)?
    | \x1b [ -/]* [0-~]?
    | [\r\n\x08\a\x0e\x0f]
    """,
    re.VERBOSE,
)
_NOT_PLAIN = re.compile(r"[\x1b\r\x08\a\x0e\x0f]")
_NUMBERS = re.compile("[0-9;]*")
_SYNONYMS = {"\r": "G", "\b": "D", "\x1bM": "A", "\x1b7": "s", "\x1b8": "u"}
_OTHER_SCREEN = ("?47", "?1047", "?1049")
_SPARE_CELLS = 5000


def render(written: str) -> str:
    """Render output as a terminal would.

    The time that this takes, and the length of the result, are linear in the length of `written`.
    """
    if not _NOT_PLAIN.search(written):
        return written
    allowance = _Allowance(len(written) + _SPARE_CELLS)
    screen = main = _Screen(allowance)
    position = 0
    for control in _CONTROL.finditer(written):
        screen.write(written[position : control.start()])
        position = control.end()
        parameters, action = control["parameters"], control["action"]
        if control[0] == "\n":
            screen.new_line()
        elif control[0] in _SYNONYMS:
            screen.obey(_SYNONYMS[control[0]])
        elif control[0] == "\x1bc":
            screen = main = _Screen(allowance)
        elif parameters in _OTHER_SCREEN and action in ("h", "l"):
            screen = _Screen(allowance) if action == "h" else main
        elif action and action != "m" and _NUMBERS.fullmatch(parameters):
            screen.obey(action, *(int(number[:9] or 0) for number in parameters.split(";")[:2]))
    screen.write(written[position:])
    # A program that was stopped on its own screen has not given the first one back.
    return main.text() if screen is main else "\n".join(filter(None, [main.text().rstrip("\n"), screen.text()]))


class _Allowance:
    """A budget of blank cells.

    A few bytes can ask for any number of blank cells, so all such requests draw on one supply.
    """

    def __init__(self, cells: int) -> None:
        self._left = cells

    def take(self, wanted: int) -> int:
        given = max(min(wanted, self._left), 0)
        self._left -= given
        return given


class _Screen:
    def __init__(self, allowance: _Allowance) -> None:
        self._allowance = allowance
        self._lines: list[list[str]] = [[]]
        self._row = self._column = 0
        self._saved = (0, 0)

    def text(self) -> str:
        while len(self._lines) > self._row + 1 and not self._lines[-1]:
            self._lines.pop()
        return "\n".join(map("".join, self._lines))

    def write(self, text: str) -> None:
        if not text:
            return
        line = self._line()
        if self._column > len(line):
            # Words stay apart even when the allowance is spent.
            line.extend(" " * (self._allowance.take(self._column - len(line)) or 1))
            self._column = len(line)
        line[self._column : self._column + len(text)] = text
        self._column += len(text)

    def new_line(self) -> None:
        self._move(self._row + 1, 0)
        self._line()

    def obey(self, action: str, first: int = 0, second: int = 0) -> None:
        """Carry out a control sequence of ECMA-48, named by its last character."""
        match action:
            case "J":
                self._erase_screen(first)
            case "K":
                self._erase_line(first)
            case "X":
                self._blank(self._column, self._column + (first or 1))
            case _:
                self._steer(action, first or 1, second)

    def _steer(self, action: str, count: int, second: int) -> None:
        row, column = self._row, self._column
        match action:
            case "A" | "F":
                self._move(row - count, column if action == "A" else 0)
            case "B" | "E":
                self._move(row + count, column if action == "B" else 0)
            case "C" | "D":
                self._move(row, column + count if action == "C" else column - count)
            case "G":
                self._move(row, count - 1)
            case "H" | "f":
                self._move(count - 1, second - 1)
            case "d":
                self._move(count - 1, column)
            case "s":
                self._saved = (row, column)
            case "u":
                self._move(*self._saved)

    def _move(self, row: int, column: int) -> None:
        self._row, self._column = max(row, 0), max(column, 0)

    def _line(self) -> list[str]:
        if (missing := self._row + 1 - len(self._lines)) > 0:
            self._lines.extend([] for _ in range(1 + self._allowance.take(missing - 1)))
            self._row = len(self._lines) - 1
        return self._lines[self._row]

    def _erase_line(self, part: int) -> None:
        if part == 0:
            del self._line()[self._column :]
        elif part == 1:
            self._blank(0, self._column + 1)
        elif part == 2:
            self._line().clear()

    def _erase_screen(self, part: int) -> None:
        if part == 0:
            self._erase_line(0)
            del self._lines[self._row + 1 :]
        elif part == 1:
            self._erase_line(1)
            for line in self._lines[: self._allowance.take(self._row)]:
                line.clear()
        elif part == 2:
            self._lines, self._row = [[]], 0

    def _blank(self, start: int, stop: int) -> None:
        line = self._line()
        if stop >= len(line):
            del line[start:]
        else:
            count = self._allowance.take(stop - start)
            line[start : start + count] = " " * count
