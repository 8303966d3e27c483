"""What the scripted model says: plain data that a file can hold, and a builder for writing it in a test."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import Field, ValidationError

from threadyard.specs.base import JsonObject, Spec, problems

Times = Annotated[int, Field(ge=1)] | None
Chunks = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Stop = Literal["length", "refusal", "content_filter"]
CallIds = Literal["empty", "missing", "same"]


class Call(Spec):
    name: str = Field(min_length=1)
    arguments: JsonObject | str = Field(default_factory=dict)
    """A string is sent as it is, so it may be malformed."""


class Failure(Spec):
    status: int = Field(ge=400, le=599)
    times: Times = None
    """How many attempts fail. Omitted: all of them."""
    retry_after_seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class BreakOff(Spec):
    after_chunks: Chunks = 1
    times: Times = None
    """How many answers break off. Omitted: all of them."""
    cleanly: bool | None = None
    """End the HTTP body properly, so that only the missing finish shows the break."""


class Empty(Spec):
    times: Times = None
    """How many answers are empty. Omitted: all of them."""


class Hold(Spec):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")
    after_chunks: Chunks = 0


class Tokens(Spec):
    input: Count
    """All of the input, cached or not."""
    output: Count
    """All of the output, reasoning included."""
    cached: Count = 0
    reasoning: Count = 0


class Step(Spec):
    """One assistant message, and the faults on the way to it."""

    reasoning: str | None = None
    reply: str | None = None
    quote_result: bool | None = None
    """Append the last tool result to the reply."""
    calls: tuple[Call, ...] | None = Field(default=None, min_length=1)
    stop: Stop | None = None
    """Why the answer ends, if not because it is complete."""
    call_ids: CallIds | None = None
    """What is wrong with the ids of the calls."""
    usage: Tokens | None = None
    """What the answer reports, in place of an estimate."""
    delay_seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    fail: Failure | None = None
    hold: Hold | None = None
    empty: Empty | None = None
    break_off: BreakOff | None = None

    @property
    def answers(self) -> bool:
        return self.reply is not None or self.calls is not None or bool(self.quote_result)

    def text(self, last_result: str) -> str | None:
        return (self.reply or "") + last_result if self.quote_result else self.reply


class Turn(Spec):
    """The steps that follow a user's message."""

    user: str = ""
    """Text that the last user message contains."""
    system: str | None = None
    """Text that the system prompt, or the latest notice of some name, contains."""
    model: str | None = None
    """The exact name of the model."""
    steps: tuple[Step, ...] = ()


