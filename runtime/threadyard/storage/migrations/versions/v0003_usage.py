"""The tokens that runs and threads have used."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("threads", "runs"):
        for name in ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"):
            op.add_column(table, Column(name, BigInteger, nullable=False, server_default="0"))
