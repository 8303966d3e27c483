"""OpenRouter."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_openrouter import ChatOpenRouter

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings, signs_prefix


class StreamError(Exception):
    """An error that came after the status 200."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def make(settings: Settings) -> Model:
    effort = settings.effort()
    client = settings.client(
        ChatOpenRouter,
        "model_kwargs",
        base_url=settings.url,
        api_key=settings.key,
        max_tokens=settings.spec.max_output_tokens,
        reasoning=effort and {"effort": effort},
        timeout=TIMEOUT_SECONDS * 1000,
        max_retries=0,
    )
    # max_retries=0 leaves the SDK's default in force, which is to retry for an hour.
    client.client.sdk_configuration.retry_config = None
    client.client.chat.send_async = partial(_send, client.client.chat.send_async)
    return adopt(Model(client, f"openrouter/chat/{settings.spec.model}"), settings.spec.model)


def adopt(model: Model, name: str) -> Model:
    # Claude's rules hold when it is reached through here.
    is_claude = name.startswith("anthropic/")
    dialect = Dialect(attachments_in_results=False, signs_prefix=is_claude and signs_prefix(name))
    cached = {"cache_control": {"type": "ephemeral"}} if is_claude else {}
    return replace(model, dialect=dialect, call_options=cached)


async def _send(send: Callable[..., Awaitable[Any]], **request: Any) -> Any:
    response = await send(**request)
    return _events(response) if request.get("stream") else response


async def _events(stream: Any) -> AsyncIterator[Any]:
    """Keep what LangChain drops from a stream: a refusal, and the status of an error."""
    refused = False
    async with stream:
        async for event in stream:
            if event.error:
                raise StreamError(event.error.message, event.error.code)
            for choice in event.choices:
                if choice.delta.refusal:
                    choice.delta.content, refused = choice.delta.refusal, True
                if refused and choice.finish_reason:
                    choice.finish_reason = "refusal"
            yield event
