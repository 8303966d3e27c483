"""Read the rules for files, and match paths to them."""

import posixpath
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from threadyard.permissions.prefixes import denies, ending_in, prefix_of
from threadyard.specs.sandboxthread import WORKSPACE_PATH

_Parts = tuple[str, ...]


def read_rule(pattern: str) -> _Parts:
    """A rule's components. It refuses a relative rule that would silently match nothing."""
    parts = _parts(pattern)
    if not pattern or ".." in parts:
        raise ValueError("it is neither absolute nor within the workspace")
    if not pattern.startswith("/") and (pattern.startswith("~") or "*" in pattern):
        raise ValueError("~ and * are not expanded")
    return parts


def read_deny_rule(pattern: str) -> _Parts:
    """As `read_rule`, but a last * makes the name before it a prefix, and after a folder stands for that folder.

    The workspace has no prefixes: an archive of it leaves out paths by their whole names.
    """
    parts = read_rule(pattern)
    if not pattern.endswith("*") or _has_star_in_workspace(pattern):
        return parts
    return parts[:-1] if parts[-1] == "*" else ending_in(parts[:-1], parts[-1].removesuffix("*"))


def _has_star_in_workspace(pattern: str) -> bool:
    """Whether a rule looks like a prefix of a name in the workspace, and so is none."""
    return pattern.endswith("*") and not pattern.endswith("/*") and _in_workspace(_parts(pattern))[0] == "."


async def covers(pattern: str, given: str, resolved: str, resolve: Callable[[str], Awaitable[str]]) -> bool:
    """Whether a deny rule covers a path, as it is written or where its own links lead."""
    rules = await _reach(pattern, resolve)
    return any(denies(each, subject) for subject in _spellings(given, resolved) for each in rules)


async def below(pattern: str, given: str, resolved: str, resolve: Callable[[str], Awaitable[str]]) -> set[str]:
    """What a deny rule covers inside a folder, as paths relative to the folder."""
    return {
        posixpath.join(*rule[len(folder) :])
        for rule in await _reach(pattern, resolve)
        for folder in _spellings(given, resolved)
        if len(rule) > len(folder) and rule[: len(folder)] == folder
    }


async def covered_by(patterns: Iterable[str], resolve: Callable[[str], Awaitable[str]]) -> Callable[[str], bool]:
    """A quick test of whether any of these deny rules covers a resolved path."""
    rules = {rule for pattern in patterns for rule in await _reach(pattern, resolve)}
    lengths, prefixes = {*map(len, rules)}, [rule for rule in rules if prefix_of(rule[-1])]

    def is_covered(resolved: str) -> bool:
        parts = ("/" if resolved.startswith("/") else ".", *filter(None, resolved.split("/")))
        subjects = (parts, _in_workspace(parts)) if parts[0] == "/" else (parts,)
        if any(subject[:length] in rules for subject in subjects for length in lengths):
            return True
        return any(denies(rule, parts) for rule in prefixes)

    return is_covered


async def _reach(pattern: str, resolve: Callable[[str], Awaitable[str]]) -> set[_Parts]:
    """What a deny rule covers: paths with all below them, and prefixes."""
    rule = read_deny_rule(pattern)
    if (prefix := prefix_of(rule[-1])) is None:
        return await _places(posixpath.join(*rule) if pattern.endswith("/*") else pattern, resolve)
    folders = await _places(posixpath.join(*rule[:-1]), resolve)
    # The name itself may be a link, which the rule without its * would follow.
    named = set() if prefix in (".", "..") else await _places(pattern.removesuffix("*"), resolve)
    return named | {ending_in(folder, prefix) for folder in folders if folder[0] == "/"}


async def _places(pattern: str, resolve: Callable[[str], Awaitable[str]]) -> set[_Parts]:
    """A path as it is written, and where its links lead.

    A rule for a folder above the workspace, such as /, covers only what is outside the workspace.
    """
    rule = _in_workspace(_parts(pattern))
    rules = {rule, _parts(pattern)}
    if rule[0] == ".":
        rules.add(_parts(await resolve(posixpath.join(*rule))))
    else:
        # An app's own backend may refuse to look outside the workspace.
        with suppress(OSError):
            rules.add(_parts(await resolve(pattern)))
    return rules


def _spellings(given: str, resolved: str) -> set[_Parts]:
    subjects = {_parts(resolved), _in_workspace(_parts(resolved))}
    # A link in a denied folder is denied too, wherever it leads.
    if (spelt := _in_workspace(_parts(given)))[0] == "." and ".." not in spelt:
        subjects.add(spelt)
    return subjects


def _parts(path: str) -> _Parts:
    """The first is / for an absolute path, and . for one in the workspace."""
    if path.startswith("/"):
        return PurePosixPath(posixpath.normpath("/" + path.lstrip("/"))).parts
    return (".", *PurePosixPath(posixpath.normpath(path)).parts)


def _in_workspace(parts: _Parts) -> _Parts:
    """/workspace names the workspace on every provider, so that one rule serves a laptop and a cluster."""
    root = _parts(WORKSPACE_PATH)
    return (".", *parts[len(root) :]) if parts[: len(root)] == root else parts
