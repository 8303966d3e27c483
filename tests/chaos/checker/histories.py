"""Every history is valid."""

from collections.abc import Iterator
from itertools import pairwise

from tests.chaos.checker.conversations import messages_at, numbers, unpack
from tests.chaos.checker.evidence import Evidence, grouped
from tests.chaos.checker.turns import has_succeeded


def each_history_is_one_chain(evidence: Evidence) -> Iterator[str]:
    """No client branches, so each checkpoint's parent is the one that was stored before it."""
    for place, rows in evidence.histories.items():
        for before, row in zip([None, *(row["id"] for row in rows)], rows, strict=False):
            if row["parent_id"] != before:
                yield f"In {place}, {row['id']} has the parent {row['parent_id']}, and follows {before}."


def segments_are_whole(evidence: Evidence) -> Iterator[str]:
    for channel, rows in grouped(evidence.segments, "thread_id", "namespace", "channel").items():
        if any(len(unpack(row["data"])) != row["stop"] - row["start"] for row in rows):
            yield f"A segment of {channel} has the wrong number of items."
        if any(first["stop"] > second["start"] for first, second in pairwise(rows)):
            yield f"Two segments of {channel} overlap."
    for row in evidence.checkpoints:
        for channel, ref in (row["refs"] or {}).items():
            if missing := {*numbers(ref)} - evidence.items[row["thread_id"], row["namespace"], channel].keys():
                yield f"{row['id']} of {row['thread_id']} lacks the items {sorted(missing)} of {channel}."


def conversations_only_grow(evidence: Evidence) -> Iterator[str]:
    for place, rows in evidence.histories.items():
        states = ([message["id"] for message in messages_at(row, evidence.items[*place, "messages"])] for row in rows)
        for row, (before, after) in zip(rows[1:], pairwise(states), strict=True):
            if after[: len(before)] != before:
                yield f"In {place}, {row['id']} has lost or moved a message."


def each_call_has_one_result(evidence: Evidence) -> Iterator[str]:
    """A turn that was cancelled or failed may leave a call with none."""
    for call in evidence.calls:
        needs_one = has_succeeded(evidence, evidence.turn_of(call.script))
        if not call.name:
            yield f"The result of {call.id} of {call.script} follows no such call."
        elif len(call.results) > 1 or len(call.results) < needs_one:
            yield f"{call} has {len(call.results)} results."


def only_owners_write(evidence: Evidence) -> Iterator[str]:
    # A trigger sees the thread as its statement leaves it, and a last checkpoint's statement also frees the thread.
    freed = {(each["transaction"], each["thread"]): each for each in evidence.noted("freeing")}
    for write in evidence.noted("write"):
        holder = write if write["run"] else freed.get((write["transaction"], write["thread"]), write)
        run, owner = holder["run"], evidence.joins.get(holder["owner"], {}).get("process")
        if write["process"] != owner or run is None or write["for_run"] not in (None, run):
            held = f"{owner} had the run {run}" if run else "it had no run"
            yield f"{write['process']} wrote to the {write['table']} of {write['thread']} while {held}."


RULES = (
    each_history_is_one_chain,
    segments_are_whole,
    conversations_only_grow,
    each_call_has_one_result,
    only_owners_write,
)
