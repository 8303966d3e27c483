"""Stop a run before a model call, once it or its caller has spent a token budget."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from sqlalchemy import Connection

from threadyard.agents.models.errors import BudgetSpent
from threadyard.runs.meter import Meter
from threadyard.runs.observer import Observer
from threadyard.specs.server import Limits
from threadyard.storage import ledger
from threadyard.storage.database import Database
from threadyard.storage.ledger import DaySpent, Payer
from threadyard.storage.usage import Usage

_KEPT = "The work so far is kept."


class Budget(BaseCallbackHandler):
    """As a callback it sees every model call that the observer counts.

    It is sync, and waits in a thread, because LangChain drops an async callback's error under a sync `invoke`.
    """

    raise_error = True
    ignore_llm = ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self, limits: Limits, database: Database, payer: Payer, observer: Observer, meter: Meter) -> None:
        self._per_run, self._per_day = limits.tokens_per_run, limits.tokens_per_caller_per_day
        self._database, self._payer, self._observer, self._meter = database, payer, observer, meter
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()

    def on_chat_model_start(self, *_: Any, run_id: UUID, **__: Any) -> None:
        try:
            self._check(self._observer.usage + self._observer.estimated)
        except BaseException:
            self._observer.never_made(run_id)
            raise

    def _check(self, used: Usage) -> None:
        if self._per_run is not None and used.tokens >= self._per_run:
            raise BudgetSpent(
                f"The run has used {used.tokens} tokens, and its budget is {self._per_run} "
                f"(server.limits.tokensPerRun). {_KEPT} Send another message to go on."
            )
        if self._per_day is not None:
            # As from a sync node, whose thread goes on after a cancel.
            if self._observer.has_stopped:
                raise BudgetSpent("The run has ended, so its calls can no longer be counted.")
            try:
                self._wait_for(self._check_day)
            except DaySpent as spent:
                raise BudgetSpent(f"{spent} {_KEPT}") from None

    def _check_day(self, connection: Connection) -> None:
        # Stored first, so that the caller's other runs miss only this one's calls in flight.
        self._meter.save_in(connection)
        ledger.check_budget(connection, self._payer, self._per_day, self._meter.uncharged_estimate.tokens)

    def _wait_for(self, work: Callable[[Connection], None]) -> None:
        if threading.get_ident() != self._loop_thread:
            asyncio.run_coroutine_threadsafe(self._database.transact(work), self._loop).result()
            return
        # An async node has made a blocking call. The loop cannot answer, and must not be held up for an outage.
        with ThreadPoolExecutor(1) as helper:
            helper.submit(asyncio.run, self._database.retrying(lambda: False).transact(work)).result()
