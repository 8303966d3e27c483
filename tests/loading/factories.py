"""Each kind of graph factory. They note in `seen` what they are given."""

from __future__ import annotations

import threading
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from langgraph.graph import START, MessagesState, StateGraph
from langgraph_sdk.runtime import ServerRuntime

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

builder = StateGraph(MessagesState).add_node("say", lambda state: {}).add_edge(START, "say")
seen = []
project = ContextVar("project", default="none")
waiting, go_on = threading.Event(), threading.Event()


@dataclass
class Context:
    size: int


Runtime = ServerRuntime[Context]


def bare():
    return builder


def with_defaults(model="small", tools=None):
    seen.extend([model, tools])
    return builder


def unhinted(given, /):
    seen.append(given["tags"])
    return builder.compile()


async def awaited(config: RunnableConfig):
    return unhinted(config)


def with_runtime(given: Runtime | None = None):
    seen.append(given.execution_runtime.context.size if given.execution_runtime else given.access_context)
    return builder


async def with_both(first: Runtime, *, second: RunnableConfig):
    with_runtime(first)
    return unhinted(second)


@contextmanager
def held(config):
    token = project.set("traced")
    yield unhinted(config)
    project.reset(token)
    seen.append("closed")


@asynccontextmanager
async def held_async(given: ServerRuntime[Context]):
    yield with_runtime(given)
    seen.append("closed")


@contextmanager
def blocking():
    seen.append(threading.get_ident())
    waiting.set()
    go_on.wait(100)
    yield builder
    seen.append(threading.get_ident())


def failing():
    raise ValueError("no model")


def empty():
    pass
