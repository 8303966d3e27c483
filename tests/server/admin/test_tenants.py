"""An app with tenants: on SQLite, and on Postgres with administrators at another replica than users."""

import asyncio
import hashlib
import io
import json
import os
import re
import shlex
import shutil
import stat
import tarfile
import zipfile
from urllib.parse import quote

import pytest

from tests.cli.running import cli
from tests.client import code
from tests.manual import text_of
from tests.replicas.fleet import Job
from tests.server.admin.apps import GUIDE, serving, unique
from tests.serving import until
from threadyard.testing import Script

# The guide's, and a header that stands for a middleware which has its own names for tenants.
MIDDLEWARE = GUIDE["src/middleware.py"].replace("allow(admin", 'allow(tenant=request.headers.get("team", ""), admin')
READS = ("", "/state", "/history", "/pending_interrupts", "/runs", "/sandbox", "/files", "/archive")
NOTHING = dict.fromkeys(("threads", "workspaces", "memories", "crons", "store_items", "assistants", "grants"), 0)


@pytest.fixture(scope="module")
def app(tmp_path_factory, scripted, issuer, url):
    files = {"src/middleware.py": MIDDLEWARE}
    with serving(tmp_path_factory.mktemp("app"), scripted, issuer, url, 2 if url else 1, files) as app:
        yield app


@pytest.fixture
def org():
    return unique("Café")


@pytest.fixture
def job(tmp_path, scripted):
    job = Job(tmp_path / "job")
    scripted.add(Script().user("work").call("runBash", command=job.command).reply("Done."))
    yield job
    job.finish()


def upload(user, thread, path="notes.txt", content=b"mine"):
    user.put(f"/threads/{quote(thread, safe='')}/file", params={"path": path}, content=content).raise_for_status()


def kinds(omissions):
    return [each["kind"] for each in omissions]


def test_every_endpoint_refuses_a_user_and_an_administrator_is_a_user_elsewhere(app, org, thread):
    ann = app.caller("ann", org)
    ann.say(thread)
    paths = ann.read("/openapi.json")["paths"]
    ids = {"thread_id": thread, "run_id": "00000000-0000-4000-8000-000000000000", "subject": "ann", "grant_id": "g"}
    endpoints = [(method, path.format(**ids)) for path in paths if path.startswith("/admin") for method in paths[path]]

    assert len(endpoints) == 19
    assert {code(ann.request(method, path)) for method, path in endpoints} == {(403, "admin_required")}
    assert app.acts(org) == []
    for admin in (app.caller("root", org, "admin"), app.owner_of(org)):
        assert code(admin.get(f"/threads/{thread}")) == (404, "thread_not_found")
        assert code(admin.run(thread, "hello")) == (403, "thread_access_denied")
        assert admin.post(f"/admin/threads/{thread}/runs/wait", json={}).status_code in (404, 405)


def test_an_administrator_reads_what_the_owner_does_and_each_read_is_recorded(app, org, thread):
    ann, uploaded = app.caller("ann", org), unique("uploaded")
    ann.say(thread, "ask me")
    upload(ann, thread)
    upload(ann, uploaded)
    [run] = ann.read(f"/threads/{thread}/runs")["runs"]
    parts = [*READS[1:-1], f"/runs/{run['run_id']}", "/file?path=notes.txt"]

    for admin in (app.root, app.owner_of(org)):
        shown = admin.read(f"/admin/threads/{thread}")
        assert shown == ann.read(f"/threads/{thread}") | {"subject": "ann", "tenant": org, "stamp": None}
        for part in parts:
            own = ann.get(f"/threads/{thread}{part}").raise_for_status()
            assert admin.get(f"/admin/threads/{thread}{part}").content == own.content
    assert app.acts(org) == [
        ("admin.thread.read", name, thread) for name in ("root", "olga") for _ in range(len(parts) + 1)
    ]
    assert app.root.get(f"/admin/threads/{uploaded}/file?path=notes.txt").content == b"mine"
    assert code(app.root.get(f"/admin/threads/{thread}/file?path=private/key")) == (409, "file_unreadable")


