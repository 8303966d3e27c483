"""Webhooks, to a receiver on loopback."""

import asyncio
import json
import random
import ssl
import subprocess
import threading
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langgraph_sdk.errors import UnprocessableEntityError

from tests.server.langgraph import test_auth
from tests.server.langgraph.apps import PLAIN_APP, sdk
from tests.server.langgraph.credentials import refused
from tests.serving import Server, until, write_app
from threadyard.server.http.errors import ApiError
from threadyard.server.langgraph.webhook_hosts import check_webhook
from threadyard.specs.server import LangGraphApi

ALLOWED = LangGraphApi.model_validate(
    {
        "webhookHosts": [
            "Hooks.test",
            "ports.test:8443",
            "*.wild.test",
            "[::1]:81",
            "bücher.test",
            "*",
            "https://odd.test",
        ]
    }
)


class Receiver(ThreadingHTTPServer):
    """Each path answers with its statuses in turn, and then 200. None is no answer. No answer's body ever ends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.statuses = defaultdict(list), {}

    def hook(self, *statuses):
        """A new URL, and the list of the bodies that it gets."""
        self.statuses[path := f"/{uuid.uuid4()}?token=hush-hush"] = [*statuses]
        return f"http://127.0.0.1:{self.server_port}{path}", self.calls[path]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls[self.path].append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        statuses = self.server.statuses.get(self.path)
        if status := statuses.pop(0) if statuses else 200:
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.send_header("content-length", str(2**40))
            self.end_headers()
        self.rfile.read(1)

    def log_message(self, *_):
        pass


@contextmanager
def receiving(tls=None):
    with Receiver() as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted, receiver):
    settings = f"server: {{langgraph: {{webhookHosts: ['127.0.0.1:{receiver.server_port}']}}}}\n"
    root = write_app(tmp_path_factory.mktemp("app"), PLAIN_APP | {"threadyard.yaml": settings})
    server = Server(root, scripted.url).start()
    yield server
    assert server.stop() == 0
    assert "hush-hush" not in server.log


@pytest.fixture
async def client(server):
    async with sdk(server) as client:
        yield client


async def settled(server):
    await until(lambda: not server.query("SELECT 1 FROM webhooks"))


async def test_each_way_of_ending_is_told_once_with_only_what_the_route_shows(client, server, receiver, thread_id):
    (good, on_good), (bad, on_bad), (plain, on_plain), (late, on_late) = (receiver.hook() for _ in range(4))

    run = await client.runs.create(thread_id, "steps", input={"log": []}, webhook=good, metadata={"a": 1})
    await client.runs.wait(thread_id, "steps", input={"log": ["a later run"]})
    await client.runs.create(None, "steps", input={"fail": "boom"}, webhook=bad)
    await client.runs.create(None, "double", input={"n": 2}, webhook=plain)
    waiting = await client.runs.create(thread_id, "steps", input={"log": []}, webhook=late, after_seconds=3600)
    await client.runs.cancel(thread_id, waiting["run_id"])
    await until(lambda: on_good and on_bad and on_plain and on_late)
    await settled(server)

    [told] = on_good
    assert told.items() >= (await client.runs.get(thread_id, run["run_id"])).items()
    assert (told["status"], told["values"]) == ("success", {"log": ["first", "second"]})
    assert told["run_started_at"] <= told["run_ended_at"] <= told["webhook_sent_at"]
    assert [(each["status"], each["error"]) for each in on_bad] == [
        ("error", {"error": "ValueError", "message": "boom"})
    ]
    assert [each["values"] for each in on_plain] == [{"twice": 4}]
    assert [(each["status"], each["values"]) for each in on_late] == [("interrupted", None)]


async def test_a_failure_or_a_redirect_is_tried_again(client, server, receiver):
    hooks = [receiver.hook(307), receiver.hook(500)]

    for url, _ in hooks:
        await client.runs.wait(None, "double", input={"n": 1}, webhook=url)
    await settled(server)

    assert [len(calls) for _, calls in hooks] == [2, 2]
    assert "/elsewhere" not in receiver.calls


async def test_the_pauses_grow_and_the_tenth_try_is_the_last(client, server, receiver):
    url, calls = receiver.hook(500, 500, 500)
    made = []
    await client.runs.wait(None, "double", input={"n": 1}, on_run_created=made.append)
    own = made[0]["run_id"], made[0]["thread_id"]
    server.query("UPDATE runs SET options = json_set(options, '$.webhook', ?) WHERE id = ?", url, own[0])

    server.query("INSERT INTO webhooks (run_id, thread_id, due_at, attempts) VALUES (?, ?, 0, 8)", *own)
    await until(lambda: server.query("SELECT 1 FROM webhooks WHERE due_at > ?", time.time() + 3000))
    server.query("UPDATE webhooks SET due_at = 0")
    await settled(server)

    assert len(calls) == 2
    await until(lambda: f"The webhook of run {own[0]} is given up after 10 tries" in server.log)


async def test_https_needs_a_certificate_for_the_host_and_a_delivery_outlives_a_crash(start_server, tmp_path):
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    await asyncio.to_thread(
        subprocess.run, [*making.split(), "-keyout", "key", "-out", "crt"], cwd=tmp_path, check=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with receiving(tls) as secure:
        hosts = [f"{host}:{secure.server_port}" for host in ("127.0.0.1", "localhost")]
        files = PLAIN_APP | {"threadyard.yaml": f"server: {{langgraph: {{webhookHosts: {hosts}}}}}"}
        server = start_server(files, SSL_CERT_FILE=str(tmp_path / "crt"))
        (url, calls), (misnamed, on_misnamed) = secure.hook(None), secure.hook()
        async with sdk(server) as client:
            for each in (url, misnamed.replace("127.0.0.1", "localhost")):
                await client.runs.wait(None, "double", input={"n": 1}, webhook=each.replace("http:", "https:"))
        await until(lambda: calls and "ConnectError" in server.log)
        server.kill()
        # Rather than wait for the dead server's claim to lapse.
        server.query("UPDATE webhooks SET due_at = 0")
        server.start()
        await until(lambda: len(calls) == 2)
    assert (calls[1]["run_id"], calls[1]["values"], on_misnamed) == (calls[0]["run_id"], calls[0]["values"], [])


async def test_the_host_is_checked_for_the_request_and_again_for_the_delivery(client, server, receiver, thread_id):
    url, calls = receiver.hook()
    with pytest.raises(UnprocessableEntityError, match="webhookHosts"):
        await client.runs.create(thread_id, "steps", input={"log": []}, webhook=url.replace("127.0.0.1", "localhost"))
    run = await client.runs.create(thread_id, "steps", input={"log": []}, webhook=url, after_seconds=3600)

    # As if the app had allowed this name when the run was made.
    server.query("UPDATE runs SET options = replace(options, '127.0.0.1', 'localhost') WHERE id = ?", run["run_id"])
    await client.runs.cancel(thread_id, run["run_id"])

    await until(lambda: f"The webhook of run {run['run_id']} is dropped" in server.log)
    await settled(server)
    assert calls == []


def is_allowed(url):
    try:
        return check_webhook(ALLOWED, url)
    except ApiError:
        return None


def test_only_the_listed_hosts_and_ports_are_allowed():
    allowed = ["https://hooks.test/a?b", "http://HOOKS.test:80", "https://ports.test:8443", "https://a.b.wild.test"]
    allowed += ["http://[::1]:81/", "https://xn--bcher-kva.test"]
    refused = ["https://hooks.test:8443", "https://ports.test", "https://wild.test", "https://notwild.test", "/hook"]
    refused += ["https://hooks.test.other.test", "https://hooks.test@other.test", "https://u:p@hooks.test", ""]
    refused += [
        "ftp://hooks.test",
        "https://other.test\\.wild.test",
        "https://other.test#.wild.test",
        "http://odd.test",
    ]
    refused += ["https://hooks.test:0", "https://xn--.wild.test", "https://.wild.test", "https://hooks.test/\n"]

    assert [url for url in allowed + refused if is_allowed(url)] == allowed


def test_any_text_is_refused_or_names_an_allowed_host():
    generator, passed = random.Random(3), 0
    pieces = [
        "hooks.test",
        ".wild.test",
        "other.test",
        *"@:/\\#?.[]% \t。",
        "%2e",
        "80",
        "99999999999",
        "xn--",
        "ß",
        "a",
    ]
    for _ in range(5000):
        if url := is_allowed("http://" + "".join(generator.choices(pieces, k=generator.randint(1, 5)))):
            passed += 1
            assert url.raw_host == b"hooks.test" or url.raw_host.endswith(b".wild.test")
            assert url.port is None
    assert passed > 20


async def test_a_webhook_needs_the_right_to_read_the_thread(start_server, receiver):
    settings = f"server: {{langgraph: {{webhookHosts: ['127.0.0.1:{receiver.server_port}']}}}}\n"
    async with sdk(start_server(test_auth.APP | {"threadyard.yaml": settings}), "user-ann") as ann:
        thread_id, (url, _) = (await ann.threads.create())["thread_id"], receiver.hook()
        stranger = test_auth.ruled("user-bob", {"*": True, "threads.read": "filter"})
        with refused(404):
            await ann.runs.create(thread_id, "steps", input={}, webhook=url, headers=stranger)
        await ann.runs.create(thread_id, "steps", input={}, webhook=url)
