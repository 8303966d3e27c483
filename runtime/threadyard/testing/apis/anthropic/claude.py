"""What Claude refuses, whether it is reached through Anthropic's API or through Bedrock's."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Sequence

from threadyard.testing.apis.base import Wire
from threadyard.testing.apis.rules import check_no_empty_answer
from threadyard.testing.apis.signatures import sign
from threadyard.testing.scripted.conversation import Message
from threadyard.testing.scripted.refusal import Refusal

VERSION = re.compile(r"claude-[a-z]+-(\d+)(?:-(\d)(?!\d))?")
CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
MAX_BREAKPOINTS = 4
BINDING_BETA = "thinking-binding-controls-2026-08-01"
FIRST_THAT_BINDS = (5, 1)
FIRST_WITH_SYSTEM_MESSAGES = (4, 8)
FIRST_WITHOUT_TEMPERATURE = (4, 7)
FIRST_WITHOUT_PREFILL = (4, 6)


class Thinking:
    """Checks a request's thinking blocks as the prompt is fed to it in order, and then signs the answer's.

    A signature has four parts, of the text, the model, the prompt and the thinking before it, so that each kind of
    mismatch can be told from a forgery.
    """

    def __init__(self, model: str, config: Wire, betas: Collection[str]) -> None:
        binding = config.get("block_binding")
        if binding is not None and BINDING_BETA not in betas:
            raise Refusal(f"thinking.block_binding: this setting requires the beta `{BINDING_BETA}`.")
        self._model = model
        self._drops = isinstance(binding, dict) and binding.get("prefix_mismatch_behavior") == "drop_block"
        self._prompt = hashlib.sha256()
        self._previous = ""
        self.dropped: list[Wire] = []

    def feed(self, role: str, block: Wire) -> None:
        """Add a block that is not thinking, with any cache breakpoint taken out."""
        self._prompt.update(json.dumps([role, block], sort_keys=True).encode())

    def signature(self, text: str) -> str:
        return "".join(self._parts(text))

    def check(self, place: str, text: str, signature: str) -> None:
        expected, invalid = self._parts(text), f"{place}: Invalid `signature` in `thinking` block"
        size = len(expected[0])
        same_text, same_model, same_prompt, same_previous = (
            signature.startswith(part, index * size) for index, part in enumerate(expected)
        )
        if not same_text or len(signature) != size * len(expected):
            raise Refusal(invalid)
        if not same_model:
            self._drop(place, "model_binding_mismatch")
        # The oldest blocks may be left out, but none between two others.
        elif _version(self._model) < FIRST_THAT_BINDS or (same_prompt and (same_previous or not self._previous)):
            self._previous = signature
        elif self._drops:
            self._drop(place, "prefix_binding_mismatch")
        else:
            raise Refusal(
                f"{invalid}. The block is bound to a different conversation. Remove the block, or set "
                '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
            )

    def _parts(self, text: str) -> list[str]:
        return [sign(text, each) for each in ("", self._model, self._prompt.hexdigest(), self._previous)]

    def _drop(self, place: str, reason: str) -> None:
        self.dropped.append({"type": "thinking_dropped", "path": place, "reason": reason})


def check_system_messages(model: str, roles: Sequence[str]) -> None:
    """Newer models take a system message between the user's and the assistant's. Others take none."""
    for position in (position for position, role in enumerate(roles) if role == "system"):
        if _version(model) < FIRST_WITH_SYSTEM_MESSAGES:
            raise Refusal(f"messages.{position}: {model} takes no 'system' role. Use the top-level `system` parameter.")
        before = next((role for role in reversed(roles[:position]) if role != "system"), None)
        if before != "user" or "user" in roles[position + 1 : position + 2]:
            raise Refusal(
                f"messages.{position}: a 'system' message must follow a user message, and be last or precede an "
                "assistant message. Use the top-level `system` parameter."
            )


def check_history(model: str, messages: Sequence[Message]) -> None:
    check_no_empty_answer(messages)
    _check_call_ids(messages)
    if messages[-1].role == "assistant" and _version(model) >= FIRST_WITHOUT_PREFILL:
        raise Refusal(f"{model} does not support assistant message prefill. End the conversation with a user message.")


def _check_call_ids(messages: Iterable[Message]) -> None:
    seen = set()
    for message in messages:
        for call in message.calls:
            if not CALL_ID.fullmatch(call.id):
                raise Refusal(
                    f"messages.{message.position}: the `tool_use` id {call.id!r} should match pattern "
                    f"'^{CALL_ID.pattern}$'"
                )
            if call.id in seen:
                raise Refusal(f"messages.{message.position}: `tool_use` ids must be unique, and {call.id!r} repeats.")
            seen.add(call.id)


def check_results_come_first(position: int, is_result: Sequence[bool]) -> None:
    if list(is_result) != sorted(is_result, reverse=True):
        raise Refusal(f"messages.{position}: `tool_result` blocks must come before any other content of the message.")


def check_breakpoints(found: int) -> None:
    if found > MAX_BREAKPOINTS:
        raise Refusal(f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. Found {found}.")


def check_temperature(model: str, temperature: float | None) -> None:
    if temperature not in (None, 1) and _version(model) >= FIRST_WITHOUT_TEMPERATURE:
        raise Refusal(f"`temperature` is not supported for {model} at non-default values.")


def too_long(tokens: int, window: int) -> str:
    return f"prompt is too long: {tokens} tokens > {window} maximum"


def _version(model: str) -> tuple[int, int]:
    found = VERSION.search(model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
