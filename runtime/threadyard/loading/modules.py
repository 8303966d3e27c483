"""Importing an app's Python files, each once.

The app's folder becomes a package of its own, and nothing is added to sys.path. So two apps can both have a `lib`, and
an app's `middleware.py` is never what an installed library imports.
"""

import builtins
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from threadyard.loading import agent
from threadyard.loading.probing import Unreadable, check_readable, is_file, is_folder
from threadyard.loading.yaml_specs import BrokenFile, explain
from threadyard.specs.base import Spec

# A dot in a folder's name, as in [...rest], would read as a step between packages.
_DOT = "%2E"


class Modules:
    """One app's modules, and Python's finder for them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Checkpoints name the classes of their values, so a server's one app has the same name at every start.
        self._package = next(name for n in count(1) if (name := f"threadyard_app_{n}") not in sys.modules)
        self._own_names: dict[str, bool] = {}
        self._failures: dict[str, BaseException] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}
        sys.modules[self._package] = importlib.util.module_from_spec(_folder_spec(self._package, root.absolute()))
        sys.meta_path.insert(0, self)

    def load(self, file: Path) -> ModuleType:
        steps = (part.replace(".", _DOT) for part in file.relative_to(self.root).with_suffix("").parts)
        name = ".".join([self._package, *steps])
        try:
            return importlib.import_module(name)
        except Unreadable as error:
            own = file.absolute()
            if error.path in (own, *own.parents) or error.path.is_relative_to(own.with_suffix("")):
                raise
            raise BrokenFile(f"imports {os.path.relpath(error.path, self.root)}, which {error}") from error
        except (Exception, SystemExit) as error:
            raise BrokenFile(f"{self._fault(file, error)}. Correct it so that the file can be imported.") from error

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not path or not name.startswith(f"{self._package}."):
            return None
        place = Path(path[0], name.rpartition(".")[2].replace(_DOT, "."))
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if is_file(file):
                check_readable(file)
                loader = _Loader(name, file, self._builtins, self._failures)
                return importlib.util.spec_from_file_location(name, file, loader=loader)
        return _folder_spec(name, place) if is_folder(place) else None

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """The import statement in the app's files: what is under src/ is found by its absolute name."""
        top = name.partition(".")[0]
        if level == 0 and top not in self._own_names:
            self._own_names[top] = self._is_own(top)
        if level or not self._own_names[top]:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._package}.src.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._package}.src.{top}"]

    def _is_own(self, name: str) -> bool:
        place = self.root / "src" / name
        if name in sys.stdlib_module_names:
            return False
        if is_file(place / "__init__.py") or is_file(place.with_name(f"{name}.py")):
            return True
        # As in Python, a folder with no __init__.py yields to an installed package.
        return is_folder(place) and not ((installed := importlib.util.find_spec(name)) and installed.origin)

    def _fault(self, file: Path, error: BaseException) -> str:
        """The error, and the last line of the app's own code that it came through."""
        root, where = self.root.absolute(), ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_builtins is self._builtins and (path := Path(frame.f_code.co_filename)).is_relative_to(root):
                where = f"line {line}: " if path == file.absolute() else f"{path.relative_to(root)}, line {line}: "
        if isinstance(error, ValidationError):
            spec = getattr(agent, error.title, None)
            known = spec if isinstance(spec, type) and issubclass(spec, Spec) else None
            return f"{where}{error.title}: {explain(error, known, by_alias=False)}"
        cause = str(error).replace(f"{self._package}.src.", "").rstrip(".")
        return f"{where}{type(error).__name__}: {cause}"


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, names: Mapping[str, object], failures: dict[str, BaseException]) -> None:
        super().__init__(name, str(file))
        self._builtins = names
        self._failures = failures

    def exec_module(self, module: ModuleType) -> None:
        # Python would run a broken file again for each file that imports it.
        if self.name in self._failures:
            raise self._failures[self.name]
        vars(module)["__builtins__"] = self._builtins
        try:
            super().exec_module(module)
        except (Exception, SystemExit) as error:
            self._failures[self.name] = error
            raise


def _folder_spec(name: str, folder: Path) -> ModuleSpec:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return spec
