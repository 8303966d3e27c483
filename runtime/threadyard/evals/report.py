"""What an eval found."""

from threadyard.evals.scorers import Score
from threadyard.specs.base import Spec


class CaseResult(Spec):
    name: str
    scores: dict[str, Score]
    mean: float
    passed: bool
    error: str | None = None
    """Why the run failed. Every score is then 0."""


class ScorerResult(Spec):
    mean: float
    threshold: float


class Report(Spec):
    """The scores of an eval, and its verdict."""

    name: str
    """The eval's name."""
    cases: list[CaseResult]
    """For each case, its `name`, `scores` and `mean`, whether it `passed`, and any `error`."""
    by_scorer: dict[str, ScorerResult]
    """For each scorer, its `mean` and `threshold`."""
    mean: float
    """The mean score over all cases."""
    gated: bool = False
    """Whether the eval has a gate or a threshold."""
    passed: bool = True
    """False only if the gate failed."""
    reason: str | None = None
    """Why the gate failed, if it did."""
