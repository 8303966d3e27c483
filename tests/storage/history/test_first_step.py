"""A graph's input is stored together with its first step."""

import pytest
from langgraph.graph import MessagesState

from tests.storage.history.test_checkpointer import CONFIG, admit, graph_of
from threadyard.storage.history.checkpointer import Checkpointer


async def invoke(database, messages):
    checkpointer = Checkpointer(database, (await admit(database)).lease, keeps_results=True)
    appended, append = [], checkpointer._append

    async def counted(lease, new):
        appended.append(len(new.steps))
        await append(lease, new)

    checkpointer._append = counted
    graph = graph_of(MessagesState, lambda _: {"messages": ["reply"]}).copy({"checkpointer": checkpointer})
    async with checkpointer.starting_purely():
        await graph.ainvoke({"messages": messages}, CONFIG, durability="sync")
    return appended


async def steps(database):
    return [each.metadata["step"] async for each in Checkpointer(database).alist(CONFIG)]


async def test_it_saves_a_commit_and_leaves_the_whole_history(database):
    assert await invoke(database, ["hello"]) == [2, 1]
    assert await steps(database) == [1, 0, -1]


async def test_an_input_that_the_state_cannot_take_is_still_stored(database):
    with pytest.raises(ValueError, match="message type"):
        await invoke(database, [{"role": "nobody", "content": ""}])

    assert await steps(database) == [-1]
