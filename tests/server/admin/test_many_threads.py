"""A search for a subject goes through the threads a few at a time."""

import pytest

from tests.databases import copy_sqlite
from threadyard.server.admin.holdings import threads_of
from threadyard.storage import subjects, threads
from threadyard.storage.database import open_database
from threadyard.storage.scopes import Scope


@pytest.mark.parametrize("at_once", [1, 2, 3, 6, 7])
async def test_each_thread_is_found_once_across_stretches_of_other_peoples(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(subjects, "_THREADS_AT_ONCE", at_once)
    copy_sqlite(tmp_path)
    async with open_database(tmp_path) as database:
        for name in "abcdef":
            await database.transact(threads.create, name, {}, "ann" if name in "abf" else "bob", None, None)

        assert [each.id async for each in threads_of(database, subjects.Subject("ann", Scope()))] == ["a", "b", "f"]
