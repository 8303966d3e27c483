"""Estimate a request's tokens, from the provider's last count and what was added since."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage

from threadyard.agents.models.content import attachments_of, text_of
from threadyard.agents.models.history import Prompt
from threadyard.agents.models.record import record_of

CHARS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4
_TOKENS_PER_ATTACHMENT = 1000
# How far the provider's count may correct the estimate of text that it has not yet seen.
_MAX_CORRECTION = 4


def estimate(message: BaseMessage) -> float:
    chars = len(text_of(message))
    if not isinstance(message, AIMessage):
        return _TOKENS_PER_MESSAGE + chars / CHARS_PER_TOKEN + len(attachments_of(message)) * _TOKENS_PER_ATTACHMENT
    chars += sum(len(str(value)) for call in message.tool_calls for value in (call["name"], *call["args"].values()))
    chars += sum(map(len, record_of(message).get("notices", {}).values()))
    return _TOKENS_PER_MESSAGE + chars / CHARS_PER_TOKEN


class Sizes:
    """Measures other forms of one request, at the rate that the provider's last count gives."""

    def __init__(self, prompt: Prompt, shown: Sequence[AnyMessage]) -> None:
        self._fixed = (len(prompt.system) + len(prompt.tools)) / CHARS_PER_TOKEN
        estimates = [*map(estimate, shown)]
        whole = self._fixed + sum(estimates) or 1
        self.now = whole
        for position in reversed(range(len(shown))):
            if (reply := shown[position]).type == "ai" and (usage := getattr(reply, "usage_metadata", None)):
                before = self._fixed + sum(estimates[:position]) or 1
                rate = min(max(usage["input_tokens"] / before, 1), _MAX_CORRECTION)
                # A server that leaves cached tokens out of its count reports far too few.
                counted = max(usage["input_tokens"], before / 2) + usage["output_tokens"]
                self.now = counted + rate * sum(estimates[position + 1 :])
                break
        self._rate = self.now / whole

    def of(self, messages: Sequence[AnyMessage]) -> float:
        """The size of a request with these messages."""
        return self._rate * (self._fixed + sum(map(estimate, messages)))

    def of_message(self, message: AnyMessage) -> float:
        return self._rate * estimate(message)
