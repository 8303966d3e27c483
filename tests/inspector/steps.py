"""What a person does and looks at in the threads panel."""

from urllib.parse import quote

from playwright.sync_api import expect

ROUTE = "/coder#agent"


def send(page, text, route=ROUTE):
    page.get_by_label("Route").select_option(route)
    page.get_by_label("Message").fill(text)
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.press("Enter")


def visit(page, thread):
    page.evaluate("(hash) => location.hash = hash", f"#/threads/{quote(thread, safe='')}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def status(page):
    return page.locator(".talk > .head").get_by_role("status")


def transcript(page):
    return page.get_by_role("region", name="Transcript")
