"""Find where a here-document ends."""

import re
from dataclasses import dataclass

from threadyard.permissions.cursor import Cursor

_LINE = re.compile(r"([^\n]*)\n?")


@dataclass(frozen=True)
class HereDocument:
    delimiter: str
    expands: bool
    strips_tabs: bool


def take_body(cursor: Cursor, document: HereDocument, *, in_substitution: bool) -> str:
    """Move past the body and the delimiter. The end of the text ends a body too."""
    start, continued = cursor.at, list[str]()
    while cursor.next and (found := cursor.take(_LINE)):
        text = found[1].lstrip("\t") if document.strips_tabs else found[1]
        if text == document.delimiter and not continued:
            return cursor.text[start : found.start()]
        if document.expands and (len(text) - len(text.rstrip("\\"))) % 2:
            continued.append(text[:-1])
            continue
        # The shells differ on a delimiter that is part of a continued line, and bash ends a body at `EOF)`.
        whole = "".join([*continued, text])
        cursor.require(document.delimiter not in (text, whole))
        cursor.require(not (in_substitution and whole.startswith(document.delimiter) and ")" in whole))
        continued.clear()
    return cursor.text[start:]
