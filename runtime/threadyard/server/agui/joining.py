"""Show a thread to an AG-UI client that asks for no run: its conversation, and then the rest of any run in flight."""

import asyncio
from collections.abc import Iterator, Sequence

from ag_ui import core
from fastapi import Request, Response
from langchain_core.messages import AnyMessage

from threadyard.agents.events import Event
from threadyard.runs.events.endings import Completed, Ending, Parked
from threadyard.runs.execution import Execution
from threadyard.runs.services import Services
from threadyard.runs.state import read_latest, read_state
from threadyard.server.agui.activities import spent_subagent_cards
from threadyard.server.agui.frames import frames
from threadyard.server.agui.snapshots import conversation, messages_in, replacing
from threadyard.server.agui.state import pages_own
from threadyard.server.agui.translation import Translator
from threadyard.server.auth import authorization
from threadyard.server.forwarding.state import routing_of
from threadyard.server.http.sse import EventStream, whole_stream

_INPUT_TRIES, _INPUT_PAUSE = 50, 0.1


async def join(request: Request, body: core.RunAgentInput, thread_id: str) -> Response:
    replica = authorization.replica_of(request)
    while True:
        thread = await authorization.thread_for(request, "run.attach", thread_id)
        await authorization.check_routes(request, thread)
        if thread.run_id is None:
            state = await read_state(replica.services, thread)
            await authorization.check_unchanged(request, "run.attach", thread)
            view = _View(body, state and state.values, messages_in(state and state.values) or ())
            return whole_stream(
                view.opening + view.render(Parked(None, thread.pause) if thread.pause else Completed(None))
            )
        execution = await replica.reach(thread, routing_of(request))
        values, messages = await _start_of(replica.services, execution)
        await authorization.check_unchanged(request, "run.attach", thread)
        # A run that has ended meanwhile may have pruned where it started, so start again from the thread.
        if not (feed := execution.feed).has_ended:
            view = _View(body, values, messages, has_gap=feed.turn() is None)
            headers = {"x-run-id": feed.run_id}
            return EventStream(feed, headers, opening=view.opening, render=view.render, id_prefix="agui-")


async def _start_of(services: Services, execution: Execution) -> tuple[object, Sequence[AnyMessage]]:
    """The state that the run's events follow on from, and the messages with the run's input as it is stored."""
    run, anchor = execution.run, await execution.anchor()
    before = messages_in(anchor and anchor.values) or []
    metadata = (anchor and anchor.metadata) or {}
    has_input = metadata.get("run_id") == run.lease.run_id and metadata.get("source") == "loop"
    given = run.input.get("messages")
    count = 0 if has_input or not given else len(given) if isinstance(given, list) else 1
    for _ in range(_INPUT_TRIES):
        latest = await read_latest(services, run.route, run.lease.thread_id)
        values, stamp = latest and latest.values, (latest and latest.metadata) or {}
        stored = messages_in(values) or []
        if execution.feed.turn() is None:
            return values, stored
        is_stored = stamp.get("run_id") == run.lease.run_id and stamp.get("source") == "loop"
        if not count or is_stored or execution.feed.has_ended or not services.programs[run.route].checkpointed:
            break
        await asyncio.sleep(_INPUT_PAUSE)
    had = {message.id for message in before}
    return values, [*before, *[message for message in stored if message.id not in had][:count]]


class _View:
    def __init__(
        self, body: core.RunAgentInput, values: object, stored: Sequence[AnyMessage], *, has_gap: bool = False
    ) -> None:
        """With `has_gap`, the run's earlier events are gone, so its end puts the conversation right."""
        self._messages, self._has_gap = conversation(stored), has_gap
        self._translator = Translator(
            body.thread_id, body.run_id, self._messages, spent_subagent_cards(stored), pages_own(body, values)
        )
        snapshots = [*replacing(body.messages, self._messages), *self._translator.show_state(values)]
        self.opening = frames([self._translator.start(), *snapshots])

    def render(self, event: Event | Ending) -> bytes:
        events = [*self._translator.translate(event)]
        if isinstance(event, Completed | Parked) and event.output is not None:
            events[-1:-1] = self._closing(event.output)
        return frames(events)

    def _closing(self, values: object) -> Iterator[core.BaseEvent]:
        # A run that another API started reports no state as it goes.
        if stored := messages_in(values):
            yield from self._translator.show_state(values)
            if self._has_gap:
                yield from replacing(self._messages, conversation(stored))
