"""The watchdog looks at a blocked loop's stack from another thread."""

import time
import weakref
from pathlib import Path

from tests.patience import PATIENCE
from threadyard.runs.watchdog import Watchdog


class Body:
    pass


async def test_it_keeps_nothing_of_the_code_that_it_saw_blocking(caplog, monkeypatch):
    monkeypatch.setattr("threadyard.runs.watchdog._LIBRARY_SECONDS", 0)

    def block():
        body, deadline = Body(), time.monotonic() + PATIENCE
        while not caplog.records and time.monotonic() < deadline:
            time.sleep(0.05)
        return weakref.ref(body)

    with Watchdog(Path("/nowhere")).watching():
        assert block()() is None
    assert "block (" in caplog.text
