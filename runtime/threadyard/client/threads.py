"""`client.threads`."""

import json
from collections.abc import AsyncGenerator, Mapping
from types import EllipsisType

from threadyard.client.blocking import Blocking, blocking, blocking_iterator
from threadyard.client.connection import Connection, given, thread_path
from threadyard.client.results import Checkpoint, State, Thread, ThreadStatus


class AsyncThreads:
    """The methods of `client.threads`, which create, find, read and delete threads."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def create(self, *, title: str | None = None, metadata: Mapping[str, object] | None = None) -> Thread:
        """Create a thread with a random id. A run, a command or an upload also creates the thread that it names."""
        body = given(title=title, metadata=metadata and {**metadata})
        return await self._connection.fetch(Thread, "POST", "/threads", json=body)

    async def get(self, thread_id: str) -> Thread:
        """One thread, without its messages."""
        return await self._connection.fetch(Thread, "GET", thread_path(thread_id))

    async def update(
        self, thread_id: str, *, title: str | EllipsisType | None = ..., metadata: Mapping[str, object] | None = None
    ) -> Thread:
        """Set the title, and merge keys into the metadata. None removes a key, or the title until the next message."""
        body = given(metadata=metadata and {**metadata}) | ({} if title is ... else {"title": title})
        return await self._connection.fetch(Thread, "PATCH", thread_path(thread_id), json=body)

    def list(
        self,
        *,
        status: ThreadStatus | None = None,
        q: str | None = None,
        metadata: Mapping[str, object] | None = None,
        failed: bool | None = None,
        page_size: int | None = None,
    ) -> AsyncGenerator[Thread, None]:
        """The caller's threads that pass every filter, newest first. `q` has words of the title or the id."""
        wanted = json.dumps({**metadata}, ensure_ascii=False) if metadata else None
        query = {"status": status, "q": q, "metadata": wanted, "failed": failed, "limit": page_size}
        return self._connection.pages(Thread, "/threads", "threads", query)

    async def state(self, thread_id: str) -> State:
        """The thread's latest checkpoint, which has its messages."""
        return await self._connection.fetch(State, "GET", f"{thread_path(thread_id)}/state")

    def history(self, thread_id: str, *, page_size: int | None = None) -> AsyncGenerator[Checkpoint, None]:
        """The thread's checkpoints, newest first."""
        path = f"{thread_path(thread_id)}/history"
        return self._connection.pages(Checkpoint, path, "checkpoints", {"limit": page_size})

    async def fork(
        self, thread_id: str, *, checkpoint: str | None = None, metadata: Mapping[str, object] | None = None
    ) -> Thread:
        """Make a new thread with a copy of the workspace, and of the conversation up to `checkpoint`."""
        body = given(checkpoint=checkpoint, metadata=metadata and {**metadata})
        # A large workspace takes long to copy, and the server bounds that.
        timeout = self._connection.timeout_for(None)
        return await self._connection.fetch(
            Thread, "POST", f"{thread_path(thread_id)}/fork", json=body, timeout=timeout
        )

    async def delete(self, thread_id: str) -> None:
        """Delete a thread with its conversation and workspace, if there is one."""
        await self._connection.request("DELETE", thread_path(thread_id))


class Threads(Blocking):
    create = blocking(AsyncThreads.create)
    get = blocking(AsyncThreads.get)
    update = blocking(AsyncThreads.update)
    list = blocking_iterator(AsyncThreads.list)
    state = blocking(AsyncThreads.state)
    history = blocking_iterator(AsyncThreads.history)
    fork = blocking(AsyncThreads.fork)
    delete = blocking(AsyncThreads.delete)
