"""The result of parsing a command line, and the limits on that parsing."""

from dataclasses import dataclass, field

from threadyard.permissions.words import Words

MAX_LENGTH = 1024 * 1024
MAX_STEPS = 150_000
MAX_DEPTH = 50


@dataclass
class Line:
    commands: list[Words] = field(default_factory=list)
    """In the order written, at any depth."""
    has_effects: bool = False
    """It writes by redirection, may set a variable or a function, or hides text behind a control character."""
    opaque: bool = False
    """It may run more than `commands`."""
    writes: list[tuple[str, frozenset[str]]] = field(default_factory=list)
    """Each variable, or `function()`, that the shell's syntax sets, with the sources of its value."""
    computed: set[str] = field(default_factory=set)
    """The sources of all that is evaluated as arithmetic."""
    named: set[str] = field(default_factory=set)
    """The sources of all that may be taken for a variable's name."""
    quotes_code: bool = False
    """A word of it spells a subscript with a substitution inside."""
    constants: dict[str, str] = field(default_factory=dict)
    """Text that variables are given outside any loop, branch, subshell or function."""


class TooComplex(Exception):
    """A line is past a limit, and the rest of it is not read."""


class Budget:
    """A limit on the cost of parsing.

    It is shared by a line and the scripts inside it, so that reading some text twice cannot multiply the cost.
    """

    def __init__(self) -> None:
        self._steps = MAX_STEPS

    def spend(self, steps: int = 1) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooComplex
