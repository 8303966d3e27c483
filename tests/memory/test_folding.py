"""Searching without accents, and the migration that brings stored text up to it."""

from alembic.migration import MigrationContext
from alembic.operations import Operations
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from tests.memory.making import HOME, recall, record, seed
from threadyard.memory.records import column
from threadyard.memory.terms import terms, words
from threadyard.storage.migrations.versions import v0010_plain_letters
from threadyard.storage.tables import memories

TYPED = dict(zip("łøđðıħŧŋƒǿóźñx", "loddihtnfooznx", strict=True))
TYPED |= {"þ": "th", "æ": "ae", "ǣ": "ae", "œ": "oe", "ß": "ss"}


@settings(derandomize=True, deadline=None)
@given(st.text("".join(TYPED), min_size=1), st.sampled_from([str.lower, str.upper, str.title]))
def test_a_latin_word_is_found_as_it_is_typed_in_ascii(word, case):
    assert words(case(word)) == ["".join(TYPED[letter] for letter in word)]


def test_every_letter_of_the_european_latin_blocks_has_an_ascii_spelling():
    letters = [each for each in map(chr, range(0xC0, 0x180)) if each.isalpha() and each != "ŉ"]
    assert [each for each in letters if not "".join(words(each)).isascii()] == []


async def test_the_migration_recomputes_the_terms_that_differ_in_every_batch(database, store, monkeypatch):
    def stored(connection):
        return connection.execute(select(column.id, column.terms, column.tag_terms).order_by(column.id)).all()

    def upgrade(connection):
        with Operations.context(MigrationContext.configure(connection)):
            v0010_plain_letters.upgrade()

    def as_before(connection):
        old = " ".join(terms(HOME, ["łodz", "東京", "東", "京"]))
        connection.execute(memories.update().where(column.content == "Łódź 東京").values(terms=old))

    monkeypatch.setattr(v0010_plain_letters, "_BATCH", 2)
    await seed(database, *(record(text, tags=["Łódź"]) for text in ["Łódź 東京", "Zoë", "plain"] * 3))
    current = await database.transact(stored)
    await database.transact(as_before)
    assert await recall(store, "lodz") == []

    await database.transact(upgrade)

    assert await database.transact(stored) == current
    assert len(await recall(store, "lodz")) == 3
    assert await recall(store, tags=["lodz"]) == []
