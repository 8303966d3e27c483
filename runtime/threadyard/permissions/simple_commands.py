"""Read one command's assignments, words and redirections."""

import re
from dataclasses import dataclass, field

from threadyard.permissions.cursor import Cursor
from threadyard.permissions.expansions import WordReader
from threadyard.permissions.here_documents import HereDocument
from threadyard.permissions.variables import DECLARATIONS
from threadyard.permissions.words import HOLE, Word

_BLANKS = re.compile(r"(?:[ \t]|\\\n)+")
_COMMENT = re.compile(r"#[^\n]*")
_REDIRECT = re.compile(r"(\d*+)(<<<|<<-?|>>|>\||<>|[<>]&|[<>](?!\())|()(&>>?)", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)(?:(\+?=)|\[(?=[\w${}\"#+-]*\]\+?=))", re.ASCII)
_ARRAY = re.compile(r"[A-Za-z_]\w*+\+?=\(", re.ASCII)
_EQUALS = re.compile(r"\+?=")
_OPEN_SUBSCRIPT = re.compile(r"[A-Za-z_]\w*+\[")
_DELIMITER = re.compile(r"""(?:[\w.!@%+:-]|\\[\w!]|'[\w .!@%+:-]*'|"[\w .!@%+:-]*")++(?=[ \t\n;&|<>)]|\Z)""")
# Bash evaluates what these are given as arithmetic.
_INTEGERS = ("RANDOM", "SRANDOM", "OPTIND", "HISTCMD")


@dataclass
class SimpleCommand:
    index: int
    """Its place among the line's commands, which is before those in its own words."""
    words: list[Word] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    """Text that it leaves in variables for later commands."""
    redirects_output: bool = False


def skip_blanks(cursor: Cursor) -> bool:
    """Move past blanks and a comment, and say whether any text is left."""
    if (blanks := cursor.take(_BLANKS)) and not blanks[0].replace("\\\n", ""):
        # With no blank beside it, a line continuation may join two halves of a word or an operator.
        cursor.require(cursor.text[blanks.start() - 1 : blanks.start()] in "\n" or cursor.next in "\n")
    cursor.take(_COMMENT)
    return bool(cursor.next)


def read_simple_command(cursor: Cursor, reader: WordReader, documents: list[HereDocument]) -> SimpleCommand:
    """Adds the command to the line, and its here-documents to `documents`."""
    line, command = cursor.line, SimpleCommand(len(cursor.line.commands))
    line.commands.append(())
    words, after_both, redirected = command.words, None, False
    try:
        while skip_blanks(cursor):
            if redirect := cursor.take(_REDIRECT):
                _redirect(cursor, reader, redirect, command, documents)
                redirected = True
                if redirect[4]:
                    # dash has no `&>`: it ends the command at the `&`, and starts another.
                    cursor.require(after_both in (None, len(words)))
                    after_both = len(words)
            elif not words and (assignment := cursor.take(_ASSIGNMENT)):
                _assignment(cursor, reader, assignment, command)
            elif word := _argument(cursor, reader, words):
                words.append(word)
            else:
                break
    finally:
        line.commands[command.index] = tuple(words)
    if after_both and words[after_both:]:
        cursor.require("=" not in words[after_both].bare)
        line.commands.append(tuple(words[after_both:]))
    if words:
        line.has_effects |= words[0].bare in (*DECLARATIONS, "unset")
    command.constants = {} if redirected else _exported(words) if words else command.constants
    return command


def _exported(words: list[Word]) -> dict[str, str]:
    pairs = [word.text.partition("=") for word in words[1:] if word.known] if words[0].bare == "export" else []
    return {name: text for name, equals, text in pairs if equals}


def _argument(cursor: Cursor, reader: WordReader, words: list[Word]) -> Word | None:
    if words and words[0].bare in DECLARATIONS and (array := cursor.take(_ARRAY)):
        text = array[0][:-1] + HOLE
        return Word(text, text, sources=_array(cursor, reader))
    # Where an assignment could stand, bash reads to the closing bracket, across blanks and operators.
    cursor.require(words or not cursor.sees(_OPEN_SUBSCRIPT))
    word = reader.word()
    # `{name}>file` is a redirection that assigns.
    cursor.require(not (word and word.bare.startswith("{") and word.bare.endswith("}") and cursor.next in ("<", ">")))
    return word


def _assignment(cursor: Cursor, reader: WordReader, assignment: re.Match[str], command: SimpleCommand) -> None:
    name, operator = assignment.groups()
    if not operator:
        reader.arithmetic("]")
        cursor.require(cursor.take(_EQUALS))
    if cursor.skip("("):
        sources = _array(cursor, reader)
    else:
        value = reader.word() or Word("", "")
        sources = value.value()
        if operator == "=" and value.known:
            command.constants[name] = value.known
    cursor.line.writes.append((name, sources))
    cursor.line.has_effects = True
    if name in _INTEGERS:
        cursor.line.computed |= sources


def _array(cursor: Cursor, reader: WordReader) -> frozenset[str]:
    sources = set[str]()
    while skip_blanks(cursor) and not cursor.skip(")"):
        if cursor.skip("["):
            reader.arithmetic("]")
            cursor.require(cursor.take(_EQUALS))
            sources |= (reader.word() or Word("", "")).value()
        elif word := reader.word():
            sources |= word.value()
        elif not cursor.skip("\n"):
            break
    # With more text after it, bash takes the whole for a string, and reads on in the same word.
    cursor.require(cursor.text[cursor.at - 1] == ")" and cursor.next in " \t\n;&|)")
    return frozenset(sources)


def _redirect(
    cursor: Cursor, reader: WordReader, found: re.Match[str], command: SimpleCommand, documents: list[HereDocument]
) -> None:
    operator = found[2] or found[4]
    skip_blanks(cursor)
    if operator in ("<<", "<<-") and (delimiter := cursor.take(_DELIMITER)):
        text = re.sub(r"""['"\\]""", "", delimiter[0])
        documents.append(HereDocument(text, expands=text == delimiter[0], strips_tabs=operator == "<<-"))
        return
    target = reader.word()
    cursor.require(target and operator not in ("<<", "<<-"))
    if not target or operator == "<<<":
        return
    if operator in (">&", "<&"):
        harmless = bool(re.fullmatch("[0-9]+|-", target.known or ""))
        # Bash takes `>&-a` for `>&- a`, and expands a file's name after `>&` twice.
        cursor.require(harmless or not (target.bare.startswith("-") or re.search(r"[$`(]", target.text)))
        cursor.line.named |= target.sources
    else:
        # Reading from /dev/tcp opens a connection.
        reads_file = operator == "<" and target.known is not None and not target.text.startswith("/dev/")
        harmless = target.known == "/dev/null" or reads_file
    cursor.line.has_effects |= not harmless
    command.redirects_output |= operator != "<" and (not harmless or operator in (">&", "<&"))
