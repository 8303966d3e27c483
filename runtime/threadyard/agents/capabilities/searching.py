"""The tools searchFiles and findFiles. Their docstrings are what the model reads."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, takewhile
from typing import Annotated

from langchain.tools import BaseTool, ToolRuntime, tool

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware
from threadyard.agents.setup import Setup
from threadyard.agents.tools.functions import in_thread
from threadyard.agents.tools.gated import OFFLOAD_FOLDER, GatedFiles
from threadyard.sandbox.globs import Glob, GlobTooCostly
from threadyard.sandbox.protocol import FileError
from threadyard.sandbox.search import Walk
from threadyard.sandbox.shell.files import unfit

MAX_RESULTS = 200
_MAX_CHARS = 20_000
_MAX_PATTERN_BYTES = 2000
# What is seldom meant comes last, so that it cannot crowd out the project's own files.
_SELDOM_MEANT = re.compile(rf"(?:^|/)(?:\.[^/]+|node_modules|venv|site-packages|__pycache__|{OFFLOAD_FOLDER})/")

_Path = Annotated[str, "The folder to look in, relative to the workspace."]
_GLOB = "Such as *.py, which matches at any depth, or src/**/*.{ts,tsx}."


async def search_files(
    pattern: Annotated[str, "A regular expression for one line. Start it with (?i) to ignore case."],
    runtime: ToolRuntime[RunContext],
    path: Annotated[str, "The folder or file to search, relative to the workspace."] = ".",
    glob: Annotated[str | None, f"Search only the files that match. {_GLOB}"] = None,
) -> str:
    """Search the text files of the workspace, and return up to 200 lines as path:number:text."""
    if problem := unfit(pattern, _MAX_PATTERN_BYTES) or ("\n" in pattern and "has a line break, which no line has"):
        raise FileError(f"Cannot search: the pattern {problem}.")
    walk = await _files(runtime.context, path, Glob(glob or "*"))
    async with runtime.context.workspace.search() as search:
        matches = await search.grep(pattern, walk.paths, MAX_RESULTS + 1)
    lines = [f"{match.path}:{match.line}:{match.text}" for match in matches.found]
    return _report(lines, "matches", matches.gap or walk.gap)


async def find_files(glob: Annotated[str, _GLOB], runtime: ToolRuntime[RunContext], path: _Path = ".") -> str:
    """Find files in the workspace by name, and return up to 200 paths."""
    walk = await _files(runtime.context, path, Glob(glob))
    return _report(walk.paths, "files", walk.gap)


async def _files(run: RunContext, path: str, glob: Glob) -> Walk:
    """The files that match, and that no rule hides."""
    top = await GatedFiles(run).permitted_all(("listDir", "readFile"), path)
    is_hidden = await run.gate.path_filter(("listDir", "readFile"), run.workspace.files.resolve)
    async with run.workspace.search() as search:
        walk = await search.walk(top, glob.name, is_hidden)
    matching = await in_thread(lambda: _matching(walk.paths, top, glob))
    return Walk(matching.paths, matching.gap or walk.gap)


def _matching(paths: Iterable[str], top: str, glob: Glob) -> Walk:
    """A glob may start at the folder that is searched, or at the workspace's root."""
    below = {path: path.removeprefix(f"{top}/") for path in paths}
    found = Walk()
    try:
        for path in sorted(below, key=lambda path: (bool(_SELDOM_MEANT.search(below[path])), path)):
            if any(map(glob.matches, dict.fromkeys((below[path], path.lstrip("/"))))):
                found.paths.append(path)
    except GlobTooCostly:
        found.gap = "the glob is too complex for so many files"
    return found


def _report(lines: Sequence[str], things: str, gap: str | None) -> str:
    sizes = accumulate(len(line) + 1 for line in lines[:MAX_RESULTS])
    count = len([*takewhile(lambda size: size <= _MAX_CHARS, sizes)])
    notes = [] if lines else [f"No {things} were found."]
    if count < len(lines):
        notes.append(f"[These are the first {count} {things}, and there are more. Narrow the search to see them.]")
    elif gap:
        notes.append(f"[The search is not complete: {gap}. Narrow it with a path or a glob.]")
    return "\n".join([*lines[:count], *notes])


@cache
def _tools() -> tuple[BaseTool, ...]:
    """Made at their first use, since their schemas are slow to build."""
    return tool("searchFiles")(search_files), tool("findFiles")(find_files)


class Searching(Middleware):
    def __init__(self, setup: Setup) -> None:
        self.tools = [each for each in _tools() if setup.offers(each.name)]


def capability(setup: Setup) -> Middleware | None:
    return Searching(setup) if setup.app.has_sandbox else None
