"""Ask an app's sandbox provider whether it can work here, through its optional `preflight` method."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from threadyard.cli.apps.findings import Finding, failures
from threadyard.cli.options import say
from threadyard.errors import StartupError, shortened
from threadyard.server.settings import Settings

if TYPE_CHECKING:
    from threadyard.loading.route import App
    from threadyard.sandbox.protocol import Provider

SECONDS = 30.0
_REMEDY = "Check src/sandbox.py, and the service behind it."


def examine_provider(app: "App", settings: Settings) -> list[Finding]:
    """In a cluster the app's own choice of provider is not used, and so is not asked."""
    from threadyard.agents.redaction import Redactor

    found = [] if settings.deployed else _examine_apart(app, settings)
    redact = Redactor(os.environ)
    return [each._replace(message=shortened(redact(each.message))) for each in found]


def warn_of_provider(app: "App", settings: Settings) -> None:
    """Only warn: an app is valid on a machine that cannot run its sandboxes, such as one that builds its image."""
    for finding in examine_provider(app, settings):
        if finding.status != "passed":
            say(f"warning: {finding.text}", err=True)


def _examine_apart(app: "App", settings: Settings) -> list[Finding]:
    """In a thread that can be left behind, since no timeout fires in an event loop that the provider blocks."""
    from threadyard.agents.tools.functions import ThreadPerCall
    from threadyard.server.hosting.sandboxes import configured_provider

    # Time to make the provider, to ask it and to close it.
    seconds = 3 * SECONDS
    # Standard output may be JSON.
    with redirect_stdout(sys.stderr):
        examined = ThreadPerCall().submit(asyncio.run, _examine(app, lambda: configured_provider(app, settings)))
        try:
            error = examined.exception(seconds)
        except TimeoutError:
            return [_failed(f"the provider gave no answer in {seconds:g} s. {_REMEDY}")]
    return [_failed(f"the provider raised {error!r}. {_REMEDY}")] if error else examined.result()


async def _examine(app: "App", make: "Callable[[], Provider | None]") -> list[Finding]:
    from threadyard.agents.tools.functions import ThreadPerCall

    # The loop's own executor would wait, as it closes, for a call that has hung.
    asyncio.get_running_loop().set_default_executor(ThreadPerCall())
    try:
        provider = make()
    except StartupError as error:
        return failures("sandbox", error.problems)
    if provider is None:
        return []
    found = []
    if preflight := getattr(provider, "preflight", None):
        passed = "its provider's preflight passes" if "sandbox" in app.hooks else "the Docker engine answers"
        found = _findings(await _outcome("preflight", preflight), passed)
    if isinstance(closed := await _outcome("aclose", provider.aclose), Finding):
        found.append(Finding("sandbox", "warning", closed.message))
    return found


async def _outcome(name: str, method: Callable[[], object]) -> object:
    """What a provider's method returns, or the Finding of its failure."""
    from threadyard.agents.tools.functions import call
    from threadyard.sandbox.protocol import SandboxError

    try:
        async with asyncio.timeout(SECONDS) as limit:
            return await call(method)
    except SandboxError as error:
        return _failed(str(error))
    except Exception as error:  # noqa: BLE001 - it is the app's code, and is reported
        cause = f"gave no answer in {SECONDS:g} s" if limit.expired() else f"raised {error!r}"
        return _failed(f"the provider's {name} {cause}. {_REMEDY}")


def _findings(outcome: object, passed: str) -> list[Finding]:
    match outcome:
        case Finding():
            return [outcome]
        case None:
            return [Finding("sandbox", "passed", passed)]
        case [*items] if all(isinstance(each, str) for each in items):
            return [Finding("sandbox", "passed", passed), *(Finding("sandbox", "warning", str(each)) for each in items)]
    # False, or a reason, may have been meant as a failure.
    problem = (
        f"src/sandbox.py: preflight returned {type(outcome).__name__}. Return None or a list of warnings, or raise."
    )
    return [Finding("sandbox", "failed", problem, "invalid_hook")]


def _failed(message: str) -> Finding:
    return Finding("sandbox", "failed", message, "sandbox_unavailable")
