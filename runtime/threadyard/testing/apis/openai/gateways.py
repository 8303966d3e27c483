"""Groq's and OpenRouter's forms of Chat Completions. Both call a reply's reasoning `reasoning`."""

from dataclasses import replace

from threadyard.testing.apis.base import Stream, Wire
from threadyard.testing.apis.openai.chat_completions import ChatCompletions, usage
from threadyard.testing.apis.openai.openai_service import refusal_text
from threadyard.testing.scripted.answer import Answer
from threadyard.testing.scripted.conversation import Conversation
from threadyard.testing.scripted.refusal import Refusal


class GroqChat(ChatCompletions):
    reasoning_field = "reasoning"

    def read(self, body: Wire) -> Conversation:
        conversation = super().read(body)
        for position, message in enumerate(body["messages"]):
            if "reasoning_content" in message:
                raise Refusal(f"'messages.{position}': property 'reasoning_content' is unsupported")
        return conversation

    def whole(self, answer: Answer) -> Wire:
        return super().whole(_as_text(answer))

    def stream(self, answer: Answer) -> Stream:
        return super().stream(_as_text(answer))

    def last_fields(self, answer: Answer) -> Wire:
        return {"x_groq": {"usage": usage(answer.usage)}}


def _as_text(answer: Answer) -> Answer:
    """Groq has no field or finish reason for a refusal."""
    return replace(answer, text=refusal_text(answer), finish="end") if answer.finish == "refusal" else answer


class OpenRouterChat(ChatCompletions):
    reasoning_field = "reasoning"

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(
            f"This endpoint's maximum context length is {window} tokens. However, you requested about {tokens} tokens."
        )

    def check_replay(self, model: str, replayed: object) -> None:
        """OpenRouter itself gives each model what it needs."""

    def error(self, refusal: Refusal) -> Wire:
        return {"error": {"code": refusal.status, "message": str(refusal)}}
