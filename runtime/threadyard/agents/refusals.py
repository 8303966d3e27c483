"""Detect that a turn's input cannot be sent to the model. Kept, it would fail every later turn too."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler
from threadyard.agents.models.errors import is_bad_request

_RUN_ID = "threadyard_run_id"


class InputRefused(Exception):
    """The turn's first model call was a bad request, so nothing has been done. The cause says why."""


def replies_of(run_id: str, history: Sequence[AnyMessage]) -> int:
    """How many of the model's replies a run has stored."""
    return sum(each.response_metadata.get(_RUN_ID) == run_id for each in history if isinstance(each, AIMessage))


class Refusals(Middleware):
    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        run_id = request.runtime.context.run_id
        try:
            response = await handler(request)
        except Exception as error:
            if is_bad_request(error) and not replies_of(run_id, request.state["messages"]):
                raise InputRefused from error
            raise
        # Stored with the answer, so that the next owner of the run knows that there was one.
        for message in response.result:
            message.response_metadata[_RUN_ID] = run_id
        return response
