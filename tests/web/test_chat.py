"""The chat of examples/web in Chromium."""

import base64

import pytest
from playwright.sync_api import expect

from tests.web.running import TOKEN, Chat, WebApp
from threadyard.testing import Script

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
GRAPH = """\
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def ask(state):
    return {"messages": [{"role": "assistant", "content": f"It is {interrupt('Which colour?')}."}]}


graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
"""


def progress(card):
    return card.locator("summary").get_by_role("img")


@pytest.mark.parametrize("reloading", [False, True])
def test_the_example_plans_delegates_asks_builds_and_previews(chat, reloading):
    page = chat.page
    plan, analyst = page.get_by_role("region", name="Plan"), page.get_by_role("region", name="Subagent analyst")
    chat.button("Build a sales dashboard").click()
    expect(chat.approvals).to_contain_text("python3 build.py")
    expect(analyst.get_by_role("listitem")).to_have_text(["listDir", "readFile"])
    if reloading:
        page.reload()
    expect(chat.approvals).to_contain_text("python3 build.py")
    expect(plan).to_contain_text("1 of 3 done")
    expect(analyst.locator("header").get_by_role("img")).to_have_accessible_name("done")
    page.get_by_role("textbox", name="Message").fill("Not while it asks.")
    expect(chat.button("Send")).to_be_disabled()

    chat.button("Allow once").click()
    preview = page.get_by_title("Preview").and_(page.locator("iframe")).content_frame
    expect(preview.get_by_role("heading", level=2)).to_have_text("$2,041k")
    for _ in range(1 + reloading):
        expect(chat.texts.last).to_contain_text("North leads with $647k")
        expect(chat.button("Regenerate")).to_be_visible()
        expect(chat.texts).to_have_count(3)
        expect(plan).to_contain_text("3 of 3 done")
        expect(analyst).to_have_count(1)
        expect(chat.log.locator("summary strong")).to_have_text(["writeFile", "runBash", "runBash", "showPanel"])
        expect(chat.log.locator("summary").get_by_role("img", name="done")).to_have_count(4)
        expect(chat.tool("runBash").first.locator("dd")).to_have_text("python3 build.py")
        expect(chat.approvals).to_have_count(0)
        name, content = chat.download(page.get_by_role("link", name="totals.csv"))
        assert (name, content.splitlines()[1]) == ("totals.csv", b"North,647")
        page.reload()


def test_an_unknown_request_is_told_what_to_ask_in_markdown(chat):
    chat.say("What is the weather?")
    expect(chat.log.locator("strong")).to_have_text("scripted model")
    expect(chat.log.get_by_role("cell", name="Build a sales dashboard")).to_be_visible()


def test_the_pages_tool_and_context_reach_the_model(chat, model):
    chat.button("Show me the files").click()
    expect(chat.texts.last).to_contain_text("Those are this thread's files.")
    expect(chat.page.get_by_role("complementary", name="Files").get_by_role("link", name="build.py")).to_be_visible()
    request = model.last_request
    assert "showPanel" in str(request["tools"])
    assert "The user can see it now." in str(request)
    assert "Europe/Lisbon" in str(request)


@pytest.fixture
def half_told(chat, model, thread):
    """A reply that has stopped after two words, and the function that lets it go on."""
    model.add(Script().user("a story").hold(thread, after_chunks=2).reply("Once upon a time."))
    chat.say("a story")
    chat.shows("a story", "Once upon", running=True)
    yield lambda: model.release(thread)
    model.release(thread)


def test_a_reload_in_mid_run_rejoins_it(chat, half_told):
    chat.page.reload()
    chat.shows("a story", "Once upon", running=True)
    half_told()
    chat.shows("a story", "Once upon a time.")


def test_a_run_goes_on_while_another_thread_is_open(chat, model, half_told):
    model.add(Script().user("meanwhile").reply("Elsewhere."))
    chat.button("New thread").click()
    chat.say("meanwhile")
    chat.shows("meanwhile", "Elsewhere.")
    chat.page.go_back()
    chat.shows("a story", "Once upon", running=True)
    chat.page.go_forward()
    half_told()
    chat.shows("meanwhile", "Elsewhere.")
    chat.page.go_back()
    chat.shows("a story", "Once upon a time.")


@pytest.mark.parametrize("reloading", [False, True])
def test_stop_cancels_the_run_and_the_chat_goes_on(chat, model, agent, half_told, reloading):
    if reloading:
        chat.page.reload()
    chat.button("Stop").click()
    expect(chat.page.get_by_role("status")).to_have_text("Stopped.")
    assert agent.get(f"/threads/{chat.thread_id}").json()["status"] == "interrupted"
    model.add(Script().user("never mind").reply("Fine."))
    chat.say("never mind")
    chat.shows("a story", "Once upon", "never mind", "Fine.")
    chat.page.reload()
    chat.shows("a story", "Once upon", "never mind", "Fine.")


