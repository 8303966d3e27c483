"""A sandbox provider's `preflight`, as `verify` and `check` report it."""

import json

import pytest

from tests.cli.running import cli
from tests.serving import CODER, write_app
from threadyard.loading.app import load_app
from threadyard.server.settings import read_settings

PROVIDER = """
import asyncio, os, threading
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import SandboxUnavailable

class Own(LocalProvider):
    {}

    async def aclose(self):
        open(__file__ + ".closed", "w").close()

def provider(state_dir):
    return Own(state_dir / "own")
"""


def app_with(root, method):
    return write_app(root, CODER | {"src/sandbox.py": PROVIDER.format(method)})


def test_a_failed_preflight_fails_verify_and_is_a_warning_of_check(tmp_path):
    app_with(tmp_path, "async def preflight(self): raise SandboxUnavailable('The pool is down. Start it.')")

    assert json.loads(cli(tmp_path, "verify", "--json", status=1).stdout)["checks"][-1] == {
        "name": "sandbox",
        "status": "failed",
        "message": "The pool is down. Start it.",
        "code": "sandbox_unavailable",
    }
    assert "warning: The pool is down. Start it. [sandbox_unavailable]\n" in cli(tmp_path, "check").stderr


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("pass", []),
        ("async def preflight(self): pass", [("passed", "preflight")]),
        ("def preflight(self): return ['No quota.']", [("passed", "preflight"), ("warning", "No quota.")]),
        ("async def preflight(self): return False", [("failed", "returned bool")]),
        ("async def preflight(self): raise SystemExit(0)", [("failed", "SystemExit")]),
        ("async def preflight(self): raise TimeoutError('its own')", [("failed", "its own")]),
        ("async def preflight(self): raise ValueError(os.environ['POOL_API_KEY'])", [("failed", "ValueError")]),
        ("async def preflight(self): await asyncio.to_thread(threading.Event().wait)", [("failed", "no answer in")]),
    ],
)
def test_whatever_a_preflight_does_is_reported_and_its_provider_is_closed(tmp_path, monkeypatch, method, expected):
    from threadyard.cli.apps import preflight

    monkeypatch.setenv("POOL_API_KEY", "a-secret-of-the-pool")
    if "Event" in method:
        monkeypatch.setattr(preflight, "SECONDS", 0.5)

    found = preflight.examine_provider(load_app(app_with(tmp_path, method)), read_settings(tmp_path, {}))

    assert [each.status for each in found] == [status for status, _ in expected]
    assert all(part in each.message for each, (_, part) in zip(found, expected, strict=True))
    assert "a-secret" not in str(found)
    assert (tmp_path / "src/sandbox.py.closed").exists()


def test_what_a_provider_prints_stays_out_of_the_json(tmp_path):
    done = cli(app_with(tmp_path, "async def preflight(self): print('Connecting')"), "check", "--json")

    assert json.loads(done.stdout)["valid"]
    assert "Connecting" in done.stderr


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("def __init__(self, folder): threading.Event().wait(10)", "no answer in"),
        ("async def preflight(self): threading.Event().wait(10)", "no answer in"),
        ("async def preflight(self): raise asyncio.CancelledError", "CancelledError"),
    ],
)
def test_a_provider_that_blocks_or_cancels_its_event_loop_is_a_failure_too(tmp_path, monkeypatch, method, cause):
    from threadyard.cli.apps import preflight

    if "Event" in method:
        monkeypatch.setattr(preflight, "SECONDS", 0.1)

    [found] = preflight.examine_provider(load_app(app_with(tmp_path, method)), read_settings(tmp_path, {}))

    assert (found.status, found.code) == ("failed", "sandbox_unavailable")
    assert cause in found.message
