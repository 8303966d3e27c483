"""Going on from `Last-Event-ID`, against a real server."""

import socket
import socketserver
import threading
from contextlib import closing, contextmanager, suppress
from select import select

import httpx
import pytest

from tests.client import Turn, code, read_frames, thread_path
from tests.inspector.running import chromium
from tests.serving import CODER, Server, write_app
from threadyard.client import Client, message
from threadyard.testing import Script

ORIGIN = "https://app.example"
MIDDLEWARE = """
from threadyard import allow, reject

def middleware(request):
    return reject(403) if "x-stranger" in request.headers else allow()
"""
LOUD = """
from langgraph.config import get_stream_writer

def workflow(input):
    for size in (1, 3 << 20):
        get_stream_writer()("x" * size)
"""
APP = CODER | {
    "threadyard.yaml": f"server: {{cors: {{origins: ['{ORIGIN}'], headers: [authorization]}}}}\n",
    "src/middleware.py": MIDDLEWARE,
    "src/app/loud/index.py": LOUD,
}
WORDS = " ".join(f"w{number}é🧵" for number in range(30))
LISTEN = """(path) => {
  window.seen = [];
  const source = new EventSource(path);
  for (const name of ["state", "chunk", "done"])
    source.addEventListener(name, ({ data }) => {
      seen.push([name, JSON.parse(data)]);
      if (name === "done") source.close();
    });
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    scripted.add(Script().user("resume words").call("listDir").reply("one two three"))
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as api:
        yield api


async def run(api, thread, text="resume words", route=None):
    response = await api.post(f"{thread_path(thread)}/runs/stream", json=api.body(text, route))
    return [frame async for frame in read_frames(response)]


@contextmanager
def breaking(server, after_bytes):
    """A relay to the server that cuts every connection after so many bytes. Gives its URL and its connections."""
    connections = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            connections.append(self)
            left = after_bytes
            with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as upstream, suppress(OSError):
                while left > 0:
                    source = select([self.request, upstream], [], [])[0][0]
                    if not (data := source.recv(left if source is upstream else 65536)):
                        return
                    (self.request if source is upstream else upstream).sendall(data)
                    left -= len(data) * (source is upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", connections
        finally:
            relay.shutdown()


async def test_a_client_that_drops_in_mid_reply_goes_on_from_its_last_event(api, scripted, thread):
    scripted.add(Script().user("resume live").hold("resume", after_chunks=4).reply("a b c d e f"))
    async with api.stream("POST", f"{thread_path(thread)}/runs/stream", json=api.body("resume live")) as response:
        last_id, first = await anext(read_frames(response))
    await scripted.until_held("resume")
    async with api.rejoin(thread, last_id) as frames, api.rejoin(thread, "") as afresh:
        state_id, _ = await anext(afresh)
        scripted.release("resume")
        rest, after_state = [frame async for frame in frames], [frame async for frame in afresh]

    assert {event.name for _, event in rest} == {"chunk", "done"}
    assert first.data + Turn(event for _, event in rest).text == "a b c d e f"
    assert (await api.rest(thread, state_id)).text == Turn(event for _, event in after_state).text


async def test_after_the_run_has_ended_every_id_but_the_last_gives_the_rest(api, thread):
    *frames, (done_id, done) = await run(api, thread)
    await run(api, thread)
    for index, (last_id, _) in enumerate(frames, 1):
        rest, expected = await api.rest(thread, last_id), Turn(event for _, event in frames[index:])
        assert (rest.text, rest.results, rest[-1]) == (expected.text, expected.results, done)
    assert [event.name for event in await api.rest(thread, done_id)] == ["state", "done"]


async def test_a_client_that_drops_between_two_prompts_gets_the_second(api, scripted, thread):
    scripted.add(Script().user("resume asks").call("runBash", command="rm a").also("runBash", command="rm b"))
    *_, (first_id, first), (second_id, second), (_, done) = await run(api, thread, "resume asks")
    assert (first.name, second.name) == ("interrupt", "interrupt")
    assert (await api.rest(thread, first_id), await api.rest(thread, second_id)) == ([second, done], [done])


async def test_an_id_that_cannot_be_used_gives_the_state(api, thread):
    own, foreign = (await run(api, thread))[0][0], (await run(api, f"{thread}-other"))[0][0]
    past_its_bound = (await run(api, thread, route="/loud#workflow"))[0][0]
    for last_id in (foreign, past_its_bound, "7", f"{own}999", f"{own}{'9' * 5000}", f"{own}.x", f"-{own}"):
        async with api.rejoin(thread, last_id) as frames:
            (state_id, state), (done_id, done) = [frame async for frame in frames]
        assert (state.name, done.data, len({"", last_id, state_id, done_id})) == ("state", {"output": None}, 4)


async def test_an_id_passes_no_check_and_does_not_outlast_its_thread(api, thread):
    path, headers = f"{thread_path(thread)}/runs/stream", {"last-event-id": (await run(api, thread))[0][0]}
    assert (await api.get(path, headers=headers | {"x-stranger": "yes"})).status_code == 403
    await api.delete_thread(thread)
    assert code(await api.get(path, headers=headers)) == (404, "thread_not_found")
    await run(api, thread)
    assert (await api.rest(thread, headers["last-event-id"]))[0].name == "state"


async def test_a_page_may_send_the_header_whatever_else_is_listed(api):
    asked = {"access-control-request-method": "GET", "access-control-request-headers": "last-event-id"}
    assert (await api.options("/threads/t/runs/stream", headers=asked | {"origin": ORIGIN})).status_code == 200


def test_our_client_follows_a_run_over_a_connection_that_keeps_breaking(server, scripted, thread):
    scripted.add(Script().user("resume client").reply(WORDS))
    with breaking(server, 1200) as (url, connections), closing(Client(url)) as client:
        turn = Turn(client.run(thread, "/coder#agent", message("resume client")))
    assert (turn.text, turn.all("state"), turn.output["messages"][-1]["content"]) == (WORDS, [], WORDS)
    assert len(connections) > 1


def test_a_browsers_event_source_reconnects_by_itself_and_misses_nothing(server, scripted, thread):
    scripted.add(Script().user("resume browser").hold("browser", after_chunks=2).reply(WORDS))
    with breaking(server, 1500) as (url, _), closing(Client(server.url)) as client, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}/healthz")
        next(events := client.run(thread, "/coder#agent", message("resume browser")))
        page.evaluate(LISTEN, f"{thread_path(thread)}/runs/stream")
        page.wait_for_function("seen.length")
        scripted.release("browser")
        page.wait_for_function("seen.at(-1)[0] === 'done'")
        (_, state), *chunks, (_, done) = page.evaluate("seen")
        events.close()
    assert {name for name, _ in chunks} == {"chunk"}
    assert state["turn"][0]["data"] + "".join(text for _, text in chunks) == WORDS
    assert done["output"]["messages"][-1]["content"] == WORDS
