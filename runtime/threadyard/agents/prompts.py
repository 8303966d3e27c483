"""Add to what the model is told in one call.

A section is for what stays the same for a whole thread, and a notice is for what changes. Changing the system prompt
would throw away the provider's prompt cache.
"""

import json
from collections.abc import Mapping

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from threadyard.agents.context import RunContext
from threadyard.agents.models.history import Prompt

_NOTICES = "threadyard_notices"


def with_section(request: ModelRequest[RunContext], section: str) -> ModelRequest[RunContext]:
    """Add to the end of the system prompt."""
    text = "\n\n".join(filter(None, [_system(request), section]))
    return request.override(system_message=SystemMessage(text)) if section else request


def with_notice(request: ModelRequest[RunContext], name: str, text: str) -> ModelRequest[RunContext]:
    """Give a notice's current text, which may be empty. The model is told again whenever it has changed."""
    return request.override(model_settings={**request.model_settings, _NOTICES: {**_notices(request), name: text}})


class Prompts:
    """Reads the prompts out of one agent's requests, whose tools are always the same."""

    _tools: str | None = None

    def of(self, request: ModelRequest[RunContext]) -> Prompt:
        if self._tools is None:
            self._tools = json.dumps([convert_to_openai_tool(tool) for tool in request.tools])
        return Prompt(_system(request), self._tools, request.messages, _notices(request))


def _system(request: ModelRequest[RunContext]) -> str:
    return str(request.system_message.text) if request.system_message else ""


def _notices(request: ModelRequest[RunContext]) -> Mapping[str, str]:
    notices: Mapping[str, str] = request.model_settings.get(_NOTICES, {})
    return notices
