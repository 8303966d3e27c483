"""The server of examples/web, which holds the token."""

import http.client
import socket
import subprocess
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.web.running import TOKEN, WEB, WebApp


@pytest.fixture
def own(web):
    """A client that sends what the app's own page does."""
    with httpx.Client(base_url=web.url, headers={"Origin": web.url}, timeout=60) as client:
        yield client


@pytest.mark.usefixtures("web")
def test_the_types_check():
    done = subprocess.run(["npm", "run", "check"], cwd=WEB, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_token_is_needed_and_in_nothing_that_the_browser_gets(chat, web):
    assert httpx.get(f"{web.agent}/threads").status_code == 401
    assert httpx.get(f"{web.model}/requests").status_code == 401
    seen = []

    def record(route):
        response = route.fetch()
        seen.append((route.request.url, response.headers, response.body()))
        route.fulfill(response=response)

    chat.page.route("**/*", record)
    chat.page.reload()
    chat.say("Show me the files")
    chat.download(chat.page.get_by_role("link", name="build.py"))
    expect(chat.button("Regenerate")).to_be_visible()
    chat.page.reload()
    expect(chat.texts).to_have_count(2)
    chat.page.unroute_all(behavior="wait")
    assert {"info", "run", "connect", "threads", "files"} <= {urlsplit(url).path.split("/")[-1] for url, *_ in seen}
    assert TOKEN not in str(seen)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://other.example", "Host": "other.example"},
    ],
)
def test_only_the_apps_own_page_may_change_anything(web, own, agent, headers):
    path = f"/threads/{agent.post('/threads').json()['thread_id']}"
    assert httpx.delete(f"{web.url}/api{path}", headers=headers).status_code == 403
    assert httpx.post(f"{web.url}/api/copilotkit/agent/default/run", headers=headers).status_code == 403
    assert agent.get(path).status_code == 200
    assert own.delete(f"/api{path}").status_code == 204
    assert agent.get(path).status_code == 404


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_another_site_may_not_read(web, headers):
    assert httpx.get(f"{web.url}/api/threads").status_code == 200
    assert httpx.get(f"{web.url}/api/threads", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/api/routes"),
        ("GET", "/api/threads/../routes"),
        ("GET", "/api/threads/..%2Froutes"),
        ("GET", "/api/threads/%2e%2e%5Croutes"),
        ("GET", "/api/threads/{id}/runs"),
        ("GET", "/api/threads/{id}%2Fruns"),
        ("GET", "/api/threads/{id}%252Fruns"),
        ("GET", "/api/threads/{id}%2Fruns%3F/files"),
        ("POST", "/api/threads/{id}/fork"),
        ("POST", "/api/threads/{id}/commands"),
        ("GET", "/api/copilotkit/threads"),
        ("GET", "/api/copilotkit/cpk-debug-events"),
        ("GET", "/../package.json"),
        ("GET", "/..%2Fpackage.json"),
    ],
)
def test_nothing_beyond_the_list_is_reached(web, agent, method, path):
    # httpx would tidy the path.
    connection = http.client.HTTPConnection(urlsplit(web.url).netloc)
    connection.request(method, path.format(id=agent.post("/threads").json()["thread_id"]), headers={"Origin": web.url})
    assert connection.getresponse().status == 404
    connection.close()


def test_only_named_fields_are_passed_on(own, agent):
    path = f"/threads/{agent.post('/threads').json()['thread_id']}"
    own.patch(f"/api{path}", json={"title": "Mine", "metadata": {"plan": "gold"}}).raise_for_status()
    thread = agent.get(path).json()
    assert (thread["title"], thread["metadata"].get("plan")) == ("Mine", None)
    assert own.patch(f"/api{path}", content="{").json() == {"message": "Send JSON with title."}


def test_copilotkits_telemetry_is_off(own):
    assert own.get("/api/copilotkit/info").json()["telemetryDisabled"] is True


def test_it_listens_on_no_other_address_without_a_public_origin(web):
    variables = web.variables | {"THREADYARD_URL": web.agent, "THREADYARD_ROUTE": "/a#agent", "WEB_HOST": "127.0.0.2"}
    command = ["node", "--import", "tsx", "server/main.ts"]
    done = subprocess.run(command, cwd=WEB, env=variables, capture_output=True, text=True, check=False, timeout=120)
    assert (done.returncode, "set WEB_ORIGIN" in done.stderr) == (1, True)


def test_behind_a_proxy_it_takes_its_public_origin_and_says_when_threadyard_is_down(chat):
    with socket.socket() as closed, socket.socket() as free:
        closed.bind(("127.0.0.1", 0))
        free.bind(("127.0.0.1", 0))
        down, port = f"http://127.0.0.1:{closed.getsockname()[1]}", free.getsockname()[1]
        free.close()
        public = "https://chat.example"
        with WebApp(THREADYARD_URL=down, THREADYARD_ROUTE="/a#agent", WEB_ORIGIN=public, WEB_PORT=str(port)):
            url = f"http://127.0.0.1:{port}"
            for origin, status in ((public, 502), ("http://chat.example", 403)):
                headers = {"Host": "chat.example", "Origin": origin}
                assert httpx.delete(f"{url}/api/threads/t", headers=headers).status_code == status
            chat.page.goto(url)
            chat.say("Anyone there?")
            expect(chat.alerts.locator("p")).to_have_text(
                ["Threadyard cannot be reached. Check that it is running."] * 2
            )
