"""The tokens that runs and threads have used, and why a failed run's model stopped."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", Column("stop_reason", Text))
    for table in ("threads", "runs"):
        for name in ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"):
            op.add_column(table, Column(name, BigInteger, nullable=False, server_default="0"))
