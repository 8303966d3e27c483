"""What every layer needs for errors: the one that stops start-up, its codes, and the bound on their length."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

MAX_ERROR_CHARS = 2000

Code = Literal[
    "invalid_environment",
    "invalid_config",
    "invalid_langgraph_json",
    "invalid_auth",
    "invalid_hook",
    "no_routes",
    "invalid_route",
    "invalid_model",
    "invalid_tool",
    "invalid_tool_policy",
    "invalid_mcp_server",
    "invalid_subagent",
    "invalid_skill",
    "invalid_memory",
    "missing_extra",
    "port_unavailable",
    "database_unavailable",
    "database_in_use",
    "database_too_new",
    "sandbox_unavailable",
]
"""The kinds of problem that stop start-up. Scripts match them, so none is ever renamed."""


class _Coded(str):
    """A problem with its code. It is still a string, so it keeps the code through any list that gathers it."""

    code: Code


def code_of(problem: str) -> Code | None:
    return problem.code if isinstance(problem, _Coded) else None


def with_code(code: Code, problem: str) -> str:
    """A problem that has a code keeps it: the one given nearest to the cause says the most."""
    if not isinstance(problem, _Coded):
        problem = _Coded(problem)
        problem.code = code
    return problem


def all_with_code(code: Code, problems: Iterable[str]) -> list[str]:
    return [with_code(code, problem) for problem in problems]


def labelled(text: str, code: Code | None) -> str:
    """The code goes last, so that a line still starts with the file that it is about."""
    return f"{text} [{code}]" if code else text


class StartupError(Exception):
    """A mistake in the app or its settings, shown without a traceback. Each problem names a cause and a way out."""

    def __init__(self, *problems: str, code: Code | None = None) -> None:
        super().__init__("\n".join(problems))
        self.problems = tuple(all_with_code(code, problems)) if code else problems


@contextmanager
def coded(code: Code) -> Iterator[None]:
    """Give a code to the problems that a block raises, or as a decorator, a function that is not async."""
    try:
        yield
    except StartupError as error:
        error.problems = tuple(all_with_code(code, error.problems))
        raise


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    """Note a StartupError and go on, so that one start shows every mistake."""
    try:
        yield
    except StartupError as error:
        problems += error.problems


def shortened(text: str, most: int = MAX_ERROR_CHARS) -> str:
    """The text without its middle, if it is long. An error's start names the thing, and its end the way out.

    Redact first: a secret that is cut in two is no longer found.
    """
    if len(text) <= most:
        return text
    kept = (most - len(f"[… {len(text):,} characters …]")) // 2
    return f"{text[:kept]}[… {len(text) - 2 * kept:,} characters …]{text[-kept:]}"
