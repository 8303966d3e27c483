"""`threadyard dev`: a server that is started again whenever the app changes."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Annotated

import typer

from threadyard.cli.apps.generated import write_schemas
from threadyard.cli.options import Cwd, EnvFile, environment, listen, say, say_problem
from threadyard.errors import StartupError
from threadyard.server.settings import read_settings

_STOP_SECONDS = 10
_NOT_READ_AT_START = ("workspace", "tests", "evals", "fixtures")


def dev(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port, which restarts keep. 0 picks a free one.")
    ] = 8000,
    env_file: EnvFile = None,
    cwd: Cwd = Path(),
) -> None:
    """Serve the app on loopback, and restart it when a file changes. Threads are kept."""
    root = read_settings(cwd, environment(cwd, env_file)).root
    with listen(port) as probe:
        port = probe.getsockname()[1]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        write_schemas(root)
    except OSError as error:
        say(f"warning: the schemas for editors cannot be written to {error.filename}: {error.strerror}.", err=True)

    server = _start(root, port, env_file)
    try:
        for changes in _changes(root, env_file):
            if changes:
                say(f"{', '.join(sorted({Path(name).name for name in changes})[:5])} changed. Restarting.")
                _stop(server)
                server = _start(root, port, env_file)
            elif server and server.poll() is not None:
                say("The app is not running. It starts again when you save a change.", err=True)
                server = None
    except KeyboardInterrupt:
        return
    finally:
        _stop(server)


def _changes(root: Path, env_file: Path | None) -> Iterator[set[str]]:
    """The files that have changed, a few times a second."""
    from watchfiles import watch

    seen: dict[Path, object] = {}
    while True:
        sources = folders, files = _sources(root, env_file)
        # These are looked at, since they may be anywhere, and a watch misses a file that is made later or replaced.
        seen = {file: seen[file] if file in seen else _version(file) for file in files}
        for changes in watch(*folders, watch_filter=None, rust_timeout=250, yield_on_timeout=True):
            before, seen = seen, {file: _version(file) for file in files}
            changed = {str(file) for file in files if seen[file] != before[file]}
            changed |= {name for _, name in changes if _matters(Path(name), folders, files)}
            yield changed
            if changed and _sources(root, env_file) != sources:
                break


def _sources(root: Path, env_file: Path | None) -> tuple[list[Path], list[Path]]:
    """The folders with the app's code, and the files with its settings and variables."""
    from threadyard.cli.env_setting import named_file
    from threadyard.loading.langgraph_json.manifest import FILE, local_folders, read_manifest
    from threadyard.loading.yaml_specs import BrokenFile

    folders, files = [root], [root / FILE, (env_file or named_file(root) or root / ".env").resolve()]
    with suppress(BrokenFile):
        if manifest := read_manifest(root):
            folders += [each.resolve() for each in local_folders(root, manifest) if not each.is_relative_to(root)]
            files += [(root / manifest.env).resolve()] if isinstance(manifest.env, str) else []
    return folders, files


def _version(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if S_ISREG(status.st_mode) else None


def _matters(path: Path, folders: list[Path], files: list[Path]) -> bool:
    return path not in files and any(
        path.is_relative_to(each) and _is_source(path.relative_to(each)) for each in folders
    )


def _is_source(path: Path) -> bool:
    if any(part.startswith(".") or part == "__pycache__" for part in path.parts) or not path.parts:
        return False
    if path.parts[0] in _NOT_READ_AT_START or "evals" in path.parts:
        return path.parts == ("workspace",)
    return path.suffix in (".py", ".yaml", ".yml", ".md") or (len(path.parts) > 1 and not path.suffix)


def _start(root: Path, port: int, env_file: Path | None) -> "subprocess.Popen[bytes] | None":
    try:
        # Python would take an edit of the same size, within the same second, for no edit.
        variables = environment(root, env_file) | {"PYTHONDONTWRITEBYTECODE": "1"}
    except StartupError as error:
        for problem in error.problems:
            say_problem(problem)
        return None
    if "LANGSMITH_API_KEY" in variables and "LANGCHAIN_TRACING_V2" not in variables:
        variables.setdefault("LANGSMITH_TRACING", "true")
    variables.setdefault("THREADYARD_DRAIN_TIMEOUT", "2s")
    threadyard = [sys.executable, "-P", "-m", "threadyard"]
    if (root / "src/tool_types.pyi").exists():
        subprocess.run([*threadyard, "typegen", "--cwd", root], env=variables, capture_output=True, check=False)
    return subprocess.Popen(
        [*threadyard, "start", "--for-dev", "--cwd", root, "--host", "127.0.0.1", "--port", str(port)], env=variables
    )


def _stop(server: "subprocess.Popen[bytes] | None") -> None:
    if server and server.poll() is None:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_STOP_SECONDS)
        server.kill()
        server.wait()
