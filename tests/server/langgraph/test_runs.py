"""Starting, following and cancelling runs, through langgraph-sdk."""

import asyncio
import uuid
from datetime import datetime

import httpx
import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.server.langgraph.apps import events
from tests.serving import until


@pytest.fixture
def gate(tmp_path):
    """A run with this in its input waits in its second node until the file is there."""
    yield tmp_path / "open"
    (tmp_path / "open").touch()


async def held(client, thread_id, gate, **options):
    run = await client.runs.create(thread_id, "steps", input={"log": ["held"], "gate": str(gate)}, **options)

    async def is_in_second():
        return (await client.threads.get_state(thread_id))["next"] == ["second"]

    await until(is_in_second)
    return run["run_id"]


async def status(client, thread_id, run_id):
    return (await client.runs.get(thread_id, run_id))["status"]


async def test_wait_gives_the_final_values_and_leaves_a_record(client, thread_id):
    made = []
    values = await client.runs.wait(
        thread_id, "steps", input={"log": ["in"]}, metadata={"a": 1}, on_run_created=made.append
    )

    assert values == {"log": ["in", "first", "second"], "_private": "secret"}
    [run] = await client.runs.list(thread_id)
    assert made == [{"run_id": run["run_id"], "thread_id": thread_id}]
    assert (run["status"], run["metadata"]["a"], run["kwargs"]["input"]) == ("success", 1, {"log": ["in"]})
    assert await client.runs.join(thread_id, run["run_id"]) == values
    assert await client.runs.list(thread_id, status="error") == []
    assert await client.runs.list(thread_id, select=["status"]) == [{"status": "success"}]


async def test_a_failure_is_raised_by_the_client_and_marks_the_thread(client, thread_id):
    with pytest.raises(Exception, match=r"^ValueError: no good$"):
        await client.runs.wait(thread_id, "steps", input={"fail": "no good"})

    assert (await client.threads.get(thread_id))["status"] == "error"
    assert (await events(client.runs.stream(thread_id, "steps", input={})))[-1] == (
        "error",
        {"error": "ValueError", "message": "no good"},
    )


async def test_a_run_with_no_input_goes_on_from_the_step_that_failed(client, thread_id):
    await client.runs.wait(thread_id, "steps", input={"fail": "once"}, raise_error=False)

    assert (await client.runs.wait(thread_id, "steps", command={"update": {"fail": ""}}))["log"] == ["first", "second"]


async def test_a_missing_thread_is_made_only_when_asked_for(client):
    name = str(uuid.uuid4())
    with pytest.raises(NotFoundError):
        await client.runs.create(name, "steps", input={})
    await client.runs.wait(name, "steps", input={}, if_not_exists="create", metadata={"a": 1})

    assert (await client.threads.get(name))["metadata"].items() >= {"a": 1, "graph_id": "steps"}.items()


@pytest.mark.parametrize(
    ("assistant", "options", "cause"),
    [
        ("nobody", {}, "No assistant"),
        ("steps", {"multitask_strategy": "later"}, "multitask_strategy"),
        ("steps", {"stream_mode": "everything"}, "stream_mode"),
        ("steps", {"durability": "never"}, "durability"),
        ("chat", {"input": {"messages": [{"role": "nobody"}]}}, "known role"),
    ],
)
async def test_a_bad_request_is_refused_with_its_cause(client, thread_id, assistant, options, cause):
    with pytest.raises(UnprocessableEntityError, match=cause):
        await client.runs.create(thread_id, assistant, **options)
    assert await client.runs.list(thread_id) == []


async def test_config_and_context_reach_the_graph_but_cannot_replace_the_servers_keys(client, thread_id):
    given = {"colour": "red", "thread_id": "other", "graph_id": "other", "langgraph_auth_user_id": "root"}
    values = await client.runs.wait(
        thread_id,
        "reporting",
        input={},
        config={"configurable": given, "tags": ["mine"]},
        context={"tone": "warm", "x": 1},
    )

    [seen] = values["log"]
    assert not seen.pop("langgraph_auth_user_id")
    assert seen == {"thread_id": thread_id, "graph_id": "reporting", "colour": "red", "tone": "warm", "tags": ["mine"]}


async def test_the_recursion_limit_is_the_clients(client, thread_id):
    with pytest.raises(Exception, match="GraphRecursionError: Recursion limit of 1 "):
        await client.runs.wait(thread_id, "steps", input={}, config={"recursion_limit": 1})


async def test_enqueue_is_the_default_and_keeps_the_order(client, thread_id, gate):
    await held(client, thread_id, gate)
    queued = [await client.runs.create(thread_id, "steps", input={"log": [n]}) for n in (1, 2)]
    assert await status(client, thread_id, queued[1]["run_id"]) == "pending"
    joining = asyncio.create_task(client.runs.join(thread_id, queued[1]["run_id"]))
    gate.touch()

    assert [each for each in (await joining)["log"] if each not in ("first", "second")] == ["held", 1, 2]


async def test_reject_refuses_a_second_run(client, thread_id, gate):
    await held(client, thread_id, gate)
    with pytest.raises(ConflictError):
        await client.runs.create(thread_id, "steps", input={}, multitask_strategy="reject")


