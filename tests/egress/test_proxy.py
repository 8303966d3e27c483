"""What the proxy lets through, refuses and adds, with real clients and real packets."""

import hashlib
import random
import socket
import ssl
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests.cluster.waiting import eventually
from tests.egress.conftest import OPENED, SANDBOX, STRANGER
from tests.egress.origin import GIT_TOKEN, MEBIBYTE
from tests.egress.sockets import connect, exchange, tls, tunnel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux is all of 127/8 loopback.")


@pytest.fixture
def client(proxy):
    trusted = ssl.create_default_context(cafile=proxy.bundle)
    trusted.verify_flags |= ssl.VERIFY_X509_STRICT
    with httpx.Client(proxy=proxy.url, verify=trusted, trust_env=False) as client:
        yield client


def digest(header):
    return hashlib.sha256(header.encode()).hexdigest()


def paths(origin):
    return [each["path"] for each in origin.seen]


@pytest.mark.parametrize("host", ["files.hosts.test", "api.secret.test"], ids=["tunnelled", "opened"])
def test_pip_npm_curl_and_pythons_clients_need_no_set_up(proxy, origins, tmp_path, host):
    url, python = f"https://{host}:{origins.https.port}", sys.executable
    fetches = "urllib.request.urlopen(u).read().decode(), requests.get(u).text, httpx.get(u).text"
    done = proxy.shell(
        f"""
        curl -sS {url}; echo
        {python} -c "import httpx, requests, urllib.request; u = '{url}'; print({fetches})"
        {python} -m pip install -q --no-compile \
            --disable-pip-version-check --index-url {url}/simple --target . greeting
        {python} -c "import greeting; print(greeting.TEXT)"
        npm install --loglevel error --fetch-retries 0 --no-audit --no-update-notifier \
            --registry {url}/npm greeting >&2
        node -p "require('greeting')"
        """,
        tmp_path,
    )
    assert done.stdout == "hello\nhello hello hello\nhello from pip\nhello from npm\n", done.stderr


def test_git_clones_and_pushes_to_a_private_repository_only_where_it_has_a_credential(proxy, origins, tmp_path):
    cloned = proxy.shell(
        f"""
        git clone -q https://git.secret.test:{origins.https.port}/private.git && cd private && cat README
        head -c 3000000 /dev/urandom >large && git add .
        git -c user.name=t -c user.email=t@example.com commit -qm more
        git push -q
        """,
        tmp_path,
    )
    assert (cloned.stdout, cloned.returncode) == ("hello from git\n", 0), cloned.stderr
    other = f"GIT_TERMINAL_PROMPT=0 git clone -q https://files.hosts.test:{origins.https.port}/private.git other"
    assert "could not read Username" in proxy.shell(other, tmp_path).stderr


def test_only_the_tls_of_a_host_with_a_credential_is_opened(proxy, origins):
    def issuer(host):
        with tls(proxy, tunnel(proxy, f"{host}:{origins.https.port}"), host) as secured:
            return dict(part[0] for part in secured.getpeercert()["issuer"])["commonName"]

    assert (issuer("files.hosts.test"), issuer("api.secret.test")) == ("private-ca", "coder")


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("unlisted.test:{port}", "it is not in sandbox.network.hosts"),
        ("hosts.test:{port}", "it is not in sandbox.network.hosts"),
        ("otherhosts.test:{port}", "it is not in sandbox.network.hosts"),
        ("a.hosts.test.unlisted.test:{port}", "it is not in sandbox.network.hosts"),
        ("a.hosts.test:{other}", "it is not in sandbox.network.hosts"),
        ("private.hosts.test:{port}", "it resolves to a private address"),
        ("mapped.hosts.test:{port}", "it resolves to a private address"),
        *(
            (f"{name}:{{port}}", "only full hostnames")
            for name in ("127.0.0.1", "[::1]", "2130706433", "0x7f.1", "localhost")
        ),
    ],
)
@pytest.mark.parametrize("start", ["CONNECT {}", "GET http://{}/"])
def test_a_refusal_names_the_host_and_dials_nothing(proxy, origins, start, target, reason):
    target = target.format(port=origins.http.port, other=origins.impostor.port)
    with connect(proxy) as connection:
        answer = exchange(connection, f"{start.format(target)} HTTP/1.1\r\nHost: {target}\r\n\r\n")

    assert answer.startswith(f"HTTP/1.1 403 The egress proxy refused {target}: {reason}")
    assert not proxy.lines("connected", host=target)
    assert origins.private.connections == 0
    assert bool(proxy.lines("lookup", name=target.partition(":")[0] + ".")) == ("resolves" in reason)


