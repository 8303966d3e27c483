"""A graph's last checkpoint is held back for the run's ending, and no other is."""

import asyncio
import operator
import random
from typing import Annotated
from unittest.mock import Mock

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send
from typing_extensions import TypedDict

from tests.storage.history.test_checkpointer import CONFIG, admit, graph_of, history_of
from threadyard.storage import runs
from threadyard.storage.history import checkpoints, pruning
from threadyard.storage.history.checkpointer import Checkpointer


class State(TypedDict):
    log: Annotated[list, operator.add]


def random_graph(draw, on_start):
    """Edges, joins, deferred nodes, Sends, jumps, subgraphs and nodes that write nothing. None leads backwards."""
    names, builder = [f"n{number}" for number in range(draw.randint(1, 5))], StateGraph(State)

    def node(name, later):
        update = draw.choice([None, {"log": [name]}])
        targets = draw.sample(later, draw.randint(0, min(len(later), 1)))
        goto = [draw.choice([each, Send(each, {"log": []})]) for each in targets]

        async def run(state, config):
            await on_start(config["configurable"]["checkpoint_map"])
            return Command(update=update, goto=goto)

        if not goto and draw.random() < 0.3:
            return graph_of(State, run)
        return run

    for place, name in enumerate(names):
        builder.add_node(name, node(name, names[place + 1 :]), defer=draw.random() < 0.3)
        sources = draw.sample(names[:place], min(place, draw.randint(0, 2)))
        if sources or not place:
            builder.add_edge(sources if len(sources) > 1 else (sources or [START])[0], name)
    return builder.compile()


async def invoke(database, graph, given, config=CONFIG, **options):
    run = await admit(database)
    checkpointer = Checkpointer(database, run.lease, keeps_results=True)
    saving = graph.copy({"checkpointer": checkpointer})
    async with checkpointer.holding_last(graph.trigger_to_nodes):
        await saving.ainvoke(given, config, durability="sync", **options)
    return run, checkpointer, saving


async def outline(saver, graph):
    return [(each.values, each.next) for each in await history_of(saver, graph)]


@pytest.mark.parametrize("seed", range(3))
async def test_no_node_starts_before_the_checkpoints_that_lead_to_it_are_stored(sqlite, seed):
    draw, held, is_checking = random.Random(seed), 0, False

    async def on_start(parents):
        for namespace, step_id in parents.items() if is_checking else ():
            assert await sqlite.transact(checkpoints.read, "t", namespace, step_id)

    for _ in range(40):
        graph, reference, is_checking = random_graph(draw, on_start), InMemorySaver(), False
        await graph.copy({"checkpointer": reference}).ainvoke({"log": []}, CONFIG)
        is_checking = True

        run, checkpointer, _ = await invoke(sqlite, graph, {"log": []})

        held += checkpointer.last.unstored is not None
        await checkpointer.store_last()
        assert await outline(Checkpointer(sqlite), graph) == await outline(reference, graph)
        await sqlite.transact(runs.finish, run, runs.Outcome("completed"))
        await sqlite.transact(pruning.drop_all, "t")
    assert held > 10


REPLYING = graph_of(MessagesState, lambda _: {"messages": ["reply"]})


async def stored_steps(database):
    return [each.metadata["step"] async for each in Checkpointer(database).alist(CONFIG)]


@pytest.mark.parametrize("use", ["read", "update", "prune"])
async def test_a_later_use_stores_it_first(sqlite, use):
    _, checkpointer, graph = await invoke(sqlite, REPLYING, {"messages": ["hello"]})
    assert await stored_steps(sqlite) == [0, -1]

    await {
        "read": lambda: graph.aget_state(CONFIG),
        "update": lambda: graph.aupdate_state(CONFIG, {"messages": ["more"]}),
        "prune": lambda: checkpointer.aprune(["t"]),
    }[use]()

    assert 1 in await stored_steps(sqlite)
    assert checkpointer.last.unstored is None


async def test_uses_at_the_same_time_store_it_once(sqlite, monkeypatch):
    _, _, graph = await invoke(sqlite, REPLYING, {"messages": ["hello"]})
    monkeypatch.setattr(checkpoints, "append", append := Mock(wraps=checkpoints.append))

    states = await asyncio.gather(*(graph.aget_state(CONFIG) for _ in "abc"))

    assert ([each.metadata["step"] for each in states], append.call_count) == ([1, 1, 1], 1)


async def test_a_listing_begins_with_it(sqlite):
    _, checkpointer, _ = await invoke(sqlite, REPLYING, {"messages": ["hello"]})

    assert [each.metadata["step"] async for each in checkpointer.alist(CONFIG)] == [1, 0, -1]


async def test_it_is_stored_when_the_graph_fails_after_its_last_step(sqlite):
    with pytest.raises(GraphRecursionError):
        await invoke(sqlite, REPLYING, {"messages": ["hello"]}, {**CONFIG, "recursion_limit": 1})

    assert await stored_steps(sqlite) == [1, 0, -1]
