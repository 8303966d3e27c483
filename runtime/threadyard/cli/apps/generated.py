"""Write the files that editors and type checkers read."""

import json
import os
from pathlib import Path

from threadyard.specs.json_schemas import MODELS, json_schema

_FOLDER = ".threadyard"


def write_schemas(root: Path) -> None:
    """Write the JSON Schemas of this release's agent.yaml and threadyard.yaml."""
    # The threads will be kept in this folder too.
    (root / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    for name in MODELS:
        update(_schema_file(root, name), json.dumps(json_schema(name), indent=2) + "\n")


def point_to_schemas(root: Path) -> None:
    """Begin each YAML file of a new app with the comment by which editors find its schema."""
    for file in (root / "threadyard.yaml", *root.glob("src/**/agent.yaml")):
        schema = Path(os.path.relpath(_schema_file(root, file.name), file.parent)).as_posix()
        file.write_text(f"# yaml-language-server: $schema={schema}\n{file.read_text('utf-8')}", encoding="utf-8")


def update(file: Path, text: str) -> None:
    """Write a file if it has changed. A dev server would restart for one that was written unchanged."""
    if not file.exists() or file.read_bytes() != text.encode():
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode())


def _schema_file(root: Path, name: str) -> Path:
    return root / _FOLDER / Path(name).with_suffix(".schema.json")
