"""Draw the chart of docs/benchmarks.md: each cost as a share of its baseline's, and its target."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.results import Comparison, Ratio, Result

_MET, _MISSED, _INK = "#2a7ab0", "#d9822b", "#222222"


class Bar(NamedTuple):
    name: str
    share: float
    target: float


def bars_of(results: Sequence[Result]) -> list[Bar]:
    """A rate is shown as its inverse, so that a shorter bar is always better."""
    return [
        Bar(f"{each.name} (time for each)", 1 / each.ratio, 1 / each.target)
        if isinstance(each, Ratio) and each.at_least
        else Bar(each.name, each.ratio, each.target)
        for each in results
        if isinstance(each, Comparison | Ratio)
    ]


def draw(bars: Sequence[Bar], path: Path) -> None:
    # Not before the benchmarks have run, since their baselines share this process.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.2 + 0.27 * len(bars)), layout="constrained")
    axes, rows = figure.add_subplot(), range(len(bars))
    for label, colour, is_met in (("Met", _MET, True), ("Missed", _MISSED, False)):
        if chosen := [row for row in rows if (bars[row].share <= bars[row].target) == is_met]:
            axes.barh(chosen, [bars[row].share for row in chosen], height=0.65, color=colour, label=label)
    axes.scatter([bar.target for bar in bars], rows, marker="|", s=170, color=_INK, label="Target", zorder=3)
    for row, bar in enumerate(bars):
        axes.text(max(bar.share, bar.target) + 0.02, row, f"{bar.share:.2f}", va="center", fontsize=9)
    axes.axvline(1, color="#bbbbbb", linewidth=1, zorder=0)
    axes.set_yticks(rows, [bar.name for bar in bars], fontsize=9)
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="Cost, where the baseline's is 1. Shorter is better.")
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "benchmarks"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
