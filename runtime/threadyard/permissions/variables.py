"""Follow what a line puts in its variables.

Bash runs the substitution in a value such as `a[$(cmd)]` when it evaluates that value as arithmetic or as a variable's
name. So those uses are safe only if the value cannot be such a text. The order of the line is ignored: a variable may
hold anything that any part of the line gives it. One that the line never sets comes from the app's own environment.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from threadyard.permissions.line import Line
from threadyard.permissions.words import ANYTHING, HOLE, QUOTED, TEXT, Word, Words, literal
from threadyard.permissions.wrappers import WRAPPERS

DECLARATIONS = ("declare", "typeset", "local", "export", "readonly")

_READERS = ("read", "mapfile", "readarray", "getopts")
_OTHER_WRITERS = ("eval", "source", ".", "trap", "alias", "let", "unset", "wait")
_PREFIXES = ("command", "builtin", "time", "-p", "--")
_WRITERS = frozenset((*DECLARATIONS, *_READERS, *_OTHER_WRITERS, *_PREFIXES, "printf", "["))
_SET_BY_SHELL = re.compile(r"[\d@*_-]+|BASH_(?!VERSINFO)\w+|REPLY|OPTARG|MAPFILE|(OLD)?PWD|DIRSTACK|FUNCNAME|__command")
_NEVER_CONSTANT = re.compile(r"BASH\w*|E?UID|PPID|S?RANDOM|SECONDS|LINENO|OPTIND|GROUPS|EPOCH\w+|PIPESTATUS|HIST\w+")
_ASSIGNS = re.compile(r"([A-Za-z_]\w*)(?:\+?=|\Z)")
_PRINTS_NUMBERS = re.compile(
    r"wc( -[lcwm]+)*|date( -u)? \+(%[s\dN]+\.?)+|nproc( --all)?|id -[ug]|true"
    r"|grep -[iEFvw]*c[iEFvw]*( [^-\0 ][^ ]*){1,2}|stat -c ?%[sYXZ]( [^-\0 ][^ ]*)+"
    r"|git rev-list --count( \w[\w./~^-]*)+"
)
_MAX_CONSTANT = 256
_EVERY_VARIABLE = "<every>"


def printed_by(words: Sequence[Word]) -> frozenset[str]:
    """The sources of a command's output."""
    name = words[0].known if words else None
    if name in ("seq", "expr", "echo") and not any("\\" in word.text for word in words):
        return frozenset([f"{name}()"]).union(*(word.value() for word in words[1:]))
    text = " ".join(word.text.replace(" ", "_") for word in words)
    if all(word.known is not None for word in words) and _PRINTS_NUMBERS.fullmatch(text):
        return frozenset([f"{name}()"])
    return frozenset([ANYTHING])


def with_constants(line: Line) -> list[Words]:
    """The line's commands, with the text put in for each variable that can hold nothing else."""
    writes = defaultdict[str, int](int)
    for name, _ in _writes(line):
        writes[name] += 1
    if writes[_EVERY_VARIABLE] or writes["IFS"]:
        return line.commands
    hidden = any(_builtin(words)[0].known in _OTHER_WRITERS for words in line.commands)
    constants = {
        name: text
        for name, text in line.constants.items()
        if writes[name] == 1 and not hidden and name not in line.computed and _can_stand_in(name, text)
    }

    def resolve(word: Word) -> list[Word]:
        if word.variable in constants:
            return _put_in(word, constants[word.variable])
        is_one_word = word.variable in ("HOME", "nproc()") and not writes[word.variable]
        return [replace(word, splits=False) if is_one_word else word]

    resolved = [tuple(part for word in words for part in resolve(word)) for words in line.commands]
    # A command that only now turns out to set variables was left out of the count.
    if any(
        _builtin(new)[0].known in _WRITERS - {_builtin(old)[0].known}
        for old, new in zip(line.commands, resolved, strict=True)
    ):
        return line.commands
    return resolved


def _can_stand_in(name: str, text: str) -> bool:
    if _SET_BY_SHELL.fullmatch(name) or _NEVER_CONSTANT.fullmatch(name) or len(text) > _MAX_CONSTANT:
        return False
    return bool(re.fullmatch(r"[\w./:=,%-]+( [\w./:=,%-]+){0,7}", text))


