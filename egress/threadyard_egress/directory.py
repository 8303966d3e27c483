"""Ask the operator which sandbox has an address. Nothing that a sandbox says about itself is believed."""

import asyncio
import json
import logging
import sys
import time
from dataclasses import dataclass
from http.client import HTTPException
from urllib.request import ProxyHandler, build_opener

# However many connections a sandbox opens, the operator is asked no more often than this.
_SPACING = 0.1
_TIMEOUT, _SPACING_WHILE_DOWN = 2, 5
# A Pod can connect before its kubelet has reported its address.
_TRIES, _PAUSE = 10, 0.5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sandbox:
    pod: str
    # The SandboxThread's name and its thread's id. A warm sandbox has neither.
    name: str | None
    thread: str | None


class Directory:
    def __init__(self, url: str) -> None:
        self._url = url
        self._opener = build_opener(ProxyHandler({}))
        self._sandboxes: dict[str, Sandbox] = {}
        self._asked_at = float("-inf")
        self._failure: Exception | None = None
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        """Wait for a first answer. Without one no credential could be added, and the app's status should say so."""
        for _ in range(3 * _TRIES):
            await self._ask()
            if self._failure is None:
                return
            await asyncio.sleep(_PAUSE)
        sys.exit(
            f"The operator does not answer at {self._url}: {self._failure}. Check that it runs, and that no "
            "NetworkPolicy in its namespace shuts that port."
        )

    async def find(self, address: str) -> Sandbox | None:
        """The sandbox that has this address now. While the operator is down, its last answer stands."""
        for _ in range(_TRIES):
            await self._refresh()
            if address in self._sandboxes or self._failure:
                break
            await asyncio.sleep(_PAUSE)
        return self._sandboxes.get(address)

    async def _refresh(self) -> None:
        wanted_at = time.monotonic()
        if self._failure and wanted_at < self._asked_at + _SPACING_WHILE_DOWN:
            return
        async with self._lock:
            if self._asked_at < wanted_at:
                await asyncio.sleep(max(0, self._asked_at + _SPACING - time.monotonic()))
                was_answering = self._failure is None
                await self._ask()
                if was_answering and self._failure:
                    log.warning("The operator does not say which sandbox has which address: %s", self._failure)

    async def _ask(self) -> None:
        self._asked_at = time.monotonic()
        try:
            # In a thread, since the event loop dials only what a sandbox may reach.
            self._sandboxes, self._failure = await asyncio.to_thread(self._fetch), None
        except (OSError, HTTPException, ValueError) as error:
            self._failure = error

    def _fetch(self) -> dict[str, Sandbox]:
        with self._opener.open(self._url, timeout=_TIMEOUT) as answer:
            found = json.load(answer)
        return {address: Sandbox(each["pod"], each["name"], each["thread"]) for address, each in found.items()}
