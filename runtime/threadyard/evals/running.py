"""Running an eval. Each case has a new harness, so none meets another's thread, files or memory."""

import asyncio
import hashlib
import inspect
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from pydantic import ValidationError

from threadyard.agents.redaction import Redactor
from threadyard.client import Client
from threadyard.errors import StartupError
from threadyard.evals import gates
from threadyard.evals.datasets import Case, read_cases
from threadyard.evals.report import CaseResult, Report, ScorerResult
from threadyard.evals.scorers import Score, Scorer
from threadyard.middleware import Allowance
from threadyard.specs.base import problems
from threadyard.testing import ApiFailure, Harness, Run
from threadyard.testing.replay.source import Mode, without_providers

T = TypeVar("T")
Cases = Iterable[Case | Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Eval:
    """An evaluation of a route: its cases, the scorers that grade each run, and what it takes to pass."""

    name: str
    """What the eval is called in the report."""
    dataset: Cases | str | Path | Callable[[], Cases | Awaitable[Cases]]
    """Cases, a function that gives them, or a .json or .jsonl file beside the eval's own."""
    scorers: Sequence[Scorer]
    """Each gives every case's run a score from 0 to 1."""
    route: str | None = None
    """By default, the route whose folder holds the eval."""
    threshold: float | None = None
    """Short for `gate.mean(threshold)`. With neither, the eval only informs."""
    gate: gates.Gate | None = None
    """Decides from the report whether the eval passes. `gate` has the usual ones."""
    caller: Allowance | None = None
    """Who the cases run as, made with `allow`."""
    mocks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Functions that run in place of the tools of these names."""


def run_eval(
    evaluation: Eval,
    app: str | Path = ".",
    *,
    folder: str | Path = ".",
    mode: Mode = "replay",
    on_case: Callable[[CaseResult, int], None] | None = None,
    url: str | None = None,
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Report:
    """Run an eval over its dataset.

    `folder` holds the dataset and `fixtures/`. `on_case` gets each result, and the number of cases.
    With `url`, the cases run in that server with its own models, and so a judge is live too.
    """
    if url and mode == "record":
        raise StartupError("The models of an app at a URL cannot be recorded. Drop the URL, or the recording.")
    mode = "live" if url else mode
    with without_providers(mode):
        cases, scorers = _cases(evaluation, Path(folder)), _by_name(evaluation.scorers)
    if not (cases and scorers):
        raise StartupError(
            f"The eval {evaluation.name} has no {'scorers' if cases else 'cases'}. Give it at least one."
        )
    recorded = [_fixture_name(case) for case in cases if case.script is None]
    if mode != "live" and len(set(recorded)) < len(recorded):
        raise StartupError(f"Two cases of the eval {evaluation.name} would share a fixture. Give them different names.")
    if url:
        _check_remote(evaluation, cases, Client(url, token, headers))
    results = []
    for number, case in enumerate(cases, 1):
        fixture = Path(folder, "fixtures", _slug(evaluation.name), f"{_fixture_name(case)}.json")
        # A script that was written by hand is never recorded over.
        own_mode = "replay" if mode == "record" and case.script else mode
        options: dict[str, Any] = {"script": case.script, "fixture": None if case.script else fixture, "mode": own_mode}
        options |= {"url": url, "token": token, "headers": headers}
        with Harness(app, evaluation.route, caller=evaluation.caller, mocks=evaluation.mocks, **options) as harness:
            results.append(_run_case(harness, case, case.name or f"case {number}", scorers))
        if on_case:
            on_case(results[-1], len(cases))
    by_scorer = {
        name: ScorerResult(mean=fmean(each.scores[name].score for each in results), threshold=scorer.bar)
        for name, scorer in scorers.items()
    }
    report = Report(name=evaluation.name, cases=results, by_scorer=by_scorer, mean=fmean(each.mean for each in results))
    if gate := evaluation.gate or (None if evaluation.threshold is None else gates.mean(evaluation.threshold)):
        return report.model_copy(update={"gated": True, "passed": (reason := gate(report)) is None, "reason": reason})
    return report


def _check_remote(evaluation: Eval, cases: Sequence[Case], client: Client) -> None:
    """So that a wrong URL, token or route is an error, and not a score of 0."""
    local = {"mocks": evaluation.mocks, "a caller": evaluation.caller, "memories": any(each.memories for each in cases)}
    with client:
        if needs := [name for name, given in local.items() if given]:
            raise StartupError(
                f"The eval {evaluation.name} has {' and '.join(needs)}, which cannot reach into an app at a URL. "
                "Run it without the URL, or name only the other evals."
            )
        if (key := client.route_key(evaluation.route)) not in client.request("GET", "/routes").json()["routes"]:
            raise StartupError(f"{client.title} has no route {key}. Correct the route of the eval {evaluation.name}.")


def _cases(evaluation: Eval, folder: Path) -> list[Case]:
    if isinstance(dataset := evaluation.dataset, str | Path):
        return read_cases(folder / dataset)
    try:
        return [Case.model_validate(each) for each in (_settled(dataset()) if callable(dataset) else dataset)]
    except ValidationError as error:
        raise StartupError(f"A case of the eval {evaluation.name} is wrong: {'; '.join(problems(error))}.") from None


def _by_name(scorers: Sequence[Scorer]) -> dict[str, Scorer]:
    names = [scorer.name for scorer in scorers]
    return {each.name + (f" #{at}" if names.count(each.name) > 1 else ""): each for at, each in enumerate(scorers, 1)}


def _run_case(harness: Harness, case: Case, name: str, scorers: Mapping[str, Scorer]) -> CaseResult:
    if case.memories:
        harness.remember(*case.memories)
    try:
        run = harness.run(case.input)
    except ApiFailure as refusal:
        run = Run(None, str(refusal), [])
    with harness.models():
        scores = {key: Score(score=0) if run.error else _score(scorer, run, case) for key, scorer in scorers.items()}
    passed = not run.error and all(gates.reaches(scores[key].score, scorer.bar) for key, scorer in scorers.items())
    return CaseResult(
        name=name, scores=scores, mean=fmean(each.score for each in scores.values()), passed=passed, error=run.error
    )


def _score(scorer: Scorer, run: Run, case: Case) -> Score:
    try:
        verdict: Any = _settled(scorer.score(run, case))
        return verdict if isinstance(verdict, Score) else Score(score=float(verdict))
    except Exception as error:  # noqa: BLE001 - it is reported, and the other cases are still scored
        return Score(score=0, label="error", reason=Redactor(os.environ).describe(error))


def _settled(value: T | Awaitable[T]) -> T:
    if not inspect.isawaitable(value):
        return value

    async def wait() -> T:
        result: T = await value
        return result

    # On another thread, since the caller's may have a loop running.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, wait()).result()


def _fixture_name(case: Case) -> str:
    """Name a case's fixture by its content, so that adding a case moves no other's file."""
    digest = hashlib.sha256(json.dumps([case.name, case.input], sort_keys=True).encode()).hexdigest()[:8]
    return f"{_slug(case.name or 'case')}-{digest}"


def _slug(name: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower()))[:60] or "eval"
