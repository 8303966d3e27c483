"""`threadyard verify`."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadyard.cli.apps.findings import Finding, examine, failures
from threadyard.cli.apps.preflight import examine_provider
from threadyard.cli.options import AsJson, Cwd, EnvFile, load_settings, print_json, say
from threadyard.errors import StartupError
from threadyard.server.settings import Settings

if TYPE_CHECKING:
    from threadyard.loading.route import App


def verify(
    cluster: Annotated[bool, typer.Option("--cluster", help="Check a cluster, in place of the app.")] = False,
    context: Annotated[str | None, typer.Option(help="The kubeconfig context.", show_default="the current one")] = None,
    namespace: Annotated[
        str | None, typer.Option(help="The namespace that the app will go in.", show_default="the context's")
    ] = None,
    operator_namespace: Annotated[str, typer.Option(help="Where the operator is installed.")] = "threadyard-system",
    as_json: AsJson = False,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Check that the app will start here, or that a cluster can run it."""
    settings = load_settings(cwd, env_file)
    if cluster or context or namespace:
        from threadyard.cli.apps.verify_cluster import examine_cluster

        findings = asyncio.run(examine_cluster(context, namespace, operator_namespace, settings.deployed))
    else:
        findings = list(_examine_app(settings, env_file))
    counts = Counter(each.status for each in findings)
    if as_json:
        print_json(
            {
                "status": "failed" if counts["failed"] else "passed",
                "appRoot": str(settings.root),
                "checks": [each._asdict() for each in findings],
                "counts": counts,
            }
        )
    else:
        for each in findings:
            say(f"{each.status:8} {each.name}: {each.text}")
    raise typer.Exit(1 if counts["failed"] else 0)


def _examine_app(settings: Settings, env_file: Path | None = None) -> Iterator[Finding]:
    app, problems = examine(settings)
    yield from failures("app", problems)
    yield from (Finding("app", "warning", warning) for warning in app.langgraph.warnings)
    if not problems:
        yield Finding("app", "passed", f"its routes build: {', '.join(app.routes) or 'it has none'}")
        yield from _types(app)
        variables = str(env_file or app.config.env or ".env")
        yield from _models(app, variables)
        yield from _mcp_variables(app, variables)
        yield from _database(settings)
        yield from examine_provider(app, settings)
        if not settings.deployed:
            yield from _isolation(app)


def _types(app: "App") -> Iterator[Finding]:
    from threadyard.build import typegen

    if not (file := app.root / typegen.STUB).exists():
        return
    if (written := file.read_text("utf-8")) == typegen.stub(app):
        yield Finding("types", "passed", "they are current")
    elif written == typegen.stub_of_tools(app):
        yield Finding("types", "warning", f"{typegen.STUB} has no parameters or state. Run: threadyard typegen")
    else:
        yield Finding("types", "failed", f"{typegen.STUB} is out of date. Run: threadyard typegen")


def _models(app: "App", file: str) -> Iterator[Finding]:
    from threadyard.agents.models.factory import missing_setting
    from threadyard.agents.models.registry import models_of, name_warnings, required_key

    yield from (Finding("models", "warning", warning) for warning in name_warnings(app))
    wanted = {missing_setting(spec, source) or required_key(spec) for source, spec in models_of(app)}
    for name in sorted(filter(None, wanted)):
        is_set = os.environ.get(name, "").strip()
        yield (
            Finding("keys", "passed", f"{name} is set")
            if is_set
            else Finding("keys", "warning", f"{name} is not set, so turns will fail. Put it in {file}.")
        )


def _mcp_variables(app: "App", file: str) -> Iterator[Finding]:
    from threadyard.agents.tools.mcp.endpoint import unset_variables
    from threadyard.specs.agent import AgentSpec

    agents = [route.entry for route in app.routes.values() if isinstance(route.entry, AgentSpec)]
    servers = [server for agent in agents for server in agent.mcp_servers.items()]
    unset = {(variable, name) for name, spec in servers for variable in unset_variables(spec, os.environ)}
    for variable, name in sorted(unset):
        yield Finding(
            "keys", "warning", f"{variable} is not set, so the MCP server {name} will fail. Put it in {file}."
        )


def _database(settings: Settings) -> Iterator[Finding]:
    from threadyard.storage.database import names_postgres

    if settings.database_url and names_postgres(settings.database_url):
        try:
            from threadyard.storage.engines.postgres import reach

            reach(settings.database_url)
            yield Finding("database", "passed", "Postgres answers")
        except ImportError as error:
            yield Finding("database", "failed", str(error), "missing_extra")
        except StartupError as error:
            yield from failures("database", error.problems)


def _isolation(app: "App") -> Iterator[Finding]:
    from threadyard.sandbox.docker import docker_warning

    if docker := app.config.sandbox.docker:
        if warning := docker_warning(docker, has_own_provider="sandbox" in app.hooks):
            yield Finding("sandbox", "warning", warning)
    elif (app.has_sandbox or app.config.server.sandbox_api.commands) and "sandbox" not in app.hooks:
        yield Finding("sandbox", "warning", "commands run on this machine. To isolate them, set sandbox.docker.")
