"""The list of threads and the panels of examples/web in Chromium."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from threadyard.testing import Script

PROBE = b"""<p id=said></p><script>
try { said.textContent = parent.document.title } catch { said.textContent = `kept out, as ${origin}` }
</script>"""


def test_threads_are_titled_searched_renamed_and_deleted(chat, model, agent):
    page, links = chat.page, chat.threads.get_by_role("link")
    model.add(Script().user("Zebra").reply("Noted."))
    for text in ("Zebra stripes", "Zebra hooves"):
        chat.button("New thread").click()
        chat.say(text)
        chat.shows(text, "Noted.")
        expect(links.first).to_have_text(text)
    page.get_by_role("searchbox").fill("zebra")
    expect(links).to_have_text(["Zebra hooves", "Zebra stripes"])

    links.last.click()
    chat.shows("Zebra stripes", "Noted.")
    chat.button("Rename Zebra stripes").click()
    page.keyboard.type("Zebra <i>coats</i>\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Zebra <i>coats</i>")
    url = f"/threads/{chat.thread_id}"
    assert agent.get(url).json()["title"] == "Zebra <i>coats</i>"

    page.once("dialog", lambda dialog: dialog.accept())
    chat.button("Delete Zebra <i>coats</i>").click()
    expect(links).to_have_text(["Zebra hooves"])
    expect(chat.button("Build a sales dashboard")).to_be_visible()
    assert agent.get(url).status_code == 404


def test_a_long_list_comes_in_pages(chat, agent):
    for n in range(51):
        made = agent.post("/threads").json()["thread_id"]
        agent.patch(f"/threads/{made}", json={"title": f"Okapi {n}"}).raise_for_status()
    chat.page.get_by_role("searchbox").fill("okapi")
    okapis = chat.threads.get_by_role("link", name="Okapi")
    expect(okapis).to_have_count(50)
    chat.button("Show more").click()
    expect(okapis).to_have_count(51)


def test_a_thread_with_any_id_opens_and_a_missing_one_says_so(chat, web, model, agent):
    model.add(Script().user("from the API").reply("Indeed."))
    turn = {"route": "/assistant#agent", "input": {"messages": [{"role": "user", "content": "from the API"}]}}
    agent.post("/threads/Ticket%2F42%3F%2541/runs/wait", json=turn).raise_for_status()
    chat.page.goto(f"{web.url}/?{urlencode({'thread': 'Ticket/42?%41'})}")
    chat.shows("from the API", "Indeed.")
    expect(chat.page.get_by_role("heading", level=1)).to_have_text("from the API")
    chat.page.goto(f"{web.url}/?thread=missing")
    expect(chat.alerts).to_contain_text("No thread has this id.")


def test_files_go_up_and_come_down_and_html_is_never_shown(chat, web):
    page, name = chat.page, "naïve & 'odd'.html"
    chat.button("Files").click()
    chat.pick("Upload files", "first.bin", "application/octet-stream", bytes(range(256)) * 40_000)
    assert chat.download(page.get_by_role("link", name="first.bin").last)[1] == bytes(range(256)) * 40_000

    page.reload()
    chat.button("Files").click()
    chat.button("data").click()
    expect(page.get_by_role("link", name="sales.csv")).to_be_visible()
    chat.pick("Upload files", name, "text/html", PROBE)
    link = page.get_by_role("link", name=name)
    link.evaluate("link => link.removeAttribute('download')")
    assert chat.download(link) == (name, PROBE)
    chat.button("Up").click()
    expect(page.get_by_role("complementary").get_by_role("link", name="first.bin")).to_be_visible()
    assert chat.alerts.all_inner_texts() == []


def test_a_preview_runs_its_scripts_apart_from_the_app(chat, web, model, agent, thread):
    agent.put(f"/threads/{thread}/file?path=site/index.html", content=PROBE).raise_for_status()
    model.add(Script().user("serve it").call("runBash", command="python3 serve.py").reply("Served."))
    chat.page.goto(f"{web.url}/?thread={thread}")
    chat.say("serve it")
    chat.shows("serve it", "Served.")
    chat.button("Preview").click()
    frame = chat.page.locator("iframe")
    expect(frame.content_frame.locator("p")).to_have_text("kept out, as null")
    expect(frame).to_have_attribute("sandbox", "allow-scripts allow-forms")
    assert frame.get_attribute("src").startswith(f"{web.agent}/previews/")

    agent.put(f"/threads/{thread}/file?path=site/index.html", content=b"<p>changed").raise_for_status()
    chat.button("Load").click()
    expect(frame.content_frame.locator("p")).to_have_text("changed")


def test_a_narrow_dark_screen_shows_one_column_and_works_by_keyboard(chat):
    page = chat.page
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    expect(chat.button("Show me the files")).to_be_visible()
    page.keyboard.type("Narrow\n")
    expect(chat.log.get_by_role("table")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(chat.threads).to_be_hidden()

    chat.button("Show threads").press("Enter")
    expect(chat.log).to_be_hidden()
    chat.threads.get_by_role("link", name="Narrow").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("Slim\n")
    chat.threads.get_by_role("link", name="Slim").press("Enter")
    chat.button("Files").press("Enter")
    expect(chat.log).to_be_hidden()
    chat.button("Close the panel").press("Enter")
    expect(chat.log).to_be_visible()
