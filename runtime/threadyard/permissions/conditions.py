"""Read `[[ … ]]`, which is an expression to bash and one or more commands to dash."""

import re

from threadyard.permissions.cursor import Cursor
from threadyard.permissions.expansions import WordReader
from threadyard.permissions.words import Word, literal

_BLANK = re.compile(r"(?:[ \t]|(?<=[ \t])\\\n)+")
_END = re.compile(r"\]\](?=[ \t\n;&|)<>]|\Z)")
_OPERATOR = re.compile(r"&&|\|\||[\n|()]|[<>](?![<>(&])")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


def read_condition(cursor: Cursor, reader: WordReader, *, may_go_on: bool) -> None:
    """Read a `[[ … ]]` condition.

    `may_go_on` says that dash, having failed to find `[[`, could still run what follows an `&&`.
    """
    tokens: list[Word | str] = []
    cursor.line.has_effects = True
    while cursor.take(_BLANK) or not cursor.take(_END):
        if operator := cursor.take(_OPERATOR):
            tokens.append(operator[0])
        elif cursor.sees(_END):
            continue
        elif cursor.next != "#" and (word := reader.word()):
            tokens.append(word)
        else:
            cursor.require(False)
            break
    words = [token for token in tokens if isinstance(token, Word)]
    for index, word in enumerate(words[:-1]):
        if word.bare in _COMPARISONS:
            reader.compute(words[index - 1])
            reader.compute(words[index + 1])
        elif word.bare == "-v":
            cursor.line.named |= words[index + 1].value()
    _as_commands(cursor, tokens, may_go_on=may_go_on)


def _as_commands(cursor: Cursor, tokens: list[Word | str], *, may_go_on: bool) -> None:
    commands, runs = [[literal("[[")]], True
    for token in tokens:
        if isinstance(token, Word):
            if runs and (commands[-1] or token.bare != "!"):
                commands[-1].append(token)
        elif token == "(" and commands[-1]:
            # After a word it is a syntax error, so dash runs no more.
            break
        elif token in ("<", ">"):
            cursor.require(len(commands) == 1 or len(commands[-1]) > 0 or not runs)
        else:
            runs = may_go_on = may_go_on or token != "&&"
            commands.append([])
    for words in filter(None, commands):
        cursor.require(not re.fullmatch(r"\w+=.*|[{]|if|then|elif|else|while|until|do", words[0].bare, re.DOTALL))
        cursor.line.commands.append(tuple(words))
