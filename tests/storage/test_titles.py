"""Default titles, and searching and editing threads on both databases."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadyard.storage import edits, labels, tables, thread_search, threads, titles

PICTURE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    ("messages", "title"),
    [
        (
            [{"role": "system", "content": "Be brief."}, user("  Fix\r\n\tthe\0 \x1b\ud800\u202ebug "), user("2")],
            "Fix the bug",
        ),
        ([user([PICTURE, {"type": "text", "text": "What"}, {"type": "text", "text": "is it?"}])], "What is it?"),
        ([user([PICTURE]), user(" "), user("Later")], "Later"),
        ([{"role": "assistant", "content": "Hi"}, ["ai", "Hi"], user(None), 7], None),
        ("Only text", "Only text"),
        ([["human", "A pair"]], "A pair"),
        ({"type": "human", "content": "A type"}, "A type"),
        (
            [{"lc": 1, "id": ["langchain_core", "messages", "HumanMessage"], "kwargs": {"content": "Wrapped"}}],
            "Wrapped",
        ),
        ([user("x" * 80)], "x" * 80),
        ([user("語" * 100_000)], "語" * 79 + "…"),
        ([user("sentence " * 20)], " ".join(["sentence"] * 8) + "…"),
    ],
    ids=range(11),
)
def test_the_default_title_is_the_first_user_messages_text(messages, title):
    assert titles.default_title({"messages": messages}) == title


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(), max_size=200))
def test_any_text_gives_a_short_line_that_its_own_words_find(text):
    title = titles.default_title({"messages": [user(text)]}) or ""

    assert len(title) <= 80
    assert b"\0" not in title.encode()
    assert len(title.splitlines()) <= 1
    assert all(word in titles.columns("id", title)["search_text"] for word in titles.words(title))


async def found(database, q):
    criteria = thread_search.Criteria(words=titles.words(q))
    return {each.id for each in await database.transact(thread_search.newest, criteria, 50, status=None, before=None)}


async def test_every_word_must_be_in_the_title_or_the_id_in_any_case(database):
    named = {
        "a": "Die Straße nach KÖLN",
        "b": "ΟΔΌΣ 100% sure",
        "c": r"snake_case a/b\c",
        "Заявка-7": None,
        "Old": None,
        "7": "Łódź",
    }
    for thread_id, title in named.items():
        await database.transact(threads.create, thread_id, {}, title=title)
    # As a replica of an earlier release leaves it.
    old = tables.threads.update().where(tables.threads.c.id == "Old").values(search_text=None)
    await database.transact(lambda connection: connection.execute(old).rowcount)
    expected = {
        "ko\u0308ln STRASSE": {"a"},
        "köln sure": set(),
        "οδός B": {"b"},
        "зАЯВКА": {"Заявка-7"},
        "oLD": {"Old"},
        "lodz": {"7"},
        "%": {"b"},
        "_": {"c"},
        "/": {"c"},
        "b\\c": {"c"},
        "' OR 1=1 --": set(),
        " \0": {*named},
    }

    assert {q: await found(database, q) for q in expected} == expected


async def test_edits_of_different_keys_at_the_same_moment_all_hold(database):
    thread = await database.transact(threads.create, "t", {"old": 1})
    changes = [edits.Edit({f"k{n}": n}) for n in range(10)] + [edits.Edit(removed=frozenset({"old"}), title="New")]

    await asyncio.gather(*(database.transact(edits.apply, thread, edit) for edit in changes))

    thread = await database.transact(threads.get, "t")
    assert (thread.title, thread.metadata) == ("New", {f"k{n}": n for n in range(10)})
    for wanted, count in (({"k0": 0, "k9": 9}, 1), ({"old": 1}, 0)):
        assert await database.transact(thread_search.count, thread_search.Criteria(labels.containing(wanted))) == count
