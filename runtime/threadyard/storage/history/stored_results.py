"""Let one of a step's parallel tasks wait until another's result is stored.

LangGraph does not tell a task which of its siblings will run. After a pause or a takeover, it runs only those with no
stored result, and the checkpointer is the one that knows which those are.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.serde.types import INTERRUPT

# How LangGraph writes the path of a task that a `Send` started. The number is its position in the step.
_SENT = re.compile(r"~__pregel_push, (\d+)(?:, \d+)?")


class Outcome(Enum):
    STORED = auto()
    """The task never runs again."""
    PAUSED = auto()
    """It runs again once a person has answered."""
    STOPPED = auto()
    """It ended with no result, as the run itself is ending or moving."""
    LOST = auto()
    """Its result could not be stored."""


@dataclass
class _Task:
    outcome: Outcome = Outcome.STOPPED
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    awaited: bool = False
    begun: bool = False


def position_in(task_path: str) -> int | None:
    return int(sent[1]) if (sent := _SENT.fullmatch(task_path)) else None


def outcome_of(channels: Collection[str]) -> Outcome:
    """Of a task whose writes to these channels are stored."""
    if any(channel not in WRITES_IDX_MAP for channel in channels):
        return Outcome.STORED
    return Outcome.PAUSED if INTERRUPT in channels else Outcome.STOPPED


class StoredResults:
    """Of one run, while it has one owner."""

    def __init__(self) -> None:
        self._tasks = defaultdict[tuple[str, int | None], _Task](_Task)

    def report(self, step_id: str, position: int | None, outcome: Outcome) -> None:
        if position is not None and not (task := self._tasks[step_id, position]).ended.is_set():
            task.outcome = outcome
            task.ended.set()

    def begin(self, step_id: str, position: int) -> list[int]:
        """Mark a task as begun, with the earlier ones that are still to run. Returns those that were not marked yet."""
        fresh = [
            each
            for each in range(position + 1)
            if not (task := self._tasks[step_id, each]).begun and (each == position or not task.ended.is_set())
        ]
        for each in fresh:
            self._tasks[step_id, each].begun = True
        return fresh

    def is_awaited(self, step_id: str, position: int | None) -> bool:
        return (step_id, position) in self._tasks and self._tasks[step_id, position].awaited

    async def wait(self, step_id: str, positions: list[int]) -> set[Outcome]:
        tasks = [self._tasks[step_id, position] for position in positions]
        for task in tasks:
            task.awaited = True
        for task in tasks:
            await task.ended.wait()
        return {task.outcome for task in tasks}
