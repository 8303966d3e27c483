"""An app with no tenant claim, in which each subject is a tenant. Its sandboxes can be made to resist removal."""

import asyncio
import uuid

import pytest

from tests.client import code
from tests.server.admin.apps import serving, unique
from tests.serving import until
from threadyard.testing import Script

MIDDLEWARE = """
from threadyard import allow

def middleware(request):
    return allow(tenant=request.headers.get("team", ""))
"""
PROVIDER = """
import asyncio
import os
from pathlib import Path

from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import SandboxUnavailable

STATE = Path(os.environ["THREADYARD_STATE_DIR"])

class Stubborn(LocalProvider):
    async def destroy(self, name):
        if (STATE / "workspaces" / name / "workspace" / "stuck").exists():
            raise SandboxUnavailable("It is out of reach.")
        if (gate := STATE / "workspaces" / name / "workspace" / "gate").exists():
            gate.write_text("reached")
            while gate.exists():
                await asyncio.sleep(0.02)
        await super().destroy(name)

def provider(state_dir):
    return Stubborn(state_dir / "workspaces")
"""
EVERYWHERE = {"all_tenants": True}


@pytest.fixture(scope="module")
def app(tmp_path_factory, scripted, issuer, url):
    files = {"src/middleware.py": MIDDLEWARE, "src/sandbox.py": PROVIDER}
    with serving(tmp_path_factory.mktemp("app"), scripted, issuer, url, 1, files, tenantClaim=None) as app:
        yield app


def fill_tenant(user):
    user.say(thread := unique("thread"), "ask me")
    user.answer(thread, "always")
    user.say(unique("thread"), "note this", "/commons#agent")
    user.put("/langgraph/store/items", json={"namespace": ["a"], "key": "k", "value": {"v": 1}}).raise_for_status()
    user.post("/langgraph/assistants", json={"graph_id": "coder", "name": "Mine"}).raise_for_status()


def erase(app, subject):
    return app.root.delete(f"/admin/subjects/{subject}", params=EVERYWHERE)


def test_a_subjects_own_tenant_is_exported_and_erased_with_them(app):
    name, other = unique("ann"), unique("bob")
    for each in (other, name):
        fill_tenant(app.caller(each))
    has = {"threads": 2, "workspaces": 1, "memories": 3, "crons": 0, "store_items": 1, "assistants": 1, "grants": 1}

    files = app.root.export(name, **EVERYWHERE)
    assert (files["manifest.json"]["exported"], files["manifest.json"]["complete"]) == (has, True)
    assert [(each["namespace"], each["value"]) for each in files["store_items.jsonl"]] == [(["a"], {"v": 1})]
    assert (files["assistants.jsonl"][0]["name"], files["grants.jsonl"][0]["tenant"]) == ("Mine", name)
    assert erase(app, name).json()["removed"] == has
    for table in ("store_items", "assistants", "assistant_versions", "grants", "memories"):
        assert app.query(f"SELECT count(*) FROM yard.{table} WHERE tenant = ?", name) == [(0,)]
    # Both remembered the same fact, which is one record, and its last writer's.
    assert app.root.read(f"/admin/subjects/{other}", **EVERYWHERE)["has"] == has | {"memories": 2}


def test_erasing_leaves_no_copy_of_what_they_said_in_sqlites_files(app, scripted, thread):
    if app.database_url:
        pytest.skip("Postgres keeps dead rows until it vacuums.")
    ann, secret = app.caller(name := unique("ann")), uuid.uuid4().hex
    fact = {"subject": "me", "predicate": "is", "value": secret}
    scripted.add(Script().user(secret).call("remember", content=secret, data=fact).reply("Noted."))
    ann.say(thread, secret)
    ann.put("/langgraph/store/items", json={"namespace": ["a"], "key": "k", "value": fact}).raise_for_status()

    def is_stored():
        return any(secret.encode() in file.read_bytes() for file in app.state.glob("threadyard.db*"))

    assert is_stored()
    erase(app, name).raise_for_status()
    assert not is_stored()


