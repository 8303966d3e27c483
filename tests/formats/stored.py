"""A small app's data, as each format version stored it. The files never change.

After adding a migration, run `python -m tests.formats.stored` to store the new version.
"""

import asyncio
import gzip
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from kind.postgres import running_postgres
from tests.server.langgraph.apps import sdk
from tests.serving import MODEL_KEY, Server, until, write_app
from threadyard.testing import Script, ScriptedModel

FOLDER = Path(__file__).parent
SCHEMA = {"THREADYARD_DATABASE_SCHEMA": "stored"}
APP = {"src/app/coder/agent.yaml": "model: gpt-5.4-mini\n", "workspace/": ""}
# Or the stored entries would expire.
APP["threadyard.yaml"] = "server: {audit: {retention: forever}}\n"
APP["src/app/keeper/agent.yaml"] = "model: gpt-5.4-mini\nmemory: {scope: [route]}\n"
KEEPER = "/keeper#agent"
ASSISTANT = "0b5e7a52-3c1d-4f6e-9a70-5d2c8e41b9f3"
SCRIPT = (
    Script()
    .user("stored hello")
    .reply("Héllo 🧵")
    .user("stored granted")
    .call("runBash", command="true")
    .reply("Ran.")
    .user("stored parked")
    .call("runBash", command="echo parked")
    .reply("", quote_result=True)
    .user("stored fact")
    .call("remember", content="Zoë likes tea", data={"subject": "Zoë", "predicate": "likes", "value": "tea"})
    .reply("Kept.")
    .user("stored in flight")
    .hold("stored")
    .reply("Landed.")
)


async def fill(server, model):
    """It leaves the server killed, with a run in flight."""
    model.add(SCRIPT)
    async with server.client() as api:
        await api.wait("Done/é", "stored hello", key="k")
        await api.post("/threads", json={"metadata": {"title": "Ünused"}})
        await api.resume("granted", (await api.turn("granted", "stored granted")).all("interrupt"), "always")
        await api.turn("parked", "stored parked")
        await api.patch("/threads/parked", json={"title": "Rénamed"})
        await api.turn("fact", "stored fact", route=KEEPER)
        await api.delete_thread("fact")
        async with sdk(server) as client:
            await fill_langgraph(client)
        async with api.watch("in flight", "stored in flight"):
            await model.until_held("stored")
            queued = api.body("stored hello") | {"onBusy": "enqueue"}
            async with api.stream("POST", "/threads/in flight/runs/stream", json=queued):
                server.kill()


async def fill_langgraph(client):
    await client.assistants.create("coder", assistant_id=ASSISTANT, name="Fïrst")
    await client.assistants.update(ASSISTANT, name="Second")
    await client.crons.create(ASSISTANT, schedule="0 0 29 2 *", input={"messages": "stored hello"}, enabled=False)
    await client.store.put_item(["people", "Zoë"], "drink", {"likes": "tea"})
    await client.threads.update("granted", metadata={"owner": "Zoë"}, ttl=50 * 365 * 24 * 60)
    await client.runs.wait("Done/é", ASSISTANT, input={"messages": "stored hello"}, metadata={"by": "sdk"})


async def check_langgraph(client, version):
    [found] = await client.threads.search(metadata={"title": "Ünused"})
    assert (found["status"], await client.threads.count(metadata={"graph_id": "coder"})) == ("idle", 4)
    assert (await client.threads.get_state("parked"))["interrupts"][0]["value"]["detail"]["command"] == "echo parked"
    if version >= "0007":
        assert [each["name"] for each in await client.assistants.get_versions(ASSISTANT)] == ["Second", "Fïrst"]
        assert [each["schedule"] for each in await client.crons.search()] == ["0 0 29 2 *"]
        assert (await client.store.get_item(["people", "Zoë"], "drink"))["value"] == {"likes": "tea"}
        await client.store.put_item(["people", "Zoë"], "food", {"likes": "rye"})
        assert (await client.threads.get("granted", include=["ttl"]))["ttl"]["strategy"] == "delete"
        assert (await client.runs.list("Done/é"))[0]["metadata"]["by"] == "sdk"