def test_a_name_matches_in_any_case_at_any_depth_and_with_a_last_dot(proxy, origins):
    for host in ("FILES.Hosts.test", "a.b.c.hosts.test", "files.hosts.test."):
        target = f"{host}:{origins.http.port}"
        with connect(proxy) as connection:
            assert " 200 " in exchange(connection, f"GET http://{target}/ HTTP/1.1\r\nHost: {target}\r\n\r\n")


def test_the_address_that_is_dialled_is_the_one_that_is_checked(client, origins):
    rebound = client.get(f"http://rebinding.hosts.test:{origins.http.port}/")
    assert (rebound.status_code, "private address" in rebound.text) == (502, True)
    assert client.get(f"http://mixed.hosts.test:{origins.http.port}/").text == "hello"
    assert origins.private.connections == 0


def test_a_name_that_does_not_resolve_is_told_from_a_refusal(client, origins):
    answer = client.get(f"http://absent.hosts.test:{origins.http.port}/")
    assert answer.status_code == 502
    assert answer.text.endswith(f"could not reach absent.hosts.test:{origins.http.port}: Name or service not known.\n")


@pytest.mark.parametrize("name", ["unlisted.test", "other.hosts.test", "git.secret.test", None])
@pytest.mark.parametrize("host", ["files.hosts.test", "api.secret.test"])
def test_a_tls_name_that_differs_from_the_host_is_refused(proxy, origins, host, name):
    with tunnel(proxy, f"{host}:{origins.https.port}") as connection, pytest.raises(OSError, match=r"EOF|reset"):
        tls(proxy, connection, name)
    assert proxy.lines("refused", host=f"{host}:{origins.https.port}", reason="the TLS name is not that of the host")


@pytest.mark.parametrize(
    "head",
    [
        "GET {origin}/fronted HTTP/1.1\r\nHost: other.hosts.test",
        "GET {origin}/fronted HTTP/1.1\r\nHost: {host}:1",
        "GET {origin}/fronted HTTP/1.1\r\nHost: {host}\r\nHost: unlisted.test",
        "GET {origin}/fronted HTTP/1.1\r\nHost: {host}@unlisted.test",
        "GET {origin}/fronted HTTP/1.0",
        "GET http://unlisted.test/fronted HTTP/1.1\r\nHost: {host}",
    ],
)
@pytest.mark.parametrize("way", ["plain", "tunnelled", "opened"])
def test_a_host_header_that_differs_from_the_host_is_refused(proxy, origins, way, head):
    host, origin = ("api.secret.test", origins.https) if way == "opened" else ("files.hosts.test", origins.http)
    target = f"{host}:{origin.port}"
    connection = connect(proxy) if way == "plain" else tunnel(proxy, target)
    with tls(proxy, connection, host) if way == "opened" else connection as ready:
        answer = exchange(
            ready, head.format(origin=f"http://{target}" if way == "plain" else "", host=host) + "\r\n\r\n"
        )

    assert " 403 The egress proxy refused " in answer
    assert "/fronted" not in paths(origin)


def test_a_tunnel_carries_only_tls_and_http(proxy, origins):
    with tunnel(proxy, f"ssh.hosts.test:{origins.http.port}") as connection:
        assert exchange(connection, "SSH-2.0-OpenSSH_9.2\r\n") == ""
    assert proxy.lines("refused", reason="what was sent is neither TLS nor HTTP")


def test_a_credential_replaces_the_sandboxs_header_and_follows_no_redirect(client, origins):
    api = f"https://api.secret.test:{origins.https.port}"
    assert client.get(f"{api}/authorization", headers={"authorization": "Bearer mine"}).text == digest(
        f"Bearer {GIT_TOKEN}"
    )
    for other in (f"https://files.hosts.test:{origins.https.port}", f"http://files.hosts.test:{origins.http.port}"):
        moved = client.get(f"{api}/redirect", params={"to": f"{other}/authorization"}, follow_redirects=True)
        assert (len(moved.history), moved.text) == (1, "none")


