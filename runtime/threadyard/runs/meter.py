"""Keep a run's tokens in the database while it runs: for a takeover, for the budgets, and for the ledger."""

from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from threadyard.runs.observer import Observer
from threadyard.storage import ledger, usage
from threadyard.storage.database import Database, DatabaseUnavailable, after_commit
from threadyard.storage.fence import LeaseLost
from threadyard.storage.runs import Run
from threadyard.storage.usage import NOTHING, Usage


class Meter:
    def __init__(self, database: Database, run: Run, observer: Observer) -> None:
        self._database, self._run, self._observer = database, run, observer
        self._saved, self._charged_estimate = run.usage, NOTHING

    @property
    def usage(self) -> Usage:
        return self._observer.usage

    @property
    def uncharged_estimate(self) -> Usage:
        return self._observer.estimated - self._charged_estimate

    async def save(self) -> None:
        """A failure is left for the next try."""
        if self._observer.usage != self._saved:
            with suppress(DatabaseUnavailable, LeaseLost):
                await self._database.transact(self.save_in)
        await self._charge_estimate()

    def save_in(self, connection: Connection) -> None:
        if (used := self._observer.usage) != self._saved:
            usage.save(connection, self._run.lease, self._run.caller.payer, used)
            after_commit(connection, partial(self._note, used))

    def charge_estimate_in(self, connection: Connection) -> None:
        """Only from the task that concludes the run, since two at once would both charge it."""
        if (due := self.uncharged_estimate).tokens:
            ledger.charge_tokens(connection, self._run.caller.payer, vars(due))
            after_commit(connection, partial(self.note_estimate, due))

    async def charge_unsaved(self) -> None:
        """For a run that could not store its ending, as when its thread was deleted. The tokens were spent even so."""
        if (used := self._observer.usage) != self._saved:
            with suppress(DatabaseUnavailable):
                run = self._run
                await self._database.transact(usage.charge_unsaved, run.lease, run.caller.payer, self._saved, used)
        await self._charge_estimate()

    async def _charge_estimate(self) -> None:
        if self._observer.estimated != self._charged_estimate:
            with suppress(DatabaseUnavailable):
                await self._database.transact(self.charge_estimate_in)

    def note_estimate(self, charged: Usage) -> None:
        """This much of the estimate is now in the ledger."""
        self._charged_estimate += charged

    def _note(self, used: Usage) -> None:
        self._saved = max(self._saved, used, key=lambda each: each.tokens)
