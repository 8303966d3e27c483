"""Work out from a request alone where its turns begin, and how far each has got in the script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from threadyard.testing.script import Step, Turn
from threadyard.testing.scripted.conversation import Conversation, Message, parse_arguments

Match = Callable[[str], Turn | None]
"""Finds the script's turn for a user's message."""


@dataclass
class Progress:
    """A user's message, and what the model has answered to it."""

    user: Message
    answers: list[Message] = field(default_factory=list)

    def next_step(self, steps: Sequence[Step]) -> int:
        """The number of answers, unless their calls show that a summary has replaced the first of them."""
        count = len(self.answers)
        if not count or not self.answers[-1].calls:
            return count
        if self._agreement(steps, count) == count:
            return count
        # Of equals, max takes the first. One less than the count is for a summary in the model's own role.
        return max((count, *range(count - 1, len(steps) + 1)), key=lambda end: self._agreement(steps, end))

    def _agreement(self, steps: Sequence[Step], end: int) -> int:
        """How many of the latest answers in a row are the steps before `end`."""
        agreed = 0
        while agreed < min(end, len(self.answers)) and end <= len(steps):
            if not _made(steps[end - agreed - 1], self.answers[-agreed - 1]):
                break
            agreed += 1
        return agreed


def split_turns(conversation: Conversation, match: Match) -> list[Progress]:
    """The turns, oldest first. A message that the runtime put in the user's or the model's mouth is left out."""
    messages = [message for message in conversation.messages if message.role != "system"]
    turns = [Progress(Message("user", 0))]
    for index, message in enumerate(messages):
        current = turns[-1]
        if message.role == "assistant":
            current.answers.append(message)
        elif message.role != "user":
            continue
        elif len(turns) == 1 or not _continues(current, messages, index, match):
            turns.append(Progress(message))
        elif _follows_filler(messages, index):
            current.answers.pop()
    return turns


def _continues(current: Progress, messages: Sequence[Message], index: int, match: Match) -> bool:
    """Whether the user message at `index` is the runtime's: only notices, a summary, or a tool's images."""
    message, before = messages[index], messages[index - 1]
    if not message.attachments and any(message.texts) and not message.own_text:
        return before.role != "assistant" or _follows_filler(messages, index)
    if before.role == "user":
        after = messages[index + 1 : index + 2]
        return any(
            _has_calls(match(current.user.own_text), answer) and not _has_calls(match(message.own_text), answer)
            for answer in after
        )
    if not message.attachments or not (before.role == "tool" or _follows_filler(messages, index)):
        return False
    turn, own = match(current.user.own_text), match(message.own_text)
    if turn is None or (own and own.user and own is not turn):
        return False
    result = messages[index - 2].own_text
    return before.role == "tool" or all(step.text(result) != before.own_text for step in turn.steps)


def _follows_filler(messages: Sequence[Message], index: int) -> bool:
    """Mistral takes no user message straight after a tool result, so clients put an assistant's between them."""
    return [message.role for message in messages[max(index - 2, 0) : index]] == ["tool", "assistant"]


def _has_calls(turn: Turn | None, answer: Message) -> bool:
    return turn is not None and any(_made(step, answer) for step in turn.steps)


def _made(step: Step, answer: Message) -> bool:
    """Whether the answer has the step's calls. Raw arguments may have been repaired, so they are not compared."""
    if step.calls is None or len(step.calls) != len(answer.calls):
        return False
    return all(
        call.name == made.name
        and (isinstance(call.arguments, str) or call.arguments == parse_arguments(made.arguments))
        for call, made in zip(step.calls, answer.calls, strict=True)
    )