def test_a_credential_never_travels_in_the_clear_or_comes_back_by_trace(client, origins):
    assert client.get(f"http://plain.secret.test:{origins.http.port}/authorization").text == "none"
    assert client.request("TRACE", f"https://api.secret.test:{origins.https.port}/traced").status_code == 403
    assert "/traced" not in paths(origins.https)


@pytest.mark.parametrize(("host", "server"), [("impostor.secret.test", "impostor"), ("misnamed.secret.test", "https")])
def test_a_credential_goes_to_no_server_whose_certificate_does_not_verify(client, proxy, origins, host, server):
    origin = getattr(origins, server)
    answer = client.get(f"https://{host}:{origin.port}/unverified")
    assert (answer.status_code, "Certificate verify failed" in answer.text) == (502, True)
    assert "/unverified" not in paths(origin)
    assert "its certificate" in proxy.lines("refused", host=f"{host}:{origin.port}")[0]["reason"]


def test_a_rotated_secret_applies_to_the_next_request_and_a_bad_one_says_so(client, proxy, origins):
    url = f"https://api.secret.test:{origins.https.port}/authorization"
    file = proxy.secrets["api.secret.test", origins.https.port]
    try:
        assert client.get(url).text == digest(f"Bearer {GIT_TOKEN}")
        file.write_text("second\r\n")
        assert client.get(url).text == digest("Bearer second")
        file.write_text("one\r\nx-injected: two")
        assert "is not one line of ASCII" in client.get(url).text
        file.unlink()
        assert "Authorization header is missing" in client.get(url).text
    finally:
        file.write_text(GIT_TOKEN)


def test_a_pod_that_is_no_sandbox_gets_no_credential(proxy, origins):
    target = f"api.secret.test:{origins.https.port}"
    with tls(proxy, tunnel(proxy, target, STRANGER), "api.secret.test") as secured:
        assert "has not confirmed" in exchange(secured, f"GET /stranger HTTP/1.1\r\nHost: {target}\r\n\r\n")
    assert "/stranger" not in paths(origins.https)


@pytest.mark.parametrize("origin", ["http://files.hosts.test", "https://files.hosts.test", "https://api.secret.test"])
def test_large_bodies_pass_both_ways_and_a_connection_is_used_again(client, origins, origin):
    url = f"{origin}:{getattr(origins, origin.partition(':')[0]).port}"
    assert client.put(f"{url}/size", content=iter([MEBIBYTE] * 24)).text == str(24 * 2**20)
    assert client.put(f"{url}/size", content=MEBIBYTE * 24).text == str(24 * 2**20)
    assert len(client.get(f"{url}/zeros?mebibytes=24").content) == 24 * 2**20
    assert {client.get(url).text for _ in range(8)} == {"hello"}


def test_a_long_upload_in_small_tls_records_does_not_stall(proxy, origins):
    target, piece, pieces = f"api.secret.test:{origins.https.port}", b"a" * 16, 60_000
    with tls(proxy, tunnel(proxy, target), "api.secret.test") as secured:
        head = f"PUT /size HTTP/1.1\r\nHost: {target}\r\nContent-Length: {len(piece) * pieces}\r\n\r\n"
        for data in (head.encode(), *[piece] * pieces):
            secured.sendall(data)
        assert secured.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("a" * 2**24, "an HTTP head is larger than 64 KiB"),
        (
            "GET http://a.hosts.test/ HTTP/1.1\r\na: b\r\n" + " a\n" * 9000 + "\n",
            "an HTTP head has more than 256 lines",
        ),
    ],
    ids=["endless", "folded"],
)
async def test_a_head_past_the_limits_ends_its_connection(proxy, data, reason):
    with connect(proxy) as connection, suppress(ConnectionError):
        assert exchange(connection, data) == ""
    await eventually(lambda: proxy.lines("refused", reason=reason))


