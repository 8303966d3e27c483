"""Runs that wait and that stay, and checkpoints that share their items. Earlier checkpoints are read as they are."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("threads", Column("queued", Integer, nullable=False, server_default="0"))
    op.create_index("threads_by_queued", "threads", ["queued"])
    for column in (
        Column("position", Integer, nullable=False, server_default="0"),
        Column("started_at", Double),
        Column("ended_at", Double),
        Column("from_checkpoint", Text),
        Column("checkpoint_id", Text),
        Column("pause", JSON),
    ):
        op.add_column("runs", column)
    op.add_column("checkpoints", Column("refs", JSON))
    op.create_table(
        "segments",
        Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
        Column("namespace", Text, primary_key=True),
        Column("channel", Text, primary_key=True),
        Column("stop", BigInteger, primary_key=True),
        Column("start", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.execute(
        """UPDATE runs SET position = numbered.number, started_at = runs.created_at
        FROM (SELECT id, row_number() OVER (PARTITION BY thread_id ORDER BY created_at) AS number FROM runs) AS numbered
        WHERE numbered.id = runs.id"""
    )
    op.create_index("runs_in_order", "runs", ["thread_id", "position"])
    op.create_index("checkpoints_in_order", "checkpoints", ["thread_id", "namespace", "position"])
    # Only a thread's last run still has its checkpoint, and its prompts if it parked.
    op.execute(
        """UPDATE runs SET
            pause = (SELECT pause FROM threads WHERE threads.id = runs.thread_id),
            checkpoint_id = (
                SELECT id FROM checkpoints WHERE checkpoints.thread_id = runs.thread_id AND namespace = ''
                ORDER BY checkpoints.position DESC LIMIT 1
            )
        WHERE status != 'running'
        AND position = (SELECT max(position) FROM runs AS others WHERE others.thread_id = runs.thread_id)"""
    )
