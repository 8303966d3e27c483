"""The schema as the code expects it. Migrations build it, and a test holds the two together.

Text that could be anything is kept as JSON, since Postgres takes no NUL in a text column.
"""

from sqlalchemy import (
    ARRAY,
    JSON,
    REAL,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    column,
    false,
)
from sqlalchemy.sql.expression import FunctionElement

from threadyard.storage.any_name import AnyName


class Now(FunctionElement[float]):
    """Seconds since the epoch on the database's clock, the only one that all replicas share."""

    type = Double()
    inherit_cache = True


def _usage() -> list[Column[int]]:
    names = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
    return [Column(name, BigInteger, nullable=False, server_default="0") for name in names]


schema = MetaData()

replicas = Table(
    "replicas",
    schema,
    Column("id", Text, primary_key=True),
    Column("heartbeat_at", Double, nullable=False),
    Column("steady_since", Double, nullable=False),
    Column("url", Text),
    Column("key", Text, nullable=False),
    Column("draining", Boolean, nullable=False),
    Column("backend_pid", Integer),
)

threads = Table(
    "threads",
    schema,
    Column("id", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("last_error", JSON(none_as_null=True)),
    Column("pause", JSON(none_as_null=True)),
    Column("owner", Text),
    Column("epoch", Integer, nullable=False),
    Column("run_id", Text),
    Column("sandbox_name", Text),
    Column("workspace_id", Text),
    Column("workspace_loss", JSON(none_as_null=True)),
    Column("deleting", Boolean, nullable=False),
    Column("incarnation", Text, nullable=False),
    Column("subject", Text),
    Column("stamp", JSON(none_as_null=True)),
    Column("routes", JSON, nullable=False),
    *_usage(),
    Column("queued", Integer, nullable=False, server_default="0"),
    Column("tenant", Text),
    Column("ttl", Double),
    Column("ttl_strategy", Text),
    Column("pruned_at", Double),
    Column("title", Text),
    # The title and the id without case or accents: see titles.py. Null where an earlier release made the thread.
    Column("search_text", Text),
    Index("threads_by_ttl", "ttl"),
    Index("threads_by_queued", "queued"),
    Index("threads_by_age", "created_at", "incarnation"),
    Index("threads_by_subject", "subject", "created_at", "incarnation"),
    Index("threads_by_use", "updated_at"),
    Index("threads_by_status", "status"),
    Index("threads_by_deleting", "deleting"),
    Index("threads_by_incarnation", "incarnation"),
)

# The threads' metadata, for searching: see labels.py.
thread_labels = Table(
    "thread_labels",
    schema,
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
    Column("label", LargeBinary, primary_key=True),
    Index("threads_by_label", "label", "thread_id"),
)

runs = Table(
    "runs",
    schema,
    Column("id", Text, primary_key=True),
    Column("thread_id", Text, ForeignKey("threads.id"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("route", Text, nullable=False),
    Column("input", JSON, nullable=False),
    Column("idempotency_key", Text),
    Column("status", Text, nullable=False),
    Column("error", JSON(none_as_null=True)),
    Column("cancelling", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("attempted_from", Text),
    Column("caller", JSON(none_as_null=True)),
    Column("caller_key", Text),
    Column("resumption", JSON(none_as_null=True)),
    Column("output", LargeBinary),
    Column("stop_reason", Text),
    *_usage(),
    Column("position", Integer, nullable=False, server_default="0"),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("from_checkpoint", Text),
    Column("checkpoint_id", Text),
    Column("pause", JSON(none_as_null=True)),
    Column("options", JSON(none_as_null=True)),
    Column("not_before", Double),
    Column("rolling_back", Boolean, nullable=False, server_default=false()),
    # A run that was deleted or rolled back, or that only updated the state. Its row keeps a retry from starting it.
    Column("hidden", Boolean, nullable=False, server_default=false()),
    Index("runs_in_order", "thread_id", "position"),
    Index("runs_by_caller", "caller_key"),
    Index("runs_by_thread", "thread_id", "idempotency_key", unique=True),
)

commands = Table(
    "commands",
    schema,
    Column("thread_id", Text, ForeignKey("threads.id"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("instance_id", Text, nullable=False),
    Column("claim", Text, nullable=False),
)

# Those that were sent with an Idempotency-Key and no run.
direct_commands = Table(
    "direct_commands",
    schema,
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("job", Text, nullable=False),
    Column("instance_id", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Index("direct_commands_by_age", "thread_id", "created_at"),
)

signing_keys = Table(
    "signing_keys",
    schema,
    Column("purpose", Text, primary_key=True),
    Column("key", LargeBinary, nullable=False),
)

grants = Table(
    "grants",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("gate", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("pattern", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

# Ordered by position, since ids come from replicas' clocks. One that is not whole is rebuilt from those before it.
checkpoints = Table(
    "checkpoints",
    schema,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("thread_id", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("parent_id", Text),
    Column("run_id", Text, nullable=False),
    Column("whole", Boolean, nullable=False),
    Column("metadata", LargeBinary, nullable=False),
    Column("state", LargeBinary, nullable=False),
    Column("refs", JSON(none_as_null=True)),
    Index("checkpoints_by_thread", "thread_id", "namespace", "id", unique=True),
    Index("checkpoints_in_order", "thread_id", "namespace", "position"),
)

# The items of checkpoints' large values, which `refs` names by their numbers: see history/diffs.py.
segments = Table(
    "segments",
    schema,
    # A replica of an earlier format deletes a thread without knowing of this table.
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("stop", BigInteger, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

writes = Table(
    "writes",
    schema,
    Column("thread_id", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("checkpoint_id", Text, primary_key=True),
    Column("task_id", Text, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("task_path", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
)

_BYTEWISE = Text().with_variant(Text(collation="C"), "postgresql")

# Migration 0002 adds each database's own full-text index on `terms`.
memories = Table(
    "memories",
    schema,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", _BYTEWISE, nullable=False),
    Column("namespace", _BYTEWISE, nullable=False),
    Column("tenant", Text),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("content", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Column("source_type", Text, nullable=False),
    Column("source_id", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("tags", JSON, nullable=False),
    Column("supersedes", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("effective_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("identity", Text),
    Column("reflected", Boolean, nullable=False),
    Column("folded", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("tag_terms", Text, nullable=False),
    Column("embedding_model", Text, nullable=False),
    Column("embedding", LargeBinary().with_variant(ARRAY(REAL), "postgresql")),
    Index("memories_by_id", "id", unique=True),
    Index("memories_by_use", "namespace", "status", "updated_at"),
    Index("memories_by_event", "namespace", "kind", "effective_at"),
    Index("memories_by_identity", "identity"),
    Index("memories_by_expiry", "expires_at"),
)

jobs = Table(
    "jobs",
    schema,
    Column("name", Text, primary_key=True),
    Column("ran_at", Double, nullable=False),
    Column("owner", Text),
)

assistants = Table(
    "assistants",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("assistants_by_id", "id"),
)

assistant_versions = Table(
    "assistant_versions",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("assistant_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("definition", JSON, nullable=False),
)

crons = Table(
    "crons",
    schema,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE")),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    # None when it is disabled, or past its end.
    Column("due_at", Double),
    Column("definition", JSON, nullable=False),
    Index("crons_by_tenant", "tenant"),
    Index("crons_by_thread", "thread_id"),
    Index("crons_by_due", "due_at"),
)

# The ended runs whose webhook has not been delivered.
webhooks = Table(
    "webhooks",
    schema,
    Column("run_id", Text, primary_key=True),
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE")),
    Column("due_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Index("webhooks_by_thread", "thread_id"),
    Index("webhooks_by_due", "due_at"),
)

store_items = Table(
    "store_items",
    schema,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("namespace", _BYTEWISE, nullable=False),
    Column("key", _BYTEWISE, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("ttl", Double),
    Column("expires_at", Double),
    Column("size", Integer, nullable=False),
    # The large ones come last, since SQLite reads through a column to reach the next.
    Column("value", Text, nullable=False),
    Column("vectors", LargeBinary),
    Index("store_items_by_name", "tenant", "namespace", "key", unique=True),
    Index("store_items_by_expiry", "expires_at"),
)


def _index_where_set(name: str, *columns: str, unique: bool = False) -> Index:
    is_set = column(columns[0]).is_not(None)
    return Index(name, *columns, unique=unique, sqlite_where=is_set, postgresql_where=is_set)


# It has no foreign key, since an entry outlives its thread. Migration 0009 adds a trigger that refuses an update.
audit = Table(
    "audit",
    schema,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", AnyName),
    Column("tenant", AnyName),
    Column("thread_id", AnyName),
    Column("run_id", AnyName),
    Column("once", LargeBinary),
    Column("details", JSON, nullable=False),
    Index("audit_by_age", "created_at", "position"),
    Index("audit_by_action", "action", "position"),
    _index_where_set("audit_by_thread", "thread_id", "position"),
    _index_where_set("audit_by_subject", "subject", "position"),
    _index_where_set("audit_by_tenant", "tenant", "position"),
    _index_where_set("audit_once", "once", unique=True),
    # Or SQLite would use positions again once every entry had expired, and a reader's cursor would skip them.
    sqlite_autoincrement=True,
)

# Tokens and sandbox time, which outlive their threads. Rows are added, and later merged: see ledger.py.
usage = Table(
    "usage",
    schema,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("day", Date, nullable=False),
    Column("tenant", AnyName, nullable=False),
    # What the daily budget is counted by. It is cleared once the day is over.
    Column("caller_key", Text),
    Column("merged", Boolean, nullable=False, server_default=false()),
    *_usage(),
    Column("sandbox_seconds", Double, nullable=False, server_default="0"),
    Index("usage_by_day", "day", "tenant"),
    Index("usage_by_merged", "merged"),
    _index_where_set("usage_by_caller", "caller_key", "day"),
)

# The sandboxes that are awake or waking, and the replicas that are using each: see awake.py.
awake_sandboxes = Table(
    "awake_sandboxes",
    schema,
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
    Column("period", Text, nullable=False),
    Column("tenant", AnyName, nullable=False),
    Column("caller_key", Text),
    Column("awake_until", Double, nullable=False),
    Column("counted_until", Double),
    Column("stopping_until", Double),
    Index("awake_sandboxes_by_caller", "caller_key"),
)

sandbox_holds = Table(
    "sandbox_holds",
    schema,
    Column("thread_id", Text, ForeignKey("awake_sandboxes.thread_id", ondelete="CASCADE"), primary_key=True),
    Column("replica", Text, primary_key=True),
)
