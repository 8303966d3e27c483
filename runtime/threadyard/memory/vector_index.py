"""Build, drop and search an HNSW index of the embeddings, with pgvector.

The column is an array of any length, since an app may change its model. So the index is on a cast of it, and covers
only the embeddings of one length. It is no part of the database's format: every query works without it.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, Row, Select, literal_column, text

from threadyard.errors import StartupError
from threadyard.storage.engines.dialects import is_postgres

# Up to this many records, an exact search takes a few milliseconds, and an index would mostly meet other namespaces.
EXACT_UP_TO = 2000
_PREFIX = "memories_hnsw_"
# pgvector indexes no more, since a vector has to fit in a page.
_MAX_DIMENSIONS = {"vector": 2000, "halfvec": 4000}
_EXTENSION = text("SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'")
_INDEXES = text(
    "SELECT indexrelid::regclass::text AS path, relname AS name, indisvalid AS is_valid "
    "FROM pg_index JOIN pg_class ON oid = indexrelid "
    "WHERE indrelid = CAST(:table AS regclass) AND starts_with(relname, :prefix)"
)
_BUILDING = text("SELECT count(*) FROM pg_stat_progress_create_index WHERE relid = CAST(:table AS regclass)")
# An iterative scan goes on until enough records pass the filters. The planner cannot see what a sort costs here,
# which is to fetch and cast every vector.
_SETTINGS = text(
    "SELECT set_config('hnsw.ef_search', :ef_search, true), set_config('hnsw.iterative_scan', 'relaxed_order', true), "
    "set_config('enable_sort', 'off', true)"
)


def build(connection: Connection, dimensions: int, m: int, ef_construction: int) -> bool:
    """Build the index without blocking writes, and then drop any other. False if it was there. Takes no transaction."""
    table, kind = _idle_table(connection), _type_for(dimensions)
    home, version = connection.execute(_EXTENSION).one()
    if [*map(int, version.split(".")[:2])] < [0, 8]:
        raise StartupError(f"The index needs pgvector 0.8, and the database has {version}. Update the extension.")
    name = f"{_PREFIX}{dimensions:d}_{m:d}_{ef_construction:d}"
    # A build that was cut short leaves an index that is not valid, and that every write still has to keep up.
    _drop(connection, [each for each in _indexes(connection, table) if not each.is_valid])
    earlier = _indexes(connection, table)
    connection.exec_driver_sql(
        f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {name} ON {table} "
        f"USING hnsw ((CAST(embedding AS {home}.{kind}({dimensions:d}))) {home}.{kind}_cosine_ops) "
        f"WITH (m = {m:d}, ef_construction = {ef_construction:d}) WHERE cardinality(embedding) = {dimensions:d}"
    )
    _drop(connection, [each for each in earlier if each.name != name])
    return all(each.name != name for each in earlier)


def drop(connection: Connection) -> bool:
    """False if there was no index. Takes no transaction."""
    _drop(connection, found := _indexes(connection, _idle_table(connection)))
    return bool(found)


def nearest(
    connection: Connection, ids: Select[str], home: str, query: Sequence[float], count: int, ef_search: int
) -> list[str] | None:
    """About the nearest of these records. None if there is no index, or if an exact search would do better."""
    size = len(query)
    if not any(each.is_valid for each in _indexes(connection, "memories", f"{_PREFIX}{size}_")):
        return None
    if connection.scalar(ids.offset(EXACT_UP_TO).limit(1)) is None:
        return None
    # The length is in the text, so that the plan of a prepared statement can use the partial index.
    kind = f"{home}.{_type_for(size)}({size})"
    distance = text(f"CAST(embedding AS {kind}) OPERATOR({home}.<=>) CAST(:query AS {kind}) AS distance")
    closest = ids.add_columns(distance).where(text(f"cardinality(embedding) = {size}"))
    connection.execute(_SETTINGS, {"ef_search": str(ef_search)})
    rows = connection.execute(closest.order_by(literal_column("distance")).limit(count), {"query": str([*query])}).all()
    connection.exec_driver_sql("SET LOCAL enable_sort = DEFAULT")
    # Too few: the scan gave up among the records of other namespaces.
    return [record_id for record_id, _ in sorted(rows, key=lambda row: row[::-1])] if len(rows) == count else None


def _type_for(dimensions: int) -> str:
    for kind, most in _MAX_DIMENSIONS.items():
        if dimensions <= most:
            return kind
    raise StartupError(
        f"The model's embeddings have {dimensions:,} dimensions, and pgvector indexes at most {most:,}. "
        "Choose a smaller model, or ask this one for fewer dimensions in src/embeddings.py."
    )


def _idle_table(connection: Connection) -> str:
    """The table's full name, since outside a transaction the app's schema is not on the search path."""
    if not is_postgres(connection):
        raise StartupError("The index needs Postgres. On SQLite the search is always exact.")
    schema = connection.get_execution_options()["schema_translate_map"][None]
    table = f"{connection.dialect.identifier_preparer.quote_identifier(schema)}.memories"
    if connection.scalar(_BUILDING, {"table": table}):
        raise StartupError("An index is being built already. Wait for that to end.")
    return table


def _indexes(connection: Connection, table: str, prefix: str = _PREFIX) -> Sequence[Row[str, str, bool]]:
    return connection.execute(_INDEXES, {"table": table, "prefix": prefix}).all()


def _drop(connection: Connection, indexes: Sequence[Row[str, str, bool]]) -> None:
    for index in indexes:
        connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {index.path}")
