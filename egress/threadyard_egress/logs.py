"""Write the proxy's log: one JSON object a line, on standard output."""

import json
import logging
from datetime import UTC, datetime


def now() -> str:
    return datetime.now(UTC).isoformat()


def write(**fields: object) -> None:
    # In one write, so that another thread's line cannot come before the line break.
    print(json.dumps({"time": now(), **fields}) + "\n", end="", flush=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        write(level=record.levelname, logger=record.name, message=self.format(record)[:4000])


def configure() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_Handler()])
