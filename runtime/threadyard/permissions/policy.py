"""Judge an operation by the rules: deny first, then allow and grants. Nothing here has a side effect."""

import json
import logging
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from threadyard.errors import StartupError
from threadyard.permissions import paths
from threadyard.permissions.denials import Rule, Search
from threadyard.permissions.prefixes import denies, ending_in
from threadyard.specs.config import Mode, Permissions, Rules

log = logging.getLogger(__name__)

PathKey = Literal["readFile", "writeFile", "listDir"]
Key = Literal["bash", "tool", "subagent", "memory"] | PathKey
ANY_COMMAND = "*"


@dataclass(frozen=True)
class Allowed:
    pass


@dataclass(frozen=True)
class Denied:
    rule: str

    def message(self, key: Key) -> str:
        return f"Permission denied by the rule {self.rule!r} in permissions.deny.{key}."


@dataclass(frozen=True)
class Unknown:
    suggestion: str
    grantable: bool = True
    """False when no rule short of `*` could allow the operation."""


Verdict = Allowed | Denied | Unknown


def _words(pattern: str) -> Rule:
    if not (words := tuple(shlex.split(pattern))):
        raise ValueError("it has no words")
    return words


def _edge(pattern: str) -> Rule:
    match json.loads(pattern):
        case [str(parent), str(name)]:
            return parent, name
    raise ValueError("it is not a list of two strings")


def _dimensions(pattern: str) -> Rule:
    parts = tuple(pattern.removesuffix("|").split("|"))
    if not all("=" in part for part in parts):
        raise ValueError("it is not the beginning of a namespace")
    return parts


_PATH = (paths.read_rule, "/data/, or like secrets/ for a path in the workspace")
_FORMS: Mapping[Key, tuple[Callable[[str], Rule], str]] = {
    "bash": (_words, "git status"),
    "readFile": _PATH,
    "writeFile": _PATH,
    "listDir": _PATH,
    "tool": (lambda name: (name,), "deploy"),
    "subagent": (_edge, '["/support","researcher"]'),
    "memory": (_dimensions, "workspace=app|route=/support|"),
}


def _deny_rule(key: Key, pattern: str) -> Rule:
    form, _ = _FORMS[key]
    if form is paths.read_rule:
        rule = paths.read_deny_rule(pattern)
        if any("*" in part for part in rule):
            remedy = "Only one * at the end of a path outside the workspace is. List each name, or deny the folder."
            log.warning("permissions.deny.%s: * is not expanded in %r. %s", key, pattern, remedy)
        return rule
    rule = form(pattern)
    # A * is the shell's if it is quoted or escaped, or is all of an argument's last name: `rm *`, `rm -rf /*`.
    is_the_shells = key == "bash" and len(rule) > 1 and pattern.endswith("/*")
    if key in ("bash", "memory") and re.search(r"[^\s\\]\*\Z", pattern) and not is_the_shells:
        return ending_in(rule[:-1], rule[-1].removesuffix("*"))
    return rule


def _read(rules: Rules, section: str, problems: list[str]) -> dict[Key, dict[Rule, str]]:
    written, read = rules.model_dump(by_alias=True), {key: dict[Rule, str]() for key in _FORMS}
    for key, (form, example) in _FORMS.items():
        for pattern in written[key]:
            try:
                read[key][_deny_rule(key, pattern) if section == "deny" else form(pattern)] = pattern
            except ValueError as error:
                problems.append(
                    f"permissions.{section}.{key}, in threadyard.yaml or the AgentApp: {pattern!r} is not a rule "
                    f"({error}). Write it like {example}"
                )
    return read


def _begins(subject: Sequence[str | None], rule: Rule) -> bool:
    return tuple(subject[: len(rule)]) == rule


class Policy:
    def __init__(self, permissions: Permissions | None = None, mode: Mode | None = None) -> None:
        permissions, problems = permissions or Permissions(), list[str]()
        self.mode = mode or permissions.mode
        self._allow = _read(permissions.allow, "allow", problems)
        self._deny = _read(permissions.deny, "deny", problems)
        if problems:
            raise StartupError(*problems, code="invalid_config")

    def judge(self, key: Key, subject: str, grants: Sequence[str] = ()) -> Verdict:
        """Judge one operation.

        The subject is written as a rule is: a command line, a resolved path, a name, a namespace or JSON.
        """
        if self.mode == "bypass":
            return Allowed()
        form, _ = _FORMS[key]
        allowed = [*self._allow[key], *map(form, grants)]
        if key == "bash":
            return self._judge_line(subject, allowed)
        parts = form(subject)
        for rule, pattern in self._deny[key].items():
            if denies(rule, parts):
                return Denied(pattern)
        if any(_begins(parts, rule) for rule in allowed):
            return Allowed()
        if key == "memory":
            of_route = [part for part in parts if part.startswith(("workspace=", "route="))]
            return Unknown("|".join([*(of_route or parts), ""]))
        # The folder of /etc would be every file there is.
        in_folder = form is paths.read_rule and len(parts) > 2
        return Unknown(f"{PurePosixPath(*parts[:-1])}/" if in_folder else subject)

    async def path_denial(
        self, key: PathKey, given: str, resolved: str, resolve: Callable[[str], Awaitable[str]]
    ) -> Denied | None:
        """The rule that denies a path, inside the workspace or out. `resolve` follows the rules' own links."""
        if self.mode != "bypass":
            for pattern in self._deny[key].values():
                if await paths.covers(pattern, given, resolved, resolve):
                    return Denied(pattern)
        return None

    async def path_filter(
        self, keys: Sequence[PathKey], resolve: Callable[[str], Awaitable[str]]
    ) -> Callable[[str], bool]:
        """A test of whether a rule of any of these keys denies a resolved path, for use on many paths."""
        patterns = {pattern for key in keys for pattern in self._deny[key].values() if self.mode != "bypass"}
        return await paths.covered_by(patterns, resolve)

    async def denied_below(
        self, keys: Sequence[PathKey], given: str, resolved: str, resolve: Callable[[str], Awaitable[str]]
    ) -> dict[str, Denied]:
        """What the rules deny inside a folder, by its path relative to the folder."""
        patterns = [] if self.mode == "bypass" else [pattern for key in keys for pattern in self._deny[key].values()]
        return {
            path: Denied(pattern)
            for pattern in patterns
            for path in await paths.below(pattern, given, resolved, resolve)
        }

    def _judge_line(self, text: str, allowed: Sequence[Rule]) -> Verdict:
        denied, anything = self._deny["bash"], (ANY_COMMAND,) in self._allow["bash"]
        if (ANY_COMMAND,) in denied:
            return Denied(ANY_COMMAND)
        if anything and not denied:
            return Allowed()
        search = Search(list(denied), text)
        if rule := search.find():
            return Denied(denied[rule])
        line = search.line
        commands = [[word.known for word in words] for words in line.commands]
        unlisted = [words for words in commands if not any(_begins(words, rule) for rule in allowed)]
        plain = not (line.opaque or line.has_effects) and all(words[0] is not None for words in commands)
        clear = (anything or plain) and not search.runs_a_value and not (denied and search.in_doubt)
        if clear and (anything or not unlisted):
            return Allowed()
        return Unknown(_suggest(next(iter(unlisted or commands), [])), grantable=clear)


def _suggest(words: Sequence[str | None]) -> str:
    leading = words[: words.index(None)] if None in words else words
    return shlex.join(word or "" for word in leading[:2])
