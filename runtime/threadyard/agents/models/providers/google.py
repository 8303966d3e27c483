"""Gemini, through Google's own API."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from google.genai.types import FunctionDeclaration, Tool
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_google_genai import ChatGoogleGenerativeAI

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings

# Before Gemini 3, thinking is given in tokens.
_TAKES_BUDGET = re.compile(r"(models/)?gemini-[12]\b")
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576, "xhigh": 24_576}
_NEAREST_LEVELS = {"none": "minimal", "xhigh": "high"}


class _Gemini(ChatGoogleGenerativeAI):
    def bind_tools(self, tools: Sequence[Any], *_: Any, **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        """Send each schema as it is. LangChain turns it into an older form, which has no enums of numbers."""
        functions = [convert_to_openai_tool(tool)["function"] for tool in tools]
        declared = [
            FunctionDeclaration(
                name=each["name"], description=each.get("description"), parameters_json_schema=each.get("parameters")
            )
            for each in functions
        ]
        return self.bind(tools=[Tool(function_declarations=declared)], **options)


def make(settings: Settings) -> Model:
    url = settings.url and (settings.url if "://" in settings.url else f"https://{settings.url}")
    return gemini(settings, "google", base_url=url, api_key=settings.key, vertexai=False)


def gemini(settings: Settings, provider: str, **connection: object) -> Model:
    client = settings.client(
        _Gemini,
        "model_kwargs",
        max_output_tokens=settings.spec.max_output_tokens,
        timeout=TIMEOUT_SECONDS,
        # This client counts the first attempt as a retry.
        max_retries=1,
        use_interactions_api=False,
        **_thinking(settings),
        **connection,
    )
    # This client ignores its model_kwargs, and takes further settings with each call.
    model = Model(client, f"{provider}/gemini/{settings.spec.model}", call_options=client.model_kwargs)
    return adopt(model, settings.spec.model)


def adopt(model: Model, name: str) -> Model:
    dialect = Dialect(one_system_message=True, finish=lambda messages: [*map(_as_response, messages)])
    return replace(model, dialect=dialect)


def _thinking(settings: Settings) -> dict[str, object]:
    if (effort := settings.effort()) is None:
        return {}
    shown = {"include_thoughts": effort != "none"}
    if _TAKES_BUDGET.match(settings.spec.model):
        return {"thinking_budget": _BUDGETS[effort], **shown}
    return {"thinking_level": _NEAREST_LEVELS.get(effort, effort), **shown}


def _as_response(message: AnyMessage) -> AnyMessage:
    """Wrap a result's text. LangChain parses any that is JSON, so the model would not see a file as it is."""
    if not (isinstance(message, ToolMessage) and isinstance(message.content, str)):
        return message
    response = {"error" if message.status == "error" else "output": message.content}
    return message.model_copy(update={"content": json.dumps(response)})
