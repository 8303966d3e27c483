"""`threadyard routes`, `check` and `typegen`."""

import os
from pathlib import Path

from threadyard.cli.apps.findings import examine, sound, stop_for, warn_of
from threadyard.cli.apps.generated import update, write_schemas
from threadyard.cli.apps.preflight import warn_of_provider
from threadyard.cli.options import AsJson, Cwd, load_settings, print_json, say
from threadyard.errors import StartupError, code_of
from threadyard.specs.deployed import TERMINATION_LOG_VARIABLE

_NO_ROUTES = "It has no routes, and serves only sandboxes."


def routes(as_json: AsJson = False, cwd: Cwd = Path()) -> None:
    """List the app's routes."""
    found = sound(load_settings(cwd)).routes.values()
    if as_json:
        print_json(
            [
                {
                    "key": each.key,
                    "path": each.path,
                    "kind": each.kind,
                    "source": each.source,
                    "served": each.served,
                    "tools": list(each.tools),
                }
                for each in found
            ]
        )
        return
    if not found:
        say(_NO_ROUTES)
    width = max((len(each.key) for each in found), default=0)
    for each in found:
        say(f"{each.key:{width}}  {each.source}{'' if each.served else '  (only as a subagent)'}")


def check(as_json: AsJson = False, cwd: Cwd = Path()) -> None:
    """Load and build the whole app, and list all that is wrong with it."""
    if TERMINATION_LOG_VARIABLE in os.environ:
        from threadyard.cli.apps.check_pod import check_and_exit

        check_and_exit(cwd)
    app, problems = examine(settings := load_settings(cwd))
    served = [key for key, route in app.routes.items() if route.served]
    if as_json:
        print_json({"valid": not problems, "routes": served, "problems": problems, "codes": [*map(code_of, problems)]})
    warn_of(app, settings, problems)
    stop_for(problems)
    warn_of_provider(app, settings)
    if not as_json:
        say(f"The app is valid. Its routes: {', '.join(served)}" if served else f"The app is valid. {_NO_ROUTES}")


def typegen(cwd: Cwd = Path()) -> None:
    """Write schemas, and types with which mypy checks each route's tools, parameters and state."""
    settings = load_settings(cwd)
    from threadyard.build import typegen as generated
    from threadyard.loading.app import load_config

    for file in (settings.root / generated.MODULE, settings.root / generated.STUB):
        if file.exists() and not file.read_bytes().startswith(generated.HEADER.strip().encode()):
            raise StartupError(
                f"{file.relative_to(settings.root)} is your own file. Rename it, so that it is not overwritten."
            )
    # First, since they help most when a YAML file is wrong.
    write_schemas(settings.root)
    update(settings.root / generated.MODULE, generated.module(settings.root, load_config(settings.root).app_dir))
    app = sound(settings)
    update(settings.root / generated.STUB, generated.stub(app))
    update(settings.root / generated.SCHEMAS, generated.schemas(app))
    say(f"Wrote {generated.MODULE}, its stub, {generated.SCHEMAS} and the schemas of the YAML files.")
