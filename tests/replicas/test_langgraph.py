"""The LangGraph API on two replicas, through LangGraph's own client, while a run's owner dies or stops."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest
from langgraph_sdk.errors import ConflictError

from tests.replicas.fleet import TOKEN, Fleet
from tests.server.langgraph.apps import sdk
from tests.serving import until, write_app
from threadyard.testing import Script

GRAPHS = ("agent", "job", "blocking_job", "changes", "stalling", "asks_in_the_step", "asks_a_step_before", "lingering")
FILESYSTEM = """\
import asyncio
from pathlib import Path

from threadyard import FilesystemWrapper


class Stalling(FilesystemWrapper):
    "Stalls in the first try to put `ab` in stall/FOLDER/NAME, with NAME written, and leaves a mark in FOLDER."

    async def write(self, path, content):
        mark = Path(path.removeprefix("stall")).with_name("stalled")
        if not path.startswith("stall/") or content != b"ab" or mark.exists():
            return await super().write(path, content)
        await super().write(path, Path(path).name.encode())
        mark.touch()
        await asyncio.Event().wait()


def filesystem(inner, thread_id):
    return Stalling(inner)
"""
APP = {
    "langgraph.json": json.dumps({"dependencies": ["."], "graphs": {name: f"./graphs.py:{name}" for name in GRAPHS}}),
    "graphs.py": Path(__file__).with_name("langgraph_graphs.py").read_text(),
    "src/filesystem.py": FILESYSTEM,
}


class GraphFleet(Fleet):
    def start(self, count):
        for number in range(count):
            write_app(self.root / f"replica-{len(self.servers) + number}", APP)
        return super().start(count)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, scripted):
    fleet = GraphFleet(tmp_path_factory.mktemp("fleet"), postgres.new_database(), scripted.url)
    fleet.start(2)
    yield fleet
    fleet.close()


def connect(server):
    # A busy server may close a kept connection just as it is used again.
    return sdk(server, TOKEN, headers={"connection": "close"})


class Pair:
    """The replica that owns a test's runs, and one that outlives it, with a client for each."""

    def __init__(self, fleet, owner, direct, other, new_job, model):
        self.fleet, self.owner, self.direct, self.other = fleet, owner, direct, other
        self.new_job, self.model = new_job, model

    async def thread(self):
        return (await self.other.threads.create())["thread_id"]

    async def begin(self, graph, given=None, job=None):
        """Start a run on the owner, and wait until its command is running."""
        thread, job = await self.thread(), job or self.new_job()
        run = await self.direct.runs.create(thread, graph, input=given or {"command": job.command})
        await job.started()
        return thread, run["run_id"], job

    async def ask_other(self, request):
        """Have the owner run what is asked of the other replica, and wait for the answer's headers."""
        thread, job, answered = await self.thread(), self.new_job(), asyncio.Event()
        # An idle thread stays with its last owner.
        await self.direct.runs.wait(thread, "job", input={"command": "sh -c 'echo before'"})
        given = {"input": {"command": job.command}, "on_run_created": lambda _: answered.set()}
        task = asyncio.create_task(request(thread, "job", **given))
        await answered.wait()
        await job.started()
        return thread, task, job

    async def status(self, thread, run_id):
        return (await self.other.runs.get(thread, run_id))["status"]


@pytest.fixture
async def pair(fleet, new_job, scripted):
    other, owner = fleet.servers[0], fleet.servers[-1]
    if owner.process.poll() is not None:
        [owner] = fleet.start(1)
    async with connect(owner) as direct, connect(other) as through_other:
        yield Pair(fleet, owner, direct, through_other, new_job, scripted)


async def test_a_cancel_through_another_replica_kills_the_command_and_going_on_runs_it_anew(pair):
    thread, run_id, job = await pair.begin("job")
    pid = Path(job.folder, "pid")
    await until(lambda: pid.exists() and pid.read_text())
    await pair.other.runs.cancel(thread, run_id, wait=True)
    assert await pair.status(thread, run_id) == "interrupted"
    await until(lambda: not Path(f"/proc/{job.pid}").exists())
    job.finish()
    assert (await pair.other.runs.wait(thread, "job"))["log"] == ["ok"]
    assert job.starts == 2


async def test_a_rollback_through_another_replica_leaves_nothing_of_the_run(pair):
    thread, job = await pair.thread(), pair.new_job()
    before = await pair.direct.runs.wait(thread, "job", input={"command": "sh -c 'echo before'"})
    run = await pair.direct.runs.create(thread, "job", input={"command": job.command, "log": ["undone"]})
    await job.started()
    assert pair.fleet.owner(thread) is pair.owner
    await pair.other.runs.cancel(thread, run["run_id"], wait=True, action="rollback")
    assert (await pair.other.threads.get_state(thread))["values"] == before
    assert run["run_id"] not in [each["run_id"] for each in await pair.other.runs.list(thread)]


