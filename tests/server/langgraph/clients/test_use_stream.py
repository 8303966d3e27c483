"""LangChain's `useStream` in Chromium, on a page of another origin than the server's.

The hook "sdk" is that of @langchain/langgraph-sdk/react, and "react" is the newer one of @langchain/react.
"""

import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from langgraph_sdk import get_sync_client
from playwright.sync_api import expect

from tests.inspector.running import chromium
from tests.npm import node_modules
from tests.server.langgraph.clients.calling import TOKEN
from threadyard.testing import Script

HERE = Path(__file__).parent
SERVERS = {"concierge": "json_server", "coder": "agent_server"}

both_hooks = pytest.mark.parametrize("hook", ["sdk", "react"])
both_assistants = pytest.mark.parametrize("assistant", SERVERS)
each_once = pytest.mark.parametrize(("hook", "assistant"), [("sdk", "concierge"), ("react", "coder")])


class Chat:
    """The page of chat.jsx."""

    def __init__(self, page):
        self.page = page
        self.messages = page.get_by_role("listitem")

    def press(self, button, draft="", *, on=None):
        """`on` is the index of the message that has the button."""
        self.page.get_by_role("textbox").fill(draft)
        (self.page if on is None else self.messages.nth(on)).get_by_role("button", name=button).click()

    def shows(self, *texts, status="idle"):
        expect(self.messages.locator("p")).to_have_text(list(texts))
        expect(self.page.get_by_role("status")).to_have_text(status)
        expect(self.messages.locator("p")).to_have_text(list(texts))
        assert self.page.get_by_role("alert").all_inner_texts() == []

    def switchers(self):
        """What each branch switcher says, by the index of its message."""
        said = [message.locator("nav span").all_inner_texts() for message in self.messages.all()]
        return {index: texts[0] for index, texts in enumerate(said) if texts}

    @property
    def prompt(self):
        return self.page.get_by_role("complementary")

    @property
    def thread_id(self):
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]


