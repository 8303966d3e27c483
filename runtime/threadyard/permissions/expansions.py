"""Read the words of a command line: their quotes, and the expansions inside them."""

import re
from collections.abc import Callable

from threadyard.permissions.cursor import Cursor
from threadyard.permissions.words import ANYTHING, HOLE, NUMBER, TEXT, Word, WordBuilder

_PLAIN = re.compile(r"""(?:[?*+@!]\([\w.*?|/-]+\)|[^ \t\n\\'"`$;&|<>()])++""")
_IN_STRING = re.compile(r'[^"\\`$]+')
_IN_DOCUMENT = re.compile(r"[^\\`$]+")
_IN_BRACES = re.compile(r"""[^}\\'"`$<>]+|[<>](?!\()""")
_IN_ARITHMETIC = re.compile(r"(?:[\w \t\n+*/%<>=!&|^~?:,.-]|(?<=\d)#)++", re.ASCII)
_ESCAPE = re.compile(r"\\([^\n]|\Z)")
_STRING_ESCAPE = re.compile(r'\\([$`"\\])|\\\n|(\\)')
_SINGLE_QUOTES = re.compile(r"'([^']*)('?)")
_C_QUOTES = re.compile(r"\$'((?:[^'\\]|\\.)*+)('?)", re.DOTALL)
_BACKQUOTES = re.compile(r"`((?:[^`\\]|\\.)*+)(`?)", re.DOTALL)
_PROCESS = re.compile(r"[<>]\(")
_SIMPLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])", re.ASCII)
_PARAMETER = re.compile(r"([#!](?=[\w@*]))?([A-Za-z_]\w*|\d+|[@*#?$!-])", re.ASCII)
_EVERY = re.compile(r"\[[@*]\]")
_OPERATOR = re.compile(r":?[-=?+]|[#%/^,]|@[QEAKaUuLk](?=\})|:|(?=\})")
_JOINED = re.compile(r"(?:\\\n)+[\w({\[$@*#?!-]")
_CODE_IN_SUBSCRIPT = re.compile(r"\w\[[^\[\]]*?(?:\$\(|`)")
_NAME = re.compile(r"(?<![\w#])[A-Za-z_]\w*")