async def test_interrupt_keeps_the_first_runs_work_and_rollback_does_not(client, thread_id, gate):
    first = await held(client, thread_id, gate)
    kept = await client.runs.wait(thread_id, "steps", input={"gate": ""}, multitask_strategy="interrupt")
    assert kept["log"] == ["held", "first", "first", "second"]
    assert await status(client, thread_id, first) == "interrupted"

    second = await held(client, thread_id, gate)
    after = await client.runs.wait(thread_id, "steps", input={"log": ["new"]}, multitask_strategy="rollback")
    assert after["log"] == [*kept["log"], "new", "first", "second"]
    with pytest.raises(NotFoundError):
        await client.runs.get(thread_id, second)


async def test_cancel_ends_a_run_whether_it_is_queued_or_in_flight(client, thread_id, gate):
    running = await held(client, thread_id, gate)
    queued = (await client.runs.create(thread_id, "steps", input={}))["run_id"]
    await client.runs.cancel(thread_id, queued)
    await client.runs.cancel(thread_id, running, wait=True)

    assert [run["status"] for run in await client.runs.list(thread_id)] == ["interrupted"] * 2
    assert (await client.runs.join(thread_id, running))["log"] == ["held", "first"]
    with pytest.raises(NotFoundError):
        await client.runs.cancel(thread_id, running)


async def test_cancel_with_rollback_leaves_no_trace(client, thread_id, gate):
    await client.runs.cancel(thread_id, await held(client, thread_id, gate), action="rollback")

    assert (await client.runs.list(thread_id), await client.threads.get_history(thread_id)) == ([], [])
    assert (await client.threads.get(thread_id))["status"] == "idle"


async def test_cancel_many_takes_ids_or_a_status(client, thread_id, gate):
    running = await held(client, thread_id, gate)
    one, two = [(await client.runs.create(thread_id, "steps", input={}))["run_id"] for _ in range(2)]
    await client.runs.cancel_many(thread_id=thread_id, run_ids=[one])
    assert [await status(client, thread_id, each) for each in (one, two)] == ["interrupted", "pending"]
    await client.runs.cancel_many(status="pending")
    assert [await status(client, thread_id, each) for each in (two, running)] == ["interrupted", "running"]
    await client.runs.cancel_many(status="all")
    await client.runs.join(thread_id, running)
    assert await status(client, thread_id, running) == "interrupted"


async def test_only_a_run_that_is_not_in_flight_can_be_deleted(client, thread_id, gate):
    run_id = await held(client, thread_id, gate)
    with pytest.raises(ConflictError):
        await client.runs.delete(thread_id, run_id)
    gate.touch()
    values = await client.runs.join(thread_id, run_id)
    await client.runs.delete(thread_id, run_id)

    assert await client.runs.list(thread_id) == []
    assert (await client.threads.get_state(thread_id))["values"] == values


async def test_a_delayed_run_lets_a_later_one_pass(full_server, client, thread_id):
    late = await client.runs.create(thread_id, "steps", input={"log": ["late"]}, after_seconds=3600)
    await client.runs.wait(thread_id, "steps", input={"log": ["soon"]})
    full_server.query("UPDATE runs SET not_before = not_before - 3600 WHERE id = ?", late["run_id"])

    assert (await client.runs.join(thread_id, late["run_id"]))["log"][::3] == ["soon", "late"]


async def test_a_delayed_run_waits_out_its_delay(client, thread_id):
    late = await client.runs.create(thread_id, "steps", input={}, after_seconds=2)
    await client.runs.join(thread_id, late["run_id"])

    ended = (await client.runs.get(thread_id, late["run_id"]))["updated_at"]
    assert (datetime.fromisoformat(ended) - datetime.fromisoformat(late["created_at"])).total_seconds() >= 2


async def test_a_stateless_runs_thread_is_listed_only_if_it_is_kept(client):
    mark = {"mark": str(uuid.uuid4())}
    assert (await client.runs.wait(None, "steps", input={}, metadata=mark))["log"] == ["first", "second"]
    assert await client.threads.count(metadata=mark) == 0
    await client.runs.wait(None, "steps", input={}, metadata=mark, on_completion="keep")
    assert await client.threads.count(metadata=mark) == 1


async def test_a_batch_makes_every_run_or_none(client):
    mark = {"mark": str(uuid.uuid4())}
    good = [{"assistant_id": "steps", "input": {"log": [n]}, "metadata": mark, "on_completion": "keep"} for n in (1, 2)]
    with pytest.raises(UnprocessableEntityError):
        await client.runs.create_batch([*good, {"assistant_id": "nobody"}])
    assert await client.threads.count(metadata=mark) == 0

    runs = await client.runs.create_batch(good)
    assert [(await client.runs.join(run["thread_id"], run["run_id"]))["log"][0] for run in runs] == [1, 2]


@pytest.mark.parametrize("how", ["stream", "wait"])
@pytest.mark.parametrize(("on_disconnect", "outcome"), [("cancel", "interrupted"), ("continue", "success")])
async def test_leaving_cancels_only_if_asked(client, full_server, thread_id, gate, how, on_disconnect, outcome):
    body = {"assistant_id": "steps", "input": {"gate": str(gate)}, "on_disconnect": on_disconnect}
    async with (
        httpx.AsyncClient() as http,
        http.stream("POST", f"{full_server.url}/langgraph/threads/{thread_id}/runs/{how}", json=body) as answer,
    ):
        run_id = answer.headers["content-location"].rpartition("/")[2]
    if on_disconnect == "continue":
        assert await status(client, thread_id, run_id) == "running"
        gate.touch()
    await client.runs.join(thread_id, run_id)

    assert await status(client, thread_id, run_id) == outcome
