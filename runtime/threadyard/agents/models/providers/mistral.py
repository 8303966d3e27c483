"""Mistral's own API."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_mistralai import ChatMistralAI

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings


def _pdf(base64: str, name: str) -> dict[str, Any]:
    """LangChain would send OpenAI's form, which Mistral does not take."""
    return {"type": "document_url", "document_url": f"data:application/pdf;base64,{base64}", "document_name": name}


_DIALECT = Dialect(one_system_message=True, attachments_in_results=False, pdf=_pdf, user_after_result=False)


class _Mistral(ChatMistralAI):
    def _create_message_dicts(
        self, messages: list[BaseMessage], stop: list[str] | None
    ) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """Put back the text and thinking that LangChain drops from a message with tool calls."""
        sent, options = super()._create_message_dicts(messages, stop)
        for message, wire in zip(messages, sent, strict=True):
            if isinstance(message, AIMessage) and message.tool_calls and message.content:
                [alone], _ = super()._create_message_dicts([AIMessage(message.content)], stop)
                wire["content"] = alone["content"]
        return sent, options


def make(settings: Settings) -> Model:
    client = settings.client(
        _Mistral,
        "model_kwargs",
        base_url=settings.url,
        api_key=settings.key,
        max_tokens=settings.spec.max_output_tokens,
        reasoning_effort=settings.effort(),
        timeout=TIMEOUT_SECONDS,
        # This client counts the first attempt as a retry.
        max_retries=1,
    )
    return Model(client, f"mistral/chat/{settings.spec.model}", _DIALECT)


def adopt(model: Model, name: str) -> Model:
    return replace(model, dialect=_DIALECT)
