"""A column type for a name that may hold any character, and must still fit in an index."""

import hashlib
import re

from sqlalchemy import Dialect, Text, TypeDecorator

# Postgres takes about 2,700 bytes in an index, and a character is stored in at most 6.
_LONGEST, _KEPT = 400, 300
_UNSTORABLE = re.compile(r"[\\\x00\ud800-\udfff]")
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})")


class AnyName(TypeDecorator[str]):
    """Text with NUL, lone surrogates and the backslash escaped. A very long one ends in its digest instead."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        if len(value) > _LONGEST:
            value = f"{value[:_KEPT]}…{hashlib.sha256(value.encode(errors='surrogatepass')).hexdigest()}"
        return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