def test_a_shared_tenant_is_not_taken_for_the_subject_that_has_its_name(app):
    fill_tenant(app.caller("member", team=(team := unique("team"))))

    report = erase(app, team).json()
    assert not any(report["removed"].values())
    assert "tenant_data" in [each["kind"] for each in report["kept"]]


def test_a_shared_tenant_is_not_a_subjects_once_its_threads_are_gone_or_before_it_has_any(app):
    item = {"namespace": ["a"], "key": "k", "value": {}}
    for users in (0, 1, 2):
        team = unique("team")
        app.caller("member", team=team).put("/langgraph/store/items", json=item).raise_for_status()
        for name in ("member", team)[:users]:
            (user := app.caller(name, team=team)).say(thread := unique("thread"))
            user.delete(f"/threads/{thread}").raise_for_status()

        assert erase(app, team).json()["removed"]["store_items"] == 0


def test_what_a_subject_keeps_in_a_teams_tenant_is_said_to_stay_though_they_have_their_own(app):
    for team in ("", unique("team")):
        app.caller("dora", team=team).say(unique("thread"))

    assert "tenant_data" in [each["kind"] for each in erase(app, "dora").json()["kept"]]


@pytest.mark.parametrize("times", [1, 3])
async def test_what_is_made_during_an_erasure_goes_too_or_the_erasure_fails(app, times):
    ann = app.caller(name := unique("ann"))

    def new_gate():
        ann.put(f"/threads/{(thread := unique('thread'))}/file?path=gate", content=b"").raise_for_status()
        return app.sandbox(thread) / "workspace" / "gate"

    gate = new_gate()
    erasure = asyncio.create_task(asyncio.to_thread(erase, app, name))
    for left in reversed(range(times)):
        await until(gate.read_text)
        ann.say(unique("late"))
        ann.cron()
        reached, gate = gate, left and new_gate()
        reached.unlink()

    if times == 3:
        assert code(await erasure) == (409, "run_in_flight")
        erase(app, name).raise_for_status()
    else:
        assert (await erasure).json()["removed"]["threads"] == 2
    assert not any(app.root.read(f"/admin/subjects/{name}", **EVERYWHERE)["has"].values())


def test_the_new_owner_answers_a_turn_that_parked_in_the_former_owners_tenant(app, thread):
    ann, bob = app.caller(unique("ann")), app.caller(name := unique("bob"))
    ann.say(thread, "ask me")

    app.root.put(f"/admin/threads/{thread}/owner", json={"subject": name}).raise_for_status()
    assert "Touched." in bob.answer(thread, "always")
    assert len(app.root.read("/admin/grants", tenant=name)["grants"]) == 1


def test_a_thread_with_no_owner_is_the_subjects_if_every_run_was(app, thread):
    app.caller(name := unique("ann")).say(thread)
    app.query("UPDATE yard.threads SET subject = NULL WHERE id = ? RETURNING id", thread)

    assert erase(app, name).json()["removed"]["threads"] == 1


async def test_an_erasure_is_not_called_complete_until_the_last_workspace_has_gone(app, thread):
    ann = app.caller(name := unique("ann"))
    ann.put(f"/threads/{thread}/file?path=stuck", content=b"").raise_for_status()
    sandbox = app.sandbox(thread)

    first, second = erase(app, name), erase(app, name)
    assert [(each.status_code, each.json()["pending"]) for each in (first, second)] == [(202, [thread])] * 2
    assert [each.json()["removed"]["threads"] for each in (first, second)] == [1, 0]
    assert code(app.root.get(f"/admin/threads/{thread}")) == (404, "thread_not_found")
    (sandbox / "workspace" / "stuck").unlink()
    await until(lambda: erase(app, name).status_code == 200)
    assert not sandbox.exists()
