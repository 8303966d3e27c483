"""The distribution, installed as a user installs it: outside the checkout, with nothing but its own dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving import CODER, FreshServer, write_app
from threadyard.testing import Script

ROOT = Path(__file__).parents[2]


def uv(*arguments, cwd):
    done = subprocess.run(
        [sys.executable, "-m", "uv", *arguments], cwd=cwd, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


def wheel(folder):
    # Through an sdist, so that a file missing from either is noticed.
    uv("build", "--out-dir", folder / "dist", ROOT, cwd=folder)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    return f"threadyard @ git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
async def test_an_installed_threadyard_runs_a_turn(source, tmp_path, scripted, monkeypatch):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv, cwd=tmp_path)
    uv("pip", "install", "--python", venv, "--constraints", ROOT / "constraints.txt", source(tmp_path), cwd=tmp_path)
    assert not list(venv.glob("lib/*/site-packages/kopf")), "the operator's dependencies are an extra"

    monkeypatch.setattr("tests.serving.THREADYARD", venv / "bin/threadyard")
    scripted.add(Script().user("installed").call("runBash", command="echo $((6 * 7))").reply("Done."))
    server = FreshServer(write_app(tmp_path / "app", CODER), scripted.url).start()
    try:
        async with server.client() as client:
            turn = await client.turn("first", "installed")
    finally:
        server.stop()
    assert server.process.args[0] == venv / "bin/threadyard"
    assert (turn.result["output"]["stdout"], turn.text) == ("42\n", "Done.")