@pytest.fixture(scope="module")
def browser(site_folder):
    bundle = [node_modules() / ".bin/esbuild", "chat.jsx", "--bundle", "--minify", "--jsx=automatic"]
    done = subprocess.run([*bundle, f"--outdir={site_folder}"], cwd=HERE, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    (site_folder / "index.html").write_text(
        '<!doctype html><meta charset="utf-8"><body><script src="chat.js"></script>'
    )
    with chromium() as browser:
        yield browser


@pytest.fixture
def hook():
    return "sdk"


@pytest.fixture
def key():
    return TOKEN


@pytest.fixture
def api_url(request, assistant):
    return f"{request.getfixturevalue(SERVERS[assistant]).url}/langgraph"


@pytest.fixture
def chat(browser, site, api_url, key, assistant, hook):
    with browser.new_context() as context:
        page, crashes = context.new_page(), []
        page.on("pageerror", lambda error: crashes.append(error))
        page.goto(f"{site}/?" + urlencode({"apiUrl": api_url, "apiKey": key, "assistantId": assistant, "hook": hook}))
        yield Chat(page)
        assert crashes == []


@pytest.fixture
def half_told(chat, scripted, thread):
    """A reply that has stopped after two words, and the function that lets it go on."""
    scripted.add(Script().user("page story").hold(thread, after_chunks=2).reply("Once upon a time."))
    chat.press("Send", "page story")
    chat.shows("page story", "Once upon", status="busy")
    yield lambda: scripted.release(thread)
    scripted.release(thread)


@both_hooks
@both_assistants
def test_tokens_show_as_they_come_and_a_reload_in_mid_stream_ends_with_the_whole_reply(chat, half_told):
    chat.page.reload()
    chat.shows("page story", "Once upon", status="busy")
    half_told()
    chat.shows("page story", "Once upon a time.")


@each_once
def test_stop_ends_the_run_and_the_chat_goes_on(chat, half_told, scripted, api_url, assistant):
    with chat.page.expect_response(lambda response: "/cancel" in response.url) as cancelled:
        chat.press("Stop")
    assert cancelled.value.ok
    with get_sync_client(url=api_url, api_key=TOKEN) as client:
        [run] = client.runs.list(chat.thread_id)
        client.runs.join(chat.thread_id, run["run_id"])
        assert client.runs.get(chat.thread_id, run["run_id"])["status"] == "interrupted"
    expect(chat.page.get_by_role("status")).to_have_text("idle")

    scripted.add(Script().user("page never mind").reply("Fine."))
    chat.press("Send", "page never mind")
    expect(chat.messages.filter(has_text="Fine.")).to_have_count(1)
    expect(chat.page.get_by_role("status")).to_have_text("idle")
    chat.page.reload()
    # A declared agent keeps what it had said, and a graph loses the step.
    chat.shows("page story", *(["Once upon"] if assistant == "coder" else []), "page never mind", "Fine.")


@pytest.fixture
def two_turns(chat, scripted):
    scripted.add(
        Script().user("page hi").reply("Hello.").user("page cats").reply("Meow.").user("page dogs").reply("Woof.")
    )
    chat.press("Send", "page hi")
    chat.shows("page hi", "Hello.")
    chat.press("Send", "page cats")
    chat.shows("page hi", "Hello.", "page cats", "Meow.")


@pytest.mark.parametrize("hook", ["react"])
@both_assistants
@pytest.mark.usefixtures("two_turns")
def test_the_newer_hook_edits_and_regenerates(chat, scripted):
    chat.press("Edit", "page dogs", on=2)
    chat.shows("page hi", "Hello.", "page dogs", "Woof.")
    assert "page cats" not in str(scripted.requests[-1]["messages"])

    scripted.add(Script().user("page dogs").reply("Bark."))
    chat.press("Regenerate", on=3)
    chat.shows("page hi", "Hello.", "page dogs", "Bark.")
    assert "Woof." not in str(scripted.requests[-1]["messages"])
    chat.page.reload()
    chat.shows("page hi", "Hello.", "page dogs", "Bark.")


@both_assistants
@pytest.mark.usefixtures("two_turns")
def test_an_edit_and_a_regeneration_make_branches_that_are_switched_at_their_messages(chat, scripted):
    assert chat.switchers() == {}
    chat.press("Edit", "page dogs", on=2)
    chat.shows("page hi", "Hello.", "page dogs", "Woof.")
    assert chat.switchers() == {2: "2/2"}
    scripted.add(Script().user("page dogs").reply("Bark."))
    chat.press("Regenerate", on=3)
    chat.shows("page hi", "Hello.", "page dogs", "Bark.")
    assert chat.switchers() == {2: "2/2", 3: "2/2"}

    chat.press("Previous", on=3)
    chat.shows("page hi", "Hello.", "page dogs", "Woof.")
    assert chat.switchers() == {2: "2/2", 3: "1/2"}
    chat.press("Previous", on=2)
    chat.shows("page hi", "Hello.", "page cats", "Meow.")
    assert chat.switchers() == {2: "1/2"}

    with chat.page.expect_response("**/history"):
        chat.press("Send", "page hi")
    # After any run, the hook goes back to the branch that was begun last.
    chat.shows("page hi", "Hello.", "page dogs", "Bark.")
    chat.press("Previous", on=2)
    chat.shows("page hi", "Hello.", "page cats", "Meow.", "page hi", "Hello.")
    assert chat.switchers() == {2: "1/2"}
    assert "page dogs" not in str(scripted.requests[-1]["messages"])

    chat.press("Edit", "page dogs", on=0)
    chat.shows("page dogs", "Bark.")
    assert chat.switchers() == {0: "2/2"}
    chat.page.reload()
    chat.press("Previous", on=0)
    chat.shows("page hi", "Hello.", "page dogs", "Bark.")


@both_hooks
@pytest.mark.parametrize("assistant", ["concierge"])
def test_an_interrupt_outlasts_a_reload_and_takes_its_answer(chat, scripted):
    scripted.add(Script().user("page book").call("ask_user", question="When?").reply("Booked: ", quote_result=True))
    chat.press("Send", "page book")
    expect(chat.prompt).to_have_text('{"question":"When?"}')
    chat.shows("page book", "")
    chat.page.reload()
    expect(chat.prompt).to_have_text('{"question":"When?"}')

    chat.press("Answer", "noon")
    chat.shows("page book", "", "noon", "Booked: noon")
    expect(chat.prompt).to_have_count(0)


@pytest.mark.parametrize("assistant", ["coder"])
@pytest.mark.parametrize(("hook", "answer"), [("sdk", "once"), ("sdk", "deny"), ("react", "once")])
def test_an_approval_is_answered_from_the_page(chat, scripted, agent_server, answer):
    scripted.add(Script().user("page touch").call("runBash", command="touch made").reply("Over."))
    chat.press("Send", "page touch")
    expect(chat.prompt).to_contain_text('"command":"touch made"')
    chat.shows("page touch", "")

    chat.press("Answer", answer)
    expect(chat.messages.last.locator("p")).to_have_text("Over.")
    expect(chat.prompt).to_have_count(0)
    sandbox = agent_server.sandbox(chat.thread_id)
    assert bool(sandbox and (sandbox / "workspace/made").exists()) == (answer == "once")


@each_once
def test_a_failed_run_shows_its_error(chat, scripted):
    scripted.add(Script().user("page fail").fail(400).reply("Never."))
    chat.press("Send", "page fail")
    expect(chat.page.get_by_role("alert")).to_contain_text("400")
    expect(chat.page.get_by_role("status")).to_have_text("idle")


@pytest.mark.parametrize(("assistant", "key"), [("coder", "wrong")])
def test_the_page_can_read_that_its_key_is_refused(chat):
    chat.press("Send", "page hi")
    expect(chat.page.get_by_role("alert")).to_contain_text("401")
