"""The workspace of a thread on another platform: a thread of its own on a Threadyard server."""

import asyncio
import hashlib
import json
import os
import shlex
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import cast
from weakref import WeakKeyDictionary, WeakValueDictionary

from threadyard.client import ApiFailure, AsyncClient
from threadyard.loading.route import App
from threadyard.sandbox.files import SandboxFiles
from threadyard.sandbox.protocol import CommandResult, FileError, Sandbox, SandboxUnavailable
from threadyard.sandbox.search import FilesystemSearch, Search
from threadyard.sandbox.seed import Seed
from threadyard.sandbox.service import checked_timeout
from threadyard.standalone.sandbox import RemoteSandbox
from threadyard.storage.runs import Caller

URL, TOKEN = "THREADYARD_SANDBOX_URL", "THREADYARD_SANDBOX_TOKEN"


class RemoteWorkspaces:
    """What an app's steps share. A platform may give each run its own event loop, to which clients and locks belong."""

    def __init__(self, app: App) -> None:
        self.settings = app.config.sandbox
        self.seed = Seed(app.workspace, self.settings.command_timeout, timedelta(0))
        self._clients = WeakKeyDictionary[asyncio.AbstractEventLoop, AsyncClient]()
        self._locks = WeakValueDictionary[tuple[object, ...], asyncio.Lock]()

    @property
    def has_server(self) -> bool:
        return bool(os.environ.get(URL))

    def of(self, thread_id: str, incarnation: str, caller: Caller) -> "RemoteWorkspace":
        return RemoteWorkspace(self, thread_id, incarnation, caller)

    def lock(self, *name: str) -> asyncio.Lock:
        return self._locks.setdefault((asyncio.get_running_loop(), *name), asyncio.Lock())

    async def client(self) -> AsyncClient:
        if not (url := os.environ.get(URL)):
            raise SandboxUnavailable(
                f"This server has no sandboxes. Set {URL} to a Threadyard server's address, and {TOKEN} to its token."
            )
        async with self.lock("client"):
            if (loop := asyncio.get_running_loop()) not in self._clients:
                try:
                    # It reads the certificate authorities from disk. The title keeps the address from the model.
                    self._clients[loop] = await asyncio.to_thread(AsyncClient, url, os.environ.get(TOKEN), title=URL)
                except ApiFailure as failure:
                    raise SandboxUnavailable(f"{failure.message} Correct {URL} or {TOKEN}.") from None
            return self._clients[loop]


class _NoTrail:
    async def record(self, *_: object) -> None:
        """The sandbox server keeps the audit trail, of what reaches it."""


class RemoteWorkspace:
    """What the capabilities use of a `Workspace`, for one step. Nothing is sent until a file or a command is needed."""

    trail = _NoTrail()

    def __init__(self, shared: RemoteWorkspaces, thread_id: str, incarnation: str, caller: Caller) -> None:
        self._shared, self._thread_id, self._incarnation = shared, thread_id, incarnation
        # With no incarnation, only the caller tells a thread from an earlier one of its id. The two names differ in
        # length, so that no incarnation which a client writes to the state can pass for a caller.
        name = [thread_id, incarnation] if incarnation else [thread_id, caller.tenant, caller.subject]
        self._remote_id = f"langgraph-{hashlib.sha256(json.dumps(name).encode()).hexdigest()[:32]}"
        self._sandbox: RemoteSandbox | None = None
        self.files = SandboxFiles(self.open)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Sandbox]:
        async with self._shared.lock("open", self._remote_id):
            self._sandbox = self._sandbox or await self._connect()
        yield cast(Sandbox, self._sandbox)

    async def _connect(self) -> RemoteSandbox:
        sandbox = RemoteSandbox(await self._shared.client(), self._remote_id)
        if not self._thread_id:
            raise SandboxUnavailable("A workspace belongs to a thread, and this run has none. Give it a thread_id.")
        await sandbox.connect()
        if not await sandbox.is_seeded():
            await self._shared.seed.copy_to(cast(Sandbox, sandbox))
            await sandbox.mark_seeded(self._thread_id)
        return sandbox

    @asynccontextmanager
    async def search(self) -> AsyncIterator[Search]:
        yield FilesystemSearch(self.files)

    def lock(self, path: str) -> asyncio.Lock:
        return self._shared.lock("path", self._remote_id, path)

    def timeout_for(self, seconds: float | None) -> timedelta:
        settings = self._shared.settings
        return checked_timeout(seconds, settings.command_timeout, settings.longest_command)

    async def run(self, key: str, command: str, timeout: timedelta | None = None) -> CommandResult:
        """The key is from the step's task, so a step that starts again gets the first result."""
        async with self.open() as sandbox:
            return await sandbox.run(key, command, timeout or self.timeout_for(None))

    async def make_executable(self, paths: Sequence[str]) -> None:
        result = await self.run(uuid.uuid4().hex, shlex.join(["chmod", "+x", "--", *paths]))
        if result.exit_code:
            raise FileError(f"Cannot make the scripts executable: {result.stderr.strip()[:500]}")

    async def incarnation(self) -> str:
        """Where the state has none, each call counts as a new thread's."""
        return self._incarnation or uuid.uuid4().hex

    def open_ahead(self) -> None:
        """A step's workspace does not outlast it, so there is nobody to open one for."""

    def report_loss(self, subagent: str | None = None) -> None:
        """The sandbox API does not say when a workspace was replaced."""

    # The platform decides whether a tool that runs in its process is called again after a crash.

    async def record_call(self, key: str) -> bool:
        return True

    async def inherited_calls(self, prefix: str) -> list[str]:
        return []

    async def recorded_calls(self, prefix: str) -> list[str]:
        return []

    async def release_call(self, key: str) -> None:
        """Nothing was recorded."""
