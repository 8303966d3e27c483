"""The API in this process, with keys from a real JWKS server on loopback."""

import asyncio
import json
import threading
import time
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi.openapi.utils import get_openapi

from tests.client import code
from tests.serving import CODER, MODEL_KEY, write_app
from threadyard import deny, permit
from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.server.api import listing
from threadyard.server.app import open_api
from threadyard.server.auth import tokens
from threadyard.server.auth.guard import choose_admission
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.specs.server import Jwt
from threadyard.storage import threads
from threadyard.storage.runs import Caller
from threadyard.testing import Script

KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("old", "new")}
RUN = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": "whose thread"}]}}
AGUI = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}
AGUI |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
RUN_ID = "00000000-0000-4000-8000-000000000000"
DENIED, HIDDEN = (403, "thread_access_denied"), (404, "thread_not_found")
# Each endpoint's body, and what it answers about another user's thread. None: it names no thread.
ENDPOINTS = {
    "GET /routes": (None, None),
    **{f"GET /threads/t/{part}": (None, HIDDEN) for part in ("sandbox", "files", "file", "archive")},
    "PUT /threads/t/file": (None, DENIED),
    "DELETE /threads/t/file": (None, DENIED),
    "POST /threads/t/commands": ({"command": "true"}, DENIED),
    "GET /openapi.json": (None, None),
    "GET /threads": (None, None),
    "POST /threads": ({}, None),
    "GET /threads/t": (None, HIDDEN),
    "GET /threads/t/state": (None, (404, "state_not_found")),
    "GET /threads/t/history": (None, (404, "state_not_found")),
    "GET /threads/t/runs": (None, HIDDEN),
    f"GET /threads/t/runs/{RUN_ID}": (None, HIDDEN),
    f"POST /threads/t/runs/{RUN_ID}/cancel": (None, DENIED),
    "GET /threads/t/pending_interrupts": (None, HIDDEN),
    "GET /threads/t/runs/stream": (None, HIDDEN),
    "POST /threads/t/fork": ({}, HIDDEN),
    "GET /threads/t/ports/80/page": (None, DENIED),
    "POST /threads/t/previews": ({"port": 80}, DENIED),
    "DELETE /threads/t": (None, DENIED),
    "PATCH /threads/t": ({"title": "Taken"}, DENIED),
    "POST /threads/t/cancel": (None, DENIED),
    "POST /threads/t/runs/wait": (RUN, DENIED),
    "POST /threads/t/runs/stream": (RUN, DENIED),
    "POST /threads/t/resume": ({"resume": [], "route": "/coder#agent"}, DENIED),
    "POST /agui/%2Fcoder%23agent": (AGUI, DENIED),
}


@pytest.fixture
def issuer():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = {"issuer": server.url, "jwks_uri": f"{server.url}/keys"}
            if self.path == "/keys":
                server.fetches += 1
                public = jwt.algorithms.ECAlgorithm.to_jwk(KEYS[server.key].public_key(), as_dict=True)
                body = {"keys": [public | {"kid": server.key}]}
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def sign(subject, key="old", kid=None, **claims):
        claims = {"iss": server.url, "aud": "yard", "exp": time.time() + 600, "sub": subject, "org": "acme"} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        return {"authorization": f"Bearer {jwt.encode(present, KEYS[key], 'ES256', {'kid': kid or key})}"}

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(url=f"http://127.0.0.1:{server.server_port}", key="old", fetches=0, status=200, sign=sign)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve(tmp_path, issuer, scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)

    @asynccontextmanager
    async def serve(files=None, cors=None, variables=None, claims=None, **policy):
        config = {"auth": {"jwt": {"issuer": issuer.url, "audience": "yard", "tenantClaim": "org"}}}
        config["auth"]["jwt"]["admin"] = {"claim": "roles", "value": "admin"}
        config["auth"]["jwt"] |= claims or {}
        config["server"] = {"cors": cors or {"origins": ["HTTPS://App.Example:443/"]}}
        config["server"]["sandboxApi"] = {"commands": True, "ports": True}
        root = write_app(tmp_path, CODER | {"threadyard.yaml": json.dumps(config)} | (files or {}))
        app, settings = load_app(root), read_settings(root, variables or {})
        if policy:
            app.hooks["thread_access"] = SimpleNamespace(**policy)
        admit = choose_admission(app, settings, "127.0.0.1", no_auth=False)
        async with open_replica(app, settings, Redactor({})) as replica, open_api(replica, admit) as api:
            transport = httpx.ASGITransport(api, raise_app_exceptions=False)
            async with httpx.AsyncClient(transport=transport, base_url="http://x", headers=issuer.sign("ann")) as ann:
                ann.app, ann.transact = api, replica.services.database.transact
                yield ann

    return serve


