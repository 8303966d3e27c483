"""Store embeddings in the database, and find the nearest: by pgvector in Postgres, or else by NumPy."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Select, func, literal_column, select, text
from sqlalchemy.exc import DBAPIError

from threadyard.errors import StartupError
from threadyard.memory import vector_index
from threadyard.memory.records import Where, column
from threadyard.specs.memory import Vector
from threadyard.storage.engines.dialects import is_postgres, take_turns

_HOME = text("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'")


@dataclass(frozen=True)
class Embedding:
    model: str
    values: Sequence[float]


def columns_of(connection: Connection, embedding: Embedding | None) -> dict[str, object]:
    if embedding is None:
        return {"embedding_model": "", "embedding": None}
    stored = list(embedding.values) if is_postgres(connection) else array("f", embedding.values).tobytes()
    return {"embedding_model": embedding.model, "embedding": stored}


def require_pgvector(connection: Connection) -> None:
    if not is_postgres(connection):
        return
    take_turns(connection, "pgvector")
    try:
        if connection.scalar(_HOME) is None:
            # Not in the app's schema: other apps may come to depend on it.
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise StartupError(
            f"Hybrid recall needs pgvector: {cause}. Have the database's administrator run CREATE EXTENSION vector.",
            code="database_unavailable",
        ) from None


def nearest(connection: Connection, query: Embedding, config: Vector, where: Where) -> list[str]:
    """The ids of the nearest records, by cosine distance. Only the same model's vectors can be compared."""
    ids = select(column.id).where(column.embedding_model == query.model, *where)
    if not is_postgres(connection):
        return _by_numpy(connection, ids, query.values, config.vector_k)
    home = connection.scalar(_HOME)
    indexed = vector_index.nearest(connection, ids, home, query.values, config.vector_k, config.ef_search)
    return indexed or _by_pgvector(connection, ids, home, query.values, config.vector_k)


def _by_pgvector(connection: Connection, ids: Select[str], home: str, query: Sequence[float], count: int) -> list[str]:
    distance = text(f"{home}.cosine_distance(CAST(embedding AS {home}.vector), CAST(:query AS {home}.vector))")
    same_size = ids.where(func.cardinality(literal_column("embedding")) == len(query))
    return list(connection.scalars(same_size.order_by(distance, column.id).limit(count), {"query": str([*query])}))


def _by_numpy(connection: Connection, ids: Select[str], query: Sequence[float], count: int) -> list[str]:
    same_size = ids.where(func.length(column.embedding) == 4 * len(query))
    if not (rows := connection.execute(same_size.add_columns(column.embedding).order_by(column.id)).all()):
        return []
    import numpy

    matrix = numpy.frombuffer(b"".join(row.embedding for row in rows), numpy.float32).reshape(len(rows), -1)
    closeness = matrix @ numpy.asarray(query, numpy.float32) / numpy.linalg.norm(matrix, axis=1)
    return [rows[at].id for at in numpy.argsort(-closeness, kind="stable")[:count]]
