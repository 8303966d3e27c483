"""Scorers, which give a run a number from 0 to 1. A scorer's `threshold` is the least that passes."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import Field

from threadyard.evals.datasets import Case
from threadyard.specs.base import Spec
from threadyard.testing import Run


class Score(Spec):
    """One scorer's verdict on one run."""

    score: float = Field(ge=0, le=1)
    """A number from 0 to 1, where 1 is best."""
    label: str | None = None
    """A short name for the verdict."""
    reason: str | None = None
    """Why the run got this score."""


_NO_USAGE = (
    "The run's tokens are not known: it called no LangChain model, or a provider or the fixture gave no count. "
    "Have the model report its usage (for ChatOpenAI, stream_usage=True), and record the fixture again."
)

Count = Literal["output", "input", "total"]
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
    """Whether the final message is exactly the case's `expected`."""
    return Scorer("exact_match", lambda run, case: run.text == case.expected, threshold)


def contains(text: str, *, threshold: float | None = None) -> Scorer:
    """Whether the final message contains `text`."""
    return Scorer(f"contains({text})", lambda run, _: text in run.text, threshold)


def regex(pattern: str | re.Pattern[str], *, threshold: float | None = None) -> Scorer:
    """Whether `pattern` matches anywhere in the final message."""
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
    """Whether the agent called the tool, with these arguments among any others."""
    return Scorer(f"tool_called({name})", lambda run, _: bool(run.called(name, **arguments or {})), threshold)


def tokens_under(budget: int, *, count: Count = "output", threshold: float | None = None) -> Scorer:
    """Whether the run's model calls used fewer tokens than this. A run with no count scores 0."""
    if count not in get_args(Count):
        raise ValueError(f"tokens_under cannot count {count!r}. Choose one of {', '.join(get_args(Count))}.")

    def score(run: Run, _: Case) -> Score:
        if run.usage is None:
            return Score(score=0, label="unknown", reason=_NO_USAGE)
        sent, received = run.usage.input_tokens, run.usage.output_tokens
        used = {"input": sent, "output": received, "total": sent + received}[count]
        about = "an estimated " if run.usage_is_estimated else ""
        return Score(score=used < budget, reason=f"The run used {about}{used} {count} tokens.")

    return Scorer(f"tokens_under({budget}{'' if count == 'output' else f', {count}'})", score, threshold)


def memory_recalled(ids: Iterable[str], *, threshold: float | None = None) -> Scorer:
    """Whether the agent's calls of `recall` returned all the records with these ids."""
    wanted = set(ids)
    return Scorer("memory_recalled", lambda run, _: wanted <= {record["id"] for record in _recalled(run)}, threshold)


def memory_fresh(value: str, *, threshold: float | None = None) -> Scorer:
    """Whether the final message contains `value`, which should be the latest value of a fact that has changed."""
    return Scorer("memory_fresh", lambda run, _: value in run.text, threshold)


def memory_isolated(forbidden: str, *, threshold: float | None = None) -> Scorer:
    """Whether a value is absent from the answer, from what was recalled, and from the prompts."""

    def score(run: Run, _: Case) -> Verdict:
        if run.remote:
            return Score(score=0, label="unknown", reason="An app at a URL does not show its prompts. Run it here.")
        recalled = [
            text for each in _recalled(run) for text in (each["content"], json.dumps(each["data"], ensure_ascii=False))
        ]
        return not any(forbidden in text for text in (run.text, *recalled, *run.system_prompts))

    return Scorer("memory_isolated", score, threshold)


def _recalled(run: Run) -> list[Any]:
    return [record for call in run.called("recall") if isinstance(call.output, list) for record in call.output]
