"""Add to what the model is told in one call.

A section is for what stays the same for a whole thread, and a notice is for what changes. Changing the system prompt
would throw away the provider's prompt cache.
"""

import json
import operator
from collections.abc import Callable, Mapping, Sequence

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from threadyard.agents.context import RunContext
from threadyard.agents.models.history import Prompt
from threadyard.agents.models.record import KEY, record_of

_NOTICES = "threadyard_notices"


def with_section(request: ModelRequest[RunContext], section: str) -> ModelRequest[RunContext]:
    """Add to the end of the system prompt."""
    text = "\n\n".join(filter(None, [_system(request), section]))
    return request.override(system_message=SystemMessage(text)) if section else request


def with_notice(request: ModelRequest[RunContext], name: str, text: str) -> ModelRequest[RunContext]:
    """Give a notice's current text, which may be empty. The model is told again whenever it has changed."""
    return request.override(model_settings={**request.model_settings, _NOTICES: {**_notices(request), name: text}})


def sent_notices(request: ModelRequest[RunContext], name: str) -> list[str]:
    """The texts that a notice has had in the history. Each is sent again with every request."""
    return [notices[name] for each in request.messages if name in (notices := record_of(each).get("notices", {}))]


def without_notices(
    request: ModelRequest[RunContext], name: str, is_withdrawn: Callable[[str], bool]
) -> ModelRequest[RunContext]:
    """Leave some of those texts out of this request, at the cost of the prompt cache."""

    def cleaned(message: AnyMessage) -> AnyMessage:
        notices = record_of(message).get("notices", {})
        if name not in notices or not is_withdrawn(notices[name]):
            return message
        record = {**record_of(message), "notices": {key: text for key, text in notices.items() if key != name}}
        return message.model_copy(update={"response_metadata": {**message.response_metadata, KEY: record}})

    return request.override(messages=[*map(cleaned, request.messages)])


class Prompts:
    """Reads the prompts out of one agent's requests. Most have the tools of the one before, which are slow to write."""

    _tools: Sequence[object] = ()
    _written = "[]"

    def of(self, request: ModelRequest[RunContext]) -> Prompt:
        if len(request.tools) != len(self._tools) or any(map(operator.is_not, request.tools, self._tools)):
            self._written = json.dumps([convert_to_openai_tool(tool) for tool in request.tools])
            self._tools = [*request.tools]
        earlier = request.runtime.context.conversations
        return Prompt(_system(request), self._written, request.messages, _notices(request), earlier)


def _system(request: ModelRequest[RunContext]) -> str:
    return str(request.system_message.text) if request.system_message else ""


def _notices(request: ModelRequest[RunContext]) -> Mapping[str, str]:
    notices: Mapping[str, str] = request.model_settings.get(_NOTICES, {})
    return notices
