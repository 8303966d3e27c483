"""Bare `create_agent` in this process, with LangGraph's own checkpointers."""

import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, cast

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from pydantic import SecretStr

from benchmarks.turns.rig import ANSWER, MODEL, PROMPT, QUESTION, Rig
from threadyard.storage.database import POOL_SIZE


async def lookup(order: int) -> str:
    """Find an order."""
    return f"Order {order} has shipped."


class Baseline:
    def __init__(self, rig: Rig, checkpointer: BaseCheckpointSaver[str], model: BaseChatModel | None) -> None:
        model = model or ChatOpenAI(model=MODEL, base_url=rig.model_url, api_key=SecretStr("unused"))
        self._agent = create_agent(model, [lookup], system_prompt=PROMPT, checkpointer=checkpointer)

    async def turn(self, thread: str | None = None, question: str = QUESTION, earlier: Sequence[object] = ()) -> None:
        config: RunnableConfig = {"configurable": {"thread_id": thread or str(uuid.uuid4())}}
        given: Any = {"messages": [*earlier, {"role": "user", "content": question}]}
        stream: Any = self._agent.astream(given, config, stream_mode="messages", durability="sync")
        if ANSWER not in (text := "".join([message.text async for message, _ in stream])):
            raise RuntimeError(f"The baseline's turn failed: {text}")


@asynccontextmanager
async def open_baseline(
    rig: Rig, database_url: str | None, model: BaseChatModel | None = None
) -> AsyncIterator[Baseline]:
    if database_url is None:
        async with AsyncSqliteSaver.from_conn_string(str(rig.folder / "baseline.db")) as sqlite:
            await sqlite.conn.execute("PRAGMA synchronous=NORMAL")
            yield Baseline(rig, sqlite, model)
        return
    options = {"autocommit": True, "row_factory": dict_row}
    async with AsyncConnectionPool(database_url, min_size=POOL_SIZE, kwargs=options, open=False) as pool:
        await (postgres := AsyncPostgresSaver(cast(Any, pool))).setup()
        yield Baseline(rig, postgres, model)
