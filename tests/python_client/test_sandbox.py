"""Files, commands and ports through the client, against a real server."""

import asyncio
import io
import os
import shlex
import sys
import tarfile
import tracemalloc

import httpx
import pytest

from tests.python_client.conftest import Either
from tests.python_client.served import TOKEN, fails, relay
from threadyard.client import AsyncClient, Client, CommandResult, Folder, ToolOutput, thread_path

CONTENT = os.urandom(3 << 19)
ECHO = """
import http.server

class Echo(http.server.BaseHTTPRequestHandler):
    def do_PUT(self):
        body = self.path.encode() + b" " + self.rfile.read(int(self.headers["content-length"] or 0))
        self.send_response({"/missing": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("location", "../../../../routes")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT

server = http.server.HTTPServer(("127.0.0.1", 0), Echo)
print(server.server_port, flush=True)
server.serve_forever()
"""


async def test_a_file_goes_in_from_any_source_and_out_to_any_target(either, thread, tmp_path):
    (local := tmp_path / "local").write_bytes(CONTENT)
    sources = {"bytes": CONTENT, "path": local, "file": io.BytesIO(CONTENT), "pieces": [CONTENT[:9], b"", CONTENT[9:]]}
    for name, source in sources.items():
        assert (await either.files.upload(thread, f"in/{name}", source)).size == len(CONTENT)
        assert await either.files.read(thread, f"in/{name}") == CONTENT
    assert b"".join(await either.files.stream(thread, "in/bytes")) == CONTENT
    await either.files.download(thread, "in/path", opened := io.BytesIO())
    await either.files.download(thread, "in/path", tmp_path / "out")
    assert opened.getvalue() == (tmp_path / "out").read_bytes() == CONTENT
    await either.files.archive(thread, "in", str(tmp_path / "in.tar"))
    with tarfile.open(tmp_path / "in.tar") as archive:
        assert {os.path.basename(each.name) for each in archive if each.isfile()} == {*sources}  # noqa: PTH119
    with fails(409, "file_unwritable"):
        await either.files.remove(thread, "in")
    await either.files.remove(thread, "in", recursive=True)
    assert await either.files.list(thread) == Folder(names=[], folders=[])


def test_a_path_may_have_any_characters(client, thread):
    name = "a b&path=c+d#e%41?é🧵\n"
    client.files.upload(thread, f"{name}/{name}", b"")
    assert client.files.list(thread) == Folder(names=[name], folders=[name])
    assert (client.files.list(thread, name).names, client.files.read(thread, f"{name}/{name}")) == ([name], b"")


async def test_only_the_async_client_takes_an_async_source_and_neither_takes_text(server, client, thread):
    async def pieces():
        yield b"one "
        await asyncio.sleep(0)
        yield b"two"

    async with AsyncClient(server.url, TOKEN) as other:
        await other.files.upload(thread, "file", pieces())
    with pytest.raises(TypeError, match="Use AsyncClient"):
        client.files.upload(thread, "file", pieces())
    with pytest.raises(TypeError, match=r"Path\(name\)"):
        client.files.upload(thread, "file", "data.csv")
    assert client.files.read(thread, "file") == b"one two"


