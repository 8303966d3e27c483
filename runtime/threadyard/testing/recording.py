"""Record model calls, whatever the provider, and turn them into a script that gives the same answers."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from threadyard.agents.models.dialects import ATTACHED, NOTED
from threadyard.agents.notice_format import EMPTY_NOTICE, split_notices
from threadyard.errors import StartupError
from threadyard.testing.script import Call, Script, Step, Turn


@dataclass
class Exchange:
    system: str
    user: str
    step: int
    notices: dict[str, str]
    answer: Step | None = None

    @property
    def prompt(self) -> str:
        """The system prompt, and then the latest text of each notice, such as the plan."""
        return "\n\n".join([self.system, *self.notices.values()])


def _is_users(message: BaseMessage, own_text: str) -> bool:
    """Whether a message is the user's own.

    The runtime also speaks in the user's role: to pass on a notice, or a tool's attachments.
    """
    return isinstance(message, HumanMessage) and own_text != ATTACHED and bool(own_text or not message.text)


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
        step = sum(isinstance(each, AIMessage) for each in history[asked:])
        step -= sum(each.text == NOTED for each in history[asked:] if isinstance(each, AIMessage))
        notices = {name: text for _, found in texts for name, text in found.items()}
        current = {name: text for name, text in notices.items() if text != EMPTY_NOTICE}
        self.exchanges[run_id] = Exchange(system, texts[asked][0], step, current)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        generation = response.generations[0][0]
        if isinstance(generation, ChatGeneration) and isinstance(message := generation.message, AIMessage):
            calls = [Call(name=call["name"], arguments=call["args"]) for call in message.tool_calls]
            calls += [
                Call(name=call["name"] or "unnamed", arguments=call["args"] or "")
                for call in message.invalid_tool_calls
            ]
            self.exchanges[run_id].answer = Step(
                reply=str(message.text) or (None if calls else ""), calls=tuple(calls) or None
            )

    @property
    def is_whole(self) -> bool:
        """Whether every question got an answer, if only at a later try."""
        answered = {(each.user, each.step) for each in self.exchanges.values() if each.answer}
        return all((each.user, each.step) in answered for each in self.exchanges.values())

    def script(self) -> Script:
        """Turn the recorded calls into a script.

        Agents that were sent the same message are told apart by their prompts' first lines.
        """
        turns: dict[tuple[str, str], list[Step]] = {}
        for each in self.exchanges.values():
            steps = turns.setdefault((each.user, each.system.partition("\n")[0]), [])
            if each.answer is not None and each.step == len(steps):
                steps.append(each.answer)
            elif each.answer is not None and steps[each.step : each.step + 1] != [each.answer]:
                raise StartupError(
                    f"The model answered {each.user[:80]!r} in two ways, and a script has one answer for a message. "
                    "Word each message differently."
                )
        users = [user for user, _ in turns]
        return Script(
            turns=tuple(
                Turn(user=user, system=system if users.count(user) > 1 else None, steps=tuple(steps))
                for (user, system), steps in turns.items()
            )
        )
