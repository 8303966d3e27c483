"""The image of an app with a langgraph.json. Its code may be anywhere, so the whole folder goes in, less secrets."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from threadyard.build import files
from threadyard.loading.langgraph_json.manifest import FILE, Manifest, local_folders

_NOT_NEEDED = (".venv", "node_modules", ".mypy_cache", ".pytest_cache", ".ruff_cache")
# `env` may hold secrets. It is dropped in a stage of its own, so that no layer of the image has it.
_DROP_ENV = (
    "import json, pathlib; file = pathlib.Path('/app/langgraph.json'); config = json.loads(file.read_bytes()); "
    "config.pop('env', None); file.unlink(); file.write_text(json.dumps(config))"
)


def private(root: Path, manifest: Manifest) -> list[str]:
    """Lines for .dockerignore: the threads of `langgraph dev`, and the file of variables, whatever its name."""
    return ["**/.langgraph_api", *(hiding(root, manifest.env) if isinstance(manifest.env, str) else ())]


def hiding(root: Path, secret: str) -> Iterator[str]:
    """Lines for .dockerignore that keep out a file and what it links to, where the usual patterns do not."""
    for file in dict.fromkeys((_normal(root, secret), (root / secret).resolve())):
        if file.is_relative_to(root) and file != root and not _matches(file.name, files.SECRETS):
            yield _literal(file.relative_to(root).as_posix())


def ignored(root: Path, manifest: Manifest) -> list[str]:
    return ["agentapp.yaml", *not_needed(root), *private(root, manifest)]


def not_needed(root: Path) -> list[str]:
    """Lines for .dockerignore: virtual environments and caches."""
    environments = [_literal(marker.parent.name) for marker in sorted(root.glob("*/pyvenv.cfg"))]
    return [*environments, *(f"**/{name}" for name in _NOT_NEEDED)]


def contents(root: Path) -> Iterator[Path]:
    """What is in the folder, but for caches and virtual environments. Symlinks are listed and not followed."""
    for folder, children, names in os.walk(root):
        children[:] = [
            name
            for name in sorted(children)
            if name not in (*_NOT_NEEDED, *files.NEVER, ".langgraph_api")
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name) for name in (*sorted(names), *children))


def obstacles(root: Path, manifest: Manifest) -> Iterator[str]:
    for place in dict.fromkeys(_places(manifest)):
        if Path(place).is_absolute() or not _normal(root, place).is_relative_to(root):
            yield f"{place}: the image has only the folder of {FILE}. Move {FILE} up, and give paths from there."
        elif not (root / place).exists():
            yield f"{place}: {FILE} names it, and it does not exist. Correct the path."
    env = _normal(root, manifest.env) if isinstance(manifest.env, str) else None
    for path in contents(root):
        is_link = path.is_symlink() and path != env and not _matches(path.name, files.SECRETS)
        if is_link and (path.readlink().is_absolute() or not path.resolve().is_relative_to(root)):
            yield f"{path.relative_to(root)}: it links to what the image will not have. Copy that in instead."


def instructions(root: Path, manifest: Manifest) -> list[str]:
    """The Dockerfile's, from the first FROM."""
    # By name too, so that the build fails if an ignore file hides the settings, and their deny rules with them.
    settings = [name for name in (FILE, "threadyard.yaml") if (root / name).exists()]
    install = files.pip_install(list(_requirements(root, manifest)))
    if install and manifest.pip_config_file:
        install = ["env", f"PIP_CONFIG_FILE={_in_image(root, _normal(root, manifest.pip_config_file))}", *install]
    return [
        "FROM ${BASE} AS source",
        "USER 0",
        f"COPY --chown=1000:1000 {json.dumps(['.', '/app'])}",
        f"COPY --chown=1000:1000 {json.dumps([*settings, '/app/'])}",
        f"RUN {json.dumps(['python', '-I', '-c', _DROP_ENV])}",
        "",
        "FROM ${BASE}",
        "USER 0",
        *([*manifest.dockerfile_lines, "WORKDIR /app"] if manifest.dockerfile_lines else []),
        "COPY --from=source --chown=1000:1000 /app /app",
        *([f"RUN {json.dumps(install)}"] if install else []),
        "USER 1000:1000",
    ]


def _requirements(root: Path, manifest: Manifest) -> Iterator[str]:
    """The arguments for pip."""
    listed = {_normal(root, each) for each in manifest.dependencies}
    folders = local_folders(root, manifest)
    yield from (each for each in manifest.dependencies if _normal(root, each) not in folders)
    for folder in folders:
        if (folder / "requirements.txt").exists():
            yield from ("-r", _in_image(root, folder / "requirements.txt"))
        wanted = files.dependencies(folder)
        # In place, or the files that langgraph.json names would be second copies of the installed ones.
        yield from ("-e", _in_image(root, folder)) if folder in listed and _is_package(folder) else wanted


def _is_package(folder: Path) -> bool:
    project = folder / "pyproject.toml"
    is_built = project.exists() and "build-system" in tomllib.loads(project.read_text("utf-8-sig"))
    return is_built or (folder / "setup.py").exists()


def _places(manifest: Manifest) -> Iterator[str]:
    """The files and folders that langgraph.json names."""
    auth, index = manifest.auth, manifest.store.index
    references = [graph.path for graph in manifest.graphs.values()]
    references += filter(None, (auth.path if auth else None, index.embed if index else None, manifest.http.app))
    yield from (place for each in references if (place := each.rpartition(":")[0]).endswith(".py"))
    yield from (each for each in manifest.dependencies if each.startswith((".", "/")))
    yield from filter(None, [manifest.pip_config_file])


def _normal(root: Path, place: str) -> Path:
    return Path(os.path.normpath(root / place))


def _in_image(root: Path, path: Path) -> str:
    return ("/app" / path.relative_to(root)).as_posix()


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _literal(path: str) -> str:
    """A pattern for .dockerignore that matches this path."""
    return re.sub(r"[][*?!#\\\s]", "?", path)