class WordReader:
    def __init__(self, cursor: Cursor, read_commands: Callable[[Cursor, bool], frozenset[str]]) -> None:
        """`read_commands` reads to a `)` if told to, or else to the end, and gives the sources of what they print."""
        self._cursor = cursor
        self._read_commands = read_commands

    def word(self) -> Word | None:
        cursor, word, start = self._cursor, WordBuilder(), self._cursor.at
        while True:
            if plain := cursor.take(_PLAIN):
                word.add(plain[0], quoted=False)
            elif cursor.take(_PROCESS):
                self._read_commands(cursor, True)
                word.expand({ANYTHING}, splits=False)
            elif not self._quoted_or_expanded(word):
                break
        built = word.build()
        cursor.line.quotes_code |= bool(_CODE_IN_SUBSCRIPT.search(built.text))
        return built if cursor.at > start else None

    def document(self) -> None:
        """The body of a here-document whose delimiter has no quotes."""
        cursor, word = self._cursor, WordBuilder()
        while cursor.next:
            start = cursor.at
            if not (cursor.take(_IN_DOCUMENT) or cursor.take(_STRING_ESCAPE)):
                self._expansion(word, quoted=True)
                # Bash joins continued lines before it looks for comments and quotes in them, and dash does not.
                cursor.require("\\\n" not in cursor.text[start : cursor.at])

    def arithmetic(self, end: str) -> None:
        cursor, word, depth = self._cursor, WordBuilder(), 0
        with cursor.nested():
            while depth or not cursor.skip(end):
                if text := cursor.take(_IN_ARITHMETIC):
                    word.add(text[0], quoted=False)
                elif cursor.skip("(") or cursor.skip("["):
                    word.add(" ", quoted=False)
                    depth += 1
                elif depth and (cursor.skip(")") or cursor.skip("]")):
                    word.add(" ", quoted=False)
                    depth -= 1
                elif cursor.skip('"'):
                    self._string(word)
                elif not self._expansion(word, quoted=True):
                    cursor.require(False)
                    break
        self.compute(word.build())

    def compute(self, word: Word) -> None:
        """Note that a word is evaluated as arithmetic."""
        line = self._cursor.line
        line.has_effects = True
        line.computed |= word.sources | set(_NAME.findall(word.text))
        # Quoted code is expanded after all, and `a$i` names a variable that the line never spells.
        if re.search(rf"[$`\[]|[A-Za-z_]\d*{HOLE}|{HOLE}[A-Za-z_]", word.text) or word.bare.startswith("~"):
            line.computed.add(ANYTHING)

    def _quoted_or_expanded(self, word: WordBuilder) -> bool:
        cursor = self._cursor
        if escape := cursor.take(_ESCAPE):
            word.add(escape[1] or "\\", quoted=True)
        elif single := cursor.take(_SINGLE_QUOTES):
            cursor.require(single[2])
            word.add(single[1], quoted=True)
        elif cursor.skip('"'):
            self._string(word)
        elif escaped := cursor.take(_C_QUOTES):
            # dash has no such quotes, and would end them at the escaped one.
            cursor.require(escaped[2] and "'" not in escaped[1])
            word.expand({ANYTHING}, splits=False)
        elif cursor.skip('$"'):
            word.expand({ANYTHING}, splits=False)
            self._string(word)
        else:
            return self._expansion(word, quoted=False)
        return True

    def _string(self, word: WordBuilder) -> None:
        cursor = self._cursor
        while not cursor.skip('"'):
            if text := cursor.take(_IN_STRING):
                word.add(text[0], quoted=True)
            elif escape := cursor.take(_STRING_ESCAPE):
                word.add(escape[1] or escape[2] or "", quoted=True)
            elif not self._expansion(word, quoted=True):
                cursor.require(False)
                return

    def _expansion(self, word: WordBuilder, *, quoted: bool) -> bool:
        cursor = self._cursor
        if cursor.skip("$(("):
            self.arithmetic("))")
            word.expand(set(), splits=not quoted)
        elif cursor.skip("$("):
            alone = "nproc()" if cursor.text.startswith("nproc)", cursor.at) else None
            word.expand(self._read_commands(cursor, True), splits=not quoted, variable=alone)
        elif cursor.skip("${"):
            with cursor.nested():
                self._parameter(word, quoted=quoted)
        elif simple := cursor.take(_SIMPLE):
            # Inside quotes, bash's parser takes the second `$` of `$$(` for the start of a substitution.
            cursor.require(not cursor.sees(_JOINED) and not (simple[1] == "$" and cursor.next in ("(", "{", "[")))
            self._variable(word, simple[1], splits=not quoted or simple[1] == "@")
        elif cursor.skip("$"):
            cursor.require(cursor.next != "[" and not cursor.sees(_JOINED))
            word.add("$", quoted=True)
        elif inner := cursor.take(_BACKQUOTES):
            # Whether `\"` loses its backslash depends on the shell, and on what is around the backquotes.
            cursor.require(inner[2] and '\\"' not in inner[1])
            script = re.sub(r"\\([$`\\])|\\\n", r"\1", inner[1])
            word.expand(self._read_commands(cursor.over(script), False), splits=not quoted)
        else:
            return False
        return True

    def _variable(self, word: WordBuilder, name: str, *, splits: bool) -> None:
        is_set = name in self._cursor.settled or name == "HOME"
        word.expand(_sources(name), splits=splits, variable=name if is_set else NUMBER if name in "#?" else None)

    def _parameter(self, word: WordBuilder, *, quoted: bool) -> None:
        cursor = self._cursor
        if not (head := cursor.take(_PARAMETER)):
            cursor.require(False)
            return
        prefix, name = head.groups()
        splits = not quoted or name == "@"
        if not prefix and cursor.skip("}"):
            self._variable(word, name, splits=splits)
            return
        every = cursor.take(_EVERY)
        if not every and cursor.skip("["):
            self.arithmetic("]")
        sources = _sources(name)
        if prefix == "#":
            cursor.require(cursor.skip("}"))
            word.expand(set(), splits=not quoted, variable=NUMBER)
            return
        if prefix and every and cursor.next == "}":
            sources = {f"{name}[]"}
        elif prefix:
            cursor.line.named |= sources
            cursor.line.has_effects = True
            sources, splits = {ANYTHING}, True
        operator, operand = self._operation(quoted=quoted)
        if operator.endswith("="):
            cursor.require(not prefix)
            cursor.line.writes.append((name, operand.value()))
            cursor.line.has_effects = True
        if operator not in ("", "#", "%", ":", "?", ":?"):
            sources |= {ANYTHING} if operator.startswith("@") else operand.value()
        word.expand(sources, splits=splits or operand.splits or bool(every and "@" in every[0]))

    def _operation(self, *, quoted: bool) -> tuple[str, Word]:
        cursor, operand = self._cursor, WordBuilder()
        operator = found[0] if (found := cursor.take(_OPERATOR)) else None
        cursor.require(operator is not None)
        if operator == ":":
            self.arithmetic("}")
            return operator, operand.build()
        while not cursor.skip("}"):
            if text := cursor.take(_IN_BRACES):
                operand.add(text[0], quoted=True)
            elif not self._in_operand(operand, quoted=quoted):
                cursor.require(False)
                break
        if operator == "/":
            operand.expand({TEXT}, splits=False)
        return operator or "", operand.build()

    def _in_operand(self, operand: WordBuilder, *, quoted: bool) -> bool:
        cursor = self._cursor
        if not quoted:
            return self._quoted_or_expanded(operand)
        if single := cursor.sees(_C_QUOTES) or cursor.sees(_SINGLE_QUOTES):
            # Within double quotes these quote for some operators and shells only, so it must not matter which.
            cursor.require(not re.search(r'[$`"}\\]', re.sub(r"\\[nrt]", "", single[1])))
        elif cursor.next in ("$", "`"):
            cursor.require(not cursor.text.startswith('$"', cursor.at))
            return self._expansion(operand, quoted=True)
        start = cursor.at
        found = self._quoted_or_expanded(operand)
        # Bash drops inner double quotes first, which can bring a `$` and a `(` together.
        cursor.require(
            cursor.text[start : start + 1] != '"' or not re.search(r'\$["\\]', cursor.text[start : cursor.at])
        )
        return found


def _sources(name: str) -> set[str]:
    return set() if name in ("#", "?", "$", "!") else {name}
