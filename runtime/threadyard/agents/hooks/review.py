"""Check a person's answer before LangChain's HumanInTheLoopMiddleware reads it.

It would fail the run on a cancel or a malformed answer. So its hook runs twice: with no answer, to learn the question,
and then with one that has been checked.
"""

from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Annotated, Any, TypeVar

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.middleware.human_in_the_loop import Decision
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_SEND
from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import interrupt
from pydantic import Discriminator, TypeAdapter, ValidationError

from threadyard.specs.base import problems

T = TypeVar("T")
Reviewer = HumanInTheLoopMiddleware[Any, Any, Any]

# What a prompt that was cancelled is answered with.
_CANCELLED = "deny"
_DECISIONS = TypeAdapter(list[Annotated[Decision, Discriminator("type")]])


class _Malformed(Exception):
    """The message tells the client how to answer."""


async def reviewed(
    reviewer: Reviewer, config: RunnableConfig, run: Callable[[Reviewer, RunnableConfig], Awaitable[T]]
) -> T:
    """Run one of the reviewer's hooks. A cancel rejects its calls, and after a malformed answer it asks again."""
    asked: list[bool] = []
    try:
        return await run(reviewer, _answering(config, [], asked.append))
    except GraphInterrupt as pause:
        # Otherwise it is a pause of the tool that the hook wraps.
        if not asked:
            raise
        [question] = pause.args[0]
    fault: dict[str, str] = {}
    while True:
        given = interrupt({**question.value, **fault}, response_schema=question.response_schema)
        try:
            return await run(_able_to_reject(reviewer), _answering(config, [_checked(given, question.value, reviewer)]))
        except _Malformed as error:
            fault = {"error": str(error)}
        except ValidationError as error:
            if not is_invalid_resume(error):
                raise
            fault = {"error": _causes(error)}


def _answering(
    config: RunnableConfig, answers: list[object], on_question: Callable[[bool], None] = lambda _: None
) -> RunnableConfig:
    """A config in which `interrupt()` finds only these answers, and stores none."""
    known = config["configurable"]
    scratchpad = replace(
        known[CONFIG_KEY_SCRATCHPAD], resume=answers, interrupt_counter=count().__next__, get_null_resume=on_question
    )
    return {**config, "configurable": {**known, CONFIG_KEY_SCRATCHPAD: scratchpad, CONFIG_KEY_SEND: lambda _: None}}


def _checked(given: object, question: dict[str, Any], reviewer: Reviewer) -> object:
    """The answer as the middleware takes it: a decision for one call, or the decisions for a batch."""
    is_batch = "action_requests" in question
    names = [action["name"] for action in question.get("action_requests", [question])]
    if given == _CANCELLED:
        decisions: Any = [{"type": "reject"} for _ in names]
    else:
        decisions = (given.get("decisions") if isinstance(given, dict) else None) if is_batch else [given]
        if not isinstance(decisions, list) or len(decisions) != len(names):
            raise _Malformed(f'Answer with {{"decisions": […]}}, and {len(names)} of them: one for each action.')
        try:
            decisions = _DECISIONS.validate_python(decisions)
        except ValidationError as error:
            raise _Malformed(_causes(error)) from None
        for name, decision in zip(names, decisions, strict=True):
            if decision["type"] not in (allowed := reviewer.interrupt_on[name]["allowed_decisions"]):
                raise _Malformed(f"{decision['type']} is not allowed for {name}. Use one of: {', '.join(allowed)}.")
    return {"decisions": decisions} if is_batch else decisions[0]


def _able_to_reject(reviewer: Reviewer) -> Reviewer:
    """A cancel rejects even a call for which that decision is not offered."""
    able = copy(reviewer)
    able.interrupt_on = {
        name: {**rule, "allowed_decisions": [*rule["allowed_decisions"], "reject"]}
        for name, rule in reviewer.interrupt_on.items()
    }
    return able


def _causes(error: ValidationError) -> str:
    return f"The answer is not a decision. {'; '.join(problems(error)[:5])[:1000]}."
