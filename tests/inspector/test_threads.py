"""The threads panel, in Chromium, against an app that it reaches by URL and token."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
from playwright.sync_api import expect

from tests.inspector.running import Inspector
from tests.inspector.steps import ROUTE, press, send, status, transcript, visit
from tests.serving import CODER, Server, write_app
from threadyard.client import message, thread_path
from threadyard.testing import Script

MARKUP = "<img src=x onerror=alert(1)><b>bold"


def test_a_turn_streams_with_its_plan_commands_and_subagent(page, scripted):
    todos = [{"content": "Count", "status": "completed"}, {"content": "Report", "status": "in_progress"}]
    script = Script().user("show it all").call("writeTodos", todos=todos)
    script = script.call("runBash", command="sh -c 'echo $((6 * 7)); echo oops >&2; exit 3'")
    script = script.call("task", subagent="helper", input="help out").hold("midway", after_chunks=2).reply("A B C D")
    scripted.add(script.user("help out").call("runBash", command="echo inner").reply("Helped."))
    send(page, "show it all")

    expect(page.locator(".message.assistant .words").last).to_have_text("A B")
    expect(status(page)).to_have_text("busy")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    for is_reattached in (False, True):
        if is_reattached:
            page.reload()
        expect(page.locator(".side .plan li.doing")).to_have_text("Report")
        expect(page.locator(".call", has_text="exit 3").locator("pre")).to_have_text(["42", "oops"])
        expect(page.locator(".subagent pre")).to_have_text(["inner"])
    scripted.release("midway")
    expect(status(page)).to_have_text("idle")
    expect(page.locator(".message .words")).to_have_text(["show it all", "Helped.", "A B C D"])
    expect(page.locator(".call > summary .badge")).to_have_text(["done", "exit 3", "done", "done"])


def test_a_running_commands_output_shows_as_text_until_its_result_replaces_it(page, server, scripted):
    command = f"sh -c 'seq 100; echo \"{MARKUP}\" >&2; until [ -e go ]; do sleep 0.02; done; echo end'"
    scripted.add(Script().user("show the build").call("runBash", command=command).reply("Built."))
    send(page, "show the build")

    output = page.get_by_role("log", name="Output so far")
    for is_reattached in (False, True):
        if is_reattached:
            page.reload()
        expect(output.locator(".stderr")).to_have_text(MARKUP)
        expect(output).to_contain_text(" ".join(map(str, range(1, 101))))
        assert output.inner_text().count("100") == 1
        assert output.evaluate("(box) => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 2")
    (server.sandbox(page.url.rpartition("/")[2]) / "workspace/go").touch()
    expect(status(page)).to_have_text("idle")
    expect(output).to_have_count(0)
    expect(page.locator(".call pre").first).to_contain_text("100 end")


def test_a_graphs_interleaved_messages_stay_apart_and_its_own_events_show(page, app, thread):
    with closing(app.run(thread, "/duet#graph", message("sing"))) as events:
        next(events)
        visit(page, thread)
        for text in ("a0a1a2", "b0b1b2", '"sang": "a"'):
            expect(transcript(page).get_by_text(text)).to_be_visible()
    press(page, "Cancel run")


def test_reasoning_shows_while_it_streams_and_a_reply_that_was_cut_short_says_so(page, scripted):
    script = Script().user("think aloud").think(MARKUP).hold("aloud", after_chunks=6)
    scripted.add(script.stop("length").reply("A B C D E F G H"))
    send(page, "think aloud")

    for is_reattached in (False, True):
        if is_reattached:
            page.reload()
        expect(page.locator(".message.reasoning .words")).to_have_text(MARKUP)
        expect(page.locator(".message.assistant .words")).to_contain_text("A B")
    scripted.release("aloud")
    expect(status(page)).to_have_text("idle")
    expect(page.locator(".message.assistant .words")).to_have_text("A B C D E F G H")
    expect(transcript(page)).to_contain_text("This reply was cut short: length.")


def test_turns_from_other_clients_appear_and_the_list_filters_by_status(page, app, scripted, thread):
    scripted.add(Script().user("from afar").reply("Heard.").user("wait afar").hold("afar").reply("Never."))
    list(app.run(thread, ROUTE, message("from afar")))
    row = page.get_by_role("link", name=thread)
    row.click()
    expect(page.locator(".words")).to_have_text(["from afar", "Heard."])
    press(page, "Busy")
    expect(page.get_by_text("No busy threads")).to_be_visible()

    body = {"route": ROUTE, "input": message("wait afar")}
    with app.http.stream("POST", f"{thread_path(thread)}/runs/stream", json=body):
        expect(row).to_contain_text("busy")
    expect(page.locator(".words")).to_have_text(["from afar", "Heard.", "wait afar"])
    press(page, "Cancel run")
    expect(status(page)).to_have_text("cancelled")
    expect(row).to_have_count(0)

    press(page, "Delete")
    press(page, "Keep it")
    assert app.request("GET", thread_path(thread)).json()["status"] == "interrupted"
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Start a thread")).to_be_visible()
    visit(page, thread)
    expect(page.get_by_text("No such thread")).to_be_visible()


def test_each_prompt_gets_its_own_answer_and_hides_no_character(page, scripted):
    script = Script().user("ask twice").call("runBash", command="printf granted")
    scripted.add(script.also("runBash", command="touch \u202etxt.exe").reply("Both answered."))
    send(page, "ask twice")

    expect(status(page)).to_have_text("waiting")
    page.locator(".prompt", has_text="printf granted").get_by_role("button", name="Allow once").click()
    expect(page.get_by_role("button", name="Allow once", pressed=True)).to_have_count(1)
    page.locator(".prompt", has_text="touch \\u{202e}txt.exe").get_by_role("button", name="Deny").click()
    expect(transcript(page)).to_contain_text("Both answered.")
    expect(page.locator(".call", has_text="printf").locator("pre")).to_have_text("granted")
    expect(page.locator(".call", has_text="touch")).to_contain_text("the user refused")
    expect(page.locator(".prompt")).to_have_count(0)


@pytest.mark.parametrize("thread", [f"{MARKUP}/é ?#%2F+&", ".."])
def test_markup_in_ids_messages_output_and_files_is_only_text(page, app, scripted, thread):
    name, content = f"{MARKUP}.html", f"<script>alert(1)</script>{MARKUP}"
    script = Script().user(MARKUP).call("writeFile", path=f"{MARKUP}/{name}", content=content)
    script = script.call("writeTodos", todos=[{"content": MARKUP, "status": "pending"}])
    scripted.add(script.call("runBash", command=f"echo '{MARKUP}'").call(MARKUP).reply(MARKUP))
    list(app.run(thread, ROUTE, message(MARKUP)))
    page.get_by_role("link").filter(has=page.get_by_text(thread, exact=True)).click()

    expect(page.get_by_role("heading", name=thread, exact=True)).to_be_visible()
    expect(page.locator(".words")).to_have_text([MARKUP, MARKUP])
    expect(page.locator(".plan li")).to_have_text([MARKUP])
    expect(page.locator(".files .folder")).to_have_text([MARKUP, "notes"])
    press(page, MARKUP)
    press(page, name)
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(content)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert Path(download.value.path()).read_text() == content
    assert page.locator("main, dialog").locator("img, b, script").count() == 0
    assert "TrustedHTML" in page.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.message }")


def test_a_failure_is_shown_and_a_withdrawn_message_returns_to_the_box(page):
    send(page, "nothing is scripted for this")
    expect(status(page)).to_have_text("failed")
    expect(transcript(page).get_by_role("alert")).to_contain_text("The turn's input was not kept")
    expect(page.get_by_label("Message")).to_have_value("nothing is scripted for this")


def test_a_workflow_takes_json_and_its_segments(page):
    send(page, "[not an object", "/greet/[name]#workflow")
    expect(page.get_by_role("alert")).to_contain_text("not a JSON object")
    page.get_by_label("name", exact=True).fill("Ann")
    page.get_by_label("Message").fill('{"word": "Hi "}')
    press(page, "Send")
    expect(status(page)).to_have_text("idle")
    expect(transcript(page)).to_contain_text('"greeting": "Hi Ann"')
    page.get_by_label("Message").fill('{"word": "Bye "}')
    press(page, "Send")
    expect(transcript(page)).to_contain_text('"greeting": "Bye Ann"')


def test_a_graphs_own_question_is_answered_with_json(page):
    page.get_by_label("Route").select_option("/paint#graph")
    page.get_by_label("JSON").check()
    page.get_by_label("Message").fill('{"colour": null}')
    press(page, "Send")
    expect(page.locator(".prompt")).to_contain_text("Which colour?")
    expect(page.locator(".call summary")).to_contain_text("mixblue")
    page.get_by_label("Your answer").fill('["teal"]')
    press(page, "Answer")
    expect(page.locator(".transcript pre").last).to_have_text('{ "colour": [ "teal" ] }')


def test_a_turn_can_be_opened_and_approved_with_the_keyboard_alone(page, app, scripted, thread):
    def tab_to(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    scripted.add(Script().user("by keyboard").call("runBash", command="printf keys").reply("Typed."))
    list(app.run(thread, ROUTE, message("by keyboard")))
    newer = app.request("POST", "/threads").json()["thread_id"]
    tab_to(page.get_by_role("link", name=newer))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".row[aria-current]")).to_contain_text(thread)
    expect(page.locator(".row[aria-current]")).to_be_focused()
    tab_to(page.get_by_role("button", name="Allow once"))
    page.keyboard.press("Enter")
    expect(transcript(page)).to_contain_text("Typed.")
    expect(transcript(page)).to_be_focused()


def test_a_prompt_names_its_subagent_and_goes_with_a_thread_that_is_deleted(page, app, scripted, thread):
    script = Script().user("have it ask").call("task", subagent="helper", input="ask for me")
    scripted.add(script.user("ask for me").call("runBash", command="printf asked"))
    list(app.run(thread, ROUTE, message("have it ask")))
    visit(page, thread)
    expect(page.locator(".prompt")).to_contain_text("Asked by helper: ask for me")
    app.request("DELETE", thread_path(thread))
    expect(page.get_by_text("No such thread")).to_be_visible()
    expect(page.locator(".prompt")).to_have_count(0)


def test_hidden_tabs_leave_the_browser_a_connection_to_cancel_with(page, scripted):
    scripted.add(Script().user("many tabs").hold("tabs").reply("Never."))
    send(page, "many tabs")
    expect(status(page)).to_have_text("busy")
    for _ in range(6):
        (tab := page.context.new_page()).goto(page.url)
        expect(tab.locator(".words")).to_have_text("many tabs")
        # A headless browser never hides a tab.
        tab.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    press(page, "Cancel run")
    expect(status(page)).to_have_text("cancelled")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    light, dark = "rgb(255, 255, 255)", "rgb(20, 23, 26)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_lost_connection_is_said_and_heals_and_a_page_with_no_key_says_what_to_do(page):
    page.route("**/api?*", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("The inspector has stopped")
    page.unroute("**/api?*")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.locator("main")).to_contain_text("Open the link that `threadyard inspect` printed.")


def test_always_is_offered_only_where_it_grants_something(page, scripted):
    script = Script().user("always which").call("runBash", command="printf a > b")
    scripted.add(script.also("runBash", command="printf plain"))
    send(page, "always which")
    ungrantable, plain = (page.locator(".prompt", has_text=text) for text in ("a > b", "printf plain"))
    expect(ungrantable.get_by_role("button")).to_have_text(["Allow once", "Deny"])
    expect(ungrantable).not_to_contain_text("grants")
    expect(plain.get_by_role("button")).to_have_text(["Allow once", "Always allow", "Deny"])


def test_all_of_a_calls_arguments_are_shown_for_approval_and_numbers_are_exact(page, scripted):
    number, note = 2**53 + 1, "word " * 1000 + "the end"
    scripted.add(Script().user("double it").call("double", number=number, note=note).reply("Doubled."))
    send(page, "double it", "/exact#agent")
    expect(page.locator(".prompt pre")).to_have_text(f'{{ "number": {number}, "note": "{note}" }}')
    press(page, "Allow once")
    expect(page.locator(".call pre").last).to_have_text(str(2 * number))


def test_json_input_and_output_keep_their_numbers(page):
    send(page, '{"big": 9007199254740993, "whole": 1.0}', "/typed#workflow")
    output = page.locator(".message", has_text="Output")
    expect(output).to_contain_text("{'big': 9007199254740993, 'whole': 1.0}")
    expect(output).to_contain_text('"big": 9007199254740993, "whole": 1.0')


def test_each_thread_keeps_its_draft(page, app):
    other, box = app.request("POST", "/threads").json()["thread_id"], page.get_by_label("Message")
    page.get_by_label("Route").select_option("/greet/[name]#workflow")
    page.get_by_label("name", exact=True).fill("Ann")
    box.fill("for a new one")
    visit(page, other)
    expect(box).to_have_value("")
    box.fill("for the other")
    page.get_by_role("link", name="New thread").click()
    expect(box).to_have_value("for a new one")
    expect(page.get_by_label("name", exact=True)).to_have_value("Ann")
    visit(page, other)
    expect(box).to_have_value("for the other")


def test_threads_are_searched_and_filtered_and_a_page_starts_at_its_top(page, app, thread):
    list(app.run(thread, ROUTE, message("haystack that fails")))
    for number in range(70):
        app.request("POST", "/threads", json={"title": f"Haystack {number}"})
    names, rows = page.locator(".list .name"), page.locator(".list .scroll")
    page.get_by_label("Search threads").fill("HAYSTACK")
    expect(names).to_have_count(50)
    expect(names.first).to_have_text("Haystack 69")
    press(page, "Older")
    expect(names).to_have_count(21)
    assert rows.evaluate("(box) => [box.scrollTop, box.scrollHeight > box.clientHeight]") == [0, True]
    press(page, "Failed")
    expect(names).to_have_text(["haystack that fails"])
    page.get_by_label("Search threads").fill("needle")
    expect(page.get_by_text("No thread matches")).to_be_visible()


def test_an_app_that_hangs_is_said_to_until_it_answers_and_a_silent_stream_is_joined_again(page, server, scripted):
    scripted.add(Script().user("then hang").hold("hanging", after_chunks=1).reply("A B"))
    page.clock.install()
    send(page, "then hang")
    expect(page.locator(".message.assistant .words")).to_have_text("A")
    server.process.send_signal(signal.SIGSTOP)
    try:
        page.clock.run_for(45_000)
        expect(page.get_by_role("alert")).to_contain_text("The app is not answering")
    finally:
        server.process.send_signal(signal.SIGCONT)
    with page.expect_request(lambda request: request.method == "GET" and request.url.endswith("stream")):
        page.clock.run_for(2000)
    expect(page.get_by_role("alert")).to_have_count(0)
    scripted.release("hanging")
    expect(page.locator(".message.assistant .words")).to_have_text("A B")


def test_a_view_that_opens_during_an_outage_recovers(page, app):
    page.route("**/api?*", lambda route: route.abort())
    visit(page, app.request("POST", "/threads").json()["thread_id"])
    page.get_by_role("link", name="New thread").click()
    expect(page.get_by_role("alert")).to_contain_text("The inspector has stopped")
    page.unroute("**/api?*")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("Route")).to_contain_text(ROUTE)


def test_a_folder_is_listed_again_only_after_a_change_or_when_asked(page, app, server, scripted, thread):
    script = Script().user("seed it").call("listDir", path=".").reply("Seeded.").user("read on").hold("before")
    script = script.call("readFile", path="notes/seed.txt").hold("read").call("writeFile", path="new", content="")
    scripted.add(script.hold("written").reply("Done."))
    list(app.run(thread, ROUTE, message("seed it")))
    page.clock.install()
    visit(page, thread)
    expect(page.locator(".files .folder")).to_have_text(["notes"])
    send(page, "read on")
    (server.sandbox(thread) / "workspace/aside").touch()
    scripted.release("before")
    expect(page.locator(".call", has_text="readFile")).to_contain_text("done")
    for _ in range(3):
        with page.expect_request_finished(lambda request: request.url.endswith("sandbox")):
            page.clock.run_for(2000)
    expect(page.locator(".files .file")).to_have_count(0)
    press(page, "Refresh")
    expect(page.locator(".files .file")).to_have_text(["aside"])
    scripted.release("read")
    expect(page.locator(".files .file")).to_have_text(["aside", "new"])
    scripted.release("written")


def test_files_are_uploaded_into_the_open_folder_and_replace_one_only_if_agreed(page, app, server, scripted, thread):
    def upload(name, content):
        with page.expect_file_chooser() as chooser:
            press(page, "Upload")
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})

    scripted.add(Script().user("await files").call("listDir", path=".").reply("Ready."))
    list(app.run(thread, ROUTE, message("await files")))
    visit(page, thread)
    press(page, "notes")
    expect(page.locator(".files .file")).to_have_text(["seed.txt"])
    upload("seed.txt", b"not wanted")
    press(page, "Keep it")
    upload("a b&é.bin", content := bytes(range(256)) * 1000)
    expect(page.locator(".files .file")).to_have_text(["a b&é.bin", "seed.txt"])
    folder = server.sandbox(thread) / "workspace/notes"
    assert ((folder / "a b&é.bin").read_bytes(), (folder / "seed.txt").read_text()) == (content, "from the app\n")


def test_a_preview_opens_in_a_tab_that_cannot_reach_the_inspector(page, app, server, scripted, thread):
    scripted.add(Script().user("to preview").call("listDir", path=".").reply("Ready."))
    list(app.run(thread, ROUTE, message("to preview")))
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1"]
    with Popen(command, cwd=server.sandbox(thread) / "workspace", stdout=PIPE, text=True) as site:
        try:
            visit(page, thread)
            page.get_by_label("Port", exact=True).fill(site.stdout.readline().split()[5])
            with page.context.expect_page() as opened:
                press(page, "Open preview")
            expect(opened.value.get_by_role("link")).to_have_text(["notes/"])
        finally:
            site.kill()
    assert opened.value.url.startswith(f"{server.url}/previews/")
    assert opened.value.evaluate("[window.opener, document.referrer]") == [None, ""]


def test_history_shows_runs_and_checkpoints_from_which_to_edit_and_regenerate(page, app, scripted, thread):
    scripted.add(Script().user("first wording").reply("One.").user("second wording").hold("edited").reply("Two."))
    list(app.run(thread, ROUTE, message("first wording")))
    visit(page, thread)
    history, words = page.get_by_role("dialog"), transcript(page).locator(".words")
    press(page, "History")
    history.get_by_role("button", name="Before a message").click()
    expect(history.get_by_role("textbox")).to_have_value("first wording")
    history.get_by_role("textbox").fill("second wording")
    press(page, "Send from here")
    expect(words).to_have_text(["second wording"])
    scripted.release("edited")
    expect(words).to_have_text(["second wording", "Two."])
    expect(status(page)).to_have_text("idle")

    press(page, "History")
    expect(history.locator(".badge")).to_have_text(["branch"])
    history.get_by_role("button", name="Before model").last.click()
    expect(history.locator(".words")).to_have_text(["first wording"])
    press(page, "Regenerate from here")
    expect(words).to_have_text(["first wording", "One."])
    expect(status(page)).to_have_text("idle")
    used = app.request("GET", thread_path(thread)).json()["usage"]
    expect(page.locator(".side dd").first).to_have_text(f"{used['input_tokens']:,}")
    press(page, "History")
    press(page, "Runs")
    expect(history.locator(".badge")).to_have_text(["success"] * 3)


def test_live_output_says_when_its_start_is_left_out(page, scripted):
    command = "sh -c 'seq 9000; sleep 0.3; seq 9000; sleep 600'"
    scripted.add(Script().user("print a lot").call("runBash", command=command))
    send(page, "print a lot")
    expect(page.locator(".call")).to_contain_text("Earlier output is left out.")
    press(page, "Cancel run")
    expect(status(page)).to_have_text("cancelled")


def test_usage_is_totalled_and_the_audit_trail_is_filtered_and_paged(page, app, scripted, thread):
    scripted.add(Script().user("use tokens").reply("Used."))
    list(app.run(thread, ROUTE, message("use tokens")))
    page.route("**/api?*usage", lambda route: route.abort(), times=1)
    page.get_by_role("link", name="Usage").click()
    total = sum(day["input_tokens"] for day in app.request("GET", "/usage").json()["usage"])
    expect(page.get_by_role("row", name="Total").get_by_role("cell").nth(2)).to_have_text(f"{total:,}")

    for port in range(1, 102):
        app.request("POST", f"{thread_path(thread)}/previews", json={"port": port})
    entries = app.request("GET", "/audit", params={"thread": thread, "limit": 1000}).json()["entries"]
    page.get_by_role("link", name="Audit").click()
    page.get_by_label("Thread", exact=True).fill(thread)
    press(page, "Show")
    links = page.get_by_role("table").get_by_role("link")
    expect(links).to_have_text([thread] * 100)
    press(page, "Next")
    expect(page.locator("td:nth-child(2)")).to_have_text([entry["action"] for entry in entries[100:]])
    page.get_by_label("Subject").fill("nobody")
    press(page, "Show")
    expect(page.get_by_text("No entries")).to_be_visible()


def test_a_caller_who_is_no_administrator_is_told_so(browser, tmp_path, scripted):
    middleware = "from threadyard import allow\n\ndef middleware(request):\n    return allow()\n"
    server = Server(write_app(tmp_path, CODER | {"src/middleware.py": middleware}), scripted.url).start()
    try:
        with Inspector(tmp_path, "--url", server.url) as inspector, browser.new_page() as page:
            page.goto(inspector.link)
            page.get_by_role("link", name="Audit").click()
            expect(page.get_by_text("This is for administrators")).to_be_visible()
    finally:
        server.kill()