def test_another_tenants_data_looks_like_none_to_a_tenants_administrator(app, org, thread):
    # On SQLite, LIKE would take the two for one.
    ann, rival = app.caller("ann", org), app.owner_of(org.upper())
    ann.say(thread, "note this")
    ann.say(thread, "ask me")
    ann.answer(thread, "always")
    ann.cron()
    [grant] = app.root.read("/admin/grants", tenant=org)["grants"]
    before = app.root.read("/admin/subjects/ann", tenant=org)
    requests = [("GET", part) for part in READS] + [("POST", "/cancel"), ("PUT", "/owner")]

    for method, part in requests:
        real, missing = (
            rival.request(method, f"/admin/threads/{name}{part}", json={"subject": "eve"}) for name in (thread, "none")
        )
        assert (code(real), real.content) == ((404, "thread_not_found"), missing.content)
    assert rival.read("/admin/threads", limit=1) == {"threads": [], "next_cursor": None}
    assert rival.read("/admin/grants") == {"grants": [], "next_cursor": None}
    assert code(rival.delete(f"/admin/grants/{grant['grant_id']}")) == (404, "grant_not_found")
    assert rival.read("/admin/subjects/ann") == rival.read("/admin/subjects/nobody") | {"subject": "ann"}
    exported = rival.export("ann")
    assert (exported["manifest.json"]["exported"], {each["tenant"] for each in exported["audit.jsonl"]}) == (
        NOTHING,
        {org.upper()},
    )
    assert rival.delete("/admin/subjects/ann").json()["removed"] == NOTHING
    for path in ("/admin/threads", "/admin/grants", "/admin/subjects/ann"):
        assert code(rival.get(path, params={"tenant": org})) == (403, "admin_required")
    assert code(rival.delete("/admin/subjects/ann?all_tenants=true")) == (403, "admin_required")
    assert before["has"] == NOTHING | {"threads": 1, "workspaces": 1, "memories": 3, "crons": 1}
    assert app.root.read("/admin/subjects/ann", tenant=org) == before


def test_a_listing_has_full_pages_of_the_threads_that_are_wholly_the_tenants(app, org):
    sales, support = unique("sales"), unique("support")
    ann, elsewhere = app.caller("ann", org, team=sales), app.caller("ann", org, team=support)
    namesake = app.caller("ann", unique("rival"), team=sales)
    own = [unique("own") for _ in range(3)]
    for each in own:
        ann.say(each)
        namesake.say(unique("namesake"))
        ann.say(mixed := unique("mixed"))
        elsewhere.say(mixed)
    admin = app.caller("olga", org, "owner", team=sales)

    first = admin.read("/admin/threads", limit=2)
    second = admin.read("/admin/threads", limit=2, cursor=first["next_cursor"])
    assert [[each["thread_id"] for each in page["threads"]] for page in (first, second)] == [own[:0:-1], own[:1]]
    assert second["next_cursor"] is None
    assert admin.listed(q=own[1]) == [own[1]]
    assert admin.listed(subject="bob") == admin.listed(owned=False) == app.owner_of(org).listed() == []
    assert app.root.listed(q=mixed) == [mixed]
    # The claim is not the name that their runs and memories have.
    report = app.root.read("/admin/subjects/ann", tenant=org)
    assert (report["has"], kinds(report["kept"])[-1]) == (NOTHING, "other_tenants")


async def test_cancelling_ends_a_queued_run_and_one_in_flight_with_one_entry_each(app, org, thread, job):
    ann, admin = app.caller("ann", org), app.owner_of(org)
    running = asyncio.create_task(asyncio.to_thread(ann.run, thread, "work"))
    await job.started()
    queued = asyncio.create_task(asyncio.to_thread(ann.run, thread, "hello", onBusy="enqueue"))
    [waiting, _] = await until(lambda: len(runs := ann.read(f"/threads/{thread}/runs")["runs"]) == 2 and runs)

    assert code(admin.put(f"/admin/threads/{thread}/owner", json={"subject": "bob"})) == (409, "run_in_flight")
    assert admin.post(f"/admin/threads/{thread}/runs/{waiting['run_id']}/cancel").json()["status"] == "cancelled"
    assert admin.post(f"/admin/threads/{thread}/cancel").json() == {"thread_id": thread, "status": "interrupted"}
    assert code(await running) == code(await queued) == (409, "run_cancelled")
    assert code(admin.post(f"/admin/threads/{thread}/cancel")) == (409, "no_run_in_flight")
    assert app.acts(org) == [("admin.run.cancelled", "olga", thread)] * 2


