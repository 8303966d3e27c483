"""What a benchmark finds, and how it is shown."""

import statistics
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field

from rich import box
from rich.table import Table


@dataclass
class Samples:
    name: str
    milliseconds: list[float] = field(default_factory=list)

    async def time(self, step: Awaitable[object]) -> None:
        started = time.perf_counter()
        await step
        self.milliseconds.append((time.perf_counter() - started) * 1000)

    @property
    def p50(self) -> float:
        return statistics.median(self.milliseconds)

    @property
    def p95(self) -> float:
        return statistics.quantiles(self.milliseconds, n=20, method="inclusive")[-1]

    def summary(self) -> dict[str, object]:
        return {"name": self.name, "samples": len(self.milliseconds), "p50_ms": self.p50, "p95_ms": self.p95}

    def __str__(self) -> str:
        return f"{self.p50:.1f} / {self.p95:.1f} ms (n={len(self.milliseconds)})"


@dataclass(frozen=True)
class Comparison:
    """A time whose median may be at most `target` times its baseline's."""

    measure: Samples
    baseline: Samples
    target: float

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def ratio(self) -> float:
        return self.measure.p50 / self.baseline.p50

    @property
    def met(self) -> bool:
        return self.ratio <= self.target

    def summary(self) -> dict[str, object]:
        verdict = {"ratio": self.ratio, "target": self.target, "met": self.met}
        return self.measure.summary() | {"baseline": self.baseline.summary()} | verdict

    def cells(self) -> list[str]:
        baseline = f"{self.baseline.name}: {self.baseline}"
        return [self.measure.name, str(self.measure), baseline, f"{self.ratio:.3f}", f"≤ {self.target:g}"]


@dataclass(frozen=True)
class Amount:
    """A quantity that may be at most `target`."""

    name: str
    value: float
    unit: str
    target: float

    @property
    def met(self) -> bool:
        return self.value <= self.target

    def summary(self) -> dict[str, object]:
        return {"name": self.name, "value": self.value, "unit": self.unit, "target": self.target, "met": self.met}

    def cells(self) -> list[str]:
        return [self.name, f"{round(self.value, 2):g} {self.unit}", "", "", f"≤ {self.target:g} {self.unit}"]


@dataclass(frozen=True)
class Ratio:
    """A quantity that may be at most, or must be `at_least`, `target` times its baseline."""

    name: str
    value: float
    baseline_name: str
    baseline: float
    unit: str
    target: float
    at_least: bool = False

    @property
    def ratio(self) -> float:
        return self.value / self.baseline

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target

    def summary(self) -> dict[str, object]:
        return vars(self) | {"ratio": self.ratio, "met": self.met}

    def cells(self) -> list[str]:
        value, baseline = (f"{round(each, 2):g} {self.unit}" for each in (self.value, self.baseline))
        target = f"{'≥' if self.at_least else '≤'} {self.target:g}"
        return [self.name, value, f"{self.baseline_name}: {baseline}", f"{self.ratio:.3f}", target]


@dataclass(frozen=True)
class Beside:
    """A quantity with no target, such as another server's, shown beside its baseline if it has one."""

    name: str
    value: float
    unit: str
    baseline_name: str = ""
    baseline: float | None = None
    met = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline if self.baseline else None

    def summary(self) -> dict[str, object]:
        return vars(self) | {"ratio": self.ratio}

    def cells(self) -> list[str]:
        value = f"{round(self.value, 2):g} {self.unit}"
        if not self.baseline:
            return [self.name, value, "", "", ""]
        baseline = f"{self.baseline_name}: {round(self.baseline, 2):g} {self.unit}"
        return [self.name, value, baseline, f"{self.ratio:.3f}", ""]


Result = Comparison | Amount | Ratio | Beside


def table(results: list[Result]) -> Table:
    shown = Table("Measure", "p50 / p95", "Baseline", "Ratio", "Target", "", box=box.SIMPLE_HEAD)
    for result in results:
        shown.add_row(*result.cells(), {True: "met", False: "[bold red]MISSED", None: ""}[result.met])
    return shown
