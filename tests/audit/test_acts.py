"""Each way of acting leaves its entries, on both databases."""

import asyncio
import json
import uuid

from tests.audit.apps import SECRET, SERVE
from tests.client import code
from tests.serving import until
from threadyard.testing import Script

CODER = {"route": "/coder#agent"}


async def test_a_turn_records_its_commands_and_writes_and_none_of_what_was_said(users, server, scripted, thread):
    script = Script().user("private wish").call("writeFile", path="a.txt", content="private words")
    script = script.call("editFile", path="a.txt", oldText="words", newText="verses")
    script = script.call("runBash", command="echo private'' output; exit 3").call("runBash", command="curl x")
    scripted.add(script.call("writeFile", path="build", content="x").reply("private reply"))

    first, retry = [await users.ann.wait(thread, "private wish", key="k") for _ in range(2)]

    assert first.json() == retry.json()
    command = {"command": "echo private'' output; exit 3"}
    assert await users.acts(thread) == [
        ("run.started", "ann", CODER),
        *((action, "ann", {"path": "a.txt", "size": 13}) for action in ("file.writing", "file.written")),
        *((action, "ann", {"path": "a.txt", "size": 14}) for action in ("file.writing", "file.written")),
        ("command.started", "ann", command),
        ("command.ended", "ann", {**command, "exit_code": 3}),
        ("command.refused", "ann", {"command": "curl x"}),
        ("file.writing", "ann", {"path": "build", "size": 1}),
        ("file.failed", "ann", {"path": "build", "size": 1, "operation": "write", "error": "IsAFolder"}),
        ("run.ended", "ann", {**CODER, "status": "success"}),
    ]
    entries = await users.entries(thread)
    assert {(each["tenant"], each["run_id"]) for each in entries} == {("acme", first.headers["x-run-id"])}
    lines = [json.loads(line) for line in server.log.splitlines() if f'"thread_id": "{thread}"' in line]
    assert lines == [{"level": "INFO", "logger": "threadyard.audit", "message": e["action"], **e} for e in entries]


async def test_a_subagent_and_an_apps_code_act_in_their_callers_name_and_secrets_are_left_out(users, scripted, thread):
    script = Script().user("delegate").call("task", subagent="helper", input="subtask").reply("Done.")
    scripted.add(script.user("subtask").call("runBash", command="true").reply("Did."))
    said = {"threadId": thread, "runId": "r", "messages": [{"id": "m", "role": "user", "content": "delegate"}]}

    (await users.ann.post("/agui/%2Fcoder%23agent", json=said | {"tools": [], "context": []})).raise_for_status()
    (
        await users.bob.post(f"/threads/{thread}/runs/wait", json={"route": "/flow#workflow", "input": {}})
    ).raise_for_status()

    assert await users.acts(thread, "command.ended", "file.written") == [
        ("command.ended", "ann", {"command": "true", "exit_code": 0}),
        ("file.written", "bob", {"path": "by-code.txt", "size": 13}),
        ("command.ended", "bob", {"command": "true [redacted]", "exit_code": 0}),
    ]
    assert SECRET not in json.dumps(await users.entries(thread))


async def test_an_answer_through_the_langgraph_api_names_who_gave_it_and_its_grant(users, scripted):
    scripted.add(Script().user("list it").call("runBash", command="ls build").reply("Listed."))
    thread = (await users.sdk("ann").threads.create())["thread_id"]
    await users.sdk("ann").runs.wait(thread, "coder", input={"messages": "list it"})
    [prompt] = (await users.ann.get(f"/threads/{thread}/pending_interrupts")).json()["interrupts"]

    assert code(await users.eve.answer(thread, [prompt], "always"))[0] == 403
    await users.sdk("bob").runs.wait(thread, "coder", command={"resume": "always"})

    asked = {"kind": "command", "command": "ls build"}
    assert await users.acts(thread, "approval", "grant") == [
        ("approval.requested", "ann", asked),
        ("approval.answered", "bob", {**asked, "decision": "always"}),
        ("grant.added", "bob", {"gate": "bash", "pattern": prompt["value"]["detail"]["suggestedPattern"]}),
    ]
    assert {each["details"]["prompt"] for each in await users.entries(thread, "approval")} == {prompt["interruptId"]}


