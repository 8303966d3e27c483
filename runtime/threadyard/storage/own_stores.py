"""Call a store that the app brings in src/stores.py, with a time limit and one kind of error."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from threadyard.storage.database import DatabaseUnavailable
from threadyard.timeouts import loop_timeout

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0


class StoreFailed(DatabaseUnavailable):
    """One of the app's own stores failed. Callers treat it as they do a failure of the database."""

    def __init__(self, store: str, what: str) -> None:
        Exception.__init__(self, f"The app's {store} store (src/stores.py) {what}")
        self.may_pass = True


@asynccontextmanager
async def calling(store: str) -> AsyncIterator[None]:
    """Around one call. The store's own message goes only to the log, since it may quote a password or a record."""
    try:
        async with loop_timeout(TIMEOUT_SECONDS):
            yield
    except Exception as error:
        log.exception("The %s store of src/stores.py failed, or took over %g s", store, TIMEOUT_SECONDS)
        raise StoreFailed(store, f"failed with {type(error).__name__}. The log has the cause.") from None
