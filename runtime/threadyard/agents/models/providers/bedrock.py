"""Amazon Bedrock's Converse API, with an API key or the AWS SDK's own credentials: on EKS, the Pod's role."""

import asyncio
import os
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

from langchain_aws import ChatBedrockConverse
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk

from threadyard.agents.models.model import (
    TIMEOUT_SECONDS,
    Dialect,
    Model,
    ModelUnavailable,
    Settings,
    signs_prefix,
    standard_pdf,
)


class _Bedrock(ChatBedrockConverse):
    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        """Read the blocking SDK in a thread of its own. A few silent models would fill the loop's shared pool."""
        chunks = cast(Generator[ChatGenerationChunk], self._stream(messages, stop, **options))
        thread = ThreadPoolExecutor(1, "bedrock")
        try:
            while chunk := await asyncio.wrap_future(thread.submit(next, chunks, None)):
                yield chunk
        finally:
            thread.submit(chunks.close)
            thread.shutdown(wait=False)


def make(settings: Settings) -> Model:
    if not (region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")):
        raise ModelUnavailable("AWS_REGION")
    client = settings.client(
        _Bedrock,
        "additional_model_request_fields",
        region_name=region,
        base_url=settings.url,
        api_key=settings.key,
        max_tokens=settings.spec.max_output_tokens,
        timeout=TIMEOUT_SECONDS,
        max_retries=0,
    )
    profile = client.profile or {}
    if effort := settings.effort(profile.get("reasoning_effort_levels", ())):
        client = client.model_copy(update={"reasoning_effort": effort})
    return adopt(Model(client, f"bedrock/converse/{settings.spec.model}"), settings.spec.model)


def adopt(model: Model, name: str) -> Model:
    is_claude = cast(ChatBedrockConverse, model.client).provider == "anthropic"
    dialect = Dialect(
        one_system_message=True,
        # A document's name may have no dot.
        pdf=lambda base64, name: {**standard_pdf(base64, name), "name": name},
        user_after_result=is_claude,
        signs_prefix=is_claude and signs_prefix(name),
    )
    return replace(model, dialect=dialect, call_options={"cache_control": {"type": "ephemeral"}} if is_claude else {})
