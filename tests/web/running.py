"""The web app as `make web` starts it, and its page."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
from playwright.sync_api import expect

WEB = Path(__file__).parents[2] / "examples/web"
TOKEN = "the-apps-own-token"
MODEL_KEY = "the-models-key"


class WebApp:
    """examples/web/start.sh. `model` and `agent` are the addresses of what it started besides, if it did."""

    def __init__(self, **variables):
        # npm needs the rest of the environment.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("THREADYARD_", "WEB_"))}
        own = {"WEB_PORT": "0", "THREADYARD_TOKEN": TOKEN, "SCRIPTED_MODEL_KEY": MODEL_KEY}
        self.variables = inherited | own | variables

    def start(self):
        self.process = subprocess.Popen([WEB / "start.sh"], env=self.variables, stdout=subprocess.PIPE, text=True)
        said = ""
        while not (found := re.search(r"Open (\S+)\n", said)):
            line = self.process.stdout.readline()
            assert line, f"start.sh ended, having said: {said}"
            said += line
        self.url = found[1]
        self.variables["WEB_PORT"] = str(urlsplit(self.url).port)
        self.model, self.agent = re.findall(r"http://127\.0\.0\.1:\d+", said) or (None, None)
        return self

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=60)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class Model:
    """The controls of the scripted model that start.sh started."""

    def __init__(self, url):
        self.url, self.headers = url, {"Authorization": f"Bearer {MODEL_KEY}"}

    def add(self, script):
        httpx.post(f"{self.url}/scripts", json=script.wire(), headers=self.headers).raise_for_status()

    def release(self, hold):
        httpx.post(f"{self.url}/holds/{hold}/release", headers=self.headers).raise_for_status()

    @property
    def last_request(self):
        return httpx.get(f"{self.url}/requests", headers=self.headers).json()[-1]


class Chat:
    def __init__(self, page):
        self.page = page
        self.log = page.get_by_role("log")
        self.texts = self.log.locator(".bubble, .markdown")
        self.approvals = page.get_by_role("region", name="Approval")
        self.threads = page.get_by_role("navigation", name="Threads")
        self.alerts = page.get_by_role("alert")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tool(self, name):
        return self.page.get_by_role("group", name=f"Tool {name}")

    def say(self, text):
        box = self.page.get_by_role("textbox", name="Message", exact=True)
        box.fill(text)
        expect(self.button("Send")).to_be_enabled()
        box.press("Enter")

    def pick(self, button, name, media_type, content):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})

    def download(self, link):
        with self.page.expect_download() as download:
            link.click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def shows(self, *texts, running=False):
        """The user's and the model's messages are these and no more, and nothing has failed."""
        expect(self.texts).to_have_text(list(texts))
        expect(self.button("Stop" if running else "Regenerate")).to_be_visible()
        expect(self.texts).to_have_text(list(texts))
        assert self.alerts.all_inner_texts() == []

    @property
    def thread_id(self):
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]
