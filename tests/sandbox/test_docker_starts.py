"""A container's start that its user no longer waits for, as when a run ends before its guess. No engine is needed."""

import asyncio

import pytest

from threadyard.sandbox import docker
from threadyard.sandbox.docker import DockerProvider
from threadyard.specs.config import Docker


@pytest.mark.parametrize("then", ["destroy", "aclose"])
async def test_it_is_finished_before_the_sandbox_is_removed_or_the_provider_closes(monkeypatch, then):
    calls, starting, started = [], asyncio.Event(), asyncio.Event()

    async def command(*arguments):
        if "--detach" in arguments:
            starting.set()
            await started.wait()
        calls.append(arguments[:2])
        return ""

    async def use():
        async with provider.open("thread-0123456789ab", "t"):
            pytest.fail("It was cancelled.")

    monkeypatch.setattr(docker, "_docker", command)
    provider = DockerProvider(Docker())
    using = asyncio.create_task(use())
    await starting.wait()
    using.cancel()
    await asyncio.wait([using])

    asyncio.get_running_loop().call_soon(started.set)
    await (provider.destroy("thread-0123456789ab") if then == "destroy" else provider.aclose())

    # Naming the user is the last step of a start.
    removal = [("ps", "--all"), ("volume", "rm")] if then == "destroy" else []
    assert calls[-1 - len(removal) :] == [("exec", "--user=0"), *removal]
