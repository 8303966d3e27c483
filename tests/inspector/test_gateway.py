"""`threadyard inspect` as a process, and what it lets through."""

import socket
import sqlite3
import time
from contextlib import closing

import httpx
import pytest

from tests.cli.running import cli
from tests.client import code
from tests.inspector.conftest import TOKEN
from tests.inspector.running import Inspector
from tests.serving import CODER, MODEL_KEY, write_app
from threadyard.client import message
from threadyard.testing import Script


def http_of(inspector):
    return httpx.Client(base_url=inspector.origin, headers={"x-inspector-key": inspector.key}, trust_env=False)


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"host": "rebound.example"}, (403, "host_not_allowed")),
        ({"host": "localhost.example:80"}, (403, "host_not_allowed")),
        ({"origin": "http://other.example"}, (403, "origin_not_allowed")),
        ({"origin": "http://127.0.0.1:1"}, (403, "origin_not_allowed")),
        ({"origin": "null"}, (403, "origin_not_allowed")),
        ({"x-inspector-key": ""}, (401, "inspector_key_required")),
        ({"x-inspector-key": b"wrong \xe9"}, (401, "inspector_key_required")),
    ],
)
def test_only_its_own_page_may_use_the_apps_token(inspector, headers, refusal):
    with http_of(inspector) as http:
        assert http.post("/api?path=/threads", headers={"origin": inspector.origin}).status_code == 200
        assert code(http.post("/api?path=/threads", headers=headers)) == refusal
        assert code(http.get("/about", headers=headers)) == refusal


@pytest.mark.parametrize("path", ["//127.0.0.1:1/threads", "/threads/../healthz", "/threads/..", "/healthz", "", "/é"])
def test_no_path_leads_anywhere_but_the_apps_threads_and_memory(inspector, path):
    with http_of(inspector) as http:
        assert code(http.get("/api", params={"path": path})) == (400, "invalid_request")


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("PUT", "/threads/t"),
        ("PUT", "/threads/../file"),
        ("POST", "/audit"),
        ("GET", "/audit/x"),
        ("GET", "/admin/grants"),
    ],
)
def test_uploads_and_reports_open_no_other_path_or_method(inspector, method, path):
    with http_of(inspector) as http:
        assert code(http.request(method, "/api", params={"path": path})) == (400, "invalid_request")


def test_a_mistake_is_named_before_anything_is_served(tmp_path, server):
    assert "Send the app's token" in cli(tmp_path, "inspect", "--url", server.url, status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in cli(tmp_path, "inspect", "--port", str(taken.getsockname()[1]), status=2).stderr


def test_it_joins_the_server_that_has_the_database_and_stops_quietly_in_mid_stream(server, app, scripted):
    scripted.add(Script().user("hold on").hold("inspected").reply("Done."))
    with Inspector(server.root, THREADYARD_TOKEN=TOKEN) as inspector:
        http = http_of(inspector)
        body = {"route": "/coder#agent", "input": message("hold on")}
        stream = http.send(http.build_request("POST", "/api?path=/threads/held/runs/stream", json=body), stream=True)
        scripted.wait_until_held("inspected")
    stream.close()
    assert app.request("GET", "/threads/held").json()["status"] == "busy"


def test_it_serves_an_app_by_itself_goes_on_after_a_restart_and_the_browsers_link_works_once(tmp_path, scripted):
    scripted.add(Script().user("anyone there").hold("restarted").reply("Yes."))
    files = {".env": f"OPENAI_BASE_URL={scripted.url}\nOPENAI_API_KEY={MODEL_KEY}\n"}
    write_app(tmp_path, CODER | files | {"browser": '#!/bin/sh\necho "$1" >link.part; mv link.part link\n'})
    (tmp_path / "browser").chmod(0o700)
    with Inspector(tmp_path) as inspector, http_of(inspector) as http:
        body = {"route": "/coder#agent", "input": message("anyone there")}
        with http.stream("POST", "/api?path=/threads/t/runs/stream", json=body):
            scripted.wait_until_held("restarted")
    scripted.release("restarted")
    with Inspector(tmp_path, BROWSER=str(tmp_path / "browser")) as inspector, http_of(inspector) as http:
        assert "Yes." in http.get("/api?path=/threads/t/runs/stream").text
        while not (tmp_path / "link").exists():
            time.sleep(0.02)
        link = (tmp_path / "link").read_text().strip()
        assert inspector.key not in link
        assert [http.get(link).headers["location"] for _ in range(2)] == [f"/#key={inspector.key}", "/"]


def test_opening_it_deletes_no_thread_that_is_past_its_retention(tmp_path):
    write_app(tmp_path, CODER | {"threadyard.yaml": "server: {threadRetention: 1h}\n"})
    with Inspector(tmp_path) as inspector, http_of(inspector) as http:
        old = http.post("/api?path=/threads").json()["thread_id"]
    with closing(sqlite3.connect(tmp_path / ".threadyard/threadyard.db")) as database, database:
        database.execute("UPDATE threads SET created_at = 1, updated_at = 1")
    with Inspector(tmp_path) as inspector, http_of(inspector) as http:
        assert http.get(f"/api?path=/threads/{old}").status_code == 200