def test_a_client_that_is_ahead_of_its_server_is_not_read_without_limit(proxy, origins):
    target = f"slow.hosts.test:{origins.http.port}"
    with connect(proxy) as connection:
        connection.sendall(
            f"PUT http://{target}/ HTTP/1.1\r\nHost: {target}\r\nContent-Length: {2**27}\r\n\r\n".encode()
        )
        connection.settimeout(2)
        with pytest.raises(TimeoutError):
            connection.sendall(bytes(2**26))


def test_a_client_that_half_closes_gets_its_whole_answer(proxy, origins):
    """As BusyBox's wget does, which also leaves TLS to the proxy."""
    target = f"api.secret.test:{origins.https.port}"
    with connect(proxy) as connection:
        connection.sendall(f"GET https://{target}/zeros?mebibytes=2 HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().partition(b"\r\n\r\n")[2] == MEBIBYTE * 2


def test_early_hints_are_dropped_and_only_a_websocket_is_upgraded_to(client, origins):
    url = f"https://api.secret.test:{origins.https.port}"
    assert client.get(f"{url}/hints").text == "hinted"
    assert client.post(url, headers={"upgrade": "h2c", "connection": "upgrade"}, content="x").text == "hello"
    with client.stream("GET", url, headers={"upgrade": "websocket", "connection": "upgrade"}) as upgraded:
        stream = upgraded.extensions["network_stream"]
        for _ in range(100):
            stream.write(b"a" * 8000)
            left = 8000
            while left:
                echoed = stream.read(left)
                assert echoed
                left -= len(echoed)


async def test_one_sandbox_cannot_take_every_connection(proxy, origins):
    request = f"GET http://a.hosts.test:{origins.http.port}/ HTTP/1.1\r\nHost: a.hosts.test\r\n\r\n"

    def is_served(source):
        with connect(proxy, source) as connection:
            return " 200 " in exchange(connection, request)

    with ExitStack() as held:
        for _ in range(128):
            held.enter_context(connect(proxy, STRANGER))
        assert (is_served(STRANGER), is_served(OPENED)) == (False, True)
    await eventually(lambda: is_served(STRANGER))


async def test_each_connection_is_logged_with_its_thread_and_refusals_are_kept_for_the_runtime(
    proxy, origins, tmp_path
):
    host = f"logged.hosts.test:{origins.https.port}"
    proxy.shell(f"curl -so /dev/null 'https://{host}/zeros?mebibytes=1'; curl -s https://told.test", tmp_path)

    [closed] = await eventually(lambda: proxy.lines("closed", host=host))
    [opened] = proxy.lines("connected", connection=closed["connection"])
    assert (opened["thread"], opened["pod"], opened["address"]) == (SANDBOX["thread"], SANDBOX["pod"], OPENED)
    assert closed["sent"] < 2**16 < 2**20 < closed["received"]
    assert proxy.lines("refused", host="told.test:443", thread=SANDBOX["thread"])

    def told(sandbox, seconds):
        return proxy.control("/refusals", sandbox=sandbox, seconds=seconds).json()["refusals"]

    assert (
        told(SANDBOX["name"], 600)[-1] == "The egress proxy refused told.test:443: it is not in sandbox.network.hosts."
    )
    assert told(SANDBOX["name"], 0) == told("another", 600) == []


def test_damaged_requests_reach_no_unlisted_host_and_forge_no_answer(proxy, origins):
    numbers, port = random.Random(18), origins.http.port
    pieces = [*"@:/\\#?[]%.* \t\x00\r\n\x7fé。", "%2e", "%00", "unlisted.test", "127.0.0.2", f":{port}"]
    for _ in range(150):
        target = list(f"a.hosts.test:{port}")
        for _ in range(numbers.randint(1, 3)):
            target.insert(numbers.randint(0, len(target)), numbers.choice(pieces))
        start = numbers.choice(["CONNECT {}", "GET http://{}/"]).format("".join(target))
        with connect(proxy) as connection:
            answer = exchange(connection, f"{start} HTTP/1.1\r\nHost: {''.join(target)}\r\n\r\n")
        assert answer.partition("\r\n")[0].isprintable()

    looked_up = {line["name"] for line in proxy.lines("lookup")}
    assert all(name.endswith((".hosts.test.", ".secret.test.")) for name in looked_up)
    assert origins.private.connections == 0
