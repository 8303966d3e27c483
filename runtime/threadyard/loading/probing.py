"""Look for an app's files, without ever taking what cannot be read for absent.

`os.path.lexists`, `os.walk` and, depending on Python's version, `Path.is_file` and `Path.glob` pass over a permission
error. An app would then start without its middleware or its deny rules.
"""

import os
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from threadyard.loading.yaml_specs import BrokenFile

_ABSENT = (FileNotFoundError, NotADirectoryError)


class Unreadable(BrokenFile):
    """`path` is what is in the way, which may be a folder above what was looked for."""

    def __init__(self, path: Path, cause: str | None, remedy: str = "Let the app's user read it") -> None:
        super().__init__(f"cannot be read: {cause}. {remedy}.")
        self.path = path


def exists(path: Path) -> bool:
    """Whether something has this name. A link to nothing does."""
    return _mode(path, follow=False) is not None


def is_file(path: Path) -> bool:
    return S_ISREG(_mode(path, follow=True) or 0)


def is_folder(path: Path) -> bool:
    return S_ISDIR(_mode(path, follow=True) or 0)


def listing(folder: Path) -> list[Path]:
    """What is in a folder, by name. Empty if there is no such folder."""
    # A folder can allow its names to be listed, and not what they name to be looked at.
    exists(folder / "any")
    try:
        return sorted(folder.iterdir())
    except _ABSENT:
        return []
    except OSError as error:
        raise Unreadable(folder, error.strerror) from error


def check_readable(file: Path) -> None:
    if is_file(file):
        try:
            file.open("rb").close()
        except OSError as error:
            raise Unreadable(file, error.strerror) from error


def _mode(path: Path, *, follow: bool) -> int | None:
    try:
        return path.stat(follow_symlinks=follow).st_mode
    except _ABSENT:
        if os.path.islink(nearest := _nearest(path.parent)) and not os.path.exists(nearest):  # noqa: PTH110, PTH114
            raise Unreadable(nearest, "It is a link to nothing", "Correct the link, or remove it") from None
        return None
    except OSError as error:
        raise Unreadable(_nearest(path), error.strerror) from error


def _nearest(path: Path) -> Path:
    """The last step on the way to a path that can be seen."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each)), path)