def test_arguments_and_output_show_as_they_come_even_after_a_reload(chat, model, agent, thread):
    command = "echo started; until [ -f go ]; do sleep 0.1; done; echo ended >&2; exit 3"
    model.add(Script().user("slowly").hold(thread, after_chunks=3).call("runBash", command=command).reply("Over."))
    chat.say("slowly")
    card = chat.tool("runBash")
    expect(card.locator("dd")).to_contain_text("echo started")
    expect(card.locator("dd")).not_to_contain_text("exit 3")
    model.release(thread)

    chat.button("Allow once").click()
    output = card.get_by_role("group", name="Output")
    expect(output).to_have_text("started")
    chat.page.reload()
    expect(output).to_have_text("started")
    expect(progress(card)).to_have_accessible_name("running")
    expect(card.locator("dd")).to_have_text(command)
    agent.put(f"/threads/{chat.thread_id}/file?path=go").raise_for_status()
    chat.shows("slowly", "Over.")
    expect(output).to_have_text("started ended Exit code 3")
    expect(progress(card)).to_have_accessible_name("failed")


def test_each_of_two_approvals_takes_its_own_answer(chat, model, agent):
    calls = Script().user("two things").call("readFile", path="/nowhere/a").also("listDir", path="/nowhere/b")
    model.add(calls.reply("Over."))
    chat.say("two things")
    expect(chat.approvals).to_have_count(2)
    chat.approvals.filter(has_text="/nowhere/a").get_by_role("button", name="Deny").click()
    expect(chat.approvals.filter(has_text="/nowhere/a").get_by_role("button", name="Allow once")).to_be_disabled()
    chat.approvals.filter(has_text="/nowhere/b").get_by_role("button", name="Allow once").click()
    for _ in range(2):
        chat.shows("two things", "Over.")
        expect(chat.tool("readFile")).to_contain_text("denied")
        expect(progress(chat.tool("readFile"))).to_have_accessible_name("failed")
        expect(chat.tool("listDir")).not_to_contain_text("denied")
        chat.page.reload()


def test_always_is_not_asked_again(chat, model):
    model.add(Script().user("what day").call("runBash", command="date").reply("Today."))
    chat.say("what day")
    chat.button("Always allow").click()
    chat.shows("what day", "Today.")
    chat.say("what day")
    chat.shows("what day", "Today.", "what day", "Today.")
    expect(chat.tool("runBash").locator("summary").get_by_role("img", name="done")).to_have_count(2)


@pytest.fixture
def two_turns(chat, model):
    model.add(Script().user("hello").reply("Hi.").user("cats").reply("Meow.").user("dogs").reply("Woof."))
    chat.say("hello")
    chat.shows("hello", "Hi.")
    chat.say("cats")
    chat.shows("hello", "Hi.", "cats", "Meow.")


def edit(chat, index, text):
    chat.button("Edit").nth(index).click()
    chat.page.get_by_role("textbox", name="Edited message").fill(text)
    chat.page.keyboard.press("Enter")


@pytest.mark.usefixtures("two_turns")
def test_an_edit_and_a_regeneration_replace_what_followed(chat, model):
    edit(chat, 1, "dogs")
    chat.shows("hello", "Hi.", "dogs", "Woof.")
    assert "cats" not in str(model.last_request)

    chat.page.reload()
    model.add(Script().user("dogs").reply("Bark."))
    chat.button("Regenerate").click()
    chat.shows("hello", "Hi.", "dogs", "Bark.")
    assert "Woof." not in str(model.last_request)

    edit(chat, 0, "cats")
    chat.shows("cats", "Meow.")
    chat.page.reload()
    chat.shows("cats", "Meow.")


@pytest.mark.usefixtures("two_turns")
def test_a_tab_that_fell_behind_catches_up_when_it_is_used(chat):
    other = Chat(chat.page.context.new_page())
    other.page.goto(chat.page.url)
    other.say("dogs")
    other.shows("hello", "Hi.", "cats", "Meow.", "dogs", "Woof.")
    # Under Playwright every page has the focus all the time.
    chat.page.evaluate("dispatchEvent(new Event('focus'))")
    chat.shows("hello", "Hi.", "cats", "Meow.", "dogs", "Woof.")


def test_an_approval_that_another_tab_answered_goes_away(chat, model):
    model.add(Script().user("who").call("runBash", command="whoami").reply("You."))
    chat.say("who")
    expect(chat.approvals).to_have_count(1)
    other = Chat(chat.page.context.new_page())
    other.page.goto(chat.page.url)
    other.button("Allow once").click()
    other.shows("who", "You.")
    chat.button("Deny").click()
    chat.button("Reload the thread").click()
    chat.shows("who", "You.")
    expect(chat.approvals).to_have_count(0)


