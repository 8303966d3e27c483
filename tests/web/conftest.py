import os
from urllib.parse import urlsplit

import httpx
import pytest

from tests.inspector.running import chromium
from tests.web.running import TOKEN, Chat, Model, WebApp

# `make interop` sets this. The web app's packages are a large download.
collect_ignore_glob = [] if "THREADYARD_TEST_WEB" in os.environ else ["test_*"]


@pytest.fixture(scope="package")
def web():
    with WebApp() as web:
        yield web


@pytest.fixture(scope="package")
def model(web):
    return Model(web.model)


@pytest.fixture(scope="package")
def agent(web):
    """Another client of the example agent."""
    with httpx.Client(base_url=web.agent, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as client:
        yield client


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def chat(browser, web):
    """Every test also shows that the page raises nothing, asks only loopback, and sends no token."""
    with browser.new_context(viewport={"width": 1360, "height": 860}, timezone_id="Europe/Lisbon") as context:
        crashes, requests = [], []
        context.on("weberror", lambda crash: crashes.append(crash.error))
        context.on("request", lambda request: requests.append((request.url, request.headers)))
        page = context.new_page()
        page.goto(web.url)
        yield Chat(page)
    assert crashes == []
    assert {urlsplit(url).hostname for url, _ in requests} <= {"localhost", "127.0.0.1"}
    assert TOKEN not in str(requests)
