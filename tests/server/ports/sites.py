"""Apps whose threads run hostile_site.py."""

import sys
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.serving import CODER, Server
from threadyard.client import thread_path
from threadyard.testing import Script

SITE = Path(__file__).with_name("hostile_site.py").read_text()
START = Script().user("serve").call("runBash", command=f"'{sys.executable}' -S hostile_site.py >port").reply("Up.")


def app_with(settings="", server=""):
    """`settings` go under server.sandboxApi, and `server` beside it."""
    config = f"{CODER['threadyard.yaml']}server: {{sandboxApi: {{ports: true, {settings}}}, {server}}}\n"
    return CODER | {"threadyard.yaml": config, "workspace/hostile_site.py": SITE}


@dataclass
class Site:
    server: Server
    thread: str
    headers: dict

    def start(self, scripted):
        scripted.add(START)
        earlier = set(self.server.state.glob("workspaces/*/workspace"))
        turn = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": "serve"}]}}
        self._post("/runs/wait", turn)
        [self.workspace] = set(self.server.state.glob("workspaces/*/workspace")) - earlier
        self.port = int(self.read("port"))
        self.path = f"{thread_path(self.thread)}/ports/{self.port}"
        return self

    def stop(self):
        httpx.delete(self.server.url + thread_path(self.thread), headers=self.headers, trust_env=False)

    def link(self, **options):
        return self._post("/previews", {"port": self.port, **options})["url"]

    def read(self, name):
        file = self.workspace / name
        return file.read_text() if file.exists() else ""

    def _post(self, suffix, body):
        url = self.server.url + thread_path(self.thread) + suffix
        return httpx.post(url, json=body, headers=self.headers, trust_env=False).raise_for_status().json()
