"""Follow one run's events to its end, across broken connections and changes of replica."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, NamedTuple

from threadyard.client import sse
from threadyard.client.connection import Connection, thread_path
from threadyard.client.errors import ApiFailure
from threadyard.client.events import Done, Event, Interrupt
from threadyard.client.results import RunRecord, Thread
from threadyard.client.retries import Patience


class Opening(NamedTuple):
    """A request that is answered with a run's events."""

    method: str
    path: str
    body: object = None
    headers: Mapping[str, str] | None = None

    @property
    def is_keyed(self) -> bool:
        return "idempotency-key" in (self.headers or {})


class Follower:
    def __init__(self, connection: Connection, thread_id: str, opening: Opening) -> None:
        self._connection, self._opening = connection, opening
        self._thread = thread_path(thread_id)
        self._patience = Patience(connection)
        self._is_accepted = False
        self._run_id: str | None = None
        self._last_id = ""
        self._is_ending = False

    async def events(self) -> AsyncGenerator[Event, None]:
        """Up to `done`. Where the server cannot go on from the last event, a `state` event stands for all before it."""
        while True:
            failure = ApiFailure("The run's stream keeps breaking off. The run may be going on.")
            try:
                async with aclosing(self._attempt(self._next_request())) as events:
                    async for event in events:
                        yield event
                        if event.name == "done":
                            return
            except ApiFailure as refusal:
                if not (self._is_accepted or self._opening.is_keyed):
                    raise
                failure = refusal
            await self._patience.bear(failure)

    def _next_request(self) -> Opening:
        # Only its key finds a run that is still queued, or that has ended. Reattaching finds the one in flight.
        if not self._is_accepted or (self._opening.is_keyed and (self._is_ending or not self._last_id)):
            return self._opening
        headers = {"last-event-id": self._last_id} if self._last_id else None
        return Opening("GET", f"{self._thread}/runs/stream", headers=headers)

    async def _attempt(self, request: Opening) -> AsyncGenerator[Event, None]:
        async with (
            self._connection.open(request.method, request.path, json=request.body, headers=request.headers) as response,
            aclosing(sse.frames_of(self._connection, response)) as frames,
        ):
            self._is_accepted, run_id = True, response.headers.get("x-run-id")
            self._run_id = self._run_id or run_id
            async for frame in frames:
                if (event := frame.event) and event.name == "detached":
                    return
                if not self._is_ending:
                    # Every try may bring the state again, which is costly to read and is no news.
                    self._patience.renew(has_advanced=not (event and event.name == "state"))
                if event and event.name == "state" and self._shows_it_ended(event, run_id):
                    for last in await self._missed_ending(event):
                        yield last
                    return
                if event and (not self._is_ending or event.name in ("interrupt", "done")):
                    self._last_id = frame.id
                    yield event

    def _shows_it_ended(self, state: Event, run_id: str | None) -> bool:
        """Whether the thread is at rest or in a later run. One that was at rest from the start had no run to follow."""
        return run_id != self._run_id or (self._opening.method == "POST" and not state.data["live"])

    async def _missed_ending(self, state: Event) -> list[Event]:
        """The last events of a run that ended while nobody was attached."""
        shown = [] if state.data["live"] else [state]
        if self._opening.is_keyed:
            self._is_ending = True
            return shown
        prompts = [Interrupt("interrupt", prompt["value"]) for prompt in state.data["interrupts"]]
        return [*shown, *prompts, Done("done", {"output": await self._output(state.data)})]

    async def _output(self, state: Mapping[str, Any]) -> object:
        if state["live"]:
            run = await self._connection.fetch(RunRecord, "GET", f"{self._thread}/runs/{self._run_id}")
            error, is_cancelled = run.error, run.status == "cancelled"
        else:
            thread = await self._connection.fetch(Thread, "GET", self._thread)
            error, is_cancelled = thread.last_error, thread.status == "interrupted" and not state["interrupts"]
        return {"error": error} if error else {"cancelled": True} if is_cancelled else state["values"]
