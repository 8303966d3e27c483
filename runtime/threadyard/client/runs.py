"""`client.runs`."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, Literal

from threadyard.client.blocking import Blocking, blocking, blocking_iterator
from threadyard.client.connection import Connection, given, segment, thread_path
from threadyard.client.events import Event
from threadyard.client.following import Follower, Opening
from threadyard.client.messages import message
from threadyard.client.results import RunRecord, json_of
from threadyard.client.retries import insist, keyed

OnBusy = Literal["reject", "enqueue", "interrupt"]
Input = str | Mapping[str, object] | None


class AsyncRuns:
    """The methods of `client.runs`, which start, follow and cancel a thread's runs."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def wait(
        self,
        thread_id: str,
        route: str,
        input: Input = None,
        *,
        on_busy: OnBusy | None = None,
        checkpoint: str | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Run a turn, and give the route's output. Text as `input` is a user's message."""
        path, body = f"{thread_path(thread_id)}/runs/wait", _body(route, input, on_busy, checkpoint)
        return json_of(await insist(self._connection, "POST", path, json=body, headers=keyed(idempotency_key)))

    def stream(
        self,
        thread_id: str,
        route: str,
        input: Input = None,
        *,
        on_busy: OnBusy | None = None,
        checkpoint: str | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Run a turn, and give its events up to `Done`. The run starts when the first is asked for."""
        path, body = f"{thread_path(thread_id)}/runs/stream", _body(route, input, on_busy, checkpoint)
        return Follower(self._connection, thread_id, Opening("POST", path, body, keyed(idempotency_key))).events()

    def resume(self, thread_id: str, answers: Mapping[str, object]) -> AsyncGenerator[Event, None]:
        """Answer every prompt of a parked thread, by its id, and give the events of the rest of the turn."""
        return Follower(self._connection, thread_id, resuming(thread_id, "", answers)).events()

    def attach(self, thread_id: str) -> AsyncGenerator[Event, None]:
        """Give the thread's `state` event, and then the events of the run in flight."""
        return Follower(self._connection, thread_id, Opening("GET", f"{thread_path(thread_id)}/runs/stream")).events()

    async def cancel(self, thread_id: str, run_id: str | None = None) -> None:
        """Cancel the run in flight, or the one that is named, which may be queued."""
        path = thread_path(thread_id) if run_id is None else _run_path(thread_id, run_id)
        await self._connection.request("POST", f"{path}/cancel")

    async def get(self, thread_id: str, run_id: str) -> RunRecord:
        """The record of one run."""
        return await self._connection.fetch(RunRecord, "GET", _run_path(thread_id, run_id))

    def list(self, thread_id: str, *, page_size: int | None = None) -> AsyncGenerator[RunRecord, None]:
        """The thread's runs, newest first."""
        return self._connection.pages(RunRecord, f"{thread_path(thread_id)}/runs", "runs", {"limit": page_size})


class Runs(Blocking):
    wait = blocking(AsyncRuns.wait)
    stream = blocking_iterator(AsyncRuns.stream)
    resume = blocking_iterator(AsyncRuns.resume)
    attach = blocking_iterator(AsyncRuns.attach)
    cancel = blocking(AsyncRuns.cancel)
    get = blocking(AsyncRuns.get)
    list = blocking_iterator(AsyncRuns.list)


def resuming(thread_id: str, route: str, answers: Mapping[str, object]) -> Opening:
    """The route that parked goes on, whichever is named."""
    entries = [{"interruptId": key, "status": "resolved", "payload": value} for key, value in answers.items()]
    return Opening("POST", f"{thread_path(thread_id)}/resume", {"route": route, "resume": entries})


def _body(route: str, input: Input, on_busy: OnBusy | None, checkpoint: str | None) -> object:
    state = message(input) if isinstance(input, str) else {**(input or {})}
    return given(route=route, input=state, onBusy=on_busy, checkpoint=checkpoint)


def _run_path(thread_id: str, run_id: str) -> str:
    return f"{thread_path(thread_id)}/runs/{segment(run_id)}"
