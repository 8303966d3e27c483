"""`threadyard eval`."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from threadyard.cli.options import (
    AsJson,
    Cwd,
    EnvFile,
    Headers,
    Live,
    Record,
    inert,
    load_settings,
    mode_of,
    print_json,
    say,
)
from threadyard.cli.threads.connecting import credentials
from threadyard.errors import StartupError

if TYPE_CHECKING:
    from threadyard.evals import Eval, Report


def evaluate(
    path: Annotated[Path | None, typer.Argument(help="Only the evals in this file or folder.")] = None,
    live: Live = False,
    record: Record = False,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write the JSON to this file.")] = None,
    # Not from THREADYARD_URL, or a shell that has it would turn a replay into calls to a real model.
    url: Annotated[str | None, typer.Option(help="Evaluate a running app, with the token in THREADYARD_TOKEN.")] = None,
    header: Headers = None,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Score the app over its datasets. It fails if an eval's gate does."""
    root, mode = load_settings(cwd, env_file).root, mode_of(live or bool(url and not record), record)
    if url is not None and record:
        raise StartupError("--record cannot see the model calls of an app at --url. Drop one of them.")
    if not url and (header or url is not None):
        raise StartupError("--url is empty, or is missing beside --header. Give it the running app's address.")
    token, headers = credentials(header)
    from threadyard.agents.redaction import Redactor
    from threadyard.evals import run_eval
    from threadyard.telemetry.logs import start_logging
    from threadyard.testing.replay.source import without_providers

    start_logging(Redactor(os.environ), quiet=True)
    with without_providers(mode):
        found = list(_discover(root, (root / (path or ".")).resolve()))
    if not found:
        raise StartupError(f"There is no Eval in {path or root}. Define one in a route's evals/ folder.")
    reports = []
    for file, evaluation in found:
        say(f"Running {evaluation.name} ({mode})", err=True)
        reports.append(
            run_eval(
                evaluation,
                root,
                folder=file.parent,
                mode=mode,
                url=url,
                token=token,
                headers=headers,
                on_case=lambda case, _: say(f"  {case.name}: {case.mean:.2f}", err=True),
            )
        )
        if not as_json:
            _show(reports[-1])
    whole = {"passed": all(each.passed for each in reports), "evals": [each.wire() for each in reports]}
    if as_json:
        print_json(whole)
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
        report.write_text(json.dumps(whole, indent=2) + "\n", encoding="utf-8")
    raise typer.Exit(0 if whole["passed"] else 1)


def _discover(root: Path, within: Path) -> "Iterator[tuple[Path, Eval]]":
    from threadyard.evals import Eval
    from threadyard.loading.app import load_config
    from threadyard.loading.modules import Modules
    from threadyard.loading.tree import route_path
    from threadyard.loading.yaml_specs import BrokenFile

    tree, modules = root / load_config(root).app_dir, Modules(root)
    for file in sorted([*tree.glob("**/evals/[!_]*.py"), *root.glob("evals/[!_]*.py")]):
        if not file.is_relative_to(within):
            continue
        try:
            defined = [each for each in vars(modules.load(file)).values() if isinstance(each, Eval)]
        except BrokenFile as error:
            raise StartupError(f"{file.relative_to(root)}: {error}") from None
        beside = route_path(file.parents[1].relative_to(tree)) if file.is_relative_to(tree) else None
        yield from ((file, replace(each, route=each.route or beside)) for each in defined)


def _show(report: "Report") -> None:
    table, console = Table(box=None, pad_edge=False), Console()
    for title in ("", "Case", "Mean", *report.by_scorer):
        table.add_column(Text(inert(title)), overflow="fold")
    for case in report.cases:
        verdict = Text("pass", "green") if case.passed else Text("FAIL", "red")
        table.add_row(
            verdict,
            Text(inert(case.name)),
            *(f"{value:.2f}" for value in (case.mean, *(each.score for each in case.scores.values()))),
        )
    table.add_row(
        "",
        "All",
        *(f"{value:.2f}" for value in (report.mean, *(each.mean for each in report.by_scorer.values()))),
        style="bold",
    )
    console.print(table)
    for case in (each for each in report.cases if not each.passed):
        for reason in filter(None, [case.error, *(each.reason for each in case.scores.values())]):
            say(f"{case.name}: {reason}")
    outcome = "INFO" if not report.gated else "PASS" if report.passed else "FAIL"
    say(f"{outcome} {report.name}{f': {report.reason}' if report.reason else ''}\n")