async def test_every_endpoint_refuses_no_credential_a_wrong_one_and_another_users(serve, issuer, scripted):
    scripted.add(Script().user("whose thread").reply("Yours."))
    async with serve() as ann:
        assert (await ann.post("/threads/t/runs/stream", json=RUN)).status_code == 200
        before = (await ann.get("/threads/t/state")).raise_for_status().json()
        del ann.headers["authorization"]
        paths = get_openapi(title="t", version="1", routes=ann.app.routes)["paths"]
        for method, template in [(m.upper(), p) for p in paths.keys() - {"/healthz", "/readyz"} for m in paths[p]]:
            path = (
                "/agui/%2Fcoder%23agent"
                if template.startswith("/agui/{")
                else template.format(
                    thread_id="t", record_id="r", run_id=RUN_ID, port=80, path="page", subject="s", grant_id="g"
                )
            )
            body, expected = (
                (None, (403, "admin_required"))
                if path.startswith(("/audit", "/usage", "/memory/", "/admin/"))
                else ENDPOINTS[f"{method} {path}"]
            )
            creates = body in (RUN, AGUI) or method == "PUT" or path.endswith("/commands")
            path += "?path=notes" * path.endswith("/file")
            for headers in ({}, issuer.sign("ann", "new", kid="old")):
                assert code(await ann.request(method, path, json=body, headers=headers)) == (401, "unauthorized")
            for other in (issuer.sign("ann", org="rival"), issuer.sign("ann", org=None), issuer.sign("bob")):
                answer = await ann.request(method, path, json=body, headers=other)
                refusals = (expected, (403, "tenant_required"))
                assert code(answer) in refusals if expected else answer.status_code == 200, (method, path)
                assert path != "/threads" or '"thread_id":"t"' not in answer.text
            assert not expected or code(answer) == expected
            if expected and not creates:
                miss = await ann.request(method, path.replace("ds/t", "ds/u"), json=body, headers=issuer.sign("bob"))
                assert (miss.content, miss.headers) == (answer.content, answer.headers)
        assert (await ann.get("/threads/t/state", headers=issuer.sign("ann"))).json() == before
        assert (await ann.delete("/threads/t", headers=issuer.sign("ann"))).status_code == 204


async def test_ag_ui_shows_a_thread_to_its_own_user_and_hides_that_it_exists_from_others(serve, issuer, scripted):
    scripted.add(Script().user("whose thread").reply("Yours."))
    async with serve() as ann:
        await ann.post("/threads/t/runs/stream", json=RUN)

        def show(thread, user):
            body = AGUI | {"threadId": thread, "messages": []}
            return ann.post("/agui/%2Fcoder%23agent", json=body, headers=issuer.sign(user))

        assert "Yours." in (await show("t", "ann")).text
        hidden, missing = await show("t", "bob"), await show("u", "bob")
        assert (code(hidden), hidden.content) == ((400, "invalid_request"), missing.content)


async def test_a_token_needs_the_right_claims_and_an_asymmetric_signature(serve, issuer):
    faults = [{"iss": "x"}, {"aud": "x"}, {"exp": 1}, {"sub": "\0"}, *({c: None} for c in ("iss", "aud", "exp", "sub"))]
    others = ["junk", jwt.encode({"sub": "a"}, None, "none"), jwt.encode({"sub": "a"}, "s" * 32, "HS256")]
    async with serve() as ann:
        for headers in [issuer.sign("a", **f) for f in faults] + [{"authorization": f"Bearer {t}"} for t in others]:
            assert code(await ann.get("/threads", headers=headers)) == (401, "unauthorized")
        homeless = await ann.post("/threads/t/runs/wait", json=RUN, headers=issuer.sign("a", org=None))
        assert code(homeless) == (403, "tenant_required")


