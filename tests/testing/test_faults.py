import asyncio
import resource

import aiohttp
import httpx
import openai
import pytest

from tests.patience import PATIENCE
from tests.testing.client import ask, connect, user
from threadyard.testing import Script, ScriptedModel

REQUEST = {"model": "m", "messages": [user("go")]}


async def post(session, model, **fields):
    async with session.post(f"{model.url}/chat/completions", json=REQUEST | fields) as response:
        return await response.text()


@pytest.fixture
async def session():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_a_step_fails_its_first_attempts_and_again_when_added_again(model, client, stream):
    for _ in range(2):
        model.add(Script().user().fail(429, times=2, retry_after=7).reply("at last"))
        for _ in range(2):
            with pytest.raises(openai.RateLimitError) as failure:
                ask(client, user("go"), stream=stream)
            assert failure.value.response.headers["Retry-After"] == "7"
        assert ask(client, user("go"), stream=stream).content == "at last"


def test_a_failure_with_no_count_outlasts_the_clients_retries(model):
    model.add(Script().user().fail(503, retry_after=0.001))
    with connect(model.url, max_retries=3) as client, pytest.raises(openai.InternalServerError):
        ask(client, user("go"))
    assert len(model.requests) == 4


def test_an_answer_breaks_off_part_way_and_the_next_attempt_is_whole(model, client, stream):
    model.add(Script().user().break_off(after_chunks=2, times=1).reply("one two three"))
    received = []
    with (
        httpx.stream("POST", f"{model.url}/chat/completions", json=REQUEST | {"stream": stream}) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        received.extend(response.iter_text())
    assert "".join(received).count("data: ") == (2 if stream else 0)
    assert ask(client, user("go"), stream=stream).content == "one two three"


def test_a_delayed_answer_times_the_client_out_and_does_not_keep_the_server_open(model, client):
    model.add(Script().user().delay(3600).reply("late"))
    with pytest.raises(openai.APITimeoutError):
        ask(client.with_options(timeout=0.2), user("go"))


def test_a_stream_is_held_after_its_first_chunks(model, client):
    model.add(Script().user().hold("middle", after_chunks=1).reply("one two three"))
    chunks = client.chat.completions.create(**REQUEST, stream=True)
    assert next(chunks).choices[0].delta.content == "one"
    model.wait_until_held("middle")
    model.release("middle")
    assert [chunk.choices[0].delta.content for chunk in chunks] == [" two", " three", None]


async def test_a_thousand_requests_wait_at_one_hold(many_files, model, session):
    model.add(Script().user().hold("all").reply("released"))
    requests = [asyncio.create_task(post(session, model)) for _ in range(1000)]
    await model.until_held("all", count=1000)
    assert not any(request.done() for request in requests)
    model.release("all")
    assert all("released" in answer for answer in await asyncio.gather(*requests))
    assert "released" in await post(session, model, user="the last")
    assert len(model.requests) == 1000
    assert model.requests[-1]["user"] == "the last"


async def test_a_released_hold_closes_again_when_its_script_is_added_again(model, session, stream):
    for _ in range(2):
        model.add(Script().user().hold("gate").reply("released"))
        request = asyncio.create_task(post(session, model, stream=stream))
        await model.until_held("gate")
        model.release("gate")
        assert "released" in await request


async def test_a_client_that_leaves_is_no_longer_held(model, session):
    async def until_none_is_held():
        async with asyncio.timeout(PATIENCE):
            while True:
                try:
                    await model.until_held("gate", timeout=0)
                except TimeoutError as error:
                    return str(error)

    model.add(Script().user().hold("gate").reply("never"))
    request = asyncio.create_task(post(session, model))
    await model.until_held("gate")
    request.cancel()
    assert "'gate' holds 0 of 1" in await until_none_is_held()


async def test_leaving_the_block_drops_held_requests(session):
    with ScriptedModel(Script().user().hold("gate").reply("never")) as model:
        request = asyncio.create_task(post(session, model))
        await model.until_held("gate")
    with pytest.raises(aiohttp.ClientConnectionError):
        await request
    assert model.requests == [REQUEST]


def test_a_misspelt_hold_is_named(model):
    model.add(Script().user().hold("gate").reply("never"))
    for control in (model.release, model.wait_until_held):
        with pytest.raises(LookupError, match=r"'gaet'.*\['gate'\]"):
            control("gaet")


def test_large_requests_are_kept_within_a_bound_and_larger_ones_refused(model, client):
    model.add(Script().user().reply("ok"))
    for letter in "abc":
        ask(client, user(letter * 22 * 2**20))
    assert [request["messages"][0]["content"][0] for request in model.requests] == ["b", "c"]
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(client, user("d" * 32 * 2**20))
    assert refusal.value.status_code == 413
