"""Find which word of a command such as `sudo`, `xargs` or `find` names the program that it starts."""

import re
from dataclasses import dataclass

from threadyard.permissions.words import Word, Words

WRAPPERS = re.compile(
    "sudo|doas|env|xargs|nice|ionice|nohup|setsid|stdbuf|time|timeout|command|builtin|exec|chroot|flock|busybox|watch"
)
# Alone these are ordinary programs. After a wrapper, they keep the search for a name going.
_LAUNCHERS = re.compile(
    "[sl]trace|ssh|parallel|taskset|chrt|unshare|nsenter|setpriv|runuser|gosu|fakeroot|script|unbuffer|xvfb-run"
    "|valgrind|gdb|perf|docker|podman|kubectl|conda|coproc|[!{]"
)
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


@dataclass(frozen=True)
class _Syntax:
    flags: str = ""
    valued: str = ""
    """Options that take the rest of their word, or else the next word."""
    operands: int = 0
    """Words between the options and the program."""
    assigns: bool = False


# An option that is not here may take a value or a script, so after it any word may be the program.
_SYNTAX = {
    "sudo": _Syntax("EHnSbk|preserve-env|non-interactive", "ugp|user|group", assigns=True),
    "doas": _Syntax("n", "u"),
    "env": _Syntax("i0|ignore-environment", "uC|unset|chdir", assigns=True),
    "xargs": _Syntax("0rtx|null|no-run-if-empty|verbose", "adEILnPs|max-args|max-procs|delimiter|arg-file"),
    "nice": _Syntax("0123456789", "n|adjustment"),
    "ionice": _Syntax("t", "cn"),
    "nohup": _Syntax(),
    "setsid": _Syntax("cfw|fork|wait"),
    "stdbuf": _Syntax("", "ioe"),
    "time": _Syntax("pva|verbose", "fo|format|output", assigns=True),
    "timeout": _Syntax("v|foreground|preserve-status|verbose", "sk|signal|kill-after", operands=1),
    "command": _Syntax("p"),
    "builtin": _Syntax(),
    "exec": _Syntax("cl", "a"),
    "chroot": _Syntax(operands=1),
    "flock": _Syntax("nsxeo", "wE", operands=1),
    "busybox": _Syntax(),
    "npx": _Syntax("y|yes"),
    "uvx": _Syntax(),
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "bundle"), _Syntax(operands=1)),
}


@dataclass(frozen=True)
class Starts:
    possible: range
    """Later words that are denied if they spell a denied command, whatever the options seem to say."""
    named: set[int]
    """The words that may really be run."""


def starts(words: Words) -> Starts:
    program, end = words[0].program or "", len(words)
    if program == "find":
        first = next((index + 1 for index, word in enumerate(words) if word.known in _FIND_ACTIONS), end)
    elif program == "command" and end > 1 and words[1].known in ("-v", "-V"):
        first = end
    else:
        first = 1 if WRAPPERS.fullmatch(program) else end
    return Starts(range(first, end), _named(words) if first < end else {0})


def _named(words: Words) -> set[int]:
    named, waiting, found_actions = set[int](), [0], False
    placeholders = {"{}"}
    while waiting:
        if (index := waiting.pop()) in named:
            continue
        named.add(index)
        program = words[index].program or ""
        if any(placeholder in words[index].text for placeholder in placeholders) or len(placeholders) > 2:
            later = None
        elif program == "find":
            # The first find's scan covers the words of any that it starts.
            later, found_actions = [] if found_actions else _actions(words, index), True
        elif program in _SYNTAX:
            later = _after_options(words, index + 1, _SYNTAX[program], placeholders)
        else:
            later = None if WRAPPERS.fullmatch(program) or _LAUNCHERS.fullmatch(program) else []
        if later is None:
            return named.union(range(min([index, *waiting]), len(words)))
        waiting += later
    return named


def _actions(words: Words, start: int) -> list[int] | None:
    later, may_have_ended = list[int](), False
    for index in range(start + 1, len(words) - 1):
        word = words[index]
        may_end = word.may_be(";") or word.may_be("+")
        if later and (word.splits or (word.is_pattern and may_end)):
            return None
        if word.known in _FIND_ACTIONS or (may_have_ended and any(map(word.may_be, _FIND_ACTIONS))):
            later.append(index + 1)
        may_have_ended |= bool(later) and may_end
    return None if later and words[-1].splits else later


def _after_options(words: Words, index: int, syntax: _Syntax, placeholders: set[str]) -> list[int] | None:
    """Where the program stands, or None if that cannot be told."""
    while index < len(words) and words[index].start.startswith("-"):
        option = words[index]
        if option.known == "--":
            index += 1
            break
        length = _length(option, syntax)
        if not length or not all(word.is_single for word in words[index : index + length]):
            return None
        if replaced := re.match(r"-[0rtx]*I(.*)", option.text, re.DOTALL):
            value = words[min(index + length, len(words)) - 1]
            placeholders.add("" if value.known is None else replaced[1] or value.text)
        index += length
    for word in words[index : index + syntax.operands]:
        if not (word.is_single and word.start):
            return None
    index += syntax.operands
    while syntax.assigns and index < len(words) and "=" in words[index].start[1:] and words[index].is_single:
        index += 1
    return [index] if index < len(words) and not words[index].start.startswith("-") else None


def _length(option: Word, syntax: _Syntax) -> int | None:
    """How many words an option takes up."""
    (flags, *long_flags), (valued, *long_valued) = syntax.flags.split("|"), syntax.valued.split("|")
    if option.start.startswith("--"):
        name, equals, _ = option.start[2:].partition("=")
        if equals:
            return 1 if name in (*long_flags, *long_valued) else None
        return None if option.known is None else 1 if name in long_flags else 2 if name in long_valued else None
    rest = option.start[1:].lstrip(flags)
    if rest and rest[0] in valued and (rest[1:] or option.known):
        return 1 if rest[1:] else 2
    return 1 if option.known and not rest else None
