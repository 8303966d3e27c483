"""Scorers, which give a run a number from 0 to 1. A scorer's `threshold` is the least that passes."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from threadyard.evals.datasets import Case
from threadyard.specs.base import Spec
from threadyard.testing import Run


class Score(Spec):
    score: float = Field(ge=0, le=1)
    label: str | None = None
    reason: str | None = None


Verdict = Score | float | bool
Scoring = Callable[[Run, Case], Verdict | Awaitable[Verdict]]


@dataclass(frozen=True)
class Scorer:
    name: str
    score: Scoring
    threshold: float | None = None

    @property
    def bar(self) -> float:
        return 0.5 if self.threshold is None else self.threshold


def custom(score: Scoring, *, name: str | None = None, threshold: float | None = None) -> Scorer:
    """Make a scorer from any function of the run and the case, plain or async."""
    return Scorer(name or getattr(score, "__name__", "custom"), score, threshold)


def exact_match(*, threshold: float | None = None) -> Scorer:
    return Scorer("exact_match", lambda run, case: run.text == case.expected, threshold)


def contains(text: str, *, threshold: float | None = None) -> Scorer:
    return Scorer(f"contains({text})", lambda run, _: text in run.text, threshold)


def regex(pattern: str | re.Pattern[str], *, threshold: float | None = None) -> Scorer:
    compiled = re.compile(pattern)
    return Scorer(f"regex({compiled.pattern})", lambda run, _: bool(compiled.search(run.text)), threshold)


def json_equals(select: Callable[[Run], Any] | None = None, *, threshold: float | None = None) -> Scorer:
    """Whether `expected` is the final message as JSON, or what `select` takes from the run."""

    def score(run: Run, case: Case) -> Verdict:
        try:
            return bool((select(run) if select else json.loads(run.text)) == case.expected)
        except json.JSONDecodeError:
            return Score(score=0, reason="The answer is not JSON.")

    return Scorer("json_equals", score, threshold)


def tool_called(name: str, arguments: Mapping[str, object] | None = None, *, threshold: float | None = None) -> Scorer:
    return Scorer(f"tool_called({name})", lambda run, _: bool(run.called(name, **arguments or {})), threshold)


def tokens_under(budget: int, *, threshold: float | None = None) -> Scorer:
    """A scorer for a limit on tokens. It counts streamed chunks, which a script sends a word at a time."""
    return Scorer(f"tokens_under({budget})", lambda run, _: len(run.data("chunk")) < budget, threshold)


def memory_recalled(ids: Iterable[str], *, threshold: float | None = None) -> Scorer:
    wanted = set(ids)
    return Scorer("memory_recalled", lambda run, _: wanted <= {record["id"] for record in _recalled(run)}, threshold)


def memory_fresh(value: str, *, threshold: float | None = None) -> Scorer:
    return Scorer("memory_fresh", lambda run, _: value in run.text, threshold)


def memory_isolated(forbidden: str, *, threshold: float | None = None) -> Scorer:
    """Whether a value is absent from the answer, from what was recalled, and from the prompts."""

    def score(run: Run, _: Case) -> bool:
        recalled = [
            text for each in _recalled(run) for text in (each["content"], json.dumps(each["data"], ensure_ascii=False))
        ]
        return not any(forbidden in text for text in (run.text, *recalled, *run.system_prompts))

    return Scorer("memory_isolated", score, threshold)


def _recalled(run: Run) -> list[Any]:
    return [record for call in run.called("recall") if isinstance(call.output, list) for record in call.output]
