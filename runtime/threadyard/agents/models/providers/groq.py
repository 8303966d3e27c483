"""Groq."""

from dataclasses import replace

from langchain_groq import ChatGroq

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings


def make(settings: Settings) -> Model:
    client = settings.client(
        ChatGroq,
        "model_kwargs.extra_body",
        base_url=settings.url,
        api_key=settings.key,
        max_tokens=settings.spec.max_output_tokens,
        reasoning_effort=settings.effort(),
        timeout=TIMEOUT_SECONDS,
        max_retries=0,
    )
    return adopt(Model(client, f"groq/chat/{settings.spec.model}"), settings.spec.model)


def adopt(model: Model, name: str) -> Model:
    return replace(model, dialect=Dialect(attachments_in_results=False, pdf=None))
