"""Translate between AG-UI and Threadyard's own API, for a transport or a gateway of your own. It does no I/O."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ag_ui import core

from threadyard.runs.events.endings import Completed, Detached, Ending, Failed
from threadyard.server.agui import ids, inbound
from threadyard.server.agui.activities import PLAN, SUBAGENT
from threadyard.server.agui.decoding import Decoder
from threadyard.server.agui.frames import frames
from threadyard.server.agui.translation import Translator

__all__ = [
    "PLAN_ACTIVITY_TYPE",
    "SUBAGENT_ACTIVITY_TYPE",
    "RunInput",
    "encode_agui_sse",
    "from_run_agent_input",
    "to_agui_events",
]

PLAN_ACTIVITY_TYPE = PLAN
"""The type of the AG-UI activity that carries an agent's plan."""
SUBAGENT_ACTIVITY_TYPE = SUBAGENT
"""The type of the AG-UI activity that carries a subagent's progress."""


@dataclass(frozen=True)
class RunInput:
    """An AG-UI request, as `from_run_agent_input` reads it."""

    messages: list[dict[str, Any]]
    """The user's, the assistant's and the tools' messages, as a run's input takes them."""
    resume: list[dict[str, Any]] | None
    """The answers, as `POST /threads/{id}/resume` takes them. None if there are none."""
    raw: core.RunAgentInput
    """The request as it came, with its tools, state and context. None of it has been checked."""


def from_run_agent_input(given: core.RunAgentInput | Mapping[str, Any]) -> RunInput:
    """Read an AG-UI request. Raises pydantic's ValidationError if it is not one."""
    raw = core.RunAgentInput.model_validate(given)
    resume = [
        {"interruptId": each.interrupt_id, "status": each.status}
        | ({"payload": each.payload} if each.status == "resolved" else {})
        for each in raw.resume or ()
    ]
    return RunInput([*inbound.input_messages(raw.messages)], resume or None, raw)


async def to_agui_events(
    events: AsyncIterable[tuple[str, Any]],
    *,
    thread_id: str,
    run_id: str,
    id_factory: Callable[[], str] = ids.random_id,
) -> AsyncIterator[core.BaseEvent]:
    """Translate a run's stream, as the names and data that `threadyard.client` yields.

    The result is always a whole AG-UI run: if `events` raises, it ends with RUN_ERROR and the error's text.
    """
    translator, decoder = Translator(thread_id, run_id, new_id=id_factory), Decoder()
    yield translator.start()
    ending: Ending | None = None
    try:
        async for name, data in events:
            if name in ("done", "detached"):
                ending = decoder.ending(data) if name == "done" else Detached(data["reason"])
                if isinstance(ending, Completed) and data.get("stop_reason"):
                    yield core.CustomEvent(name="stop_reason", value=data["stop_reason"])
                break
            for translated in translator.translate(event) if (event := decoder.event(name, data)) else ():
                yield translated
    except Exception as error:  # noqa: BLE001 - the client must get an end to its run
        ending = Failed(str(error) or type(error).__name__)
    for translated in translator.translate(ending or decoder.ending({})):
        yield translated


def encode_agui_sse(event: core.BaseEvent) -> bytes:
    """Write one event as a frame of Server-Sent Events."""
    return frames([event])
