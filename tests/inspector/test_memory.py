"""The memory panel, in Chromium."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

import threadyard
from threadyard.memory import Record

ACME, GLOBEX = "route=/coder|tenant=acme", "route=/coder|tenant=globex"


@pytest.fixture
def put(server):
    """Into a memory that starts empty."""

    async def store(records):
        async with threadyard.open_memory(server.root) as memory:
            for record in records:
                await memory.put(record)

    server.query("DELETE FROM memories")
    # Playwright has this thread's event loop.
    with ThreadPoolExecutor(1) as other:
        yield lambda *records: other.submit(asyncio.run, store(records)).result()


@pytest.fixture
def panel(page, put):
    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_text("No memories yet")).to_be_visible()
    return page


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def fact(content, value, **fields):
    data = {"subject": "Ann", "predicate": "language", "value": value}
    return Record(namespace=ACME, content=content, data=data, **fields)


def contents(page):
    return page.locator(".records .content")


def facet(page, group):
    return page.get_by_role("group", name=group).get_by_role("button")


def test_new_records_appear_and_facets_count_filter_and_page(panel, put):
    put(
        *(Record(namespace=ACME, content=f"note {n}", created_at=ago(minutes=n + 1)) for n in range(50)),
        Record(namespace=GLOBEX, content="<b>wish</b>", status="candidate", source={"type": "tool"}),
        Record(namespace=GLOBEX, content="stale", kind="episodic", created_at=ago(days=2), expires_at=ago(days=1)),
    )
    expect(facet(panel, "Status")).to_have_text(["active50", "candidate1"])
    expect(facet(panel, "Kind")).to_have_text(["semantic51"])
    panel.get_by_role("button", name="Older").click()
    expect(contents(panel)).to_have_text(["note 49"])
    facet(panel, "Namespace").filter(has_text="globex").click()
    expect(contents(panel)).to_have_text(["<b>wish</b>"])
    panel.get_by_label("Include expired").check()
    expect(contents(panel)).to_have_text(["<b>wish</b>", "stale"])
    facet(panel, "Source").filter(has_text="human").click()
    expect(contents(panel)).to_have_text(["stale"])


def test_search_ranks_as_recall_does_in_each_namespace(panel, put):
    put(
        Record(namespace=ACME, content="refund within the window", created_at=ago(days=1)),
        Record(namespace=ACME, content="a refund"),
        Record(namespace=ACME, content="windowsill"),
        Record(namespace=GLOBEX, content="no refund"),
    )
    panel.get_by_role("button", name="Recall").click()
    panel.get_by_role("searchbox").fill("refund window")
    expect(panel.get_by_text("The best 50 at most")).to_be_visible()
    expect(contents(panel)).to_have_text(["refund within the window", "a refund", "no refund"])
    expect(panel.locator(".records h3")).to_have_text([ACME, GLOBEX])
    panel.get_by_role("searchbox").fill("zebra")
    expect(panel.get_by_text("Nothing recalled")).to_be_visible()


def test_pages_neither_skip_nor_double_rows_while_records_come_and_go(panel, put, app):
    put(*(Record(id=f"n{n}", namespace=ACME, content=f"note {n}", created_at=ago(minutes=n + 1)) for n in range(53)))
    expect(panel.get_by_text("53 records")).to_be_visible()
    panel.get_by_role("button", name="Older").click()
    expect(contents(panel)).to_have_text(["note 50", "note 51", "note 52"])
    app.request("DELETE", "/memory/records/n0")
    put(*(Record(namespace=ACME, content="new") for _ in range(3)))
    expect(panel.get_by_text("55 records")).to_be_visible()
    expect(contents(panel)).to_have_text(["note 50", "note 51", "note 52"])


def test_a_search_counts_every_match_and_its_facets_agree_with_its_rows(panel, put):
    put(
        *(Record(namespace=ACME, content="in Łódź") for _ in range(52)),
        Record(namespace=GLOBEX, content="to Łódź", source={"type": "run"}, created_at=ago(days=9)),
        Record(namespace=GLOBEX, content="to Oslo", source={"type": "run"}),
    )
    panel.get_by_role("searchbox").fill("lodz")
    expect(panel.get_by_text("53 found")).to_be_visible()
    expect(facet(panel, "Source")).to_have_text(["human52", "run1"])
    facet(panel, "Source").filter(has_text="run").click()
    expect(contents(panel)).to_have_text(["to Łódź"])
    expect(facet(panel, "Status")).to_have_text(["active1"])


def test_an_open_candidates_warning_follows_the_approval_of_others(panel, put, app):
    put(
        fact("Ann prefers French", "fr"),
        fact("Ann prefers German", "de", status="candidate", id="rival"),
        fact("Ann would rather speak German", "de", status="candidate"),
    )
    panel.get_by_text("Ann would rather").click()
    warning = panel.get_by_role("dialog").locator(".prompt")
    expect(warning).to_contain_text("supersedesAnn prefers French")
    app.request("POST", "/memory/candidates/rival/approve")
    expect(warning).to_contain_text("the wording ofAnn prefers German")
    panel.get_by_role("button", name="Approve & reword").click()
    expect(contents(panel)).to_have_text(["Ann would rather speak German", "Ann prefers French"])


@pytest.mark.parametrize(("also", "left"), [(True, ["other"]), (False, ["other", "I speak French"])])
def test_forgetting_lists_the_carriers_and_takes_them_unless_told_not_to(panel, put, also, left):
    put(
        fact("Ann prefers French", "fr", id="fact"),
        Record(namespace=ACME, kind="episodic", content="I speak French", data={"remembered": ["fact"]}),
        Record(namespace=ACME, kind="episodic", content="other"),
    )
    panel.get_by_text("Ann prefers French").click()
    panel.get_by_role("button", name="Forget").click()
    question = panel.get_by_role("dialog", name="Forget this record?")
    expect(question.get_by_role("listitem")).to_have_text(["active episodic I speak French"])
    expect(question).to_contain_text("Threads keep their own messages")
    expect(question.get_by_role("button", name="Keep it")).to_be_focused()
    expect(question.get_by_role("checkbox")).to_be_checked()
    question.get_by_role("checkbox").set_checked(also)
    question.get_by_role("button", name="Forget").click()
    expect(contents(panel)).to_have_text(left)


def test_approving_says_what_it_supersedes_and_keeps_the_history(panel, put):
    put(old := fact("Ann prefers French", "fr"), fact("Ann prefers German", "de", status="candidate"))
    panel.get_by_text("Ann prefers German").click()
    expect(panel.get_by_role("dialog").locator(".prompt")).to_contain_text("Ann prefers French")
    panel.get_by_role("button", name="Approve & supersede").click()
    expect(facet(panel, "Status")).to_have_text(["active1", "superseded1"])

    panel.get_by_text("Ann prefers German").click()
    panel.get_by_role("button", name=old.id).click()
    expect(panel.get_by_role("dialog")).to_contain_text('"value": "fr"')


@pytest.mark.parametrize(("status", "action"), [("candidate", "Reject"), ("active", "Forget")])
def test_deleting_asks_first(panel, put, app, status, action):
    put(fact("Ann prefers French", "fr", status=status, id="odd/id?.."))
    contents(panel).click()
    question = panel.get_by_role("dialog", name=f"{action} this record?")
    panel.get_by_role("button", name=action).click()
    expect(question.get_by_role("button", name="Keep it")).to_be_focused()
    panel.keyboard.press("Escape")
    assert app.request("GET", "/memory/stats").json()["total"] == 1

    panel.get_by_role("button", name=action).click()
    question.get_by_role("button", name=action).click()
    expect(panel.get_by_text("No memories yet")).to_be_visible()


def test_the_timeline_shows_episodes_by_day_within_its_window(panel, put):
    def episode(content, source, days, **data):
        fields = {"kind": "episodic", "source": {"type": source}, "effective_at": ago(days=days), "data": data}
        return Record(namespace=ACME, content=content, **fields)

    put(
        episode("claimed", "tool", 10, outcome="ok"),
        episode("worked", "run", 0, outcome="ok", durationMs=1500),
        episode("broke", "run", 3, outcome="error", durationMs=20),
        fact("not an episode", "x"),
    )
    panel.get_by_role("button", name="Timeline").click()
    expect(panel.locator(".episode > :not(:first-child)")).to_have_text(
        ["ok", "worked", "1.5 s", "error", "broke", "20 ms", "authored", "claimed", ""]
    )
    expect(panel.locator(".records h3")).to_have_count(3)
    panel.get_by_label("Window").select_option("7d")
    expect(contents(panel)).to_have_text(["worked", "broke"])


def test_the_panel_says_when_the_app_hangs(panel, server):
    panel.clock.install()
    server.process.send_signal(signal.SIGSTOP)
    try:
        with panel.expect_request(lambda request: "browse" in request.url and "episodic" in request.post_data):
            panel.get_by_role("button", name="Timeline").click()
        panel.clock.run_for(6000)
        expect(panel.get_by_role("alert")).to_contain_text("The app is not answering")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(panel.get_by_role("alert")).to_have_count(0)
