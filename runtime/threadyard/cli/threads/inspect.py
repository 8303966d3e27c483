"""`threadyard inspect`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from threadyard.cli.options import Cwd, EnvFile, Headers, Url, listen
from threadyard.cli.threads.connecting import connect


def inspect(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to serve it on, at 127.0.0.1.", show_default="a free one")
    ] = 0,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open it in your browser.")] = True,
    url: Url = None,
    header: Headers = None,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Watch and steer an app's threads and memory in a browser."""
    from threadyard.inspector.process import serve

    # So that an app which is served within this process gets to close its database.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(port) as listener, connect(url, header, cwd, env_file, skip_chores=True) as client:
        client.request("GET", "/routes")
        serve(listener, client, open_browser=open_browser)
