"""The manual's audited app, with a route for each way of acting, and its users."""

import json
import sys
from contextlib import AsyncExitStack

from langgraph_sdk import get_client

from tests.agents.mcp_servers.servers import PLAIN
from tests.manual import app_of
from tests.server.ports.sites import SITE

SECRET = "s3cret-of-the-server"
SERVE = f"{sys.executable} -S site.py"
_MCP_SERVER = {"command": sys.executable, "args": ["-S", "plain.py"]}
MANUAL = app_of("audit.md")
WORKFLOW = """
import os
from threadyard import current_context

async def workflow(input):
    context = current_context()
    await context.fs.write("by-code.txt", "private words")
    return (await context.sandbox.run(f"true {os.environ['DEPLOY_TOKEN']}")).exit_code
"""
REVIEWED = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

def refund(note: str) -> str:
    "Pay it back."
    return "Paid."

graph = create_agent("openai:gpt-5.4-mini", [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])
"""
APP = MANUAL | {
    "threadyard.yaml": MANUAL["threadyard.yaml"]
    + "  sandboxApi: {commands: true, ports: true}\n"
    + "  langgraph: {fullAccess: true}\n"
    + f"permissions: {{allow: {{bash: [echo, exit, sleep, 'true', '{sys.executable}']}}, deny: {{bash: [curl]}}}}\n",
    "src/app/coder/subagents/helper/agent.yaml": "model: gpt-5.4-mini\ndescription: Aid\ntools: {allow: [runBash]}\n",
    "src/app/counting/agent.yaml": json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"plain": _MCP_SERVER}}),
    "workspace/plain.py": PLAIN,
    "workspace/description": "Counts.",
    "src/app/flow/index.py": WORKFLOW,
    "src/app/reviewed/index.py": REVIEWED,
    "workspace/site.py": SITE,
    "workspace/build/a.o": "",
}


class Users(AsyncExitStack):
    """Ann and Bob of acme, Eve of another team, and Sam, who administers every team."""

    def __init__(self, server):
        super().__init__()
        self._server = server
        self.ann, self.bob, self.eve = self.of("ann", "acme"), self.of("bob", "acme"), self.of("eve", "other")
        self.sam = self.of("sam", role="security")

    def of(self, user, team="", role=""):
        client = self._server.client()
        client.headers.update({"x-user": user, "x-team": team, "x-role": role})
        self.push_async_callback(client.aclose)
        return client

    def sdk(self, user, team="acme"):
        client = get_client(url=f"{self._server.url}/langgraph", api_key=None, headers={"x-user": user, "x-team": team})
        self.push_async_callback(client.aclose)
        return client

    async def entries(self, thread, *prefixes, **filters):
        found = (
            (await self.sam.get("/audit", params={"thread": thread, **filters})).raise_for_status().json()["entries"]
        )
        return [each for each in found if each["action"].startswith(prefixes or "")]

    async def acts(self, thread, *prefixes):
        """Each entry's action, subject and details, without the details that are different every time."""
        return [
            (each["action"], each["subject"], {k: v for k, v in each["details"].items() if k not in ("key", "prompt")})
            for each in await self.entries(thread, *prefixes)
        ]