def test_a_revoked_grant_is_asked_for_again_at_once(app, org, thread):
    ann, admin = app.caller("ann", org), app.owner_of(org)
    ann.say(thread, "ask me")
    ann.answer(thread, "always")
    assert "interrupts" not in ann.say(thread, "ask me")
    [grant] = admin.read("/admin/grants")["grants"]
    assert (grant["tenant"], grant["gate"], grant["pattern"].split()[0]) == (org, "bash", "touch")

    assert admin.delete(f"/admin/grants/{grant['grant_id']}").status_code == 204
    assert "interrupts" in ann.say(thread, "ask me")
    for gone in (grant["grant_id"], "a.b", "a.b.%FF", "a%00.b."):
        assert code(admin.delete(f"/admin/grants/{gone}")) == (404, "grant_not_found")
    assert [each[0] for each in app.acts(org)] == ["admin.grants.listed", "admin.grant.revoked"]


def test_grants_come_a_page_at_a_time(app, org):
    for pattern in "abc":
        digest = hashlib.sha256(pattern.encode()).hexdigest()
        app.query("INSERT INTO yard.grants VALUES (?, 'bash', ?, ?, 0) RETURNING gate", org, digest, f'"{pattern}"')
    first = app.root.read("/admin/grants", tenant=org, limit=2)
    second = app.root.read("/admin/grants", tenant=org, limit=2, cursor=first["next_cursor"])

    assert sorted(each["pattern"] for each in first["grants"] + second["grants"]) == ["a", "b", "c"]
    assert second["next_cursor"] is None
    assert code(app.root.get("/admin/grants?cursor=junk")) == (400, "invalid_request")


def test_a_thread_with_no_owner_goes_to_a_subject_of_one_tenant(app, org, thread):
    bob, path = app.caller("bob", org), f"/admin/threads/{thread}/owner"
    app.query(
        "INSERT INTO yard.threads (id, created_at, updated_at, metadata, status, epoch, deleting, incarnation, routes) "
        "VALUES (?, 1, 1, '{}', 'idle', 0, false, ?, '[]') RETURNING id",
        *(thread, os.urandom(16).hex()),
    )
    assert thread in app.root.listed(owned=False)
    assert code(bob.get(f"/threads/{thread}")) == (404, "thread_not_found")
    assert code(app.owner_of(org).put(path, json={"subject": "bob"})) == (404, "thread_not_found")
    assert code(app.root.put(path, json={"subject": "bob"})) == (400, "invalid_request")

    body = {"subject": "bob", "tenant": org, "stamp": {"org": org}, "metadata": {"owner": "bob"}}
    assert app.root.put(path, json=body).json().items() >= body.items()
    assert bob.say(thread)["messages"][-1]["content"] == "Hello."
    assert code(app.caller("bob", "rival").get(f"/threads/{thread}")) == (404, "thread_not_found")
    assert app.acts(org) == [("admin.thread.handed_over", "root", thread)]


def test_a_leavers_thread_goes_to_a_colleague_without_their_cron_and_stays_in_the_tenant(app, org, thread):
    ann, bob, admin = app.caller("ann", org), app.caller("bob", org), app.owner_of(org)
    ann.say(thread)
    ann.cron(thread)
    for wider in ({"tenant": "rival"}, {"stamp": {}}, {"metadata": {"owner": "eve"}}):
        refused = admin.put(f"/admin/threads/{thread}/owner", json={"subject": "bob", **wider})
        assert code(refused) == (403, "admin_required")

    admin.put(f"/admin/threads/{thread}/owner", json={"subject": "bob"}).raise_for_status()
    assert (bob.get(f"/threads/{thread}").status_code, ann.get(f"/threads/{thread}").status_code) == (200, 404)
    assert admin.read("/admin/subjects/ann")["has"] == NOTHING | {"memories": 1}
    [*_, shared] = admin.delete("/admin/subjects/ann").json()["kept"]
    assert (shared["kind"], shared["threads"]) == ("shared_threads", [thread])
    assert len(bob.read(f"/threads/{thread}/state")["values"]["messages"]) == 2


