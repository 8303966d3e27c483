"""An app that had routes of its own under /admin and at /usage before Threadyard did."""

import json

from tests.cli.running import cli

CODE = """
from langgraph.func import entrypoint
from starlette.applications import Starlette
from starlette.responses import Response

app = Starlette()
app.add_route("/admin/threads", lambda request: Response("the app's"))
app.add_route("/usage", lambda request: Response("the app's"))
app.add_route("/admin/subjects/{name}/", lambda request: Response("the app's"), methods=["DELETE"])

@entrypoint()
def graph(given):
    return given
"""
APP = {"shop.py": CODE, "langgraph.json": json.dumps({"graphs": {"echo": "shop:graph"}, "http": {"app": "shop:app"}})}


async def test_the_apps_own_routes_are_still_served_and_the_command_reaches_ours(start_server, tmp_path):
    server = start_server(APP)
    async with server.client() as api:
        assert (await api.get("/admin/threads")).text == "the app's"
        assert (await api.get("/usage")).text == "the app's"
        assert (await api.delete("/admin/subjects/ann", follow_redirects=True)).text == "the app's"
        assert (await api.get("/admin/grants")).json() == {"grants": [], "next_cursor": None}

    assert cli(tmp_path, "admin", "threads", "--url", server.url).stdout == "No threads.\n"
    assert cli(tmp_path, "usage", "--url", server.url).stdout.startswith("Nothing was used")
    assert "/admin/threads is the app's own" in server.log
