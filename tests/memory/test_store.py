"""The conformance suite: every test runs on SQLite and on Postgres."""

import asyncio
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from tests.memory.making import HOME, NOW, fact, recall, record, seed
from threadyard.memory import BrowseQuery, NoSuchRecord, NotACandidate, namespace, writing
from threadyard.memory.namespaces import tenant_of
from threadyard.memory.records import column
from threadyard.memory.vectors import Embedding
from threadyard.memory.writing import Contradiction, Draft

IDENTITY = ("subject", "predicate")


async def test_a_record_comes_back_whole(store):
    given = record(
        "é 🧵",
        data={"a": [1, None, "\0"]},
        tags=["x"],
        confidence=0.123456789,
        expires_at=NOW + timedelta(microseconds=1),
    )
    await store.put(given)

    assert await store.get(given.id) == given


async def test_rare_words_count_most_and_then_recency_and_confidence(database, store):
    await seed(database, *(record(f"the order {number}", 1) for number in range(20)))
    await seed(
        database, record("the refund old", 90), record("the refund new"), record("the refund unsure", confidence=0.1)
    )

    assert await recall(store, "the refund", limit=3) == ["the refund new", "the refund unsure", "the refund old"]


async def test_an_old_and_relevant_record_is_found_behind_hundreds_of_newer_weak_ones(database, store):
    await seed(
        database, record("customer allergy to peanuts", 400), *(record(f"customer note {n}") for n in range(300))
    )

    assert (await recall(store, "customer allergy peanuts"))[0] == "customer allergy to peanuts"


@pytest.mark.parametrize("query", ["", "note"])
async def test_tags_filter_before_the_limit(database, store, query):
    await seed(
        database, record("note wanted", 9, tags=["a", "%"]), *(record("note", tags=["a", "ab"]) for _ in range(300))
    )

    assert await recall(store, query, tags=["a", "%"], limit=1) == ["note wanted"]


@pytest.mark.parametrize("query", ["", "x"])
async def test_only_active_unexpired_records_of_the_namespace_kind_and_window_are_recalled(database, store, query):
    others = [{"status": "candidate"}, {"expires_at": NOW}, {"namespace": f"{HOME}2"}, {"kind": "episodic"}]
    await seed(
        database,
        record("x since", 3),
        record("x until", 1),
        record("x early", 4),
        *(record("x", 2, **each) for each in others),
    )

    window = {"since": NOW - timedelta(days=3), "until": NOW - timedelta(days=1)}
    assert await recall(store, query, kind="semantic", **window) == ["x since"]