class Script(Spec):
    """What a scripted model answers, turn by turn.

    Each method returns a longer script and leaves this one as it was. A fault applies to the answer after it.
    """

    turns: tuple[Turn, ...] = ()
    """The turns so far, each with the answers to one message from the user."""
    context_windows: dict[str, Annotated[int, Field(ge=1)]] | None = None
    """The most tokens that a request may have, by the exact name of the model."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a `.json` file as JSON, and any other as YAML."""
        file = Path(path)
        parse = json.loads if file.suffix.lower() == ".json" else yaml.safe_load
        try:
            return cls.model_validate(parse(file.read_bytes()))
        except ValidationError as error:
            raise ValueError(f"{file} is not a script: {'; '.join(problems(error))}") from None
        except (ValueError, yaml.YAMLError) as error:
            raise ValueError(f"{file} cannot be parsed: {error}") from None

    def save(self, path: str | Path) -> None:
        """Write it as JSON, making the folders."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(json.dumps(self.wire(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    def user(self, text: str = "", *, system: str | None = None, model: str | None = None) -> Self:
        """Begin a turn for user messages that contain `text`; with no text, for any message."""
        return self.model_copy(update={"turns": (*self.turns, Turn(user=text, system=system, model=model))})

    def context_window(self, model: str, tokens: int) -> Self:
        """Refuse requests to `model` that have more than this many tokens."""
        checked = Script(context_windows={**(self.context_windows or {}), model: tokens})
        return self.model_copy(update={"context_windows": checked.context_windows})

    def think(self, text: str) -> Self:
        """Reason before the next answer."""
        return self._next(Step(reasoning=text))

    def reply(self, text: str, *, quote_result: bool = False) -> Self:
        """Answer with text, followed by the last tool result if `quote_result` is set."""
        return self._next(Step(reply=text, quote_result=quote_result or None))

    def call(self, tool: str, raw: str | None = None, /, **arguments: object) -> Self:
        """Answer with a tool call. `raw` is sent in place of the arguments, unchecked."""
        return self._next(Step(calls=(_call(tool, raw, arguments),)))

    def also(self, tool: str, raw: str | None = None, /, **arguments: object) -> Self:
        """Add a tool call to the answer before it: a parallel call, or a call that comes with text."""
        steps = self._steps()
        if not steps or not steps[-1].answers:
            raise ValueError("also() has no answer to add to. Put it straight after call() or reply().")
        calls = (*(steps[-1].calls or ()), _call(tool, raw, arguments))
        return self._with_steps(*steps[:-1], steps[-1].model_copy(update={"calls": calls}))

    def usage(self, *, input: int, output: int, cached: int = 0, reasoning: int = 0) -> Self:
        """Report these tokens for the next answer, in place of an estimate."""
        return self._next(Step(usage=Tokens(input=input, output=output, cached=cached, reasoning=reasoning)))

    def stop(self, reason: Stop) -> Self:
        """End the next answer for this reason."""
        return self._next(Step(stop=reason))

    def call_ids(self, kind: CallIds) -> Self:
        """Give the calls of the next answer ids that are empty, missing, or all the same."""
        return self._next(Step(call_ids=kind))

    def empty(self, times: int | None = None) -> Self:
        """Finish with no text and no call in place of the next answer: the first `times` times, or always."""
        return self._next(Step(empty=Empty(times=times)))

    def delay(self, seconds: float) -> Self:
        """Wait before each attempt at the next answer."""
        return self._next(Step(delay_seconds=seconds))

    def fail(self, status: int, *, times: int | None = None, retry_after: float | None = None) -> Self:
        """Give an HTTP error in place of the next answer: for the first `times` attempts, or always."""
        return self._next(Step(fail=Failure(status=status, times=times, retry_after_seconds=retry_after)))

    def hold(self, name: str, *, after_chunks: int = 0) -> Self:
        """Keep the next answer, or the rest of its stream, back until `name` is released."""
        return self._next(Step(hold=Hold(name=name, after_chunks=after_chunks)))

    def break_off(self, *, after_chunks: int = 1, times: int | None = None, cleanly: bool = False) -> Self:
        """Drop the connection, or `cleanly` end the body, part-way through the next answer: `times` times or always."""
        return self._next(Step(break_off=BreakOff(after_chunks=after_chunks, times=times, cleanly=cleanly or None)))

    def _steps(self) -> tuple[Step, ...]:
        if not self.turns:
            raise ValueError("The script has no turn yet. Begin one with user().")
        return self.turns[-1].steps

    def _next(self, part: Step) -> Self:
        """Add `part` to the step that still lacks its answer, or begin a step with it."""
        steps = self._steps()
        if not steps or steps[-1].answers:
            return self._with_steps(*steps, part)
        fields = {name: value for name, value in part if value is not None}
        for name in fields:
            if getattr(steps[-1], name) is not None:
                raise ValueError(f"This step already has {name}. Give it an answer with call() or reply() first.")
        return self._with_steps(*steps[:-1], steps[-1].model_copy(update=fields))

    def _with_steps(self, *steps: Step) -> Self:
        turn = self.turns[-1].model_copy(update={"steps": steps})
        return self.model_copy(update={"turns": (*self.turns[:-1], turn)})


def _call(tool: str, raw: str | None, arguments: dict[str, object]) -> Call:
    if raw is not None and arguments:
        raise ValueError(f"The call to {tool} has both raw and named arguments. Give one or the other.")
    return Call.model_validate({"name": tool, "arguments": arguments if raw is None else raw})
