"""The provider for a host that can keep no sandbox."""

from contextlib import AbstractAsyncContextManager

from threadyard.sandbox.protocol import Sandbox, SandboxUnavailable


class AbsentProvider:
    """Refuses even where a folder could be made, since the next instance would not have it."""

    def open(self, name: str, thread_id: str) -> AbstractAsyncContextManager[Sandbox]:
        raise SandboxUnavailable("A serverless app has no sandboxes. Deploy the container target to use them.")

    async def release(self, name: str) -> None:
        """None was opened."""

    async def destroy(self, name: str) -> None:
        """None was made."""

    async def aclose(self) -> None:
        """Nothing is held."""
