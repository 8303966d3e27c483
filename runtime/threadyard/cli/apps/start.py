"""`threadyard start`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from threadyard.server.hosting.garbage import uncollected
from threadyard.server.hosting.lazy_package import import_lazily
from threadyard.server.hosting.termination import reporting_failure
from threadyard.server.settings import read_settings


def start(
    host: Annotated[str, Option(envvar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, envvar="PORT", help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    metrics_port: Annotated[
        int | None, Option(min=0, max=65535, envvar="THREADYARD_METRICS_PORT", help="Serve /metrics on this port.")
    ] = None,
    cwd: Annotated[Path, Option(help="The app's folder.")] = Path(),
    no_auth: Annotated[bool, Option("--no-auth", help="Allow listening beyond loopback with no token.")] = False,
    for_dev: Annotated[bool, Option("--for-dev", hidden=True)] = False,
) -> None:
    """Serve an app over HTTP.

    Set THREADYARD_TOKEN to require a bearer token. State is kept in .threadyard/, or in THREADYARD_STATE_DIR.
    """
    from threadyard.loading.langgraph_json.variables import export_variables

    with reporting_failure(os.environ):
        export_variables(cwd)
        settings = read_settings(cwd, os.environ)

        # LangGraph takes seconds to import, and --help does without it.
        with uncollected():
            # LangChain needs one small module of it, and would build its 200 models, in a seventh of the start.
            import_lazily("langsmith.types")
            from threadyard.loading.app import load_app
            from threadyard.server.hosting.process import serve
            from threadyard.storage.audit_log import audit_lines

        app = load_app(settings.root, settings.deployed)
        # In an author's terminal the lines would bury the errors. The trail is stored all the same.
        with nullcontext() if for_dev else audit_lines():
            serve(app, settings, host, port, metrics_port, no_auth=no_auth)
