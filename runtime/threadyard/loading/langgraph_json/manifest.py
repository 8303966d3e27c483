"""Read langgraph.json, with none of the app's code run. Keys that are not modelled here are kept for `unsupported`."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from threadyard.loading.probing import exists
from threadyard.loading.yaml_specs import BrokenFile
from threadyard.specs.base import problems

FILE = "langgraph.json"
ENTRIES = "langgraph_entries.py"
"""What `threadyard build --target langgraph` writes, and names in the graphs that it adds."""

Minutes = Annotated[float, Field(gt=0, le=100 * 365 * 24 * 60)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00-\x1f]*$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("must be a JSON object")
        return {key: value for key, value in given.items() if value is not None}


class Graph(Section):
    path: Text
    description: str | None = None


class Index(Section):
    dims: int = Field(gt=0)
    embed: Text
    fields: list[str] | None = None


class StoreTtl(Section):
    refresh_on_read: bool = True
    default_ttl: Minutes | None = None
    sweep_interval_minutes: Minutes | None = None


class Store(Section):
    index: Index | None = None
    ttl: StoreTtl | None = None


class ThreadTtl(Section):
    strategy: Literal["delete", "keep_latest"] = "delete"
    default_ttl: Minutes | None = None


class Checkpointer(Section):
    ttl: ThreadTtl = ThreadTtl()


class Authentication(Section):
    path: Text


class CrossOrigin(Section):
    allow_origins: list[str] = []
    allow_methods: list[str] = ["*"]
    allow_headers: list[str] = ["*"]
    allow_credentials: bool = False
    expose_headers: list[str] = []
    max_age: int = Field(600, ge=0, le=365 * 24 * 3600)


class Http(Section):
    app: Text | None = None
    cors: CrossOrigin | None = None
    middleware_order: Literal["auth_first", "middleware_first"] = "middleware_first"


def _as_graph(given: object) -> object:
    return {"path": given} if isinstance(given, str) else given


def _as_variables(given: object) -> object:
    """Numbers and booleans as they are written in the file."""
    if not isinstance(given, dict):
        return given
    if any(not name or "=" in name or "\0" in f"{name}{value}" for name, value in given.items()):
        raise ValueError("a variable's name is empty or holds =, or there is a NUL character")
    return {name: json.dumps(value) if isinstance(value, int | float) else value for name, value in given.items()}


class Manifest(Section):
    graphs: dict[Text, Annotated[Graph, BeforeValidator(_as_graph)]] = {}
    dependencies: list[Text] = []
    env: Annotated[dict[str, str] | str, BeforeValidator(_as_variables)] = {}
    store: Store = Store()
    checkpointer: Checkpointer = Checkpointer()
    auth: Authentication | None = None
    http: Http = Http()
    python_version: str | None = None
    pip_config_file: Text | None = None
    dockerfile_lines: list[str] = []


def is_exported(root: Path) -> bool:
    """Whether langgraph.json serves this app's routes on another server. Its settings are then for that server."""
    try:
        return ENTRIES.encode() in (root / FILE).read_bytes()
    except OSError:
        return False


def not_read(root: Path) -> Iterator[str]:
    """A warning, if an exported langgraph.json has more in it than the build wrote."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        if is_exported(root):
            given = json.loads((root / FILE).read_bytes())
            own = [f"graphs.{name}" for name, graph in given["graphs"].items() if ENTRIES not in str(graph)]
            if own := own + [key for key in given if key not in ("graphs", "dependencies", "env", "$schema")]:
                yield f"{FILE} names {ENTRIES}, so is for another server. Threadyard does not read: {', '.join(own)}."


def read_manifest(root: Path) -> Manifest | None:
    """The folder's langgraph.json, if it has one that is for Threadyard to serve."""
    # A dangling symlink is reported: to go on would drop the app's authentication.
    if not exists(root / FILE) or is_exported(root):
        return None
    try:
        return Manifest.model_validate(json.loads((root / FILE).read_bytes()))
    except OSError as error:
        raise BrokenFile(f"cannot be read: {error.strerror}. Check the file and its permissions.") from error
    except ValidationError as error:
        raise BrokenFile(f"{'; '.join(problems(error))}.") from error
    except json.JSONDecodeError as error:
        raise BrokenFile(f"is not valid JSON: line {error.lineno}, column {error.colno}: {error.msg}.") from error
    except ValueError as error:
        raise BrokenFile("is not valid JSON. Correct it, and save it as UTF-8.") from error
    except RecursionError:
        raise BrokenFile("is nested too deeply to be read. Flatten it.") from None


def local_folders(root: Path, manifest: Manifest) -> list[Path]:
    """The app's folder, and those of its dependencies that are folders."""
    named = (Path(os.path.normpath(root.absolute() / each)) for each in [".", *manifest.dependencies])
    return list(dict.fromkeys(folder for folder in named if os.path.isdir(folder)))  # noqa: PTH112 - it never raises
