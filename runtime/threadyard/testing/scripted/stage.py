"""The scripted model's state: its scripts, holds and fault counts.

Which step answers a request depends on the request alone; only faults count.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from threadyard.testing.script import Script, Step, Turn
from threadyard.testing.scripted.conversation import Conversation, Message
from threadyard.testing.scripted.progress import split_turns
from threadyard.testing.scripted.prompt_cache import PromptCache
from threadyard.testing.scripted.refusal import Refusal

KEPT_REQUESTS = 1000
KEPT_BYTES = 64 * 2**20
QUOTED_CHARACTERS = 200


class Gate:
    """Where the requests of one hold wait."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._held = 0
        self._arrival = asyncio.Event()
        self.released = asyncio.Event()

    async def hold(self) -> None:
        self._held += 1
        self._arrival.set()
        try:
            await self.released.wait()
        finally:
            self._held -= 1

    async def until_held(self, count: int, timeout: float) -> None:
        try:
            async with asyncio.timeout(timeout):
                while self._held < count:
                    self._arrival.clear()
                    await self._arrival.wait()
        except TimeoutError:
            raise TimeoutError(f"{self._name!r} holds {self._held} of {count} requests after {timeout:g} s.") from None


@dataclass
class Cue:
    """A step of an added script, and how often each of its faults has had its chance."""

    step: Step
    number: int
    user: str
    _attempts: Counter[str] = field(default_factory=Counter)

    def fails(self) -> bool:
        return self.step.fail is not None and self._among_first("fail", self.step.fail.times)

    def is_empty(self) -> bool:
        return self.step.empty is not None and self._among_first("empty", self.step.empty.times)

    def breaks_off(self) -> bool:
        return self.step.break_off is not None and self._among_first("break_off", self.step.break_off.times)

    def _among_first(self, fault: str, times: int | None) -> bool:
        self._attempts[fault] += 1
        return times is None or self._attempts[fault] <= times


class Stage:
    """The scripts and holds of one server. It is used from one event loop only."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, str | None, str | None], tuple[Turn, list[Cue]]] = {}
        self._gates: dict[str, Gate] = {}
        self._kept_bytes = 0
        self.requests: deque[bytes] = deque()
        self.context_windows: dict[str, int] = {}
        self.cache = PromptCache()

    def add(self, script: Script) -> None:
        self.context_windows.update(script.context_windows or {})
        for turn in script.turns:
            self._turns.pop(_key(turn), None)
            self._turns[_key(turn)] = (turn, [Cue(step, number, turn.user) for number, step in enumerate(turn.steps)])
            for name in (step.hold.name for step in turn.steps if step.hold):
                if name not in self._gates or self._gates[name].released.is_set():
                    self._gates[name] = Gate(name)

    def gate(self, name: str) -> Gate:
        if name not in self._gates:
            raise LookupError(f"No script has a hold named {name!r}. The holds are: {sorted(self._gates)}.")
        return self._gates[name]

    def keep(self, body: bytes) -> None:
        self.requests.append(body)
        self._kept_bytes += len(body)
        while len(self.requests) > KEPT_REQUESTS or self._kept_bytes > KEPT_BYTES:
            self._kept_bytes -= len(self.requests.popleft())

    def cue(self, conversation: Conversation) -> Cue:
        """The step that answers this request."""
        match = partial(self._match, conversation)
        progress = split_turns(conversation, match)[-1]
        user = progress.user.own_text
        turn = match(user)
        if turn is None:
            raise Refusal(
                f"No turn of the script matches the user message {user[:QUOTED_CHARACTERS]!r} to the model "
                f"{conversation.model!r}. Add one, or check the turn's user, system and model.",
                code="unscripted",
            )
        number = progress.next_step(turn.steps)
        if number >= len(turn.steps):
            raise unanswered(number, user)
        return self._turns[_key(turn)][1][number]

    def replayed(self, conversation: Conversation) -> Iterator[tuple[Message, Step]]:
        """The answers in the request's history that the script accounts for, each with its step."""
        match = partial(self._match, conversation)
        for progress in split_turns(conversation, match):
            if turn := match(progress.user.own_text):
                number = progress.next_step(turn.steps)
                if number <= len(turn.steps):
                    yield from zip(reversed(progress.answers), reversed(turn.steps[:number]), strict=False)

    def _match(self, conversation: Conversation, user: str) -> Turn | None:
        matches = (
            turn
            for turn, _ in reversed(self._turns.values())
            if turn.user in user
            and turn.model in (None, conversation.model)
            and (not turn.system or turn.system in conversation.system)
        )
        return max(matches, key=_specificity, default=None)


def unanswered(number: int, user: str) -> Refusal:
    return Refusal(
        f"The script has no answer at step {number + 1} after the user message {user[:QUOTED_CHARACTERS]!r}. "
        "Add a reply or a call to that turn.",
        code="unscripted",
    )


def _key(turn: Turn) -> tuple[str, str | None, str | None]:
    return turn.user, turn.system, turn.model


def _specificity(turn: Turn) -> tuple[int, int, bool]:
    """Rank a matching turn, so that "write it" never shadows "write it again", in whichever order they were added."""
    return len(turn.user), len(turn.system or ""), turn.model is not None