async def test_an_answer_to_a_graphs_own_interrupt_keeps_its_decisions_and_no_text(users, scripted):
    scripted.add(Script().user("pay back").call("refund", note="private note").reply("Not paid."))
    client, thread = users.sdk("bob"), str(uuid.uuid4())
    await users.sdk("ann").runs.wait(thread, "reviewed", input={"messages": "pay back"}, if_not_exists="create")

    await client.runs.wait(thread, "reviewed", command={"resume": {"decisions": [{"type": "reject", "message": "No"}]}})

    reviewed = {"tools": ["refund"], "decisions": ["reject"]}
    assert await users.acts(thread, "interrupt") == [("interrupt.answered", "bob", reviewed)]


async def test_a_cancel_names_who_asked_and_the_command_that_it_killed(users, scripted, thread):
    scripted.add(Script().user("take long").call("runBash", command="sleep 1000"))
    async with users.ann.watch(thread, "take long"):
        await until(lambda: users.entries(thread, "command.started"))
        queued = users.ann.body("take long") | {"onBusy": "enqueue"}
        async with users.ann.stream("POST", f"/threads/{thread}/runs/stream", json=queued) as waiting:
            (await users.bob.post(f"/threads/{thread}/runs/{waiting.headers['x-run-id']}/cancel")).raise_for_status()
        (await users.bob.post(f"/threads/{thread}/cancel")).raise_for_status()

    cancelled = ("run.ended", "ann", {**CODER, "status": "cancelled"})
    assert (await users.acts(thread))[2:] == [
        ("run.queued", "ann", CODER),
        ("run.cancel_requested", "bob", {}),
        cancelled,
        ("run.cancel_requested", "bob", {}),
        ("command.killed", "ann", {"command": "sleep 1000"}),
        cancelled,
    ]


async def test_a_direct_command_is_recorded_once_however_often_it_is_retried(users, thread):
    def send(command, **headers):
        return users.ann.post(f"/threads/{thread}/commands", json={"command": command}, headers=headers)

    await asyncio.gather(*(send("exit 4", **{"idempotency-key": "k"}) for _ in range(2)))
    await send("exit 4", **{"idempotency-key": "k"})
    await send("true")
    assert code(await send("curl x")) == (403, "permission_denied")
    sleeping = asyncio.create_task(send("sleep 1000"))
    await until(lambda: _count(users, thread, "command.started", 3))
    sleeping.cancel()
    await until(lambda: users.entries(thread, "command.killed"))

    assert [(action, *details.values()) for action, _, details in await users.acts(thread)] == [
        ("command.started", "exit 4"),
        ("command.ended", "exit 4", 4),
        ("command.started", "true"),
        ("command.ended", "true", 0),
        ("command.refused", "curl x"),
        ("command.started", "sleep 1000"),
        ("command.killed", "sleep 1000"),
    ]


async def _count(users, thread, action, wanted):
    return len(await users.entries(thread, action)) == wanted


async def test_transfers_are_recorded_with_their_sizes(users, thread):
    file, path = f"/threads/{thread}/file", {"path": "in/é.bin"}
    (await users.ann.put(file, params=path, content=bytes(3_000_000))).raise_for_status()
    (await users.bob.get(file, params=path)).raise_for_status()
    tar = (await users.bob.get(f"/threads/{thread}/archive", params={"path": "in"})).raise_for_status()
    (await users.ann.delete(file, params=path)).raise_for_status()
    assert code(await users.bob.get(file, params=path)) == (404, "file_not_found")

    folder = {"path": "in", "archive": True}
    assert await users.acts(thread) == [
        ("file.uploading", "ann", path),
        ("file.uploaded", "ann", {**path, "size": 3_000_000}),
        ("file.downloading", "bob", path),
        ("file.downloaded", "bob", {**path, "size": 3_000_000}),
        ("file.downloading", "bob", folder),
        ("file.downloaded", "bob", {**folder, "size": len(tar.content)}),
        ("file.removing", "ann", path),
        ("file.removed", "ann", path),
        ("file.downloading", "bob", path),
        ("file.failed", "bob", {**path, "operation": "download", "error": "FileMissing"}),
    ]