def test_an_export_holds_what_is_the_subjects_and_names_what_it_lacks(app, org):
    ann, (first, lost) = app.caller("ann", org), (unique("0/../../etc"), unique("1-lost"))
    big, path = os.urandom(5 << 20), f"/threads/{quote(first, safe='')}"
    ann.say(first, "note this")
    [run] = ann.read(f"{path}/runs")["runs"]
    ann.say(first, "ask me")
    ann.answer(first, "deny")
    ann.say(first, checkpoint=run["checkpoint_id"])
    upload(ann, first, "odd\nname", big)
    (app.sandbox(first) / "workspace" / "link").symlink_to("../../outside")
    upload(ann, lost)
    shutil.rmtree(app.sandbox(lost))
    cron = ann.cron()
    app.caller("bob", org).say(unique("bobs"), "note this")
    app.caller("ann", "rival").say(unique("namesakes"), "note this")

    files = app.owner_of(org).export("ann")
    parts = ("thread.json", "state.json", "branches.jsonl", "runs.jsonl", "workspace.tar")
    assert [*files] == [
        *(f"threads/1/{part}" for part in parts),
        "threads/2/thread.json",
        *("memories.jsonl", "crons.jsonl", "audit.jsonl", "manifest.json"),
    ]
    assert files["threads/1/thread.json"]["thread_id"] == first
    assert files["threads/1/state.json"] == ann.read(f"{path}/state")
    assert [each["values"]["messages"][-1]["content"] for each in files["threads/1/branches.jsonl"]] == ["Touched."]
    assert len(files["threads/1/runs.jsonl"]) == 4
    with tarfile.open(fileobj=io.BytesIO(files["threads/1/workspace.tar"])) as tar:
        assert tar.extractfile("./odd\nname").read() == big
        assert tar.getmember("./link").issym()
        assert not [name for name in tar.getnames() if "private" in name]
    assert {each["namespace"] for each in files["memories.jsonl"]} == {f"route=/coder|tenant={org}|user=ann"}
    assert [each["cron_id"] for each in files["crons.jsonl"]] == [cron]
    assert {each["subject"] for each in files["audit.jsonl"]} == {"ann", "olga"}
    manifest = files["manifest.json"]
    assert manifest["exported"] == NOTHING | {"threads": 2, "workspaces": 1, "memories": 4, "crons": 1}
    assert [(each["file"], each["state"]) for each in manifest["problems"]] == [
        ("threads/1/workspace.tar", "filtered"),
        ("threads/2/workspace.tar", "missing"),
    ]
    assert (manifest["complete"], kinds(manifest["not_exported"])) == (
        False,
        ["shared_memory", "tenant_data", "history"],
    )
    assert app.acts(org) == [
        ("admin.subject.exported", "olga", None),
        *(("admin.thread.read", "olga", each) for each in (first, lost)),
    ]


async def test_erasing_stops_a_run_removes_what_is_the_subjects_alone_and_can_be_repeated(app, org, thread, job):
    name = "a|n=n/%"
    ann, admin, path = app.caller(name, org), app.owner_of(org), f"/admin/subjects/{quote(name, safe='')}"
    others = [(name.upper(), org), (name, unique("rival"))]
    for user in (ann, *(app.caller(*each) for each in others)):
        user.say(unique("noted"), "note this")
        user.say(unique("commons"), route="/commons#agent")
        user.cron()
    running = asyncio.create_task(asyncio.to_thread(ann.run, thread, "work"))
    await job.started()
    sandbox = app.sandbox(thread)
    assert code(app.root.delete(path)) == code(app.root.delete(f"{path}?tenat=x")) == (400, "invalid_request")

    report = admin.delete(path).raise_for_status().json()
    assert report["removed"] == NOTHING | {"threads": 3, "workspaces": 1, "memories": 3, "crons": 1}
    assert (report["pending"], kinds(report["kept"])) == ([], ["audit_trail", "shared_memory", "tenant_data"])
    assert code(await running) == (409, "run_cancelled")
    assert (sandbox.exists(), ann.read("/threads")["threads"]) == (False, [])
    assert admin.delete(path).json() == report | {"removed": NOTHING}
    for subject, tenant in others:
        left = app.root.read(f"/admin/subjects/{quote(subject, safe='')}", tenant=tenant)["has"]
        assert left == NOTHING | {"threads": 2, "memories": 3, "crons": 1}
    assert ("admin.subject.erased", "olga", thread) in app.acts(org)