async def test_keys_rotate_without_flooding_the_issuer_and_fail_closed(serve, issuer, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(tokens, "monotonic", lambda: now[0])
    async with serve() as ann:

        async def statuses(key):
            answers = await asyncio.gather(*(ann.get("/threads", headers=issuer.sign("a", key)) for _ in range(5)))
            return {answer.status_code for answer in answers}

        assert (await statuses("old"), await statuses("new"), issuer.fetches) == ({200}, {401}, 1)
        issuer.key, now[0] = "new", tokens.RETRY_SECONDS
        assert (await statuses("new"), await statuses("old"), issuer.fetches) == ({200}, {401}, 2)
        issuer.key, now[0] = "old", 2 * tokens.REFRESH_SECONDS
        assert await statuses("new") == {401}
        issuer.status, now[0] = 500, 4 * tokens.REFRESH_SECONDS
        assert await statuses("old") == {503}


@pytest.mark.parametrize("authored", [False, True])
async def test_a_listing_pages_through_the_callers_threads_alone(serve, issuer, monkeypatch, authored):
    monkeypatch.setattr(listing, "MAX_EXAMINED", 2)
    policy = {
        "create": lambda r: permit({"by": r.user.subject}),
        "fallback": lambda r: permit() if r.thread.access == {"by": r.user.subject} else deny(),
    }
    async with serve(**(policy if authored else {})) as ann:
        made = [(await ann.post("/threads", headers=issuer.sign(who))).json()["thread_id"] for who in ["ann", "b"] * 3]
        seen, query = [], {"limit": 2}
        while query.get("cursor", True):
            page = (await ann.get("/threads", params=query)).json()
            assert not any(other in str(page) for other in made[1::2])
            seen, query["cursor"] = seen + page["threads"], page["next_cursor"]
        assert sorted(thread["thread_id"] for thread in seen) == sorted(made[::2])
        assert [t["created_at"] for t in seen] == sorted((t["created_at"] for t in seen), reverse=True)
        assert (await ann.get("/threads?status=busy")).json()["threads"] == []
        assert code(await ann.get("/threads?cursor=x")) == (400, "invalid_request")


async def test_a_faulty_policy_lets_nobody_in(serve, monkeypatch):
    async def hang(_):
        await asyncio.Event().wait()

    async with serve(create=lambda _: 1 / 0, delete=hang, fallback=lambda _: True) as ann:
        assert code(await ann.post("/threads")) == (500, "thread_access_failed")
        assert code(await ann.post("/threads/t/resume", json={"resume": [], "route": "/coder#agent"})) == DENIED
        monkeypatch.setattr("threadyard.server.auth.hooks.TIMEOUT_SECONDS", 0.01)
        assert code(await ann.delete("/threads/t")) == (500, "thread_access_failed")


async def test_a_request_never_acts_on_a_later_thread_of_the_same_id(serve):
    async def replace_it(_):
        await ann.transact(threads.end_deletion, "t", await ann.transact(threads.begin_deletion, "t"))
        await ann.transact(threads.create, "t", {}, "bob")
        return permit()

    async with serve(fallback=replace_it) as ann:
        await ann.transact(threads.create, "t", {}, "ann")
        assert code(await ann.post("/threads/t/runs/wait", json=RUN)) == HIDDEN
        await ann.delete("/threads/t")
        survivor = await ann.transact(threads.get, "t")
        assert (survivor.subject, survivor.routes) == ("bob", ())


async def test_listed_origins_can_read_errors_and_others_get_no_cors_header(serve):
    async with serve() as ann:
        ann.headers = {"origin": "https://app.example"}
        preflight = await ann.options("/threads", headers={"access-control-request-method": "POST"})
        for answer, status in ((preflight, 200), (await ann.get("/threads"), 401)):
            assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (
                status,
                "https://app.example",
            )
        assert "access-control" not in str((await ann.get("/healthz", headers={"origin": "https://b.example"})).headers)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"cors": {"origins": ["*"], "credentials": True}}, "refuse credentials"),
        ({"cors": {"origins": ["https://a.example/path"]}}, "not an origin"),
        ({"variables": {"THREADYARD_TOKEN": "t"}}, "contradicts"),
        ({"files": {"src/thread_access.py": "def read(request): ..."}}, "no fallback"),
        ({"files": {"src/thread_access.py": "1 / 0"}}, "thread_access.py"),
        ({"files": {"src/thread-access.py": ""}}, "not read under this name"),
        ({"files": {"middleware.py": ""}}, "Put it in src/middleware.py"),
        ({"files": {"src/middleware.ts": ""}}, "Put it in src/middleware.py"),
    ],
)
async def test_a_mistake_stops_start_up(serve, mistake, message):
    with pytest.raises(StartupError, match=message):
        async with serve(**mistake):
            pass


