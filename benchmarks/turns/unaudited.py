"""`threadyard` with the audit trail patched out, as a baseline. The product has no switch for that."""

import runpy
from collections.abc import Sequence
from functools import cache
from unittest.mock import patch

from sqlalchemy import Connection, Insert, Update, literal_column

from threadyard.sandbox.trail import Trail
from threadyard.storage import audit
from threadyard.storage.database import Database
from threadyard.storage.engines import compiled


def _no_entry(
    connection: Connection,
    *_: object,
    beside: audit.Statement | None = None,
    after: Sequence[compiled.Write] = (),
    **__: object,
) -> bool:
    compiled.together(connection, after)
    return beside is None or bool(compiled.write(connection, beside.write, beside.parameters))


@cache
def _returning(write: Insert | Update) -> Insert | Update:
    return write.returning(literal_column("1"))


async def _no_entry_beside(database: Database, *_: object, beside: audit.Statement) -> bool:
    return bool(await database.execute(_returning(beside.write), beside.parameters))


async def _no_transaction(*_: object, **__: object) -> None:
    pass


if __name__ == "__main__":
    with (
        patch.object(audit, "record", _no_entry),
        patch.object(audit, "commit", _no_entry_beside),
        patch.object(Trail, "_outcome", _no_transaction),
        patch.object(Database, "in_one_statement", Database.statement_by_statement),
    ):
        runpy.run_module("threadyard", run_name="__main__")
