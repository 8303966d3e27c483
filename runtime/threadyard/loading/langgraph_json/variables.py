"""Read the environment variables that langgraph.json gives, in a file or in place."""

import os
from pathlib import Path

from dotenv import dotenv_values

from threadyard.errors import StartupError
from threadyard.loading.langgraph_json.manifest import read_manifest
from threadyard.loading.yaml_specs import BrokenFile


def declared_env(root: Path) -> dict[str, str] | Path:
    """The variables, or their file. What is wrong with langgraph.json itself is reported when the app is loaded."""
    try:
        manifest = read_manifest(root)
    except BrokenFile:
        return {}
    env = manifest.env if manifest else {}
    return root / env if isinstance(env, str) else env


def declared_variables(root: Path) -> dict[str, str]:
    return read_variables(env) if isinstance(env := declared_env(root), Path) else env


def export_variables(root: Path) -> None:
    """Set those that this process does not have already."""
    for name, value in declared_variables(root).items():
        os.environ.setdefault(name, value)


def read_variables(file: Path) -> dict[str, str]:
    """Those that have a value. A missing file has none."""
    try:
        loaded = dotenv_values(file, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise StartupError(
            f"{file} cannot be read ({type(error).__name__}). Save it as UTF-8.", code="invalid_environment"
        ) from None
    return {name: value for name, value in loaded.items() if value}
