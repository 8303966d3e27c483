"""What a replica that stops does about its sessions at a URL."""

import json

from tests.agents.mcp_servers.servers import faulty
from tests.serving import Server, until, write_app


async def test_its_sessions_are_ended_and_a_silent_server_cannot_keep_it_running(
    tmp_path, scripted, model, monkeypatch
):
    ended = []

    def end(handler):
        ended.append(handler.headers["mcp-session-id"])
        # The first is the listing's.
        if len(ended) == 1:
            answer(handler, 200)
        else:
            remote.stopping.wait()

    with faulty() as remote:
        handler, answer = remote.RequestHandlerClass, remote.RequestHandlerClass.answer
        monkeypatch.setattr(handler, "answer", lambda *given: answer(*given, mcp_session_id="open"))
        monkeypatch.setattr(handler, "do_DELETE", end, raising=False)
        agent = json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"remote": {"url": remote.url}}})
        server = Server(write_app(tmp_path, {"src/app/coder/agent.yaml": agent}), scripted.url).start()
        try:
            async with server.client() as api:
                await model.call(api, "one", "remote_work")
                await until(lambda: ended)
                await model.call(api, "two", "remote_work")
            assert len(ended) == 1
        finally:
            status = server.stop()
        await until(lambda: ended == ["open"] * 3)

    assert (status, "Traceback" in server.log) == (0, False)
