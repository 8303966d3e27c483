"""Ollama's own API."""

import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_ollama import ChatOllama
from ollama import ChatResponse
from pydantic import Field

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings

# Ollama's own default can be as small as 4,096, which an agent's first few steps fill.
DEFAULT_WINDOW = 32_768


class _Ollama(ChatOllama):
    more_options: dict[str, Any] = Field({})

    async def _acreate_chat_stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, **options: Any
    ) -> AsyncIterator[Mapping[str, Any] | str]:
        """Send the request past the SDK's types, which drop nested schemas and have no `truncate`."""
        body = self._chat_params(messages, stop, **options | {"reasoning": self.reasoning, "stream": True})
        body = {name: value for name, value in body.items() if value is not None}
        # Otherwise Ollama silently drops whatever does not fit, and nothing here could compact.
        body |= {"options": body["options"] | self.more_options, "truncate": False, "shift": False}
        async for part in await self._async_client._request(ChatResponse, "POST", "/api/chat", json=body, stream=True):
            event = part.model_dump(exclude_none=True)
            # LangChain parses text exactly once. Given an object, it would parse each string that looks like JSON.
            for call in event["message"].get("tool_calls", ()):
                call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
            event["message"].setdefault("content", "")
            yield event

    def _aiterate_over_stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        """Keep the thinking of a model that thinks without being asked to."""
        return super()._aiterate_over_stream(messages, stop, **options | {"reasoning": True})


def make(settings: Settings) -> Model:
    spec, effort = settings.spec, settings.effort(("none", "low", "medium", "high"))
    headers = {"authorization": f"Bearer {settings.key}"} if settings.key else {}
    client = settings.client(
        _Ollama,
        "more_options",
        base_url=settings.url,
        num_ctx=spec.context_window or DEFAULT_WINDOW,
        num_predict=spec.max_output_tokens,
        reasoning=False if effort == "none" else effort,
        client_kwargs={"timeout": TIMEOUT_SECONDS, "headers": headers},
    )
    return adopt(Model(client, f"ollama/chat/{spec.model}"), spec.model)


def adopt(model: Model, name: str) -> Model:
    dialect = Dialect(attachments_in_results=False, pdf=None)
    return replace(model, dialect=dialect, window=cast(ChatOllama, model.client).num_ctx)
