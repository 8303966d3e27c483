"""Connect a command to an app: at a URL, in the server that has its database, or within the command itself."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from threadyard.cli.options import load_settings
from threadyard.client import Client
from threadyard.errors import StartupError
from threadyard.server.settings import Settings

DEFAULT_URL = "http://127.0.0.1:8000"


@contextmanager
def connect(
    url: str | None,
    headers: Sequence[str] | None,
    cwd: Path = Path(),
    env_file: Path | None = None,
    *,
    default_url: str | None = None,
    skip_chores: bool = False,
) -> Iterator[Client]:
    """With `skip_chores`, serving the app neither applies its retention nor starts what it has scheduled."""
    settings = load_settings(cwd, env_file)
    token, extra = credentials(headers)
    with ExitStack() as stack:
        if url := url or os.environ.get("THREADYARD_URL") or default_url:
            client = Client(url, token, extra)
        else:
            client = _local(stack, settings, token, extra, skip_chores)
        yield stack.enter_context(client)


def connect_as_admin(url: str | None, headers: Sequence[str] | None) -> AbstractContextManager[Client]:
    """For /admin, /audit and /usage. Without the header, a route of the app's own there would get the request."""
    return connect(url, [*(headers or ()), "X-Threadyard-Admin: true"], default_url=DEFAULT_URL)


def credentials(headers: Sequence[str] | None) -> tuple[str, dict[str, str]]:
    """The token and the headers to send, once the settings are loaded."""
    if not all(":" in header for header in headers or ()):
        raise StartupError("A --header is written as NAME: VALUE.")
    extra = {name.strip(): value.strip() for name, _, value in (header.partition(":") for header in headers or ())}
    return os.environ.get("THREADYARD_TOKEN", "").strip(), extra


def _local(stack: ExitStack, settings: Settings, token: str, headers: Mapping[str, str], skip_chores: bool) -> Client:
    from threadyard.agents.redaction import Redactor
    from threadyard.loading.app import load_app
    from threadyard.server.hosting.background import in_background, url_of_holder
    from threadyard.storage.engines.sqlite import DatabaseInUse
    from threadyard.telemetry.logs import start_logging

    start_logging(redact := Redactor(os.environ), quiet=True)
    app = load_app(settings.root, settings.deployed)
    name = settings.name_for(app.config)
    try:
        url, token = stack.enter_context(in_background(app, settings, redact, skip_chores=skip_chores))
    except DatabaseInUse:
        if (held := url_of_holder(settings)) is None:
            raise
        return Client(held, token, headers, f"{name} at {held}")
    return Client(url, token, headers, name)
