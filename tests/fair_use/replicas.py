"""Replicas' sandbox services in the test's own process, which share only a database and their sandboxes."""

from contextlib import asynccontextmanager
from datetime import timedelta

from threadyard.sandbox.occupancy import Occupancy
from threadyard.sandbox.service import Sandboxes
from threadyard.storage import replicas, threads
from threadyard.telemetry.metrics import Metrics


class Replica:
    def __init__(self, sandboxes, database):
        self.sandboxes, self.database = sandboxes, database

    @asynccontextmanager
    async def using(self, thread_id, caller="ann"):
        thread = await self.database.transact(threads.create, thread_id, {})
        using = self.sandboxes.without_run(self.database, thread, read_only=False, caller=caller, tenant="acme")
        async with using as held, held.open() as sandbox:
            yield sandbox

    async def touch(self, thread_id, caller="ann"):
        """Use the sandbox, and return what tells whether its processes have survived."""
        async with self.using(thread_id, caller) as sandbox:
            await sandbox.list(".")
            return sandbox.instance_id


@asynccontextmanager
async def replica(name, provider, database, limit):
    await database.transact(replicas.beat, replicas.Member(name))
    occupancy = Occupancy(provider, database, limit, timedelta(minutes=10), Metrics())
    sandboxes = Sandboxes(provider, timedelta(minutes=2), None, occupancy=occupancy)
    try:
        async with sandboxes.running(name):
            yield Replica(sandboxes, database)
    finally:
        await sandboxes.aclose()
