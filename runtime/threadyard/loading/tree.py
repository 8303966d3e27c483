"""Find routes in a tree of folders, and read their paths from the folders' names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from threadyard.loading.yaml_specs import BrokenFile

_ENTRIES = ("index.py", "agent.yaml")
_LOOKALIKES = {"index.py": "index.py", "agent.yaml": "agent.yaml", "agent.yml": "agent.yaml"}
_RESERVED = ("tools", "skills", "evals")

_GROUP = re.compile(r"\([^()]+\)")
_NAME = r"([^\W\d_][\w-]*)"
_DYNAMIC = re.compile(rf"\[{_NAME}\]|\[\.\.\.{_NAME}\]|\[\[\.\.\.{_NAME}\]\]")


def entry_files(tree: Path) -> Iterator[Path]:
    return (path for path in _walk(tree) if path.name in _ENTRIES)


def passed_over(tree: Path) -> Iterator[tuple[Path, str]]:
    """What was meant as a route and would not be served, and why."""
    for path in _walk(tree):
        if (meant := _LOOKALIKES.get(path.name.lower(), path.name)) != path.name:
            yield path, f"is not read under this name. Rename it to {meant}."
        elif path.name in _RESERVED:
            if _has_entry(path) and not _has_entry(path.parent):
                yield path, f"cannot be a route, since a folder named {path.name} is part of one. Rename it."
        elif path.is_symlink() and any(inner.name.lower() in _LOOKALIKES for inner in _walk(path)):
            yield path, "is a symlink, and routes behind one are not served. Move or copy the folder here."


def route_path(folder: Path) -> str:
    return "/" + "/".join(part for part in folder.parts if not _GROUP.fullmatch(part))


def route_params(path: str) -> tuple[str, ...]:
    names: list[str] = []
    for segment in path.split("/"):
        if dynamic := _DYNAMIC.fullmatch(segment):
            if (name := "".join(dynamic.groups(""))) in names:
                raise BrokenFile(f"two segments of {path} are named {name}. Rename one of the folders.")
            names.append(name)
        elif segment.startswith("(") or {"[", "]"} & set(segment):
            raise BrokenFile(
                f"the folder name {segment} is malformed. "
                "Write (group), [name], [...name] or [[...name]], with a name that starts with a letter."
            )
    return tuple(names)


def _has_entry(folder: Path) -> bool:
    return any((folder / name).exists() for name in _ENTRIES)


def _walk(tree: Path) -> Iterator[Path]:
    """Everything that is not in a hidden, private or reserved folder. Symlinks are listed and not followed."""
    for folder, children, files in os.walk(tree):
        visible = sorted(name for name in children if not name.startswith((".", "_")))
        children[:] = [name for name in visible if name not in _RESERVED]
        yield from (Path(folder, name) for name in [*sorted(files), *visible])