async def test_a_rollback_takes_back_an_answer_and_a_new_one_runs_the_command_anew(pair):
    thread, job = await pair.thread(), pair.new_job()
    await pair.direct.runs.wait(thread, "asks_in_the_step", input={"command": job.command})
    run = await pair.direct.runs.create(thread, "asks_in_the_step", command={"resume": "undone"})
    await job.started()
    await pair.other.runs.cancel(thread, run["run_id"], action="rollback")
    job.finish()
    values = await pair.other.runs.wait(thread, "asks_in_the_step", command={"resume": "other"}, strict_resume=True)
    assert (values["log"], job.starts) == (["other", "ok"], 2)


async def test_another_replica_updates_the_state_only_once_the_run_has_ended(pair):
    thread, run_id, job = await pair.begin("job")
    with pytest.raises(ConflictError):
        await pair.other.threads.update_state(thread, {"log": ["too early"]})
    job.finish()
    await pair.other.runs.join(thread, run_id)
    await pair.other.threads.update_state(thread, {"log": ["added"]})
    assert (await pair.direct.threads.get_state(thread))["values"]["log"] == ["ok", "added"]


# Each scenario below awaits `crash` when its run is where it wants it. They share one crash, since a server is dear.


async def a_nodes_command_runs_once(pair, crash, graph):
    thread, run_id, job = await pair.begin(graph)
    await crash(thread)
    job.finish()
    assert ((await pair.other.runs.join(thread, run_id))["log"], job.starts) == (["ok"], 1)
    assert await pair.status(thread, run_id) == "success"


async def a_deep_agents_commands_run_once_in_parallel_and_in_a_subagent(pair, crash):
    own, childs = pair.new_job(), pair.new_job()
    text, task = f"Share {own.folder}.", f"Do {childs.folder}."
    script = Script().user(text).call("execute", command=own.command)
    script = script.also("task", subagent_type="general-purpose", description=task).reply("Done.")
    pair.model.add(script.user(task).call("execute", command=childs.command).reply("", quote_result=True))
    thread, run_id, _ = await pair.begin("agent", {"messages": [{"role": "user", "content": text}]}, own)
    await childs.started()
    await crash(thread)
    own.finish()
    childs.finish()
    messages = (await pair.other.runs.join(thread, run_id))["messages"]
    assert [each["type"] for each in messages] == ["human", "ai", "tool", "tool", "ai"]
    assert ([each["content"].split()[0] for each in messages[2:4]], own.starts, childs.starts) == (["ok", "ok"], 1, 1)


async def a_command_that_is_lost_too_has_an_unknown_outcome(pair, crash):
    job = pair.new_job()
    pair.model.add(Script().user(text := f"Lose {job.folder}.").call("execute", command=job.command).reply("Oh."))
    thread, run_id, _ = await pair.begin("agent", {"messages": [{"role": "user", "content": text}]}, job)
    await crash(thread)
    # As when a Pod goes: the shell that would record the command's end, and the command.
    group = os.getpgid(job.pid)
    os.kill(int(Path(f"/proc/{group}/stat").read_text().rpartition(")")[2].split()[1]), signal.SIGKILL)
    os.killpg(group, signal.SIGKILL)
    result = (await pair.other.runs.join(thread, run_id))["messages"][2]["content"]
    assert (result.partition(":")[0], job.starts) == ("Outcome unknown", 1)


async def an_approved_command_runs_once_and_nobody_is_asked_again(pair, crash):
    thread, job = await pair.thread(), pair.new_job()
    assert "__interrupt__" in await pair.direct.runs.wait(thread, "job", input={"command": f"true && {job.command}"})
    run = await pair.direct.runs.create(thread, "job", command={"resume": "once"})
    await job.started()
    await crash(thread)
    job.finish()
    assert ((await pair.other.runs.join(thread, run["run_id"]))["log"], job.starts) == (["ok"], 1)


async def writes_and_edits_are_not_made_again(pair, crash):
    thread, run_id, job = await pair.begin("changes")
    await crash(thread)
    job.finish()
    assert (await pair.other.runs.join(thread, run_id))["log"] == ["abbc"]


async def an_edit_that_is_cut_short_is_made_once(pair, crash, left, expected):
    thread, folder = await pair.thread(), pair.new_job().folder
    run = await pair.direct.runs.create(thread, "stalling", input={"command": f"stall{folder}/{left}"})
    await until(Path(folder, "stalled").exists)
    await crash(thread)
    [result] = (await pair.other.runs.join(thread, run["run_id"]))["log"]
    assert result.partition(": the server")[0] == expected


