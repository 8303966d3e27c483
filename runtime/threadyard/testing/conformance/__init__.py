"""What every sandbox provider, memory store and grant store must do, as tests. Needs pytest and pytest-asyncio.

class TestMyProvider(ProviderConformance):
    @pytest.fixture
    def make_provider(self):
        return lambda: MyProvider(...)
"""

import secrets
from collections.abc import AsyncIterator, Callable

import pytest
import pytest_asyncio

from threadyard.sandbox.protocol import Provider, Sandbox
from threadyard.sandbox.shell import ShellSandbox
from threadyard.sandbox.shell.files import ShellFiles
from threadyard.testing.conformance.core import CoreTests
from threadyard.testing.conformance.output import OutputTests
from threadyard.testing.conformance.ports import PortTests
from threadyard.testing.conformance.search import SearchTests
from threadyard.testing.conformance.steps import PATIENCE, SPAWN, run, until, until_spawned_process_is_dead, wait_for
from threadyard.testing.conformance.stores import GrantStoreConformance, RecordStoreConformance
from threadyard.testing.conformance.transfer import TransferTests

__all__ = [
    "PATIENCE",
    "SPAWN",
    "GrantStoreConformance",
    "ProviderConformance",
    "RecordStoreConformance",
    "run",
    "until",
    "until_spawned_process_is_dead",
    "wait_for",
]


@pytest.mark.asyncio
class ProviderConformance(CoreTests, OutputTests, PortTests, SearchTests, TransferTests):
    """The tests that a sandbox provider must pass.

    Subclass it, with a fixture `make_provider`: each call gives a new provider of the same sandboxes.
    """

    @pytest_asyncio.fixture
    async def provider(self, make_provider: Callable[[], Provider]) -> AsyncIterator[Provider]:
        yield (provider := make_provider())
        await provider.aclose()

    @pytest_asyncio.fixture
    async def name(self, provider: Provider) -> AsyncIterator[str]:
        yield (name := f"conformance-{secrets.token_hex(4)}")
        await provider.destroy(name)

    @pytest_asyncio.fixture
    async def sandbox(self, provider: Provider, name: str) -> AsyncIterator[Sandbox]:
        async with provider.open(name, "Thread/1") as sandbox:
            yield sandbox

    @pytest.fixture
    def shell_files(self, sandbox: Sandbox) -> ShellFiles:
        if not isinstance(sandbox, ShellSandbox):
            pytest.skip("The provider's sandbox is not a ShellSandbox.")
        return sandbox.files
