import json
import os

from tests.agents.mcp_servers.servers import COUNTER
from tests.docker.test_provider import IMAGE, docker
from tests.serving import CODER, until
from threadyard.testing import Script


async def test_a_server_runs_in_the_threads_container_and_does_not_keep_it_awake(start_server, scripted, thread):
    async def counts():
        return [each["output"] for each in (await api.turn(thread, thread)).results]

    agent = json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"counter": COUNTER}})
    settings = json.dumps({"sandbox": {"docker": {"image": IMAGE, "idleTimeout": "5s"}}})
    files = CODER | {"src/app/coder/agent.yaml": agent, "threadyard.yaml": settings}
    scripted.add(Script().user(thread).call("counter_count").call("counter_count").reply("Done."))

    async with start_server(files, DOCKER_HOST=os.environ["DOCKER_HOST"]).client() as api:
        assert await counts() == ["1", "2"]
        await until(lambda: not docker("volume", "ls", "--quiet", "--filter=name=threadyard-mcp-counter"))
        await until(lambda: not docker("ps", "--quiet", f"--filter=name=threadyard-{thread[:20]}"))
        assert await counts() == ["1", "2"]
        await api.delete_thread(thread)