async def wait_gives_the_result_though_its_headers_were_sent(pair, crash):
    thread, waiting, job = await pair.ask_other(pair.other.runs.wait)
    await crash(thread)
    job.finish()
    assert ((await waiting)["log"], job.starts, len(await pair.other.runs.list(thread))) == (["before", "ok"], 1, 2)


async def join_gives_the_result_though_its_headers_were_sent(pair, crash):
    thread, run_id, job = await pair.begin("job")
    answered = asyncio.Event()

    async def note(response):
        answered.set()

    async with connect(pair.fleet.servers[0]) as client:
        client.http.client.event_hooks["response"].append(note)
        joining = asyncio.create_task(client.runs.join(thread, run_id))
        await answered.wait()
        await crash(thread)
        job.finish()
        assert (await joining)["log"] == ["ok"]


async def a_stream_goes_on_and_ends_with_the_final_values(pair, crash):
    async def stream(*arguments, **options):
        return [part async for part in pair.other.runs.stream(*arguments, **options)]

    thread, streaming, job = await pair.ask_other(stream)
    await crash(thread)
    job.finish()
    parts = await streaming
    assert (parts[-1].event, parts[-1].data["log"], job.starts) == ("values", ["before", "ok"], 1), parts
    assert len(await pair.other.runs.list(thread)) == 2


async def a_commands_update_and_answer_are_applied_once(pair, crash, graph):
    thread, job = await pair.thread(), pair.new_job()
    await pair.direct.runs.wait(thread, graph, input={"command": job.command})
    run = await pair.direct.runs.create(thread, graph, command={"update": {"log": ["update"]}, "resume": "answer"})
    await job.started()
    await crash(thread)
    job.finish()
    assert ((await pair.other.runs.join(thread, run["run_id"]))["log"], job.starts) == (["update", "answer", "ok"], 1)


async def a_run_at_a_breakpoint_stays_there(pair, crash, **where):
    thread, mark = await pair.thread(), Path(pair.new_job().folder, "lingers")
    config = {"configurable": {"linger_at": pair.owner.root.name, "mark": str(mark)}}
    run = await pair.direct.runs.create(thread, "lingering", input={"log": []}, config=config, **where)
    await until(mark.exists)
    await crash(thread)
    await pair.other.runs.join(thread, run["run_id"])
    state = await pair.other.threads.get_state(thread)
    assert (state["values"]["log"], state["next"]) == (["first"], ["second"])
    assert (await pair.other.runs.wait(thread, "lingering"))["log"] == ["first", "second"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
async def test_runs_outlive_their_owner(pair, how):
    ready, gone = set(), asyncio.Event()

    async def crash(thread):
        assert pair.fleet.owner(thread) is pair.owner
        ready.add(thread)
        await gone.wait()

    scenarios = [
        a_nodes_command_runs_once(pair, crash, "job"),
        a_nodes_command_runs_once(pair, crash, "blocking_job"),
        a_deep_agents_commands_run_once_in_parallel_and_in_a_subagent(pair, crash),
        a_command_that_is_lost_too_has_an_unknown_outcome(pair, crash),
        an_approved_command_runs_once_and_nobody_is_asked_again(pair, crash),
        writes_and_edits_are_not_made_again(pair, crash),
        an_edit_that_is_cut_short_is_made_once(pair, crash, left="a", expected="ab"),
        an_edit_that_is_cut_short_is_made_once(pair, crash, left="ab", expected="ab"),
        an_edit_that_is_cut_short_is_made_once(pair, crash, left="another", expected="Error: Outcome unknown"),
        wait_gives_the_result_though_its_headers_were_sent(pair, crash),
        join_gives_the_result_though_its_headers_were_sent(pair, crash),
        a_stream_goes_on_and_ends_with_the_final_values(pair, crash),
        a_commands_update_and_answer_are_applied_once(pair, crash, "asks_in_the_step"),
        a_commands_update_and_answer_are_applied_once(pair, crash, "asks_a_step_before"),
        a_run_at_a_breakpoint_stays_there(pair, crash, interrupt_before=["second"]),
        a_run_at_a_breakpoint_stays_there(pair, crash, interrupt_after=["first"]),
    ]
    async with asyncio.TaskGroup() as group:
        for scenario in scenarios:
            group.create_task(scenario)
        await until(lambda: len(ready) == len(scenarios))
        # Last, so that it is still waiting when the replica that took it goes.
        thread, job = await pair.thread(), pair.new_job()
        job.finish()
        delayed = await pair.direct.runs.create(thread, "job", input={"command": job.command}, after_seconds=1)
        await asyncio.to_thread(pair.owner.stop, how)
        gone.set()
        assert ((await pair.other.runs.join(thread, delayed["run_id"]))["log"], job.starts) == (["ok"], 1)