def test_a_stream_that_was_handed_over_is_joined_again(chat, half_told):
    # A real handover needs a second replica, so this is the frame that it would send.
    frame = 'data: {"type": "RUN_ERROR", "message": "The stream ended.", "code": "handover"}\n\n'
    chat.page.route("**/connect", lambda route: route.fulfill(content_type="text/event-stream", body=frame), times=1)
    chat.page.reload()
    chat.shows("a story", "Once upon", running=True)
    half_told()
    chat.shows("a story", "Once upon a time.")


@pytest.mark.parametrize("reloading", [True, False])
def test_a_graph_of_your_own_asks_its_question(chat, start_server, reloading):
    server = start_server({"src/app/paint/index.py": GRAPH}, THREADYARD_TOKEN=TOKEN)
    with WebApp(THREADYARD_URL=server.url, THREADYARD_ROUTE="/paint#graph") as own:
        chat.page.goto(own.url)
        chat.say("Paint it")
        expect(chat.approvals).to_contain_text("Which colour?")
        chat.approvals.get_by_role("textbox").fill("teal")
        chat.button("Answer").click()
        expect(chat.button("Regenerate")).to_be_visible()
        if reloading:
            chat.page.reload()
        chat.shows("Paint it", "It is teal.")


def test_attachments_reach_the_model_and_the_workspace_and_outlast_a_reload(chat, model, agent):
    model.add(Script().user("look at").reply("Seen."))
    chat.pick("Attach files", "huge.bin", "application/octet-stream", bytes(6_000_000))
    expect(chat.alerts).to_contain_text("Upload large files in the Files panel.")
    chat.pick("Attach files", "notes.txt", "text/plain", b"remember the milk")
    chat.pick("Attach files", "dot.png", "image/png", base64.b64decode(PIXEL))
    chat.pick("Attach files", "wrong.txt", "text/plain", b"not this")
    chat.button("Remove wrong.txt").click()
    chat.say("look at these")
    expect(chat.texts.last).to_have_text("Seen.")
    assert PIXEL in str(model.last_request)
    assert agent.get(f"/threads/{chat.thread_id}/files?path=uploads").json()["names"] == ["notes.txt"]

    chat.page.reload()
    expect(chat.log.locator(".chip").first).to_have_text("notes.txt")
    expect(chat.log.locator("img")).to_have_js_property("naturalWidth", 1)
    model.add(Script().user("look at").reply("Seen again."))
    edit(chat, 0, "look at them")
    expect(chat.texts.last).to_have_text("Seen again.")
    assert PIXEL in str(model.last_request)


def test_a_models_text_stays_text_and_loads_nothing(chat, model, web):
    markup = f'<img src="{web.url}/seen" onerror="document.title = 1"><script>document.title = 1</script>'
    model.add(Script().user("markup").reply(f"{markup}\n\n![chart]({web.url}/seen) [click](javascript:alert(1))"))
    asked = []
    chat.page.on("request", lambda request: asked.append(request.url))
    chat.say("<b>markup</b>")
    chat.shows("<b>markup</b>", f"{markup} chart click")
    expect(chat.log.locator("img, script, b")).to_have_count(0)
    expect(chat.log.get_by_role("link")).to_have_text(["chart"])
    assert f"{web.url}/seen" not in asked


def test_a_failed_run_says_why_and_can_be_tried_again(chat, model):
    model.add(Script().user("flaky").fail(400, times=1).reply("Better."))
    chat.say("flaky")
    expect(chat.alerts).to_contain_text("400")
    chat.button("Regenerate").click()
    chat.shows("flaky", "Better.")

    model.add(Script().user("doomed").call("runBash", command="ls").fail(400).reply("Never."))
    chat.say("doomed")
    expect(chat.alerts).to_contain_text("400")
    chat.page.reload()
    expect(chat.alerts).to_contain_text("400")
    expect(chat.texts).to_have_text(["flaky", "Better.", "doomed"])


def test_a_restart_of_the_web_server_in_mid_run_loses_nothing(chat, web, model, thread):
    model.add(Script().user("a saga").hold(thread, after_chunks=2).reply("Long long ago."))
    with WebApp(THREADYARD_URL=web.agent, THREADYARD_ROUTE="/assistant#agent") as own:
        assert own.model is None
        chat.page.goto(own.url)
        chat.say("a saga")
        chat.shows("a saga", "Long long", running=True)
        own.stop()
        expect(chat.page.get_by_role("main").get_by_role("alert")).to_be_visible()
        own.start()
        chat.button("Reload the thread").click()
        expect(chat.button("Stop")).to_be_visible()
        model.release(thread)
        chat.shows("a saga", "Long long ago.")