async def test_the_middleware_answers_first_on_a_new_turn_and_second_on_a_resume(serve):
    asked = []

    def note(request):
        asked.append((request.action, request.operation, request.resuming, request.thread))
        return deny(404, "gone")

    source = "from threadyard import reject\ndef middleware(request): return reject(418, request.user.subject)"
    async with serve({"src/middleware.py": source}, fallback=note) as ann:
        turn = await ann.post("/threads/t/runs/wait", json=RUN)
        resume = await ann.post("/threads/t/resume", json={"resume": [], "route": "/coder#agent"})
    assert [(answer.status_code, answer.json()) for answer in (turn, resume)] == [(418, "ann"), (404, "gone")]
    assert asked == [("update", "run.resume", True, None)]


async def test_an_always_grant_stays_within_the_tokens_tenant(serve, issuer, scripted):
    scripted.add(Script().user("whose thread").call("runBash", command="uname").reply("Done."))
    async with serve({"threadyard.yaml": json.dumps(jwt_config(issuer))}) as ann:

        async def asks(subject, org):
            answer = await ann.post(f"/threads/{subject}/runs/wait", json=RUN, headers=issuer.sign(subject, org=org))
            return answer.raise_for_status().json().get("interrupts", [])

        (prompt,) = await asks("ann", "acme")
        always = {"interruptId": prompt["interruptId"], "status": "resolved", "payload": "always"}
        (await ann.post("/threads/ann/resume", json={"route": RUN["route"], "resume": [always]})).raise_for_status()
        assert [len(await asks(*caller)) for caller in (("bob", "acme"), ("eve", "rival"))] == [0, 1]


def jwt_config(issuer):
    return {"auth": {"jwt": {"issuer": issuer.url, "audience": "yard", "tenantClaim": "org"}}}


async def test_a_tokens_claims_decide_its_memory_and_whether_it_administers(serve, issuer, scripted):
    fact = {"subject": "a", "predicate": "b", "value": "c"}
    scripted.add(Script().user("keep this").call("remember", data=fact, content="a b c").reply("Kept."))
    async with serve({"src/app/coder/agent.yaml": "model: gpt-5.4-mini\nmemory: {scope: [user]}\n"}) as ann:
        body = RUN | {"input": {"messages": [{"role": "user", "content": "keep this"}]}}
        await ann.post("/threads/t/runs/wait", json=body, headers=issuer.sign("ann", org="acme"))
        for roles in ("administrator", ["user"], {"admin": True}):
            assert (await ann.get("/memory/candidates", headers=issuer.sign("ann", roles=roles))).status_code == 403
        listed = await ann.get("/memory/candidates", headers=issuer.sign("root", roles=["user", "admin"]))
    assert [each["namespace"] for each in listed.json()["candidates"]] == ["tenant=acme|user=ann"]


async def reaches(client, headers, thread="t"):
    """Whether the caller can read the thread. The listing must agree."""
    listed = (await client.get("/threads", headers=headers)).json()["threads"]
    found = (await client.get(f"/threads/{thread}", headers=headers)).status_code == 200
    assert found == (thread in [each["thread_id"] for each in listed])
    return found


NAMING_TENANTS = """
from threadyard import allow

def middleware(request):
    return allow(tenant="customer-" + request.user.claims["org"])
"""


@pytest.mark.parametrize("evidence", ["run", "pause", "middleware"])
async def test_a_thread_with_no_recorded_tenant_is_that_of_its_runs_or_its_pause(serve, issuer, scripted, evidence):
    scripted.add(Script().user("whose thread").call("runBash", command="uname").reply("Done."))
    files = {"src/middleware.py": NAMING_TENANTS} if evidence == "middleware" else {}
    if evidence == "pause":
        files["threadyard.yaml"] = json.dumps(jwt_config(issuer))
    async with serve(files) as ann:
        (await ann.post("/threads/t/runs/wait", json=RUN)).raise_for_status()
        # As earlier releases stored it. The first kept no caller.
        await ann.transact(threads.update, "t", tenant=None)
        if evidence == "pause":
            await ann.transact(lambda connection: connection.exec_driver_sql("UPDATE runs SET caller = NULL"))

        assert [await reaches(ann, issuer.sign("ann", org=org)) for org in ("rival", "acme")] == [False, True]
        assert code(await ann.post("/threads/t/runs/wait", json=RUN, headers=issuer.sign("ann", org="rival"))) == DENIED


