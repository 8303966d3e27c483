"""Write AG-UI's events as Server-Sent Events."""

import re
from collections.abc import Iterable

from ag_ui import core

from threadyard.server.http.encoding import encode

_ESCAPE = re.compile(rb"\\(?:(u0000|ud[89a-f][0-9a-f]{2})|.)")


def frames(events: Iterable[core.BaseEvent]) -> bytes:
    # AG-UI's models leave out an optional field that is not set, and keep a null that is a value.
    return b"".join(b"data: %s\n\n" % returnable(event.model_dump(by_alias=True)) for event in events)


def returnable(value: object) -> bytes:
    """JSON without NUL or half a surrogate pair. A client sends all of it back, and no request may have those."""
    data = encode(value)
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data) if rb"\u" in data else data
