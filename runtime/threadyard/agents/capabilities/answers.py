"""Typed answers: the model ends its turn by calling a tool whose arguments have the agent's response format.

A tool works with every provider and beside other tools. Its use is never forced, which Claude refuses while it thinks.
"""

import uuid
from dataclasses import replace
from typing import Any, NotRequired, cast

from langchain.agents.middleware import AgentState, ExtendedModelResponse, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from threadyard.agents.answered_calls import call_events
from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler, ToolReply, failure
from threadyard.agents.models.calls import INVALID_JSON
from threadyard.agents.models.errors import NoValidAnswer
from threadyard.agents.models.record import record_of
from threadyard.agents.prompts import sent_notices, with_notice, with_section
from threadyard.agents.setup import Setup
from threadyard.agents.tools.answer_format import AnswerFormat, InvalidAnswer, answer_format
from threadyard.errors import StartupError
from threadyard.specs.base import JsonObject

TOOL = "finalAnswer"
KEY = "structured_response"
MAX_RETRIES = 3

_NOTICE = "answer"
_INSTRUCTIONS = f"""\
# Your answer

A program reads your answer, and cannot read text. End every turn by calling `{TOOL}`, alone, once your other work is \
done.\
"""
_NOT_ALONE = f"The answer was not taken, as it came with other calls. Read their results, then call {TOOL} alone."


class AnswerState(AgentState[Any]):
    """Unlike LangChain's own, it lets a turn's input clear the answer of the turn before."""

    structured_response: NotRequired[Any]


class Answers(Middleware):
    def __init__(self, form: AnswerFormat) -> None:
        self._format = form
        about = f"Give your final answer, which ends your turn. {form.schema.get('description', '')}".strip()
        self._tool = StructuredTool(name=TOOL, description=about, args_schema={**form.schema, "description": about})

    async def awrap_model_call(
        self, request: ModelRequest[RunContext], handler: ModelHandler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        # A client may bring a tool of the same name, and providers refuse two.
        others = (tool for tool in request.tools if not isinstance(tool, dict) or _name_in(tool) != TOOL)
        offered = request.override(tools=[*others, self._tool])
        response = await self._ask(with_section(offered, _INSTRUCTIONS), handler)
        # On another server, nothing clears it as a turn begins.
        if response.structured_response is None and request.state.get(KEY) is not None:
            return ExtendedModelResponse(response, Command(update={KEY: None}))
        return response

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        return failure(request, _NOT_ALONE) if request.tool_call["name"] == TOOL else await handler(request)

    async def _ask(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        """Ask until the model answers or goes on working. All tries are one step, so a failed one stores nothing."""
        written: list[AnyMessage] = []
        for _ in range(1 + MAX_RETRIES):
            [reply] = cast(list[AIMessage], (await handler(_after(request, written))).result)
            written.append(reply)
            match reply.tool_calls:
                case [] if record_of(reply).get("stop_reason") in (None, "length"):
                    cause = f"it was text, and not a call of {TOOL}"
                case [call] if call["name"] == TOOL:
                    answer, cause = self._judged(call)
                    written.append(result := _result(call, cause))
                    for event in call_events(call, result):
                        request.runtime.stream_writer(event)
                    if answer is not None:
                        return ModelResponse([*written], answer)
                case _:
                    return ModelResponse([*written])
        raise NoValidAnswer(1 + MAX_RETRIES, request.runtime.context.redact(cause))

    def _judged(self, call: ToolCall) -> tuple[JsonObject | None, str]:
        """The answer, or else what is wrong with it."""
        if INVALID_JSON in call["args"]:
            return None, "it was cut off, or is not a JSON object"
        try:
            return self._format.validated(call["args"]), ""
        except InvalidAnswer as error:
            return None, str(error)


def _name_in(tool: dict[str, Any]) -> object:
    return tool.get("function", tool).get("name")


def _result(call: ToolCall, fault: str) -> ToolMessage:
    text = f"The answer was not taken: {fault}. Correct it, and call {TOOL} again." if fault else "Answer taken."
    status = "error" if fault else "success"
    return ToolMessage(text, id=str(uuid.uuid4()), tool_call_id=call["id"], name=TOOL, status=status)


def _after(request: ModelRequest[RunContext], written: list[AnyMessage]) -> ModelRequest[RunContext]:
    """The request that follows these tries."""
    if not written:
        return request
    state = cast(AgentState[Any], {**request.state, "messages": [*request.state["messages"], *written]})
    request = replace(request, messages=[*request.messages, *written], state=state)
    if isinstance(written[-1], ToolMessage):
        return request
    # Numbered, since a notice is sent only when it has changed.
    number = len(sent_notices(request, _NOTICE)) + 1
    return with_notice(request, _NOTICE, f"Reminder {number}: text is not taken as an answer. Call {TOOL} now.")


def capability(setup: Setup) -> Middleware | None:
    if (given := setup.agent.response_format) is None:
        return None
    if taken := setup.route.tools.get(TOOL):
        raise StartupError(
            f"{taken.source}: {TOOL} is how {setup.route.source} gives its answer. Rename this tool.",
            code="invalid_tool",
        )
    return Answers(answer_format(given, f"{setup.route.source}: responseFormat"))
