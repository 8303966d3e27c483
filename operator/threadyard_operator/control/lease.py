"""Leader election. The library takes each step; the loop is ours, since its own ends at the first connection error."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

import aiohttp
from kubernetes_asyncio.leaderelection.electionconfig import Config
from kubernetes_asyncio.leaderelection.leaderelection import LeaderElection
from kubernetes_asyncio.leaderelection.resourcelock.leaselock import LeaseLock

from threadyard_operator.control.api import MERGE, Api, ApiError

# The leader gives up well before another replica may take over.
_DURATION, _RENEW_DEADLINE, _RETRY, _ATTEMPT = 15, 10, 2, 3
log = logging.getLogger(__name__)


class LeaseLost(Exception):
    pass


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str) -> None:
        self._api = api
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
        self._identity = identity
        lock = LeaseLock(name, namespace, identity, api.client)
        unused = partial(asyncio.sleep, 0)
        self._election = LeaderElection(Config(lock, _DURATION, _RENEW_DEADLINE, _RETRY, unused, unused))

    async def acquire(self) -> None:
        while not await self.attempt():  # noqa: ASYNC110 - a Lease expires with no event
            await asyncio.sleep(_RETRY / 2)
        log.info("%s holds the Lease", self._identity)

    async def keep(self) -> None:
        """Renew until that fails for too long."""
        try:
            while True:
                async with asyncio.timeout(_RENEW_DEADLINE):
                    await asyncio.sleep(_RETRY)
                    if not await self.attempt():
                        await self.acquire()
        except TimeoutError:
            raise LeaseLost(f"the Lease was not renewed for {_RENEW_DEADLINE} s") from None

    async def release(self) -> None:
        """Let another replica take over at once. Call it only when nothing is being written any more."""
        with suppress(ApiError):
            lease = await self._api.request("GET", self._path)
            if lease["spec"].get("holderIdentity") == self._identity:
                precondition = {"resourceVersion": lease["metadata"]["resourceVersion"]}
                change = {"metadata": precondition, "spec": {"holderIdentity": None}}
                await self._api.request("PATCH", self._path, change, MERGE)

    async def attempt(self) -> bool:
        try:
            async with asyncio.timeout(_ATTEMPT):
                return await self._election.try_acquire_or_renew()
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("the Lease could not be reached: %r", error)
            return False
