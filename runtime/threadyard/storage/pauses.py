"""A parked turn's prompts and their answers, as they are stored between its runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from pydantic import BaseModel, JsonValue

from threadyard.specs.base import JsonObject

Decision = Literal["once", "always", "deny"]


class InterruptSetMismatch(Exception):
    """The answers are not one for each pending prompt."""


class NotADecision(Exception):
    """A permission prompt was answered with something else."""


class Prompt(BaseModel):
    id: str
    key: str
    """LangGraph's id for the interrupt."""
    value: JsonObject
    """What the client is shown."""
    permission: bool = False
    grant: tuple[str, str] | None = None
    """The gate and pattern that `always` stores."""


@dataclass(frozen=True)
class Answer:
    prompt_id: str
    payload: JsonValue = None
    cancelled: bool = False


class Resumption(BaseModel):
    """Stored with a run that continues a turn."""

    params: JsonObject
    decisions: dict[str, Decision]
    """All of the turn's so far, by prompt id."""
    values: JsonObject
    """The answers to a graph's own interrupts, by key."""


class Pause(BaseModel):
    """Stored with a parked thread."""

    route: str
    tenant: str
    params: JsonObject
    decisions: dict[str, Decision]
    prompts: list[Prompt]

    def answered(self, answers: Sequence[Answer]) -> Resumption:
        prompts = {prompt.id: prompt for prompt in self.prompts}
        if sorted(answer.prompt_id for answer in answers) != sorted(prompts):
            raise InterruptSetMismatch
        resumption = Resumption(params=self.params, decisions=dict(self.decisions), values={})
        for answer in answers:
            prompt = prompts[answer.prompt_id]
            payload = "deny" if answer.cancelled else answer.payload
            if not prompt.permission:
                resumption.values[prompt.key] = payload
            elif payload in get_args(Decision):
                resumption.decisions[prompt.id] = cast(Decision, payload)
            else:
                raise NotADecision
        return resumption