async def test_a_large_file_moves_in_little_memory(either, thread, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(48 << 20)
    tracemalloc.start()
    try:
        await either.files.upload(thread, "large", tmp_path / "large")
        await either.files.download(thread, "large", tmp_path / "back")
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()
        await either.threads.delete(thread)
    assert (tmp_path / "back").stat().st_size == 48 << 20


def test_a_download_that_breaks_off_or_is_refused_leaves_the_old_file(server, client, thread, tmp_path):
    client.files.upload(thread, "file", CONTENT)
    (kept := tmp_path / "kept").write_text("old")
    with relay(server.url, cut_after=100_000) as link, Client(link.url, TOKEN) as cut:
        for call, path in ((cut.files.download, "file"), (cut.files.archive, "")):
            with fails(None) as caught:
                call(thread, path, kept)
            assert "broke off" in caught.value.message
    with fails(404, "file_not_found"):
        client.files.download(thread, "missing", kept)
    assert ([*tmp_path.iterdir()], kept.read_text()) == ([kept], "old")


@pytest.mark.parametrize("size", [1 << 19, 5 << 20])
def test_a_file_that_changes_size_as_it_is_uploaded_leaves_the_old_one(client, thread, tmp_path, size):
    client.files.upload(thread, "file", b"old")
    (local := tmp_path / "local").write_bytes(bytes(2 << 20))
    client.http.event_hooks["request"].append(lambda _: os.truncate(local, size))
    with pytest.raises(OSError, match="changed size"):
        client.files.upload(thread, "file", local)
    assert client.files.read(thread, "file") == b"old"


async def test_a_command_gives_its_result_or_a_refusal(either, thread):
    assert await either.commands.run(thread, "echo out; echo err >&2; exit 3") == CommandResult("out\n", "err\n", 3)
    assert (await either.commands.stream(thread, "sleep 30", timeout=0.2))[-1].exit_code == 124
    for call in (either.commands.run, either.commands.stream):
        with fails(403, "permission_denied"):
            await call(thread, "git push")


def test_a_commands_output_comes_while_it_runs(client, thread):
    items = client.commands.stream(thread, "echo early >&2; until [ -e go ]; do sleep 0.02; done; echo late")
    assert (type(first := next(items)), first.stream, first.text) == (ToolOutput, "stderr", "early\n")
    client.files.upload(thread, "go", b"")
    assert [*items][-1] == CommandResult("late\n", "early\n", 0)


def test_a_command_may_take_longer_than_the_clients_read_timeout_and_runs_once(server, thread, tmp_path):
    with Client(server.url, TOKEN) as client:
        client.commands.run(thread, "true")
        client.http.timeout, client.http.event_hooks["request"] = httpx.Timeout(10, read=0.3), [(sent := []).append]
        assert client.commands.run(thread, "sleep 0.6; echo x >> ran; cat ran", timeout=30).stdout == "x\n"
        assert len(sent) == 1
        # It ends only once the client has given up on a request, and sent it again.
        client.http.event_hooks["request"].append(lambda _: len(sent) > 2 and (tmp_path / "go").touch())
        command = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; echo x >> ran; cat ran"
        assert client.commands.run(thread, command).stdout == "x\nx\n"
        assert len(sent) > 2


@pytest.fixture
def port(client, thread):
    client.files.upload(thread, "echo.py", ECHO.encode())
    start = f"{shlex.quote(sys.executable)} echo.py >port & until [ -s port ]; do sleep 0.02; done; cat port"
    yield int(client.commands.run(thread, start).stdout)
    client.threads.delete(thread)


async def test_a_port_is_reached_by_a_request_and_by_a_link(either, thread, port):
    answer = await either.ports.request(thread, port, "/a%20b?c=..", method="PUT", content=b"sent")
    assert answer.text == "/a%20b?c=.. sent"
    assert (await either.ports.request(thread, port, "missing")).status_code == 404
    assert (await either.ports.request(thread, port, "../../../../routes")).text == "/%2E%2E" * 4 + "/routes "
    with fails(404, "thread_not_found"):
        await either.ports.request(f"{thread}-other", port)
    preview = await either.ports.preview(thread, port, expires_in=60)
    assert httpx.get(f"{preview.url}page", trust_env=False).text == "/page "
    assert (preview.expires_at - (await either.threads.get(thread)).created_at).total_seconds() < 300


async def test_a_sandboxs_redirect_is_never_followed(server, thread, port):
    with Client(server.url, TOKEN) as blocking:
        async with AsyncClient(server.url, TOKEN) as other:
            blocking.http.follow_redirects = other.http.follow_redirects = True
            link = blocking.ports.preview(thread, port).url
            for client in map(Either, (blocking, other)):
                assert (await client.ports.request(thread, port, "moved")).status_code == 302
                for path in (f"{thread_path(thread)}/ports/{port}/moved", f"{link}moved"):
                    with fails(302):
                        await client.request("GET", path)
                with pytest.raises(TypeError, match="follow_redirects"):
                    await client.ports.request(thread, port, "moved", follow_redirects=True)
