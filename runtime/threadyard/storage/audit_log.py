"""Send each audit entry out as one line of JSON, whatever the format and the level of the ordinary log."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from threadyard.specs.base import JsonObject

_log = logging.getLogger("threadyard.audit")


@contextmanager
def audit_lines() -> Iterator[None]:
    """Write the lines to standard error, unless the process has given the logger a handler of its own."""
    handler = logging.StreamHandler()
    if not _log.handlers:
        _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)


def emit(entry: Callable[[], JsonObject]) -> None:
    """Straight to the logger's own handlers, since an app's logging set-up may raise its level or disable it."""
    if handlers := [*_log.handlers]:
        fields = entry()
        line = json.dumps({"level": "INFO", "logger": _log.name, "message": fields["action"], **fields})
        record = logging.LogRecord(_log.name, logging.INFO, __file__, 0, line, None, None)
        for handler in handlers:
            handler.handle(record)
