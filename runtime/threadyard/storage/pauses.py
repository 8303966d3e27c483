"""A parked turn's prompts and their answers, as they are stored between its runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, cast, get_args

from pydantic import BaseModel, JsonValue

from threadyard.specs.base import JsonObject

Decision = Literal["once", "always", "deny"]

# LangGraph's ids have 32 digits, and an approval that an earlier release asked for has 64.
_INTERRUPT_ID = re.compile("(?:[0-9a-f]{32}){1,2}")


class InterruptSetMismatch(Exception):
    """The answers are not one for each pending prompt."""


class AmbiguousAnswer(Exception):
    """One answer was given for several prompts, with no id."""


class NotADecision(Exception):
    """A permission prompt was answered with something else."""


class Prompt(BaseModel):
    id: str
    key: str
    """LangGraph's id for the interrupt. Empty for a breakpoint, which takes no answer."""
    value: JsonObject
    """What the client is shown."""
    permission: bool = False
    grant: tuple[str, str] | None = None
    """The gate and pattern that `always` stores."""
    own_grant: tuple[str, str] | None = None
    """In place of `grant`, if the app has a store of its own for them."""


@dataclass(frozen=True)
class Answer:
    prompt_id: str
    payload: JsonValue = None
    cancelled: bool = False


class FoundWrite(NamedTuple):
    """A row of the `writes` table."""

    namespace: str
    checkpoint_id: str
    task_id: str
    slot: int
    task_path: str
    channel: str
    value: str | None
    """In base64, and only of a row that can be written again."""


class Resumption(BaseModel):
    """Stored with a run that continues a turn."""

    params: JsonObject
    decisions: dict[str, Decision]
    """All of the turn's so far, by prompt id."""
    values: JsonObject
    """The answers to a graph's own interrupts, by key."""
    unmatched: JsonValue = None
    """An answer to none of the stored prompts. LangGraph gives it to the next interrupt."""
    own_grants: list[tuple[str, str]] = []
    """What this run's answers grant, for the app's own store."""
    key_salt: str = ""
    """Sets the turn's commands apart from those of an earlier try at the same step, which failed or was cancelled."""
    found: list[FoundWrite] | None = None
    """What followed the checkpoints that the run goes on from, for a rollback to put back."""

    @classmethod
    def afresh(cls, answer: JsonValue, key_salt: str) -> Self:
        """For a run that goes on from a checkpoint at which the thread is not parked."""
        return cls(params={}, decisions={}, values={}, unmatched=answer, key_salt=key_salt)


class Pause(BaseModel):
    """Stored with a parked thread."""

    route: str
    tenant: str
    params: JsonObject
    decisions: dict[str, Decision]
    prompts: list[Prompt]
    key_salt: str = ""

    def without_approvals(self) -> Self:
        """The same pause, in which nothing has been allowed once."""
        decisions = {prompt: decision for prompt, decision in self.decisions.items() if decision != "once"}
        return self.model_copy(update={"decisions": decisions})

    def answered(self, answers: Sequence[Answer]) -> Resumption:
        """Take exactly one answer for each prompt."""
        if sorted(answer.prompt_id for answer in answers) != sorted(prompt.id for prompt in self.prompts):
            raise InterruptSetMismatch
        return self._with(answers)

    def resumed_with(self, resume: JsonValue, *, strict: bool = False) -> Resumption:
        """Take LangGraph's `Command(resume=…)`: one answer, or some by interrupt id. The rest are asked again."""
        if resume is None:
            return self._with([])
        ids = {prompt.key: prompt.id for prompt in self.prompts if prompt.key}
        if (given := by_interrupt_id(resume)) is None:
            if len(ids) > 1:
                raise AmbiguousAnswer
            given = dict.fromkeys(ids, resume)
        if strict and not (given and given.keys() <= ids.keys()):
            raise InterruptSetMismatch
        resumption = self._with([Answer(ids[key], value) for key, value in given.items() if key in ids])
        return resumption if ids else resumption.model_copy(update={"unmatched": resume})

    def _with(self, answers: Sequence[Answer]) -> Resumption:
        prompts = {prompt.id: prompt for prompt in self.prompts}
        resumption = Resumption(params=self.params, decisions=dict(self.decisions), values={}, key_salt=self.key_salt)
        for answer in answers:
            prompt = prompts[answer.prompt_id]
            payload = "deny" if answer.cancelled else answer.payload
            if not prompt.key:
                continue
            if not prompt.permission:
                resumption.values[prompt.key] = payload
            elif payload in get_args(Decision):
                resumption.decisions[prompt.id] = cast(Decision, payload)
                resumption.own_grants += [prompt.own_grant] if prompt.own_grant and payload == "always" else []
            else:
                raise NotADecision
        return resumption


def by_interrupt_id(resume: JsonValue) -> JsonObject | None:
    """The answers, if `resume` gives them by interrupt id and is not itself one answer."""
    return resume if isinstance(resume, dict) and resume and all(map(_INTERRUPT_ID.fullmatch, resume)) else None
