"""Add the audit trail, usage by tenant, and the record of which sandboxes are awake."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_REFUSAL = "The audit trail is append-only."


def upgrade() -> None:
    _audit()
    _usage()
    _awake_sandboxes()


def _audit() -> None:
    op.create_table(
        "audit",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text),
        sa.Column("tenant", sa.Text),
        sa.Column("thread_id", sa.Text),
        sa.Column("run_id", sa.Text),
        sa.Column("once", sa.LargeBinary),
        sa.Column("details", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_by_age", "audit", ["created_at", "position"])
    op.create_index("audit_by_action", "audit", ["action", "position"])
    _index_where_set("audit_by_thread", "thread_id", "position")
    _index_where_set("audit_by_subject", "subject", "position")
    _index_where_set("audit_by_tenant", "tenant", "position")
    _index_where_set("audit_once", "once", unique=True)
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            f"CREATE TRIGGER audit_is_append_only BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
        )
        return
    op.execute(
        "CREATE FUNCTION audit_is_append_only() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$"
    )
    op.execute(
        "CREATE TRIGGER audit_is_append_only BEFORE UPDATE OR TRUNCATE ON audit "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_is_append_only()"
    )


def _index_where_set(name: str, *columns: str, unique: bool = False) -> None:
    is_set = sa.column(columns[0]).is_not(None)
    op.create_index(name, "audit", list(columns), unique=unique, sqlite_where=is_set, postgresql_where=is_set)


def _usage() -> None:
    counts = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
    op.create_table(
        "usage",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("caller_key", sa.Text),
        sa.Column("merged", sa.Boolean, nullable=False, server_default=sa.false()),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in counts),
        sa.Column("sandbox_seconds", sa.Double, nullable=False, server_default="0"),
    )
    op.create_index("usage_by_day", "usage", ["day", "tenant"])
    op.create_index("usage_by_merged", "usage", ["merged"])
    is_set = sa.column("caller_key").is_not(None)
    op.create_index("usage_by_caller", "usage", ["caller_key", "day"], sqlite_where=is_set, postgresql_where=is_set)


def _awake_sandboxes() -> None:
    op.create_table(
        "awake_sandboxes",
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("period", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("caller_key", sa.Text),
        sa.Column("awake_until", sa.Double, nullable=False),
        sa.Column("counted_until", sa.Double),
        sa.Column("stopping_until", sa.Double),
    )
    op.create_index("awake_sandboxes_by_caller", "awake_sandboxes", ["caller_key"])
    awake = sa.ForeignKey("awake_sandboxes.thread_id", ondelete="CASCADE")
    op.create_table(
        "sandbox_holds",
        sa.Column("thread_id", sa.Text, awake, primary_key=True),
        sa.Column("replica", sa.Text, primary_key=True),
    )
