"""Fused middleware costs no trip to a thread, unless LangSmith traces it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langsmith import Client, get_current_run_tree, tracing_context

from threadyard.agents.fusing import fused
from threadyard.agents.middleware import Middleware


@pytest.mark.parametrize(("tracing", "span"), [(False, None), (True, "Capabilities.awrap_model_call")])
async def test_a_hook_has_a_span_and_threads_only_under_tracing(monkeypatch, tracing, span):
    spans, trips, loop, pool = [], [], asyncio.get_running_loop(), ThreadPoolExecutor(1)

    class Layer(Middleware):
        async def awrap_model_call(self, request, handler):
            spans.append(getattr(get_current_run_tree(), "name", None))
            return await handler(request)

    def in_executor(_, function, *arguments):
        trips.append(repr(function))
        return asyncio.wrap_future(pool.submit(function, *arguments))

    # Without a client of its own, the trace would be sent to LangSmith.
    with pool, monkeypatch.context() as patch, tracing_context(enabled=tracing, client=MagicMock(Client)):
        patch.setattr(loop, "run_in_executor", in_executor)
        agent = create_agent(FakeListChatModel(responses=["Hello."]), middleware=fused([Layer()]))
        state = await agent.ainvoke({"messages": ["Hi."]})

    assert (state["messages"][-1].text, spans) == ("Hello.", [span])
    assert any("_setup_run" in each for each in trips) == bool(tracing)
