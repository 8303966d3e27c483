"""The sync methods of a LangGraph checkpointer, which a sync node calls from a worker thread."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

T = TypeVar("T")


class BlockingSaver(BaseCheckpointSaver[int]):
    """Runs each async method on the loop that the checkpointer was made on, and waits for it."""

    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._wait(self.aget_tuple(config))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        listing = self.alist(config, **options)

        async def following() -> CheckpointTuple | None:
            return await anext(listing, None)

        while found := self._wait(following()):
            yield found

    def put(self, *arguments: Any, **options: Any) -> RunnableConfig:
        return self._wait(self.aput(*arguments, **options))

    def put_writes(self, *arguments: Any, **options: Any) -> None:
        self._wait(self.aput_writes(*arguments, **options))

    def delete_thread(self, thread_id: str) -> None:
        self._wait(self.adelete_thread(thread_id))

    def delete_for_runs(self, *arguments: Any, **options: Any) -> None:
        self._wait(self.adelete_for_runs(*arguments, **options))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._wait(self.acopy_thread(source_thread_id, target_thread_id))

    def prune(self, *arguments: Any, **options: Any) -> None:
        self._wait(self.aprune(*arguments, **options))

    def _wait(self, call: Coroutine[Any, Any, T]) -> T:
        running = None
        with suppress(RuntimeError):
            running = asyncio.get_running_loop()
        if running is self._loop:
            call.close()
            raise RuntimeError("An async node called a graph's sync method, which would stall the server. Use ainvoke.")
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()