async def test_an_administrators_download_is_recorded_in_the_threads_tenant(users, scripted, thread):
    scripted.add(Script().user("make one").call("writeFile", path="a", content="x").reply("Made."))
    await users.ann.wait(thread, "make one")

    (await users.sam.get(f"/admin/threads/{thread}/file", params={"path": "a"})).raise_for_status()

    found = await users.entries(thread, "admin", "file.downloaded")
    assert [(each["subject"], each["tenant"]) for each in found] == [("sam", "acme")] * 2


async def test_a_call_to_a_server_in_the_sandbox_is_recorded(users, scripted, thread):
    scripted.add(Script().user("count once").call("plain_count").reply("One."))

    await users.ann.wait(thread, "count once", route="/counting#agent")
    await users.ann.delete_thread(thread)

    assert await users.acts(thread, "mcp") == [("mcp.called", "ann", {"server": "plain", "tool": "count"})]


async def test_a_link_is_traced_to_its_maker_and_its_token_is_not_kept(users, thread):
    started = await users.ann.post(f"/threads/{thread}/commands", json={"command": SERVE})
    port = int(started.json()["stdout"])
    link = (await users.ann.post(f"/threads/{thread}/previews", json={"port": port})).json()

    for _ in range(3):
        assert (await users.eve.get(link["url"])).status_code == 200
        assert (await users.bob.get(f"/threads/{thread}/ports/{port}/")).status_code == 200
    await users.ann.delete_thread(thread)

    made, *visits = entries = await users.entries(thread, "preview", "port")
    assert (made["subject"], made["details"]["expires_at"]) == ("ann", link["expiresAt"])
    seen = [(each["subject"], each["tenant"], each["details"].get("link")) for each in visits]
    assert set(seen) == {(None, "acme", made["details"]["link"]), ("bob", "acme", None)}
    # A period may end between two requests.
    assert len(seen) <= 4
    assert link["url"].split("/")[2] not in json.dumps(entries)


async def test_forks_and_deletions_are_recorded_and_the_entries_outlive_their_thread(users, scripted):
    scripted.add(Script().user("just talk").reply("Yes."))
    thread, bob = str(uuid.uuid4()), users.sdk("bob")
    run_id = (await users.ann.wait(thread, "just talk")).headers["x-run-id"]
    fork = (await users.bob.post(f"/threads/{thread}/fork")).json()["thread_id"]

    await bob.runs.delete(thread, run_id)
    await bob.threads.prune([thread], strategy="keep_latest")
    await users.bob.delete_thread(thread)
    await users.bob.delete_thread(thread)
    await bob.threads.delete(fork)

    deleted = ("thread.deleted", "bob", {"by": "request"})
    assert await users.acts(thread) == [
        ("run.started", "ann", CODER),
        ("run.ended", "ann", {**CODER, "status": "success"}),
        ("thread.forked", "bob", {"fork": fork}),
        ("run.deleted", "bob", {}),
        ("thread.pruned", "bob", {"by": "request"}),
        deleted,
    ]
    assert await users.acts(fork) == [("fork.created", "bob", {"source": thread}), deleted]


async def test_a_crons_run_is_in_the_name_of_whoever_set_it_up(users):
    client = users.sdk("ann")
    thread = (await client.threads.create())["thread_id"]
    cron = await client.crons.create_for_thread(thread, "flow", schedule="* * * * * *", input={})
    await until(lambda: users.entries(thread, "run.started"))
    await client.crons.delete(cron["cron_id"])

    queued, fired, *later = await users.entries(thread)
    started = next(each for each in later if each["action"] == "run.started")
    assert (queued["action"], fired["action"], fired["details"]) == (
        "run.queued",
        "cron.fired",
        {"cron": cron["cron_id"]},
    )
    assert {(each["subject"], each["run_id"]) for each in (queued, fired, started)} == {("ann", queued["run_id"])}
