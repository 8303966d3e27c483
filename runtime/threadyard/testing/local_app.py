"""An app as a test serves it: on its own temporary state, with the test's changes."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.loading.route import App, Route
from threadyard.middleware import Allowance
from threadyard.sandbox.protocol import Provider
from threadyard.server.hosting.background import in_background
from threadyard.server.settings import Settings, read_settings
from threadyard.testing.mocks import with_mocks


@contextmanager
def serving(
    folder: Path,
    route: str | None,
    mocks: Mapping[str, Callable[..., Any]],
    sandbox: Provider | None,
    caller: Allowance | None,
) -> Iterator[tuple[Settings, str, str]]:
    """Serve an app, and give its settings, URL and token. No variable of the environment can point it at real data."""
    with tempfile.TemporaryDirectory(prefix="threadyard-", ignore_cleanup_errors=True) as state:
        settings = replace(read_settings(folder, {"THREADYARD_STATE_DIR": state}), own_stores=False)
        app = load_app(settings.root)
        if mocks:
            mocked = with_mocks(find_route(app, route), mocks)
            app = replace(app, routes={**app.routes, mocked.key: mocked})
        if sandbox:
            app = replace(app, has_sandbox=True, hooks={**app.hooks, "sandbox": _hook(provider=lambda _: sandbox)})
        if caller:
            app = replace(app, hooks={**app.hooks, "middleware": _hook(middleware=lambda _: caller)})
        with in_background(app, settings, Redactor(os.environ)) as (url, token):
            yield settings, url, token


def find_route(app: App, name: str | None) -> Route:
    if app.problems:
        raise StartupError(*app.problems)
    served = [each for each in app.routes.values() if each.served]
    found = [each for each in served if name in (None, each.key, each.path)]
    if len(found) != 1:
        raise StartupError(f"Name one of the app's routes: {', '.join(each.path for each in served)}.")
    return found[0]


def _hook(**names: object) -> ModuleType:
    vars(module := ModuleType("hook")).update(names)
    return module
