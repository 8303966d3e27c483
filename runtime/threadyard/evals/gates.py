"""A gate turns a report into a verdict: the reason that it fails, or None."""

import builtins
from collections.abc import Callable

from threadyard.evals.report import Report

Gate = Callable[[Report], str | None]
"""A function from a report to the reason that it fails, or None if it passes."""
# So that a mean of 0.7, 0.7 and 0.7 reaches 0.7.
_ROUNDING = 1e-9


def reaches(value: float, least: float) -> bool:
    return value >= least - _ROUNDING


def _short(what: str, value: float, least: float) -> str | None:
    return None if reaches(value, least) else f"{what} is {value:.3g}, under {least:g}"


def mean(least: float) -> Gate:
    """A gate that passes when the mean over all cases is at least `least`."""
    return lambda report: _short("the mean", report.mean, least)


def pass_rate(least: float) -> Gate:
    """A gate on the share of cases in which every scorer reaches its threshold."""
    return lambda report: _short("the pass rate", sum(case.passed for case in report.cases) / len(report.cases), least)


def every_case(least: float) -> Gate:
    """A gate that passes when the mean of each case is at least `least`."""
    return lambda report: _joined([_short(f"the mean of {case.name}", case.mean, least) for case in report.cases])


def per_scorer() -> Gate:
    """A gate that passes when each scorer's mean reaches its threshold."""
    return lambda report: _joined([_short(name, each.mean, each.threshold) for name, each in report.by_scorer.items()])


def all(first: Gate, *others: Gate) -> Gate:
    """A gate that passes when all of these gates do."""
    return lambda report: _joined([gate(report) for gate in (first, *others)])


def any(first: Gate, *others: Gate) -> Gate:
    """A gate that passes when at least one of these gates does."""

    def judge(report: Report) -> str | None:
        reasons = [gate(report) for gate in (first, *others)]
        return _joined(reasons) if builtins.all(reasons) else None

    return judge


def _joined(reasons: list[str | None]) -> str | None:
    return "; ".join(filter(None, reasons)) or None
