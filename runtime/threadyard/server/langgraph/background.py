"""Start the LangGraph API's background work."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from threadyard.runs.replica import Replica
from threadyard.server.langgraph import webhooks
from threadyard.server.langgraph.crons.clock import firing


@asynccontextmanager
async def background(replica: Replica) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        if replica.services.app.config.server.langgraph.enabled and not replica.serverless:
            await stack.enter_async_context(firing(replica))
            await stack.enter_async_context(webhooks.delivering(replica))
        yield
