"""Short-lived sandboxes that belong to no thread, so that nothing in them was written by a model or a user."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import Any, TypeVar

from threadyard.sandbox.names import new_sandbox_name
from threadyard.sandbox.protocol import Provider, Sandbox, SandboxError
from threadyard.sandbox.seed import Seed

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class PristineSandboxes:
    def __init__(self) -> None:
        self._uses: set[asyncio.Task[Any]] = set()
        self._removals: set[asyncio.Task[Any]] = set()

    async def use(
        self, provider: Provider, seed: Seed, purpose: str, work: Callable[[Sandbox], Awaitable[Result]]
    ) -> Result:
        """`purpose` stands where a thread's id would. The result does not wait for the sandbox's removal."""
        name = new_sandbox_name(purpose)

        async def use() -> Result:
            try:
                async with provider.open(name, purpose) as sandbox:
                    await seed.copy_to(sandbox)
                    return await work(sandbox)
            finally:
                _start(_remove(provider, name), self._removals)

        return await _start(use(), self._uses)

    async def aclose(self) -> None:
        """End the work in them, and wait until they are removed."""
        for use in self._uses:
            use.cancel()
        for tasks in (self._uses, self._removals):
            await asyncio.gather(*tasks, return_exceptions=True)


def _start(work: Awaitable[Result], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[Result]:
    # In a context of its own, which has no run's fence.
    task = Context().run(asyncio.ensure_future, work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


async def _remove(provider: Provider, name: str) -> None:
    try:
        await provider.destroy(name)
    except SandboxError as error:
        log.warning("The sandbox %s, which belongs to no thread, may not have been removed: %s", name, error)
