"""Decide what a run of the LangGraph API goes on from: the thread's pause, its latest checkpoint, or an earlier one.

It is decided as the run starts. A client may answer an interrupt that it saw in a stream before that run has ended.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from threadyard.storage.history import checkpoints
from threadyard.storage.options import RunOptions
from threadyard.storage.pauses import (
    AmbiguousAnswer,
    InterruptSetMismatch,
    NotADecision,
    Pause,
    Resumption,
    by_interrupt_id,
)


class Start(NamedTuple):
    resumption: Resumption | None
    from_checkpoint: str | None
    keeps_commands: bool = False
    """The paused calls are made again, and must find the commands that they had started."""


class Wish(NamedTuple):
    run_id: str
    route: str
    tenant: str
    options: RunOptions
    from_checkpoint: str | None


def decide(connection: Connection, thread: Row[Any], wish: Wish, *, can_refuse: bool) -> Start:
    """Unless it `can_refuse`, a bad answer counts as none."""
    options, branch = wish.options, wish.from_checkpoint
    if options.updates:
        return Start(None, branch, keeps_commands=True)
    # Clients name the latest checkpoint with every request. A copy of it would lose its interrupts.
    if branch and branch == checkpoints.latest_id(connection, thread.id):
        branch = None
    if options.has_input:
        return Start(None, branch)
    answer = options.command.resume if options.command else None
    pause = thread.pause and Pause.model_validate(thread.pause)
    if branch or not pause or (pause.route, pause.tenant) != (wish.route, wish.tenant):
        if can_refuse and options.strict_resume and answer is not None and not branch:
            raise InterruptSetMismatch
        return Start(Resumption.afresh(answer, key_salt=wish.run_id), branch)
    # An answer that has waited may be older than the prompt, as when it was sent twice. It must name what it approves.
    if not can_refuse and by_interrupt_id(answer) is None and any(each.permission for each in pause.prompts):
        answer = None
    resumption = pause.resumed_with(None)
    with suppress(*() if can_refuse else (AmbiguousAnswer, InterruptSetMismatch, NotADecision)):
        resumption = pause.resumed_with(answer, strict=options.strict_resume)
    return Start(resumption, None, keeps_commands=True)
