"""Find and erase the records that can be attributed to one subject.

A record names no author. It is theirs if its namespace names them, if their own tenant wrote it, or if it is the
episode of one of their runs.
"""

from collections.abc import AsyncIterator

from sqlalchemy import ColumnElement, Connection, func, literal, select

from threadyard.memory import namespaces, writing
from threadyard.memory.own_store import Reach
from threadyard.memory.records import RECORDS, Record, column, record_of
from threadyard.memory.store import MemoryStore
from threadyard.storage import subjects
from threadyard.storage.scopes import includes
from threadyard.storage.subjects import Subject


def count(connection: Connection, subject: Subject) -> int:
    return connection.execute(select(func.count(column.id)).where(_is_theirs(subject))).scalar_one()


def after(connection: Connection, subject: Subject, last_id: str, most: int) -> list[Record]:
    """The next few, in the order of their ids."""
    query = RECORDS.where(_is_theirs(subject), column.id > last_id).order_by(column.id).limit(most)
    return [*map(record_of, connection.execute(query))]


def erase(connection: Connection, subject: Subject) -> int:
    return writing.erase_where(connection, _is_theirs(subject))


async def in_own_store(store: MemoryStore, subject: Subject) -> AsyncIterator[Record]:
    """Their records in the app's own store, if it has one."""
    async for reach, theirs in _own_namespaces(store, subject):
        for record in await store._transact(reach, _matching, theirs):
            yield record


async def erase_in_own_store(store: MemoryStore, subject: Subject) -> int:
    erased = [
        await store._transact(r, writing.erase_where, theirs) async for r, theirs in _own_namespaces(store, subject)
    ]
    return sum(erased)


async def _own_namespaces(store: MemoryStore, subject: Subject) -> AsyncIterator[tuple[Reach, ColumnElement[bool]]]:
    """Each namespace, with the condition for their records in it. Only the database knows whose each run was."""
    for name in await store._own.namespaces() if store._own else ():
        episodes = await store._transact(reach := Reach(name), _matching, column.source_type == "run")
        run_ids = await store._database.transact(subjects.their_runs, subject, [each.source.id for each in episodes])
        yield reach, _is_theirs(subject, column.source_id.in_(run_ids))


def _matching(connection: Connection, condition: ColumnElement[bool]) -> list[Record]:
    return [*map(record_of, connection.execute(RECORDS.where(condition).order_by(column.id)))]


def _is_theirs(subject: Subject, of_their_run: ColumnElement[bool] | None = None) -> ColumnElement[bool]:
    if of_their_run is None:
        of_their_run = subjects.is_their_run(subject, column.source_id)
    named = includes(literal("|") + column.namespace + "|", f"|{namespaces.namespace(user=subject.name)}|")
    episode = (column.source_type == "run") & of_their_run
    theirs = (named | episode) & subject.scope.rows(column.tenant)
    return theirs | (column.tenant == subject.own_tenant) if subject.own_tenant else theirs
