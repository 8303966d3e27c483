"""`threadyard new`."""

import json
import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from threadyard.cli.apps.generated import point_to_schemas, write_schemas
from threadyard.cli.options import say
from threadyard.errors import StartupError

_TEMPLATES = Path(__file__).parents[1] / "templates"
_LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "Dockerfile", "agentapp.yaml", "script.yaml", "README.md")
_FILES = {
    ".gitignore": ".env\n.threadyard/\n.venv/\n__pycache__/\n",
    ".env": "# For dev, chat, run, and live tests and evals. It is kept out of git and of images.\nOPENAI_API_KEY=\n",
    "requirements.txt": "# What your tools import, beside Threadyard. `threadyard build` installs it in the image.\n",
    "pytest.ini": "[pytest]\ntestpaths = tests\n",
}


def new(
    folder: Annotated[Path, typer.Argument(help="The folder to make, or an empty one.")],
    template: Annotated[Literal["basic", "research"], typer.Option(help="What to start from.")] = "basic",
) -> None:
    """Start an app, with tests and an eval that pass with no key."""
    if folder.exists() and (
        not folder.is_dir() or any(each.name not in (".git", ".venv") for each in folder.iterdir())
    ):
        raise StartupError(f"{folder} is not an empty folder. Choose another name.")
    for part in (template, "authentication"):
        shutil.copytree(_TEMPLATES / part, folder, ignore=_LEFT_OUT, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for name, text in _FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    settings = folder / "threadyard.yaml"
    settings.write_text(f"name: {json.dumps(folder.resolve().name)}\n{settings.read_text('utf-8')}", encoding="utf-8")
    write_schemas(folder)
    point_to_schemas(folder)
    say(
        f"Made {folder}. In it, try:\n\n  threadyard test\n  threadyard eval\n  threadyard chat   # once .env has a key"
    )
