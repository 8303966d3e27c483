"""The guide to moving from LangGraph Server, with its own files."""

import subprocess
import sys

from tests.manual import app_of
from tests.server.langgraph.apps import sdk
from tests.serving import environment
from threadyard.testing import Script


async def test_the_guides_app_client_and_copy_work(start_server, scripted):
    scripted.add(
        Script().user("Run echo hello.").call("shell", command="echo hello").reply("It said ", quote_result=True)
    )
    old, new = (start_server(app_of("moving.md")) for _ in range(2))

    def run(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=old.root, env=environment(), text=True)

    assert run("client.py", old.url).splitlines()[:2] == ["Approving echo hello", "It said hello"]
    run("copy_threads.py", f"{old.url}/langgraph", f"{new.url}/langgraph")

    async with sdk(old) as source, sdk(new) as target:
        [original], [copy] = await source.threads.search(), await target.threads.search()
    assert essence(copy) == essence(original)


def essence(thread):
    messages = [
        [each.get(key) for key in ("id", "type", "content", "tool_calls")] for each in thread["values"]["messages"]
    ]
    return thread["thread_id"], thread["metadata"], thread["status"], messages