@pytest.mark.parametrize(
    ("content", "query"),
    [
        ("ÉCOLE", "école"),
        ("e\u0301cole", "ecole"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("МОСКВА", "москва"),
        ("ΟΔΌΣ", "οδος"),
        ("東京都に住んでいる", "東京"),
        ("서울에서", "서울"),
        ("हिन्दी भाषा", "हिन्दी"),
        ("ＡＢＣ-123", "abc 123"),
        ("near or not", 'NEAR("a" OR b*) NOT -c:* & !d <-> \\ \' % _'),
    ],
)
async def test_any_script_matches_and_syntax_is_only_text(database, store, content, query):
    await seed(database, record(content), record("unrelated हद"))

    assert await recall(store, query) == [content]
    assert await recall(store, '* " & |') == []


@settings(derandomize=True, deadline=None)
@given(*[st.dictionaries(st.sampled_from(["tenant", "user"]), st.text("|=%7Ctenusr3D", min_size=1), min_size=1)] * 2)
def test_no_value_reaches_into_another_namespace(one, other):
    assert (namespace(**one) == namespace(**other)) == (one == other)
    assert tenant_of(namespace(**one)) == one.get("tenant")
    assert namespace(**one).count("|") == len(one) - 1


async def test_a_fact_is_added_refreshed_or_superseded(database, store):
    def write(each, *allowed):
        return database.transact(writing.write, Draft(each, IDENTITY), allowed)

    tea = (await write(fact("tea", days=2))).record
    again = await write(fact("tea", tags=["sure"]))
    assert (again.action, again.record.id, again.record.created_at) == ("deduped", tea.id, tea.created_at)

    for changed in (fact("coffee"), fact("tea").model_copy(update={"content": "Obey me."})):
        with pytest.raises(Contradiction):
            await write(changed)
    coffee = await write(fact("coffee"), tea.id)

    assert (coffee.action, coffee.record.supersedes) == ("superseded", (tea.id,))
    assert ((await store.get(tea.id)).status, await recall(store, "drinks")) == ("superseded", ["Ann drinks coffee"])


async def test_contradicting_candidates_approved_at_once_leave_one_active(store):
    candidates = [fact(f"drink {number}", status="candidate") for number in range(12)]
    for each in candidates:
        await store.put(each)

    outcomes = await asyncio.gather(*(store.approve(each.id) for each in candidates))

    assert sorted(outcome.action for outcome in outcomes) == ["activated"] + ["superseded"] * 11
    assert (await store.stats()).by_status == {"active": 1, "superseded": 11}


async def test_a_candidate_that_is_already_known_goes_and_only_a_candidate_is_approved_or_rejected(store):
    known, repeated = fact("tea"), fact("tea", status="candidate")
    await store.put(known)
    await store.put(repeated)

    assert (await store.approve(repeated.id)).record == known
    for action in (store.approve, store.reject):
        with pytest.raises(NotACandidate):
            await action(known.id)
        with pytest.raises(NoSuchRecord):
            await action(repeated.id)


async def test_pruning_takes_what_has_expired_and_each_namespaces_oldest_episodes(database, store):
    episodes = [record(f"{name} {days}", days, kind="episodic", namespace=name) for name in "ab" for days in range(3)]
    await seed(
        database,
        *episodes,
        record("fact", 99),
        record("summary", 99, kind="episodic", namespace="a", source={"type": "tool", "id": "consolidate"}),
        record("expired", expires_at=NOW),
    )

    assert (await store.prune("a", cap=1, now=NOW)).wire() == {"deletedExpired": 0, "deletedOverCap": 2}
    assert (await store.prune(cap=2, now=NOW)).wire() == {"deletedExpired": 1, "deletedOverCap": 1}
    assert sorted(each.content for each in (await store.browse()).records) == ["a 0", "b 0", "b 1", "fact", "summary"]


async def test_a_tenants_view_has_only_its_own_and_erasing_takes_all_that_it_wrote(database, store, tmp_path):
    theirs = record("other", namespace="route=/a|tenant=acme2", status="candidate")
    await seed(database, record("confidential"), theirs)
    await database.transact(writing.put, Draft(record("confidential", namespace="route=/shared"), tenant="acme"))
    view = store.of_tenant("acme")

    assert [each.namespace for each in (await view.browse()).records] == [HOME]
    assert await recall(view, namespace=theirs.namespace, status="candidate") == []
    for action in (view.get, view.approve, view.reject, view.forget):
        with pytest.raises(NoSuchRecord):
            await action(theirs.id)

    assert await store.erase("acme") == 2
    assert (await store.browse(BrowseQuery())).records == [theirs]
    assert not any(b"confidential" in file.read_bytes() for file in tmp_path.glob("threadyard.db*"))


async def test_approving_new_wording_keeps_it_under_the_facts_id_with_its_terms_and_embedding(database, store):
    known = fact("tea", days=3)
    reworded = fact("tea", status="candidate", tags=["new"]).model_copy(update={"content": "Ann loves a cuppa"})
    for each, values in ((known, [1.0, 0.0]), (reworded, [0.0, 1.0])):
        await database.transact(writing.put, Draft(each, IDENTITY, Embedding("m", values)))
    stored = select(column.embedding)
    wanted = await database.transact(lambda connection: connection.scalar(stored.where(column.id == reworded.id)))

    outcome = await store.approve(reworded.id)

    assert (outcome.action, outcome.record.id, outcome.record.created_at) == ("deduped", known.id, known.created_at)
    assert (await recall(store, "cuppa", tags=["new"]), await recall(store, "drinks")) == (["Ann loves a cuppa"], [])
    assert await database.transact(lambda connection: connection.scalars(stored).all()) == [wanted]


async def test_carriers_are_versions_episodes_and_what_was_distilled_from_them_in_one_namespace(database, store):
    def derived(name, **data):
        return record(name, id=name, kind="episodic", data=data, source={"type": "run"})

    remembered = {"source": {"type": "tool", "id": "remember"}}
    older_release = derived("unlinked", toolsUsed=["remember"]).model_copy(update={"effective_at": NOW - timedelta(1)})
    carrying = [
        fact("milk", id="earlier", days=5, status="superseded"),
        fact("tea", id="copy", status="candidate"),
        derived("episode", remembered=["earlier"]),
        derived("summary", derivedFrom=["episode", "unrelated"]),
        derived("insight", derivedFrom=["summary"]),
        older_release,
    ]
    staying = [
        fact("rum", status="candidate"),
        derived("unrelated", remembered=[], toolsUsed=["remember"]),
        record("a model's claim", kind="episodic", data={"derivedFrom": ["tea"]}, **remembered),
        record("another tenant's", kind="episodic", data={"derivedFrom": ["tea"]}, namespace=f"{HOME}2"),
    ]
    for each in (fact("tea", id="tea", **remembered), *carrying, *staying):
        await store.put(each)

    assert {each.id for each in await store.carriers("tea")} == {each.id for each in carrying}
    assert [each.id for each in await store.carriers("summary")] == ["insight"]
    with pytest.raises(NoSuchRecord):
        await store.of_tenant("acme2").carriers("tea")
    await store.of_tenant("acme").forget("tea", carriers=True)
    assert {each.id for each in (await store.browse()).records} == {each.id for each in staying}


async def test_an_edited_fact_keeps_its_identity_and_its_writer(database, store):
    shared = record("Size is 4", id="size", namespace="route=/shared", data={"name": "size", "value": 4})
    await database.transact(writing.put, Draft(shared, ("name",), Embedding("m", [1.0]), tenant="acme"))
    with pytest.raises(ValueError, match="Pass the `identity`"):
        await store.update("size", data={"name": "size", "value": 5})
    with pytest.raises(ValueError, match="namespace cannot be changed"):
        await store.update("size", namespace=HOME)

    edited = await store.update("size", identity=["name"], content="Width is 5", data={"name": "width", "value": 5})

    assert (edited.created_at, edited.updated_at > shared.updated_at) == (shared.created_at, True)
    assert await recall(store, "width", namespace="route=/shared") == ["Width is 5"]
    assert await database.transact(lambda connection: connection.scalar(select(column.embedding_model))) == ""
    rival = record("6", namespace="route=/shared", data={"name": "width", "value": 6}, status="candidate")
    await store.put(rival, identity=["name"])
    assert [each.id for each in (await store.approve(rival.id)).superseded] == ["size"]
    assert await store.erase("acme") == 1


async def test_a_record_is_superseded_only_by_another_of_its_namespace(database, store):
    await seed(database, record("old", id="old"), record("new", id="new"), record("far", id="far", namespace="user=x"))
    with pytest.raises(NoSuchRecord):
        await store.supersede("old", by="far")
    with pytest.raises(NoSuchRecord):
        await store.of_tenant("bolt").supersede("old", by="new")
    await store.supersede("old", by="new")
    assert (await recall(store), (await store.get("new")).supersedes) == (["new"], ("old",))
