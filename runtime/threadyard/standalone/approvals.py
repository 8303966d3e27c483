"""Ask for approvals with the platform's interrupts.

`interrupt()` hands out answers by position, and a step that starts again may come to ask something else. So an answer
names its prompt, and allows nothing but what that prompt showed.
"""

from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, cast

from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from threadyard.permissions.gate import Gate
from threadyard.permissions.grants import Grants
from threadyard.permissions.policy import Policy
from threadyard.specs.base import JsonObject
from threadyard.storage.pauses import Decision

_P = ParamSpec("_P")
# Not "always": the platform's clients can write to its store, so a grant that was kept there could be forged.
_DECISIONS = ("once", "deny")


class _NoGrants(Grants):
    def __init__(self) -> None: ...

    async def patterns(self, tenant: str, gate: str) -> list[str]:
        return []


def _asking(
    check: Callable[Concatenate[Gate, _P], Coroutine[Any, Any, None]],
) -> Callable[Concatenate[Gate, _P], Coroutine[Any, Any, None]]:
    async def until_answered(gate: Gate, /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        while True:
            try:
                return await check(gate, *args, **kwargs)
            except GraphInterrupt as pause:
                [prompt] = pause.args[0]
            cast(InterruptingGate, gate).ask(prompt.value)

    return until_answered


class InterruptingGate(Gate):
    """One step's gate. LangGraph keeps the step's answers, and gives them again whenever it starts again."""

    def __init__(self, policy: Policy, *, can_pause: bool, has_sandbox: bool) -> None:
        self._has_sandbox = has_sandbox
        self._answers: dict[str, Decision] = {}
        super().__init__(policy, _NoGrants(), "", self._answers, can_pause=can_pause)

    def ask(self, prompt: JsonObject) -> None:
        """Take the next answer, or pause. What is not an answer decides nothing, so the prompt comes again."""
        shown = {name: value for name, value in prompt.items() if name != "alwaysCovers"}
        answers = [{prompt["interruptId"]: each} for each in _DECISIONS]
        answer = interrupt({**shown, "grantable": False, "answers": answers})
        if isinstance(answer, dict):
            self._answers.update({name: decision for name, decision in answer.items() if decision in _DECISIONS})

    async def command(self, line: str) -> None:
        """No run waits for the approval of a command that has nowhere to run."""
        if self._has_sandbox:
            await _asking(Gate.command)(self, line)
        else:
            await Gate(self._policy, self._grants, "", {}, can_pause=False).command(line)

    path = _asking(Gate.path)
    tool_as = _asking(Gate.tool_as)
    subagent = _asking(Gate.subagent)
    memory = _asking(Gate.memory)