async def test_tenant_claim_can_be_turned_on_and_off_and_a_threads_next_run_settles_its_tenant(serve, issuer, scripted):
    scripted.add(Script().user("whose thread").reply("Yours."))
    callers = [issuer.sign("ann"), issuer.sign("ann", org="rival"), issuer.sign("bob")]
    async with serve(claims={"tenantClaim": None}) as ann:
        (await ann.post("/threads/t/runs/wait", json=RUN)).raise_for_status()
    async with serve() as ann:
        assert [await reaches(ann, each) for each in callers] == [True, True, False]
        (await ann.post("/threads/t/runs/wait", json=RUN)).raise_for_status()
        assert [await reaches(ann, each) for each in callers] == [True, False, False]
        assert (await ann.transact(threads.get, "t")).tenant == "acme"
    async with serve(claims={"tenantClaim": None}) as ann:
        assert [await reaches(ann, each) for each in callers] == [True, True, False]


@pytest.mark.parametrize(
    "shape", [lambda org: [org], lambda org: {org: {}}, lambda org: "o" * 600 + org, "{}\0".format]
)
async def test_a_tenant_claim_that_is_no_name_still_keeps_tenants_apart(serve, issuer, shape):
    acme, rival = (issuer.sign("ann", org=shape(org)) for org in ("acme", "rival"))
    async with serve() as ann:
        thread = (await ann.post("/threads", headers=acme)).json()["thread_id"]
        callers = (acme, rival, issuer.sign("ann", org=None))
        assert [await reaches(ann, each, thread) for each in callers] == [True, False, False]


async def test_a_policy_is_shown_the_threads_tenant_and_the_callers(serve, issuer):
    async with serve(create=lambda _: permit(), update=lambda _: permit(), fallback=shown_tenants) as ann:
        thread = (await ann.post("/threads")).json()["thread_id"]
        assert (await ann.get(f"/threads/{thread}", headers=issuer.sign("ann", org="b"))).json() == ["acme", "b"]


def shown_tenants(request):
    return deny(403, [request.thread.tenant, request.user.tenant])


def test_limits_count_a_subject_within_its_tenant():
    callers = [("acme", "ann"), ("rival", "ann"), ("acme", "bob"), ("acme", None), ("", "acme"), ("a", "cmeann")]
    assert len({Caller(tenant, {}, subject).key for tenant, subject in callers}) == len(callers)


async def test_a_cognito_access_token_is_checked_by_its_client_id(serve, issuer):
    async with serve(claims={"audienceClaim": "client_id"}) as ann:
        access = issuer.sign("a", aud=None, client_id="yard", token_use="access")
        assert (await ann.get("/threads", headers=access)).status_code == 200
        others = [{"aud": None}, {"token_use": "id"}, {"client_id": "yard2"}, {"aud": None, "client_id": {"yard": 1}}]
        for claims in others:
            assert code(await ann.get("/threads", headers=issuer.sign("a", **claims))) == (401, "unauthorized")


@pytest.mark.parametrize(
    ("name", "holding"),
    [
        ("realm_access.roles", lambda value: {"realm_access": {"roles": value}}),
        ("resource_access.my.app.roles", lambda value: {"resource_access": {"my": 1, "my.app": {"roles": value}}}),
        ("https://example.com/roles", lambda value: {"https://example.com/roles": value}),
    ],
    ids=["realm", "client", "url"],
)
async def test_a_claim_may_be_nested_or_have_dots_in_its_name(issuer, name, holding):
    spec = {"issuer": issuer.url, "audience": "yard", "tenantClaim": name, "admin": {"claim": name, "value": "admin"}}
    admit = tokens.SignedTokens(Jwt.model_validate(spec))
    found = [await admit(issuer.sign("a", **holding(value))) for value in (["user", "admin"], "acme", {"admin": 1})]
    assert [(each.is_admin, each.tenant) for each in found] == [(True, None), (False, "acme"), (False, None)]
