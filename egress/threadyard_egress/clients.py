"""One connection from a sandbox: whose it is, and its lines in the log."""

import asyncio
from functools import cached_property

from threadyard_egress import logs
from threadyard_egress.directory import Directory, Sandbox
from threadyard_egress.metering import Meter
from threadyard_egress.rules import Destination, Refused


class Client:
    def __init__(self, id_: str, address: str, directory: Directory) -> None:
        self._id, self.address, self._directory = id_, address, directory
        self.meter: Meter | None = None
        # The last one that the rules allowed, which its next request need not look up again.
        self.destination: Destination | None = None

    @cached_property
    def sandbox(self) -> asyncio.Future[Sandbox | None]:
        return asyncio.create_task(self._directory.find(self.address))

    def log(self, event: str, destination: Destination | None, **details: object) -> None:
        """Write a line once the sandbox is known. The traffic does not wait for that."""
        time = logs.now()

        def write(lookup: asyncio.Future[Sandbox | None]) -> None:
            found = None if lookup.cancelled() else lookup.result()
            who = {"thread": found and found.thread, "pod": found and found.pod, "client": self.address}
            logs.write(
                time=time, event=event, host=destination and str(destination), **who, connection=self._id, **details
            )

        self.sandbox.add_done_callback(write)

    def cut_off(self, cause: Refused) -> None:
        self.log("refused", self.destination, reason=str(cause))
