"""Ask the app's egress proxy what it has refused a sandbox. Most programs do not say which host that was."""

import asyncio
import logging
import socket
from contextlib import suppress
from time import monotonic

import aiohttp
from yarl import URL

# A command's result waits no longer than this.
_SECONDS = 2
# After that wait, commands go without for this long.
_REST_SECONDS = 60
log = logging.getLogger(__name__)


class EgressRefusals:
    def __init__(self, url: str) -> None:
        """`url` names a headless Service, since each of the proxy's Pods knows only its own refusals."""
        self._url = URL(url) / "refusals"
        self._session = aiohttp.ClientSession()
        self._was_silent, self._resting_until = False, 0.0

    async def of(self, sandbox: str, seconds: float) -> list[str]:
        """What the sandbox was refused in the last `seconds`, as far as that can be found out."""
        found: list[str] = []
        if monotonic() < self._resting_until:
            return found
        try:
            async with asyncio.timeout(_SECONDS):
                pods = await asyncio.get_running_loop().getaddrinfo(self._url.host, None, type=socket.SOCK_STREAM)
                url = self._url.with_query(sandbox=sandbox, seconds=f"{seconds:.3f}")
                await asyncio.gather(*(self._ask(url.with_host(str(pod[4][0])), found) for pod in pods))
        except TimeoutError:
            # A Pod that has just gone may be the only one that is silent.
            self._resting_until = monotonic() + _REST_SECONDS if self._was_silent else 0
            self._was_silent = True
            log.warning("The egress proxy does not answer at %s. Let the runtime's Pods reach that port.", self._url)
        except OSError:
            pass  # It has no Pod, which the app's status says.
        else:
            self._was_silent = False
        return list(dict.fromkeys(found))

    async def _ask(self, url: URL, found: list[str]) -> None:
        with suppress(aiohttp.ClientError):
            async with self._session.get(url, raise_for_status=True) as answer:
                found.extend((await answer.json())["refusals"])

    async def aclose(self) -> None:
        await self._session.close()