async def check_records(api, version):
    """The audit trail and the usage ledger, which begin with format 0009."""
    found = (await api.get("/audit", params={"thread": "fact"})).json()["entries"]
    granted = (await api.get("/audit", params={"action": "grant.added"})).json()["entries"]
    if version < "0009":
        assert found == granted == []
        return
    assert [each["action"] for each in found] == ["run.started", "run.ended", "thread.deleted"]
    assert [(each["thread_id"], each["details"]) for each in granted] == [
        ("granted", {"gate": "bash", "pattern": "true"})
    ]
    day = found[0]["time"][:10]
    assert (await api.get("/usage", params={"since": day, "until": day})).json()["usage"][0]["input_tokens"] > 0


async def check(start, model, version):
    # Before the server, which takes up the run in flight as it starts.
    model.add(SCRIPT)
    server = start()
    async with sdk(server) as client:
        await check_langgraph(client, version)
    async with server.client() as api:
        await check_records(api, version)
        listed = (await api.get("/threads")).json()["threads"]
        assert (len(listed), [each["metadata"] for each in listed].count({"title": "Ünused"})) == (5, 1)
        titles = {each["thread_id"]: each["title"] for each in listed if each["title"]}
        parked = "Rénamed" if version >= "0008" else "stored parked"
        assert titles == {
            "Done/é": "stored hello",
            "granted": "stored granted",
            "in flight": "stored in flight",
            "parked": parked,
        }
        [found] = (await api.get("/threads", params={"q": "HELLO done/É"})).json()["threads"]
        assert found["thread_id"] == "Done/é"
        assert (await api.get("/threads", params={"q": "done/e"})).json()["threads"] == [found]
        repeated = (await api.wait("Done/é", "stored hello", key="k")).json()
        assert [message["content"] for message in repeated["messages"]] == ["stored hello", "Héllo 🧵"]
        assert [message["role"] for message in await api.messages("granted")] == [
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
        assert (await api.turn("granted", "stored granted")).text == "Ran."
        if version >= "0002":
            query = {"namespace": "route=/keeper", "query": "zoe", "status": "candidate"}
            [found] = (await api.post("/memory/search", json=query)).json()["records"]
            assert found["data"]["value"] == "tea"
        records = (await api.get("/threads/granted/runs")).json()["runs"]
        assert [each["status"] for each in records[:2]] == ["success", "success"]
        assert (await api.get("/threads/parked/runs")).json()["runs"][0]["status"] == "interrupted"
        history = (await api.get("/threads/granted/history")).json()["checkpoints"]
        stored = next(each["checkpoint_id"] for each in history if each["run_id"] == records[1]["run_id"])
        branch = api.body("stored hello") | {"checkpoint": stored}
        assert len((await api.post("/threads/granted/runs/wait", json=branch)).json()["messages"]) == 6
        prompts = (await api.get("/threads/parked/pending_interrupts")).json()["interrupts"]
        assert (await api.resume("parked", prompts, "once")).result["output"]["stdout"] == "parked\n"
        await model.until_held("stored")
        model.release("stored")
        await api.get("/threads/in flight/runs/stream")
        await until(lambda: is_idle(api, "in flight"))
        texts = ["stored in flight", "Landed.", *(["stored hello", "Héllo 🧵"] if version >= "0004" else [])]
        assert [message["content"] for message in await api.messages("in flight")] == texts


async def is_idle(api, thread):
    return (await api.thread(thread))["status"] == "idle"


async def store():
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(api_key=MODEL_KEY) as model,
        running_postgres() as postgres,
    ):
        await fill(server := Server(write_app(Path(folder, "a"), APP), model.url).start(), model)
        [(version,)] = server.query("SELECT version_num FROM alembic_version")
        (target := FOLDER / version).mkdir()
        with closing(sqlite3.connect(server.state / "threadyard.db")) as database:
            database.execute("VACUUM INTO ?", [str(copy := Path(folder, "copy.db"))])
        (target / "sqlite.db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))

        await fill(
            Server(write_app(Path(folder, "b"), APP), model.url, DATABASE_URL=postgres.url(), **SCHEMA).start(), model
        )
        dump = postgres.run("pg_dump", "--no-owner", "--exclude-table-data=stored.replicas", postgres.url())
        (target / "postgres.sql").write_text(dump)


if __name__ == "__main__":
    asyncio.run(store())
