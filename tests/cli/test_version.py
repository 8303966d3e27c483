import tomllib
from pathlib import Path

from tests.cli.running import cli


def test_the_version_is_printed_outside_any_app(tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli(tmp_path, "--version").stdout == f"threadyard {project['version']}\n"
