"""Record model calls, whatever the provider, and turn them into a script that gives the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from threadyard.agents.models.dialects import ATTACHED, NOTED
from threadyard.agents.notice_format import EMPTY_NOTICE, split_notices
from threadyard.errors import StartupError
from threadyard.testing.script import Call, Script, Step, Tokens, Turn

_UNUSED = Tokens(input=0, output=0)


@dataclass
class Exchange:
    system: str
    user: str
    notices: dict[str, str]
    earlier: list[Step]
    """The answers that the request has since the user's message, whichever model gave them."""
    answer: Step | None = None

    @property
    def step(self) -> int:
        return len(self.earlier)

    @property
    def prompt(self) -> str:
        """The system prompt, and then the latest text of each notice, such as the plan."""
        return "\n\n".join([self.system, *self.notices.values()])


def _is_users(message: BaseMessage, own_text: str) -> bool:
    """Whether a message is the user's own.

    The runtime also speaks in the user's role: to pass on a notice, or a tool's attachments.
    """
    return isinstance(message, HumanMessage) and own_text != ATTACHED and bool(own_text or not message.text)


def _step(message: AIMessage, usage: Tokens | None) -> Step:
    calls = [Call(name=call["name"], arguments=call["args"]) for call in message.tool_calls]
    calls += [Call(name=call["name"] or "unnamed", arguments=call["args"] or "") for call in message.invalid_tool_calls]
    return Step(reply=str(message.text) or (None if calls else ""), calls=tuple(calls) or None, usage=usage)


def _tokens(message: AIMessage) -> Tokens | None:
    if not (used := message.usage_metadata) or used["input_tokens"] + used["output_tokens"] <= 0:
        return None
    details: dict[str, Any] = {**used.get("input_token_details", {}), **used.get("output_token_details", {})}
    # LangChain puts OpenAI's service tier before a detail's name.
    cached, reasoning = (
        max([0, *(count or 0 for key, count in details.items() if key.endswith(name))])
        for name in ("cache_read", "reasoning")
    )
    sent, received = max(used["input_tokens"], 0), max(used["output_tokens"], 0)
    return Tokens(input=sent, output=received, cached=cached, reasoning=reasoning)


def _steps(exchanges: Sequence[Exchange]) -> tuple[Step, ...]:
    """One agent's answers to one message. What other agents said before them only fills their places."""
    own: dict[int, Step] = {}
    for each in exchanges:
        if each.answer and _said(own.setdefault(each.step, each.answer)) != _said(each.answer):
            raise StartupError(
                f"The model answered {each.user[:80]!r} in two ways, and a script has one answer for a message. "
                "Word each message differently, or begin each model's system prompt with a line of its own."
            )
    last = max((each for each in exchanges if each.answer), key=lambda each: each.step, default=None)
    steps = dict(enumerate(last.earlier if last else ())) | own
    return tuple(steps[number] for number in sorted(steps))


def _said(step: Step) -> object:
    return step.reply, step.calls


class Recorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.exchanges: dict[UUID, Exchange] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        [history] = messages
        texts = [split_notices(str(each.text)) for each in history]
        asked = max((at for at, each in enumerate(history) if _is_users(each, texts[at][0])), default=0)
        system = "\n".join(each.text for each in history if isinstance(each, SystemMessage))
        earlier = [
            _step(each, _UNUSED) for each in history[asked:] if isinstance(each, AIMessage) and each.text != NOTED
        ]
        notices = {name: text for _, found in texts for name, text in found.items()}
        current = {name: text for name, text in notices.items() if text != EMPTY_NOTICE}
        self.exchanges[run_id] = Exchange(system, texts[asked][0], current, earlier)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        match response.generations:
            case [[ChatGeneration(message=AIMessage() as message), *_], *_] if run_id in self.exchanges:
                self.exchanges[run_id].answer = _step(message, _tokens(message))

    @property
    def is_whole(self) -> bool:
        """Whether every question got an answer, if only at a later try."""
        answered = {(each.user, each.step) for each in self.exchanges.values() if each.answer}
        return all((each.user, each.step) in answered for each in self.exchanges.values())

    def script(self) -> Script:
        """Turn the recorded calls into a script.

        Agents that were sent the same message are told apart by their prompts' first lines.
        """
        turns: dict[tuple[str, str], list[Exchange]] = {}
        for each in self.exchanges.values():
            turns.setdefault((each.user, each.system.partition("\n")[0]), []).append(each)
        users = [user for user, _ in turns]
        return Script(
            turns=tuple(
                Turn(user=user, system=system if users.count(user) > 1 else None, steps=_steps(exchanges))
                for (user, system), exchanges in turns.items()
            )
        )
