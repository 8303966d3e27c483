"""Run the statements of every turn straight on the driver's cursor.

SQLAlchemy still compiles each, once, and its types still convert the values. What is left out is the cache lookup, the
context and the result object that it makes for every execution, which cost more than the database's own work.
"""

import re
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, cast

from sqlalchemy import Connection, Delete, Dialect, Insert, Row, Select, Update

Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete
Parameters = Mapping[str, object]
Write = tuple[Statement, Parameters]
_MOST_CURSORS = 200
_Row = Row[*tuple[Any, ...]]
_Convert = Callable[[Any], Any] | None


class _Result(NamedTuple):
    rows: list[_Row]
    changed: int


def rows(connection: Connection, statement: Statement, parameters: Parameters) -> list[_Row]:
    """Its rows, as named tuples. `statement` must be built once and kept, and have no list in an `in_`."""
    return _execute(connection, statement, parameters).rows


def first(connection: Connection, statement: Statement, parameters: Parameters) -> _Row | None:
    return next(iter(rows(connection, statement, parameters)), None)


def one(connection: Connection, statement: Statement, parameters: Parameters) -> _Row:
    """The first row of a statement that always gives one."""
    if (row := first(connection, statement, parameters)) is None:
        raise LookupError(f"No row came of {statement}")
    return row


def write(connection: Connection, statement: Statement, parameters: Parameters) -> int:
    """The number of rows that it changed."""
    return _execute(connection, statement, parameters).changed


def together(connection: Connection, writes: Sequence[Write]) -> list[_Row]:
    """Run writes that do not depend on one another, and give the last one's rows. Postgres gets one statement."""
    if not writes:
        return []
    if connection.dialect.name != "postgresql":
        return [rows(connection, *each) for each in writes][-1]
    parts = [_compiled(connection, *each) for each in writes]
    values = [value for part, (_, given) in zip(parts, writes, strict=True) for value in part.values(given)]
    return _send(connection, _joined(*parts), values, parts[-1]).rows


@lru_cache(maxsize=100)
def _joined(*parts: "_Compiled") -> str:
    """The earlier ones become the last one's WITH clause. Their placeholders are numbered on from one to the next."""
    starts = accumulate((part.arity for part in parts), initial=0)
    *earlier, last = (_renumbered(part.sql, start) for part, start in zip(parts, starts, strict=False))
    clause = ", ".join(f"write{number} AS ({sql})" for number, sql in enumerate(earlier))
    return f"WITH {clause} {last}" if earlier else last


def _renumbered(sql: str, start: int) -> str:
    return re.sub(r"\$(\d+)", lambda placeholder: f"${start + int(placeholder[1])}", sql)


def command(connection: Connection, sql: str) -> None:
    """Run SQL that has no parameters and gives no rows."""
    _send(connection, sql, [])


def _compiled(connection: Connection, statement: Statement, parameters: Parameters) -> "_Compiled":
    schemas = connection.get_execution_options().get("schema_translate_map")
    return compile_once(statement, connection.dialect, schemas and schemas[None], tuple(parameters))


def _execute(connection: Connection, statement: Statement, parameters: Parameters) -> _Result:
    compiled = _compiled(connection, statement, parameters)
    return _send(connection, compiled.sql, compiled.values(parameters), compiled)


def _send(connection: Connection, sql: str, values: list[object], shape: "_Compiled | None" = None) -> _Result:
    """`shape` is the statement whose columns the rows have."""
    cursor = None
    try:
        cursor = _cursor(connection, sql)
        cursor.execute(sql, values)
        # SQLite ends a statement only when its last row has been read.
        found = [shape.row(each, cursor) for each in cursor.fetchall()] if shape and shape.columns else []
        return _Result(found, cursor.rowcount)
    except connection.dialect.loaded_dbapi.Error as error:
        # As for any statement: it raises a DBAPIError, and drops the connections that are of no more use.
        connection._handle_dbapi_exception(error, sql, None, cursor, None)
    finally:
        if cursor is not None and not isinstance(cursor, sqlite3.Cursor):
            empty(cursor)


def _cursor(connection: Connection, sql: str) -> Any:
    driver: Any = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.cursor()
    from psycopg import RawCursor

    return kept_cursor(connection.info.setdefault("cursors", {}), sql, RawCursor, driver)


def kept_cursor(kept: dict[str, Any], sql: str, kind: type, driver: object) -> Any:
    """On Postgres each statement keeps its cursor, since a new one has to look up every type's conversion again."""
    # SQLAlchemy closes the cursor of a statement that fails.
    if sql not in kept or kept[sql].closed:
        if len(kept) >= _MOST_CURSORS:
            kept.clear()
        kept[sql] = kind(driver)
    return kept[sql]


def empty(cursor: Any) -> None:
    """A cursor that is kept must not keep its values and its rows, which may be a whole conversation."""
    cursor._reset()
    # It has none if the statement failed before it began.
    if transformer := getattr(cursor, "_tx", None):
        transformer.set_pgresult(None)


class _Compiled:
    def __init__(self, statement: Statement, dialect: Dialect, schema: str | None, names: tuple[str, ...]) -> None:
        # Given Postgres's own placeholders, psycopg need not parse the text. It would do so each time for a long one.
        positional = dialect if dialect.positional else cast(Any, type(dialect))(paramstyle="numeric_dollar")
        # A copy either way. A write remembers the columns that it was asked for, and so would one that is built on it.
        own = statement.inline() if isinstance(statement, Insert) else statement.execution_options()
        schemas = {"schema_translate_map": {None: schema}, "render_schema_translate": True} if schema else {}
        compiled = own.compile(dialect=positional, column_keys=[*names], **cast(Any, schemas))
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self.sql, self.columns = compiled.string, [*own.exported_columns]
        self.arity = len(binds)
        self._dialect = dialect
        self._constants = {name: bind.effective_value for name, bind in binds if not bind.required}
        self._binds = [(name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds]
        self._readers: list[_Convert] = []
        self._row: Any = namedtuple("_row", [str(each.key) for each in self.columns], rename=True)  # type: ignore[misc]

    def values(self, parameters: Parameters) -> list[object]:
        given = {**self._constants, **parameters}
        return [convert(given[name]) if convert else given[name] for name, convert in self._binds]

    def row(self, values: Sequence[object], cursor: Any) -> _Row:
        if not self._readers:
            # Some types choose their conversion by the type that the database says it sent.
            self._readers = [
                column.type.dialect_impl(self._dialect).result_processor(self._dialect, sent[1])
                for column, sent in zip(self.columns, cursor.description, strict=True)
            ]
        converted = [read(value) if read else value for read, value in zip(self._readers, values, strict=True)]
        return cast(_Row, self._row(*converted))


compile_once = lru_cache(maxsize=1000)(_Compiled)
