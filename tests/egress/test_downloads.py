"""What a server sends reaches the sandbox whole, and costs the proxy only so much."""

import random
import socket
import ssl
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path

import pytest

from tests.cluster.waiting import eventually
from tests.egress.sockets import connect, tunnel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux is all of 127/8 loopback.")
CUT = (ConnectionError, ssl.SSLEOFError)
OK = b"HTTP/1.1 200 OK\r\n"


def target(origins, host="a.hosts.test"):
    return f"{host}:{origins.bare.getsockname()[1]}"


def accept(origins):
    server, _ = origins.bare.accept()
    server.settimeout(120)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def ask(proxy, origins, headers=""):
    """The client's socket and the server's, with a request passed from one to the other."""
    client = connect(proxy)
    client.sendall(f"GET http://{target(origins)}/ HTTP/1.1\r\nHost: {target(origins)}\r\n{headers}\r\n".encode())
    server = accept(origins)
    assert server.recv(65536).startswith(b"GET / ")
    return client, server


def answer_on(client):
    with HTTPResponse(client) as response:
        response.begin()
        return response.read()


def pieces(numbers, data):
    start = 0
    while start < len(data):
        yield data[start : (start := start + int(2 ** numbers.uniform(0, 21)))]


def framed(numbers, framing, body):
    if framing == "chunked":
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in [*pieces(numbers, body), b""])
        return OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunks
    return OK + (b"Content-Length: %d\r\n\r\n" % len(body) if framing == "length" else b"\r\n") + body


@pytest.mark.parametrize("framing", ["length", "chunked", "until closed"])
@pytest.mark.parametrize("others", [0, 4], ids=["large reads", "small reads"])
def test_a_body_arrives_whole_however_it_is_framed_and_cut(proxy, origins, framing, others):
    numbers = random.Random(framing)
    with ThreadPoolExecutor(1) as reader, ExitStack() as held:
        for _ in range(others):
            held.enter_context(connect(proxy))
        for power in range(24):
            body = numbers.randbytes(numbers.randrange(2**power))
            client, server = ask(proxy, origins)
            with client:
                received = reader.submit(answer_on, client)
                with server:
                    for piece in pieces(numbers, framed(numbers, framing, body)):
                        server.sendall(piece)
                is_whole = received.result() == body
                assert is_whole, f"{len(body)} bytes"


def test_what_follows_a_body_is_not_passed_on_as_part_of_it(proxy, origins):
    client, server = ask(proxy, origins)
    with client, server:
        server.sendall(OK + b"Content-Length: 4\r\nConnection: close\r\n\r\n")
        assert client.recv(65536).endswith(b"\r\n\r\n")
        server.sendall(b"body" + OK + b"\r\nforged")
        assert client.makefile("rb").read() == b"body"


@pytest.mark.parametrize("linger", [0, 1], ids=["closed", "reset"])
def test_a_body_that_breaks_off_does_not_look_whole(proxy, origins, linger):
    client, server = ask(proxy, origins)
    with client:
        with server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", linger, 0))
            server.sendall(OK + b"Content-Length: 8\r\n\r\nhalf")
            assert client.recv(1, socket.MSG_PEEK)
        with pytest.raises(IncompleteRead):
            answer_on(client)


async def test_a_client_that_does_not_read_holds_its_server_back_and_leaves_nothing_open(proxy, origins):
    def descriptors():
        with suppress(FileNotFoundError):
            return {each.readlink() for each in Path(f"/proc/{proxy.process.pid}/fd").iterdir()}

    before = await eventually(descriptors)
    client, server = ask(proxy, origins)
    with server:
        server.settimeout(2)
        with client, pytest.raises(TimeoutError):
            server.sendall(OK + b"\r\n" + bytes(2**27))
        server.settimeout(120)
        with pytest.raises(ConnectionError):
            server.sendall(bytes(2**27))
    await eventually(lambda: (now := descriptors()) and now <= before)


async def test_a_server_that_sends_before_the_client_has_is_cut_off(proxy, origins):
    host = target(origins, "eager.hosts.test")
    with tunnel(proxy, host), accept(origins) as server, pytest.raises(ConnectionError):
        server.sendall(bytes(2**27))
    await eventually(lambda: proxy.lines("refused", host=host, reason="its server sent 2 MiB too early"))


def test_so_is_one_that_sends_while_the_client_holds_up_its_handshake(proxy, origins):
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(origins.pem)
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="api.secret.test").do_handshake()
    with tunnel(proxy, target(origins, "api.secret.test")) as client:
        client.sendall(hello.read())
        with context.wrap_socket(accept(origins), server_side=True) as server, pytest.raises(CUT):
            server.sendall(bytes(2**27))


@pytest.mark.parametrize("attempt", range(10))
def test_a_websocket_that_is_busy_both_ways_loses_nothing(proxy, origins, attempt):
    upgrade, data = "Connection: upgrade\r\nUpgrade: websocket\r\n", random.Random(attempt).randbytes(2**20) * 32
    client, server = ask(proxy, origins, upgrade)
    with ThreadPoolExecutor(4) as threads, client, server:
        server.sendall(f"HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n".encode())
        assert client.recv(65536).startswith(b"HTTP/1.1 101")
        for each in (client, server):
            threads.submit(each.sendall, data)
        are_whole = [*threads.map(lambda each: each.makefile("rb").read(len(data)) == data, (client, server))]
    assert are_whole == [True, True]
