"""How the three APIs that we carry ourselves reach a server, and how they fail."""

import asyncio
import gzip
import json
import ssl
import subprocess

import anthropic
import httpx2
import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as HttpServer
from pydantic import SecretStr

from tests.agents.in_process import responding
from threadyard.agents.models.errors import is_bad_request, is_transient, retry_after, status_of
from threadyard.agents.models.factory import make_model
from threadyard.agents.models.providers.connections import Connections
from threadyard.specs.model import ModelSpec

APIS = {
    "chat": {"model": "gpt-5.4-mini"},
    "responses": {"model": "gpt-5.4-mini", "api": "responses"},
    "anthropic": {"model": "claude-sonnet-5-5"},
}
HELLO = b'data: {"choices": [{"delta": {"content": "Hello."}}]}\n\n'
DONE = b"data: [DONE]\n\n"
every_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def client_for(api, url):
    return make_model(ModelSpec.model_validate({**APIS[api], "baseUrl": url}), "A test").client


async def text_from(client):
    return "".join([chunk.text async for chunk in client.astream("Hi.")])


async def failure_of(api, url):
    try:
        await text_from(client_for(api, url))
    except Exception as error:  # noqa: BLE001
        return error
    pytest.fail("The call succeeded.")


async def too_many(_):
    return web.json_response({"error": {"message": "Slow down."}}, status=429, headers={"Retry-After": "7"})


@every_api
async def test_a_refusal_is_the_sdks_own_error(api):
    async with responding(too_many) as url:
        error = await failure_of(api, url)

    assert "RateLimitError" in {kind.__name__ for kind in type(error).__mro__}
    assert (status_of(error), retry_after(error), "Slow down." in str(error)) == (429, 7, True)


@every_api
@pytest.mark.parametrize(
    "sent", [b"", b"no HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n"]
)
async def test_an_answer_that_is_missing_or_garbled_is_tried_again(api, sent):
    async def serve(reader, writer):
        await reader.readuntil(b"Hi.")
        writer.write(sent)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        error = await failure_of(api, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")

    assert (is_transient(error), is_bad_request(error), status_of(error)) == (True, False, None)


@every_api
@pytest.mark.parametrize(
    ("variable", "exempt"), [("HTTP_PROXY", ""), ("ALL_PROXY", "other"), ("HTTP_PROXY", "127.0.0.1")]
)
async def test_the_environments_proxy_is_used_unless_the_host_is_exempt(api, monkeypatch, variable, exempt):
    async def proxy(_):
        return web.json_response({}, status=402)

    async with responding(proxy) as proxy_url, responding(too_many) as url:
        monkeypatch.setenv(variable, proxy_url)
        monkeypatch.setenv("NO_PROXY", exempt)

        assert status_of(await failure_of(api, url)) == (429 if exempt == "127.0.0.1" else 402)


@every_api
async def test_a_redirect_is_followed_and_the_bearer_token_stays_behind(api):
    seen = []

    async def elsewhere(request):
        seen.append((request.headers.get("authorization"), "Hi." in await request.text()))
        return await too_many(request)

    async with responding(elsewhere) as other:

        async def moved(_):
            return web.Response(status=307, headers={"location": f"{other}/moved"})

        async with responding(moved) as url:
            assert (status_of(await failure_of(api, url)), seen) == (429, [(None, True)])


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_server_is_trusted_only_if_its_authority_is(tmp_path, monkeypatch, is_trusted):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out crt"
    subprocess.run([*making.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "crt", tmp_path / "key")
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "crt"))
    (app := web.Application()).router.add_post("/{path:.*}", too_many)
    await (server := HttpServer(app)).start_server(ssl=tls)
    try:
        errors = [await failure_of(api, str(server.make_url(""))) for api in APIS]
    finally:
        await server.close()

    assert [status_of(error) for error in errors] == [429 if is_trusted else None] * len(APIS)
    assert is_trusted or all("CERTIFICATE_VERIFY_FAILED" in str(_root(error)) for error in errors)


def _root(error):
    return _root(error.__cause__) if error.__cause__ else error


async def test_chat_completions_sends_the_sdks_headers_and_reads_gzip(monkeypatch):
    variables = {"API_KEY": "key", "ORG_ID": "org", "PROJECT_ID": "project", "CUSTOM_HEADERS": "X-A: 1\nX-B: 2"}
    for name, value in variables.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    names, seen = ("authorization", "openai-organization", "openai-project", "x-a", "x-b"), set()

    async def model(request):
        seen.add(tuple(", ".join(request.headers.getall(name)) for name in names))
        return web.Response(body=gzip.compress(HELLO + DONE), headers={"content-encoding": "gzip"})

    async with responding(model) as url:
        spec = {"model": "m", "baseUrl": url, "modelOptions": {"default_headers": {"X-B": "own"}}}
        client = make_model(ModelSpec.model_validate(spec), "A test").client

        assert [await text_from(client), await text_from(client)] == ["Hello.", "Hello."]

    assert seen == {("Bearer key", "org", "project", "1", "own")}


async def test_a_copy_of_claude_with_another_key_sends_that_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "own")
    keys = []

    async def model(request):
        keys.append(request.headers.get("x-api-key") or request.headers["authorization"].removeprefix("Bearer "))
        return await too_many(request)

    async with responding(model) as url:
        client = make_model(
            ModelSpec(model="claude-sonnet-5-5", base_url=url, api_key_env="ANTHROPIC_API_KEY"), ""
        ).client
        for changes in ({}, {"anthropic_api_key": SecretStr("tenant")}, {}):
            with pytest.raises(anthropic.RateLimitError):
                await text_from(client.model_copy(update=changes))

    assert keys == ["own", "tenant", "own"]


async def test_an_error_within_a_stream_of_chat_completions_is_the_sdks_own():
    async def model(_):
        error = {"error": {"message": "Overloaded.", "type": "server_error"}}
        return web.Response(body=HELLO + f"data: {json.dumps(error)}\n\n".encode())

    async with responding(model) as url:
        error = await failure_of("chat", url)

    assert (type(error), str(error), is_transient(error)) == (openai.APIError, "Overloaded.", True)


async def test_what_came_before_a_connection_broke_is_read_before_the_error():
    noticed = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"Hi.")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nHello\r\n")
        writer.write_eof()
        await reader.read()
        writer.close()
        noticed.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        answer = await Connections(None).send("POST", url, {}, b"Hi.", None)
        await noticed.wait()

        assert await answer.read() == b"Hello"
        with pytest.raises(httpx2.RemoteProtocolError):
            await answer.read()


@every_api
async def test_a_call_that_is_given_up_closes_its_connection(api):
    asked, closed = asyncio.Event(), asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"Hi.")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: thinking\n\n")
        asked.set()
        await reader.read()
        writer.close()
        closed.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        call = asyncio.create_task(text_from(client_for(api, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")))
        await asked.wait()
        call.cancel()
        await closed.wait()
