"""Give each thread a title, from its stored first message, and the text that a search compares."""

from collections.abc import Sequence
from typing import Any

import ormsgpack
import sqlalchemy as sa
from alembic import op

from threadyard.storage import titles

revision = "0008"
down_revision = "0007"

# Every request waits while this runs, so its work is bounded. The other threads get a title at their next message.
_MOST_THREADS, _MOST_BYTES = 20_000, 256 << 10
_BATCH = 200

_threads = sa.table("threads", *map(sa.column, ("id", "updated_at", "title", "search_text")))
_steps = sa.table(
    "checkpoints", *map(sa.column, ("position", "thread_id", "namespace", "state")), sa.column("refs", sa.JSON)
)
_segments = sa.table("segments", *map(sa.column, ("thread_id", "namespace", "channel", "start", "data")))


def upgrade() -> None:
    op.add_column("threads", sa.Column("title", sa.Text))
    op.add_column("threads", sa.Column("search_text", sa.Text))
    connection = op.get_bind()
    ids = connection.scalars(sa.select(_threads.c.id).order_by(_threads.c.updated_at.desc())).all()
    update = _threads.update().where(_threads.c.id == sa.bindparam("thread"))
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        found = _titles(connection, batch) if start < _MOST_THREADS else {}
        # A search takes the id itself for a thread that has no text.
        changed = (each for each in batch if found.get(each) or titles.folded(each) != each)
        if rows := [{"thread": each, **titles.columns(each, found.get(each))} for each in changed]:
            connection.execute(update, rows)


def _titles(connection: sa.Connection, ids: Sequence[str]) -> dict[str, str | None]:
    """From each thread's latest checkpoint, which holds its messages or else names their segments."""
    step, segment = _steps.c, _segments.c
    latest = sa.select(sa.func.max(step.position)).where(step.thread_id.in_(ids), step.namespace == "")
    states = sa.select(step.thread_id, step.state, step.refs).where(
        step.position.in_(latest.group_by(step.thread_id).correlate(None)), sa.func.length(step.state) <= _MOST_BYTES
    )
    found, segmented = {}, []
    for thread_id, state, refs in connection.execute(states):
        match refs, _unpacked(state):
            case {"messages": ["list", [[0, _], *_]]}, _:
                segmented.append(thread_id)
            case _, {"channel_values": values}:
                found[thread_id] = titles.default_title(values)
    firsts = sa.select(segment.thread_id, segment.data).where(
        segment.thread_id.in_(segmented),
        segment.namespace == "",
        segment.channel == "messages",
        segment.start == 0,
        sa.func.length(segment.data) <= _MOST_BYTES,
    )
    for thread_id, data in connection.execute(firsts):
        found[thread_id] = titles.default_title({"messages": [*map(_unpacked, _unpacked(data) or ())]})
    return found


def _unpacked(stored: bytes) -> Any:
    """As plain data, or None. LangGraph's own reader would import and build each object's class."""
    try:
        return _plain(stored.partition(b"msgpack:")[2])
    except ValueError:
        return None


def _plain(data: bytes) -> Any:
    return ormsgpack.unpackb(data, ext_hook=_fields, option=ormsgpack.OPT_NON_STR_KEYS)


def _fields(_code: int, data: bytes) -> object:
    match _plain(data):
        case [str(), str(), dict(fields), *_]:
            return fields
    return None
