"""`threadyard test`."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from threadyard.cli.options import Cwd, EnvFile, Live, Record, load_settings, mode_of
from threadyard.errors import StartupError


def run_tests(
    arguments: Annotated[list[str] | None, typer.Argument(help="Paths and options for pytest.")] = None,
    live: Live = False,
    record: Record = False,
    url: Annotated[str | None, typer.Option(help="Test a running app.")] = None,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Run the app's tests with pytest."""
    settings = load_settings(cwd, env_file)
    if find_spec("pytest") is None:
        raise StartupError("pytest is not installed. Run: pip install pytest")
    own = [f"--threadyard-mode={mode_of(live, record)}", *([f"--threadyard-url={url}"] if url else [])]
    raise typer.Exit(
        subprocess.run(
            [sys.executable, "-P", "-m", "pytest", *own, *(arguments or ())], cwd=settings.root, check=False
        ).returncode
    )
