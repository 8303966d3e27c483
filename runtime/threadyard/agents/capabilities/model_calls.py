"""Get a reply that can be stored: from the agent's model, tried again if need be, or else from a fallback.

Nothing is tried again once the client has seen some of a reply's text.
"""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableBinding

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import OWN_SETTINGS, Middleware, ModelHandler
from threadyard.agents.models.calls import INVALID_JSON
from threadyard.agents.models.errors import BudgetSpent, Stopped, UnusableRequest, is_bad_request, is_overflow
from threadyard.agents.models.factory import model_of
from threadyard.agents.models.history import Prompt, Strip, has_unanswered, sendable
from threadyard.agents.models.instances import name_of
from threadyard.agents.models.model import Model
from threadyard.agents.models.record import Record, record_of
from threadyard.agents.models.replies import Stream, checked, silence_as_error
from threadyard.agents.models.retrying import retrying
from threadyard.agents.prompts import Prompts
from threadyard.agents.setup import Setup
from threadyard.agents.streaming import Noticed, TapOffer
from threadyard.agents.tools.ahead import Lookahead
from threadyard.specs.agent import Retry

log = logging.getLogger(__name__)

_MOST_CUT_OFF = 3
_Form = tuple[Strip, list[AnyMessage], Record]


class ModelCalls(Middleware):
    """The middleware that calls the model. It goes inside every capability."""

    def __init__(
        self, models: Sequence[Model], policy: Retry, on_call: Callable[[ModelRequest[RunContext], str], None]
    ) -> None:
        self._models, self._policy, self._prompts = models, policy, Prompts()
        self._on_call = on_call

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        emit = request.runtime.stream_writer
        offer = (lambda tap: emit(TapOffer(tap))) if request.runtime.context.takes_taps else None
        stream, errors = Stream(partial(self._on_call, request), offer), list[Exception]()
        for model in self._models_for(request):
            if errors:
                log.warning("Falling back to %s: %s", model.origin, request.runtime.context.redact.describe(errors[-1]))
            try:
                reply = await self._ask(model, request, handler, stream)
            except Exception as error:
                # A refusal is the model's answer, and is not to be got round. An overflow calls for compaction.
                if stream.has_text or isinstance(error, Stopped | BudgetSpent) or is_overflow(error):
                    raise
                errors.append(error)
            else:
                if _is_going_nowhere(request.messages, reply):
                    raise Stopped("length")
                # Some servers give every reply the same id, and LangGraph would replace the earlier one.
                if any(message.id == reply.id for message in request.state["messages"]):
                    reply.id = str(uuid.uuid4())
                return ModelResponse([reply])
        raise errors[0]

    def _models_for(self, request: ModelRequest[RunContext]) -> Sequence[Model]:
        """The models to try. One that the app's middleware has chosen has no fallbacks, which would undo its choice."""
        own, *fallbacks = self._models
        client: object = request.model
        settings = {name: value for name, value in request.model_settings.items() if not name.startswith(OWN_SETTINGS)}
        if isinstance(client, RunnableBinding):
            settings = {**client.kwargs, **settings}
            client = client.bound
        if not isinstance(client, BaseChatModel):
            raise UnusableRequest(f"A middleware chose a {type(client).__name__} as the model. Give a chat model.")
        if client is not own.client:
            chosen, fallbacks = model_of(client), []
            # Another of the same class and name, such as a copy with other settings, speaks as the original does.
            is_alike = isinstance(own.client, type(client)) and name_of(client) == name_of(own.client)
            own = replace(own, client=chosen.client) if is_alike else chosen
        return [replace(own, call_options={**own.call_options, **settings}) if settings else own, *fallbacks]

    async def _ask(
        self, model: Model, request: ModelRequest[RunContext], handler: ModelHandler, stream: Stream
    ) -> AIMessage:
        """Ask one model. If it refuses the history, leave out ever more of it, so that no message ends the thread."""
        client, refusals = stream.watching(model.client), list[Exception]()

        async def attempt(messages: list[AnyMessage], record: Record) -> AIMessage:
            sent = request.override(
                model=client, messages=messages, system_message=None, model_settings={**model.call_options}
            )
            if notices := record.get("notices"):
                request.runtime.stream_writer(Noticed(notices))
            with silence_as_error():
                [reply] = (await handler(sent)).result
            return checked(cast(AIMessage, reply), stream.calls(), record, reports_finish=model.reports_finish)

        for strip, messages, record in _forms(self._prompts.of(request), model):
            if strip:
                cause = request.runtime.context.redact.describe(refusals[-1])
                log.warning("%s refused the history. Leaving out its %s: %s", model.origin, strip.name.lower(), cause)
            try:
                return await retrying(self._policy, partial(attempt, messages, record), lambda: stream.has_text)
            except Exception as error:
                if stream.has_text or is_overflow(error) or not is_bad_request(error):
                    raise
                refusals.append(error)
                if isinstance(error, Stopped) and not has_unanswered(request.messages):
                    break
        raise refusals[0]


def _forms(prompt: Prompt, model: Model) -> Iterator[_Form]:
    """The request, and then each form of it that leaves out more."""
    last, tried = None, list[_Form]()
    for strip in Strip:
        if strip is Strip.UNANSWERED and not has_unanswered(prompt.history):
            return
        messages, record = sendable(prompt, model, strip)
        if (form := [(each.content, each.additional_kwargs) for each in messages]) != last:
            # An attachment that is left out stays out, and the refusal may be a download that timed out.
            if strip is Strip.ATTACHMENTS and len(tried) == 1:
                yield tried[0]
            tried.append((strip, messages, record))
            yield tried[-1]
        last = form


def _is_going_nowhere(history: Sequence[AnyMessage], reply: AIMessage) -> bool:
    """Whether the limit of output tokens keeps cutting off the model's calls. Each try costs the whole limit."""
    if not _is_cut_off(reply):
        return False
    steps = (each for each in takewhile(lambda each: each.type != "human", reversed(history)) if each.type == "ai")
    return len([*takewhile(_is_cut_off, steps)]) + 1 >= _MOST_CUT_OFF


def _is_cut_off(reply: AnyMessage) -> bool:
    calls = reply.tool_calls if isinstance(reply, AIMessage) else []
    return record_of(reply).get("stop_reason") == "length" and len(calls) == 1 and INVALID_JSON in calls[0]["args"]


def capability(setup: Setup) -> Middleware | None:
    return ModelCalls(setup.models, setup.agent.retry, Lookahead(setup).on_call)
