"""kopf's watches, feeding the cache, and the lists that repair what a watch can miss."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any, cast

import kopf

from threadyard_operator.control.api import ApiError
from threadyard_operator.control.cluster import Cluster
from threadyard_operator.control.kinds import WATCHED, Kind
from threadyard_operator.control.objects import Manifest

_RELIST_EVERY = 600
# Lets a watch that has started over finish its own list before ours.
_SETTLE = 1
log = logging.getLogger(__name__)


class Watches:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._suspect: set[Kind[Any]] = set()
        self._alarm = asyncio.Event()
        self.registry = kopf.OperatorRegistry()
        self.settings = _settings()
        for kind in WATCHED:
            self._follow(kind)

    async def fill(self) -> None:
        """List every kind into the cache. After this, what the cache lacks does not exist."""
        for kind in WATCHED:
            await self._cluster.relist(kind)

    def mark_stale(self, *kinds: Kind[Any]) -> None:
        """List these kinds again soon, or all."""
        self._suspect.update(kinds or WATCHED)
        self._alarm.set()

    async def repair(self) -> None:
        due = time.monotonic() + _RELIST_EVERY
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._alarm.wait(), due - time.monotonic())
            if time.monotonic() >= due:
                due += _RELIST_EVERY
                self.mark_stale()
            await asyncio.sleep(_SETTLE)
            self._alarm.clear()
            while self._suspect:
                await self._relist(self._suspect.pop())

    async def _relist(self, kind: Kind[Any]) -> None:
        try:
            await self._cluster.relist(kind)
        except ApiError as error:
            log.warning("%s could not be listed: %s", kind.plural, error)
            self.mark_stale(kind)
            await asyncio.sleep(_SETTLE)

    def _follow(self, kind: Kind[Any]) -> None:
        group, _, version = kind.api_version.rpartition("/")
        if kind.selector:
            self.settings.watching.label_selectors[group, version, kind.plural] = kind.selector

        @kopf.on.event(group, version, kind.plural, id=kind.plural, registry=self.registry)
        async def on_event(event: kopf.RawEvent, **_: object) -> None:
            raw = cast(Manifest, event["object"])
            if event["type"] == "DELETED":
                self._cluster[kind].remove(kind.view.model_validate(raw))
            else:
                self._cluster.observe(kind, raw)
            # An event with no type comes from a list: the watch has started, or started over after a gap.
            if event["type"] is None:
                self.mark_stale(kind)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.watching.chunk_size = 500
    settings.watching.connect_timeout = 10
    # The server ends each watch after 25 s, so a longer silence is a dead connection.
    settings.watching.server_timeout = 25
    settings.watching.inactivity_timeout = 30
    settings.queueing.idle_timeout = 0.1
    # A watch that gives up ends the process, so ride out a minute's outage, and be back within a second of its end.
    settings.networking.error_backoffs = [1] * 60
    return settings
