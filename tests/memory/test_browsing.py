import random

import pytest
from pydantic import ValidationError

from tests.memory.making import NOW, record, seed
from threadyard.memory import BrowseQuery, InvalidCursor
from threadyard.memory.records import row_of
from threadyard.storage.tables import memories

RECORDS = [
    record("École 100%", 0, id="a", namespace="tenant=a|user=1", confidence=0.2),
    record("école_b", 1, id="b", namespace="tenant=ab", kind="episodic", confidence=0.5, expires_at=NOW),
    record("other", 2, id="c", namespace="tenant=A|user=1", status="candidate", source={"type": "run"}),
]


def where(field, op, value=None, **more):
    return {"filters": [{"field": field, "op": op, **({} if value is None else {"value": value}), **more}]}


QUERIES = [
    ({"namespacePrefix": "tenant=a|"}, "a"),
    ({"namespacePrefix": "tenant=_"}, ""),
    ({"namespace": "tenant=ab", "namespacePrefix": "tenant=a"}, "b"),
    ({"status": []}, ""),
    ({"status": "active", "kind": ["episodic", "reflection"]}, "b"),
    ({"sourceType": "run"}, "c"),
    ({"now": NOW}, "ac"),
    ({"since": "2026-06-16T12:00:00Z", "until": NOW}, "b"),
    (where("status", "notIn", values=["active"]), "c"),
    (where("content", "contains", "ÉCOLE"), "ab"),
    (where("content", "notContains", "%"), "bc"),
    (where("content", "startsWith", "école_"), "b"),
    (where("content", "endsWith", "0%"), "a"),
    (where("content", "equals", "OTHER"), "c"),
    (where("namespace", "startsWith", "tenant=A"), "c"),
    (where("confidence", "between", 0.2, to=0.5), "ab"),
    (where("confidence", "gt", 0.5), "c"),
    (where("updatedAt", "onDay", "2026-06-16"), "b"),
    (where("updatedAt", "afterDay", "2026-06-16"), "a"),
    (where("updatedAt", "betweenDays", "2026-06-15", to="2026-06-16"), "bc"),
    ({"orderBy": [{"field": "namespace"}]}, "cba"),
]


async def test_filters_and_sorting(database, store):
    await seed(database, *RECORDS)

    for query, ids in QUERIES:
        page = await store.browse(BrowseQuery.model_validate(query))
        assert ("".join(each.id for each in page.records), page.total) == (ids, len(ids)), query


async def test_a_cursor_walks_any_order_once_and_belongs_to_its_query(database, store):
    dice = random.Random(7)
    await seed(
        database,
        *(
            record("x", dice.randrange(3), confidence=dice.choice([0.1, 1]), namespace=dice.choice("aAé"))
            for _ in range(30)
        ),
    )
    for _ in range(8):
        fields = dice.sample(["updatedAt", "confidence", "namespace", "kind"], 2)
        order = [{"field": field, "dir": dice.choice(["asc", "desc"])} for field in fields]
        walked, cursor = [], None
        while cursor or not walked:
            page = await store.browse(BrowseQuery(order_by=order, limit=6, cursor=cursor))
            walked, cursor, last = walked + page.records, page.continuation, cursor
            assert page.total == 30
        assert walked == (await store.browse(BrowseQuery(order_by=order))).records

    for wrong in (BrowseQuery(cursor=last), BrowseQuery(order_by=order, cursor=last[:-8]), BrowseQuery(cursor="é")):
        with pytest.raises(InvalidCursor):
            await store.browse(wrong)


@pytest.mark.parametrize(
    "query",
    [
        {"limit": 1001},
        {"orderBy": [{"field": "id; DROP TABLE memories"}]},
        where("kind", "in", values=[]),
        where("confidence", "between", 0.1),
        {"filters": where("content", "equals", "a")["filters"] * 2},
    ],
)
def test_a_bad_query_is_refused(query):
    with pytest.raises(ValidationError):
        BrowseQuery.model_validate(query)


async def test_words_filter_before_the_limit_and_the_facets_count_the_same_records(database, store):
    def some(count, content, **fields):
        return [record(content, namespace=f"tenant={n % 3}", **fields) for n in range(count)]

    await seed(database, *some(60, "Refund due"), *some(6, "due: refund", days=9, source={"type": "run"}))
    await seed(database, *some(3, "refunds due"), *some(3, "refund"))

    first = await store.browse(BrowseQuery(query="due REFUND", facets=True))
    rest = await store.browse(BrowseQuery(query="due REFUND", cursor=first.continuation))
    narrowed = await store.of_tenant("1").browse(BrowseQuery(query="refund", source_type="run", facets=True))

    assert (first.total, len({each.id for each in first.records + rest.records})) == (66, 66)
    assert first.facets.by_source_type == {"human": 60, "run": 6}
    assert (len(narrowed.records), narrowed.total, narrowed.facets.by_namespace) == (2, 2, {"tenant=1": 2})
    assert (await store.browse(BrowseQuery(query="* &"))).total == 0
    with pytest.raises(InvalidCursor):
        await store.browse(BrowseQuery(query="due", cursor=first.continuation))


async def test_a_search_says_how_many_namespaces_it_left_out(database, store):
    rows = [row_of(record("a b c d", namespace=f"user={n}")) for n in range(1002)]
    insert = memories.insert().values(reflected=False, embedding_model="")
    await database.transact(lambda connection: connection.execute(insert, rows).close())

    page = await store.browse(BrowseQuery(query="a b c d", facets=True))

    assert (page.total, page.facets.total, page.unsearched_namespaces) == (1000, 1000, 2)