def _put_in(word: Word, text: str) -> list[Word]:
    if word.splits and " " in text:
        return [literal(part) for part in text.split(" ")] if word.text == HOLE else [word]
    return [Word(word.text.replace(HOLE, text), word.bare.replace(HOLE, QUOTED * len(text)))]


def may_run_a_value(lines: Sequence[Line]) -> bool:
    """Whether bash could find a command inside a value. The lines are one line and the scripts in it."""
    held = defaultdict[str, set[str]](set)
    for line in lines:
        for name, sources in _writes(line):
            held[name] |= sources
    commands = [words for line in lines for words in line.commands]
    computed = _reached((source for line in lines for source in line.computed), held)
    named = [source for line in lines for source in line.named]
    named += [source for words in commands for source in _tested(_builtin(words))]
    if ANYTHING in _reached(named, held) or ANYTHING in computed or TEXT in computed:
        return True
    return any(map(_takes_names, commands)) and any(line.quotes_code for line in lines)


def _reached(sources: Iterable[str], held: dict[str, set[str]]) -> set[str]:
    reached, waiting = set[str](), list(sources)
    while waiting:
        if (source := waiting.pop()) in reached:
            continue
        reached.add(source)
        waiting += held.get(source, ())
        if _SET_BY_SHELL.fullmatch(source) or (_EVERY_VARIABLE in held and not source.endswith(("()", ">"))):
            waiting.append(ANYTHING)
    return reached


def _builtin(words: Words) -> Words:
    """A command without the words that only say how to run it."""
    return words[next((index for index, word in enumerate(words) if word.known not in _PREFIXES), 0) :]


def _writes(line: Line) -> Iterator[tuple[str, frozenset[str]]]:
    yield from line.writes
    anything = frozenset([ANYTHING])
    for command in line.commands:
        name, *arguments = _builtin(command)
        if name.known in DECLARATIONS:
            yield from _declared(arguments, may_split=name is not command[0] or name.bare != name.text)
        elif name.known in _READERS:
            for word in arguments:
                hidden = word.known is None or re.match(r"-\w*a\w", word.text)
                yield _EVERY_VARIABLE if hidden else word.text.partition("[")[0], anything
        elif name.known == "printf" and arguments and (arguments[0].may_be("-v") or arguments[0].start[:2] == "-v"):
            yield _EVERY_VARIABLE, anything
        elif WRAPPERS.fullmatch(command[0].program or ""):
            yield from (
                (found[1], w.value(found.end()))
                for w in command
                if "=" in w.start and (found := _ASSIGNS.match(w.text))
            )


def _declared(arguments: Sequence[Word], *, may_split: bool) -> Iterator[tuple[str, frozenset[str]]]:
    keyed = False
    for word in arguments:
        found = _ASSIGNS.match(word.text)
        if re.fullmatch("-[aAgprx]+|--", word.text):
            keyed |= "A" in word.text
        elif found and not (word.splits and (may_split or not word.bare.startswith(found[0]))):
            yield found[1], word.value(found.end())
            if keyed:
                yield f"{found[1]}[]", frozenset([ANYTHING])
        else:
            # Such as a computed name, or -n, after which one name stands for another.
            yield _EVERY_VARIABLE, frozenset([ANYTHING])


def _tested(words: Words) -> Iterator[str]:
    """The sources of what `[` may take for the name after a `-v`.

    An unquoted value could also split into both words. As with `test`, that counts only if the line spells such a name,
    or `[ -f $file ]` would always ask.
    """
    if words[0].known != "[":
        return
    for before, word in pairwise(words):
        if before.may_be("-v"):
            yield from word.value()


def _takes_names(words: Words) -> bool:
    name, *arguments = _builtin(words)
    if name.known in ("test", "[", "printf"):
        options = arguments[: 1 if name.known == "printf" else None]
        return any(word.splits or word.may_be("-v") for word in options)
    return name.known in ("let", "read", "unset", "declare", "typeset", "local")
