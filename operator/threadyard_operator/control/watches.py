"""Keep the cache up to date: list each kind once, and then watch it from the list's version.

A watch that ends is resumed from its last event or bookmark, and so misses nothing. A kind is listed again only when
the API server no longer has that version. kopf's own watches cannot do this: they tell a handler neither when a list is
complete nor what it lacked, so they need a second list, and they keep a record of their own for each object.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import Generic

from threadyard_operator.control.api import PAGE, ApiError
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import WATCHED, Kind, R
from threadyard_operator.control.objects import Manifest

# Seconds after which the server ends a watch, so that a longer silence is a dead connection.
_RENEWAL = 25
# The server sends a bookmark in a watch's last 2 seconds, and none in a shorter watch.
_UNTIL_BOOKMARK = 3
# Ride out a minute's outage, and be back within a second of its end.
_RETRY, _MOST_FAILURES = 1, 60
log = logging.getLogger(__name__)


class Watch(Generic[R]):
    def __init__(self, cluster: Cluster, kind: Kind[R]) -> None:
        self._cluster = cluster
        self._kind = kind
        # The cache has every change up to this version. None until there is a list to go on from.
        self._version: int | None = None
        self.listed = asyncio.Event()

    async def run(self) -> None:
        """Raises ApiError once the API server has failed for too long."""
        while True:
            await self._retry(self._advance)

    async def _retry(self, step: Callable[[], Awaitable[object]]) -> None:
        failures = 0
        while True:
            try:
                await step()
                return
            except ApiError as error:
                failures += error.status != HTTPStatus.TOO_MANY_REQUESTS
                if failures >= _MOST_FAILURES:
                    raise
                log.warning("%s could not be watched: %s", self._kind.plural, error)
                await asyncio.sleep(_RETRY)

    async def _advance(self) -> None:
        # Paces a server that ends each watch at once, and the wait for a CRD that is missing.
        loop = asyncio.get_running_loop()
        soonest = loop.time() + _RETRY
        if self._version is None:
            self._version = await self._cluster.relist(self._kind)
            self.listed.set()
        try:
            if self._version is not None:
                async for event in self._cluster.api.watch(*self._what, self._version, _RENEWAL):
                    self._version = self._apply(event)
        except ApiError as error:
            if error.status not in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND):
                raise
            self._version = None
        await asyncio.sleep(soonest - loop.time())

    async def catch_up(self) -> None:
        """Return once the cache has every change that was made before the call."""
        await self.listed.wait()
        ways = [asyncio.create_task(self._list())]
        # A bookmark takes a second or two at any size, but with an old etcd it may never pass the version asked for.
        if len(self._cluster[self._kind]) > PAGE:
            ways.append(asyncio.create_task(self._watch_until_now()))
        try:
            for way in asyncio.as_completed(ways):
                if await way:
                    return
        finally:
            for task in ways:
                task.cancel()

    async def _list(self) -> bool:
        await self._retry(lambda: self._cluster.relist(self._kind))
        return True

    async def _watch_until_now(self) -> bool:
        api, (path, selector) = self._cluster.api, self._what
        if (since := self._version) is None:
            return False
        with suppress(ApiError):
            now = int((await api.request("GET", path, limit="1"))["metadata"]["resourceVersion"])
            async with aclosing(api.watch(path, selector, since, _UNTIL_BOOKMARK)) as events:
                async for event in events:
                    if self._apply(event) >= now:
                        return True
        return False

    @property
    def _what(self) -> tuple[str, str | None]:
        return self._kind.path(), self._kind.selector

    def _apply(self, event: Manifest) -> int:
        """Put an event in the cache, and return its version."""
        kind, raw = self._kind, event["object"]
        try:
            if event["type"] == "DELETED":
                self._cluster[kind].remove(kind.parse(raw))
            elif event["type"] != "BOOKMARK":
                self._cluster.observe(kind, raw)
        except Exception:
            # One object's fault must not stop every other object from being served.
            log.exception("%s %s could not be taken in", kind.name, raw["metadata"].get("name"))
        return int(raw["metadata"]["resourceVersion"])


class Watches:
    def __init__(self, cluster: Cluster) -> None:
        self._watches = [Watch(cluster, kind) for kind in WATCHED]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches:
                tasks.create_task(watch.run())

    async def listed(self) -> None:
        """Wait for each kind's first list. After this, what the cache lacks does not exist."""
        for watch in self._watches:
            await watch.listed.wait()

    async def catch_up(self) -> None:
        await asyncio.gather(*(watch.catch_up() for watch in self._watches))