def test_the_episode_of_a_deleted_thread_is_found_by_the_audit_trail(app, org, thread):
    ann = app.caller(name := unique("ann"), org)
    ann.say(thread, route="/commons#agent")
    ann.delete(f"/threads/{thread}").raise_for_status()
    ann.say(kept := unique("kept"), route="/commons#agent")

    removed = app.root.delete(f"/admin/subjects/{name}?all_tenants=true").json()["removed"]
    assert removed == NOTHING | {"threads": 1, "memories": 2}
    assert app.acts(org) == [("admin.subject.erased", "root", kept)]


def test_each_use_of_the_memory_endpoints_is_recorded_with_its_act(app, org, thread):
    admin = app.owner_of(org)
    app.caller("ann", org).say(thread)
    [record] = admin.post("/memory/browse").json()["records"]
    admin.read(f"/memory/records/{record['id']}")
    assert code(admin.post(f"/memory/candidates/{record['id']}/approve")) == (409, "not_a_candidate")
    admin.delete(f"/memory/records/{record['id']}").raise_for_status()

    assert [each[0] for each in app.acts(org)] == ["admin.memory.read"] * 2 + ["admin.memory.forgotten"]


def test_a_page_that_keeps_reading_memory_does_not_flood_the_trail(app, org, thread):
    admin = app.owner_of(org)
    app.caller("ann", org).say(thread)
    [record] = admin.post("/memory/browse").json()["records"]
    for _ in range(5):
        admin.read(f"/memory/records/{record['id']}")

    # The reads may straddle two periods.
    assert len(app.acts(org)) in (2, 3)


def test_the_guides_commands_work(app, tmp_path):
    if app.database_url:
        pytest.skip("The command line is the same on either database.")
    ann, bob = app.caller("ann", "acme"), app.caller("bob", "acme")
    ann.say("ticket-42", "ask me")
    ann.answer("ticket-42", "always")
    ann.say("ticket-43")
    variables = {"THREADYARD_URL": app.servers[0].url, "THREADYARD_TOKEN": app.token("root", None, "admin")}

    def admin(*arguments, **more):
        return cli(tmp_path, "admin", *arguments, **variables, **more)

    assert "threads 2, workspaces 1" in admin("erase", "ann", "--tenant", "acme", stdin="n\n", status=1).stderr
    lines = re.search(r"```sh\n(.*?)```", text_of("administration.md"), re.DOTALL)[1].splitlines()
    listed, shown, grants, exported, _, erased = (admin(*shlex.split(line)[2:]).stdout for line in lines)

    assert re.findall(r"acme  ann  (\S+)", listed) == ["ticket-43", "ticket-42"]
    assert json.loads(shown)["values"]["messages"][-1]["content"] == "Touched."
    assert "threads 2, workspaces 1" in exported
    assert stat.S_IMODE((tmp_path / "ann.zip").stat().st_mode) == 0o600
    assert zipfile.ZipFile(tmp_path / "ann.zip").testzip() is None
    assert erased.startswith("Removed: threads 1, memories 2.")
    admin("revoke", grants.split()[-1])
    assert "interrupts" in bob.say("ticket-42", "ask me")
    assert "Handed 1 of 1" in admin("hand-over", "--from", "bob", "--to", "cy", "--tenant", "acme").stdout
    assert "no run to cancel" in admin("cancel", "ticket-42", status=2).stderr
