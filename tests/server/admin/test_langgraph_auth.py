"""An app whose users are a LangGraph Auth's, and whose operator has its token."""

import json

from tests.client import code
from tests.server.admin.apps import Caller
from tests.server.admin.test_http_app import CODE
from tests.server.admin.test_who_administers import PATHS

AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(authorization):
    return {"identity": authorization, "permissions": ["admin"]}

@auth.on
async def owners(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}

@auth.on.store
async def own_namespace(ctx, value):
    value["namespace"] = (ctx.user.identity, *value["namespace"])
"""
MANIFEST = {"graphs": {"echo": "shop:graph"}, "auth": {"path": "./users.py:auth"}}


def test_only_the_token_administers_and_a_users_data_is_handed_over_exported_and_erased(start_server):
    files = {"shop.py": CODE, "users.py": AUTH, "langgraph.json": json.dumps(MANIFEST)}
    server = start_server(files, THREADYARD_TOKEN="secret")

    def caller(credential):
        return Caller(base_url=server.url, headers={"authorization": credential}, trust_env=False, timeout=120)

    with caller("ann") as ann, caller("bob") as bob, caller("Bearer secret") as root:
        run, threads = {"assistant_id": "echo", "input": {"said": "quinces"}}, []
        for user in (ann, ann, bob):
            threads.append(user.post("/langgraph/threads", json={}).json()["thread_id"])
            user.post(f"/langgraph/threads/{threads[-1]}/runs/wait", json=run).raise_for_status()
        own, given, bobs = threads
        ann.post("/langgraph/runs/crons", json=run | {"schedule": "0 0 1 1 *"}).raise_for_status()
        ann.put("/langgraph/store/items", json={"namespace": ["a"], "key": "k", "value": {}}).raise_for_status()
        for path in PATHS:
            assert (
                code(ann.get(path)) == code(ann.get(path, headers={"x-api-key": "secret"})) == (403, "admin_required")
            )

        owner = {"subject": "bob", "metadata": {"owner": "bob"}}
        root.put(f"/admin/threads/{given}/owner", json=owner).raise_for_status()
        assert [user.get(f"/langgraph/threads/{given}").status_code for user in (ann, bob)] == [404, 200]

        export = root.export("ann")
        assert export["threads/1/thread.json"]["thread_id"] == own
        assert "quinces" in json.dumps(export["threads/1/state.json"])
        report = root.delete("/admin/subjects/ann").json()
        assert (report["removed"]["threads"], report["removed"]["crons"]) == (1, 1)
        assert root.listed() == [bobs, given]
        # Her store item is in the tenant that all users share, so both must own up to leaving it.
        for left in (export["manifest.json"]["not_exported"], report["kept"]):
            assert {"tenant_data", "shared_threads"} <= {each["kind"] for each in left}
