"""The work queue. A key is reconciled by one worker at a time, and once more if it was added meanwhile.

Deadlines live here too, as one timer a key, so a sleeping thread costs no CPU. What concerns only sleeping threads
is background work, which has a few workers of its own, so that no claim or wake ever waits behind thousands of them.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from threadyard_operator.control.api import ApiError
from threadyard_operator.control.metrics import Metrics

# Takes a namespace and a name. Returns the seconds until it must run again, if no event comes first.
Reconciler = Callable[[str, str], Awaitable[float | None]]

_WORKERS, _BACKGROUND_WORKERS = 16, 4
_FIRST_RETRY, _LAST_RETRY = 0.01, 15.0
log = logging.getLogger(__name__)


class Key(NamedTuple):
    reconciler: Reconciler
    namespace: str
    name: str


def soonest(*delays: float | None) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)


class WorkQueue:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        # Each of these two says whether the work is in the background.
        self._ready: dict[bool, asyncio.Queue[Key]] = {False: asyncio.Queue(), True: asyncio.Queue()}
        self._wanted: dict[Key, bool] = {}
        self._running: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        metrics.queue_depth.set_function(lambda: len(self._wanted))

    def add(
        self, reconciler: Reconciler, namespace: str, name: str = "", *, after: float = 0, background: bool = False
    ) -> None:
        """Queue a key. One that waits in the background is moved forward if it is added as ordinary work."""
        self._add(Key(reconciler, namespace, name), after, background)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for background in [False] * _WORKERS + [True] * _BACKGROUND_WORKERS:
                workers.create_task(self._work(background))

    def _add(self, key: Key, after: float, background: bool) -> None:
        if after > 0:
            self._set_timer(key, after, background)
        elif key not in self._wanted or (self._wanted[key] and not background):
            self._wanted[key] = background
            if key not in self._running:
                self._ready[background].put_nowait(key)

    def _set_timer(self, key: Key, delay: float, background: bool) -> None:
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(delay, self._fire, key, background)

    def _fire(self, key: Key, background: bool) -> None:
        del self._timers[key]
        self._add(key, 0, background)

    async def _work(self, background: bool) -> None:
        while True:
            key = await self._ready[background].get()
            # A key that was moved forward has left its old place behind.
            if self._wanted.get(key) == background and key not in self._running:
                await self._take(key)
            # A reconcile with nothing to do never waits, and thousands in a row would starve the watches.
            await asyncio.sleep(0)

    async def _take(self, key: Key) -> None:
        background = self._wanted.pop(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._running.add(key)
        delay = await self._reconcile(key)
        self._running.remove(key)
        if key in self._wanted:
            self._ready[self._wanted[key]].put_nowait(key)
        elif delay is not None:
            self._add(key, delay, background)

    async def _reconcile(self, key: Key) -> float | None:
        controller, started = key.reconciler.__name__.removeprefix("reconcile_"), time.perf_counter()
        try:
            delay, result = await key.reconciler(key.namespace, key.name), "success"
            self._failures.pop(key, None)
        except ApiError as error:
            delay, result = self._backoff(key), "stale" if error.is_stale else "error"
            log.log(logging.DEBUG if error.is_stale else logging.WARNING, "%s %s/%s: %s", controller, *key[1:], error)
        except Exception:
            # One object's fault must not stop every other object from being served.
            delay, result = self._backoff(key), "error"
            log.exception("%s %s/%s failed", controller, key.namespace, key.name)
        self._metrics.reconciles.labels(controller, result).inc()
        self._metrics.reconcile_seconds.labels(controller).observe(time.perf_counter() - started)
        return delay

    def _backoff(self, key: Key) -> float:
        failures = self._failures[key] = min(self._failures.get(key, -1) + 1, 16)
        return min(_FIRST_RETRY * 2.0**failures, _LAST_RETRY)
