"""What OpenAI's two APIs share: keys, errors, and what each family of models refuses."""

import re
from collections.abc import Iterable

from threadyard.testing.apis.base import Api, Wire, bearer
from threadyard.testing.scripted.answer import Answer
from threadyard.testing.scripted.conversation import Message
from threadyard.testing.scripted.refusal import Refusal

OWN_MODEL = re.compile(r"gpt-(?!oss)|o\d")
REASONING_MODEL = re.compile(r"o\d|gpt-[5-9](?!.*chat)")
NO_EFFORT_BY_DEFAULT = re.compile(r"gpt-5\.[124](?!.*(pro|codex))")


class OpenAiApi(Api):
    def given_keys(self) -> Iterable[str]:
        azure = self.address.path.startswith("/openai/") and self.address.headers.get("api-key")
        return [*bearer(self.address.headers), *([azure] if azure else [])]

    def call_id(self, step: int, index: int) -> str:
        # The ids repeat from turn to turn, as some providers' do, to catch code that takes them for unique.
        return f"call_{step}_{index}"

    def error(self, refusal: Refusal) -> Wire:
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}}


def is_own_model(body: Wire) -> bool:
    """Whether OpenAI itself would serve the request. Other servers with its API take fields of their own."""
    return bool(OWN_MODEL.match(str(body.get("model"))))


def refusal_text(answer: Answer) -> str:
    """Never empty, as the text is all that marks a refusal."""
    return answer.text or "I cannot help with that."


def check_temperature(body: Wire, effort: str | None) -> None:
    reasons = effort != "none" if effort else not NO_EFFORT_BY_DEFAULT.match(body["model"])
    if reasons and REASONING_MODEL.match(body["model"]) and body.get("temperature") not in (None, 1):
        raise Refusal(
            f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
            "Only the default (1) value is supported.",
            code="unsupported_value",
            param="temperature",
        )


def check_id_lengths(messages: Iterable[Message], field: str, limit: int) -> None:
    for message in messages:
        for call in message.calls:
            if len(call.id) > limit:
                raise Refusal(
                    f"Invalid call id in '{field}[{message.position}]': string too long. Expected a string with "
                    f"maximum length {limit}, but got a string with length {len(call.id)} instead.",
                    code="string_above_max_length",
                )
