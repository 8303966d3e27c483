"""Find routes in a tree of folders, and read their paths from the folders' names."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from threadyard.loading.probing import Unreadable, exists, is_folder, listing
from threadyard.loading.yaml_specs import BrokenFile

_ENTRIES = ("index.py", "agent.yaml")
_LOOKALIKES = {"index.py": "index.py", "agent.yaml": "agent.yaml", "agent.yml": "agent.yaml"}
_RESERVED = ("tools", "skills", "evals")
# Only root can read it, and it is at the top of many a mounted volume.
_LOST_AND_FOUND = "lost+found"

_GROUP = re.compile(r"\([^()]+\)")
_NAME = r"([^\W\d_][\w-]*)"
_DYNAMIC = re.compile(rf"\[{_NAME}\]|\[\.\.\.{_NAME}\]|\[\[\.\.\.{_NAME}\]\]")


def entry_files(tree: Path) -> Iterator[Path]:
    return (path for path in _walk(tree) if path.name in _ENTRIES)


def passed_over(tree: Path) -> Iterator[tuple[Path, str]]:
    """What was meant as a route and would not be served, and why."""
    unreadable: list[Unreadable] = []
    for path in _walk(tree, unreadable.append):
        if (meant := _LOOKALIKES.get(path.name.lower(), path.name)) != path.name:
            yield path, f"is not read under this name. Rename it to {meant}."
        elif path.name in _RESERVED:
            if _has_entry(path) and not _has_entry(path.parent):
                yield path, f"cannot be a route, since a folder named {path.name} is part of one. Rename it."
        elif path.is_symlink() and any(inner.name.lower() in _LOOKALIKES for inner in _walk(path)):
            yield path, "is a symlink, and routes behind one are not served. Move or copy the folder here."
    yield from ((error.path, str(error)) for error in unreadable)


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
    # No route is served from a reserved folder, and whatever reads one reports it if it cannot.
    with suppress(Unreadable):
        return any(exists(folder / name) for name in _ENTRIES)
    return False


def _walk(folder: Path, on_unreadable: Callable[[Unreadable], None] = lambda error: None) -> Iterator[Path]:
    """Everything that is not in a hidden, private or reserved folder. Symlinks are listed and not followed."""
    try:
        inside = listing(folder)
    except Unreadable as error:
        on_unreadable(error)
        return
    children = [path for path in inside if _is_folder(path)]
    visible = [path for path in children if not path.name.startswith((".", "_")) and path.name != _LOST_AND_FOUND]
    yield from [*sorted({*inside} - {*children}), *visible]
    for child in visible:
        if child.name not in _RESERVED and not child.is_symlink():
            yield from _walk(child, on_unreadable)


def _is_folder(path: Path) -> bool:
    # In a folder that could be listed, only a link fails. No route is served from behind one.
    with suppress(Unreadable):
        return is_folder(path)
    return False
