"""The one error that every layer may raise before the server starts."""

from collections.abc import Iterator
from contextlib import contextmanager


class StartupError(Exception):
    """A mistake in the app or its settings, shown without a traceback. Each problem names a cause and a way out."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    """Note a StartupError and go on, so that one start shows every mistake."""
    try:
        yield
    except StartupError as error:
        problems += error.problems
