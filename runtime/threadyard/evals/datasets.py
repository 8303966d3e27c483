"""Cases, and the files that hold them."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field, JsonValue, ValidationError

from threadyard.errors import StartupError
from threadyard.memory import Record
from threadyard.specs.base import JsonObject, Spec, problems
from threadyard.testing import Script


class Case(Spec):
    """One input of an eval's dataset, with what is expected of it."""

    input: str | JsonObject
    """A user's message, or a route's whole input."""
    expected: JsonValue = None
    """The right answer, for the scorers that compare with one."""
    name: str | None = None
    """What the case is called in the report."""
    script: Script | None = None
    """The model's answers in replay. Without one, they come from the case's fixture file."""
    memories: tuple[Record, ...] = ()
    """Records that are put in long-term memory before the case runs."""
    metadata: JsonObject = Field(default_factory=dict)
    """Any other data, for your own scorers."""


def read_cases(file: Path) -> list[Case]:
    """Read a dataset's cases, or raise with every bad line or entry, by its number."""
    if file.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        raise StartupError(f"{file}: a dataset is a .json or .jsonl file.")
    try:
        text = (content := file.read_bytes()).decode(json.detect_encoding(content))
    except OSError as error:
        raise StartupError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError as error:
        raise StartupError(f"{file} is not Unicode text ({error}). Save it as UTF-8.") from None
    cases, faults = [], list[str]()
    for place, value in _array(text, faults) if file.suffix.lower() == ".json" else _lines(text, faults):
        try:
            cases.append(Case.model_validate(value))
        except ValidationError as error:
            faults.append(f"{place}: {'; '.join(problems(error))}")
    if faults:
        raise StartupError(*(f"{file}, {fault}." for fault in faults[:20]))
    return cases


def _array(text: str, faults: list[str]) -> Iterator[tuple[str, object]]:
    for value in _parsed(text, 1, faults):
        if isinstance(value, list):
            yield from ((f"case {number}", each) for number, each in enumerate(value, 1))
        else:
            faults.append("line 1: it must be an array of cases. For one case a line, name the file .jsonl")


def _lines(text: str, faults: list[str]) -> Iterator[tuple[str, object]]:
    # Not splitlines, which also breaks at characters that JSON allows in a string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        # Files that were joined keep their byte order marks.
        if line := line.removeprefix("\ufeff").strip():
            yield from ((f"line {number}", value) for value in _parsed(line, number, faults))


def _parsed(text: str, first_line: int, faults: list[str]) -> Iterator[object]:
    try:
        yield json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        faults.append(f"line {first_line + error.lineno - 1}, column {error.colno}: it is not valid JSON ({error.msg})")
    except (ValueError, RecursionError) as error:
        faults.append(f"from line {first_line}: {error}")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice in one object")
        found[key] = value
    return found
