"""An app whose middleware names users and tenants, and which keeps its files outside the sandbox."""

import io
import tarfile

from tests.server.admin.apps import Caller
from tests.serving import CODER
from threadyard.client import thread_path

MIDDLEWARE = """
from threadyard import allow

def middleware(request):
    user, _, tenant = request.headers["who"].partition("@")
    return allow(tenant=tenant, user=user, admin=user == "olga")
"""
FILESYSTEM = """
from threadyard import Filesystem

class Elsewhere(Filesystem):
    async def list(self, path):
        if path != ".":
            raise NotADirectoryError(path)
        return ["kept.txt"]

    async def read(self, path, max_bytes):
        return b"elsewhere"

    write = stat_all = touch = remove = None

def filesystem(files, thread_id):
    return Elsewhere()
"""


def test_threads_go_by_their_runs_and_files_kept_elsewhere_are_exported_and_said_to_stay(start_server, issuer):
    server = start_server(CODER | {"src/middleware.py": MIDDLEWARE, "src/filesystem.py": FILESYSTEM})
    with Caller(base_url=server.url, trust_env=False, timeout=120) as api:
        for who, thread in (("ann@acme", "own"), ("ann@acme", "both"), ("bob@acme", "both"), ("ann@rival", "other")):
            api.headers["who"] = who
            api.say(thread)
        api.headers["who"] = "olga@acme"

        assert api.listed() == ["both", "own"]
        files = api.export("ann")
        with tarfile.open(fileobj=io.BytesIO(files["threads/1/workspace.tar"])) as tar:
            assert tar.extractfile("./kept.txt").read() == b"elsewhere"
        report = api.delete("/admin/subjects/ann").json()
        kept = {each["kind"]: each["threads"] for each in report["kept"]}
        assert (report["removed"]["threads"], kept["shared_threads"], kept["app_files"]) == (1, ["both"], [])
        assert [each["thread_id"] for each in api.read("/threads")["threads"]] == ["other", "both"]


def test_uploads_and_forks_tell_whose_a_thread_with_no_owner_is(start_server, issuer):
    server = start_server(CODER | {"src/middleware.py": MIDDLEWARE})
    with Caller(base_url=server.url, trust_env=False, timeout=120) as api:

        def upload(who, thread):
            path = f"{thread_path(thread)}/file?path=note"
            api.put(path, content=b"x", headers={"who": who}).raise_for_status()

        api.headers["who"] = "a\\nn@acme"
        upload("a\\nn@acme", "up\\loaded")
        upload("a\\nn@rival", "foreign")
        upload("a\\nn@acme", "reused")
        api.delete("/threads/reused").raise_for_status()
        upload("bob@acme", "reused")
        api.say("joined")
        upload("bob@acme", "joined")
        api.say("source")
        fork = api.post("/threads/source/fork", json={}, headers={"who": "bob@acme"}).json()["thread_id"]
        api.headers["who"] = "olga@acme"

        assert api.listed() == [fork, "source", "joined", "reused", "up\\loaded"]
        report = api.delete("/admin/subjects/a%5Cnn").json()
        assert {each["kind"]: {*each["threads"]} for each in report["kept"]}["shared_threads"] == {fork, "joined"}
        assert {each["thread_id"] for each in api.read("/threads")["threads"]} == {fork, "joined", "reused", "foreign"}
