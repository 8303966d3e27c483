import sys
from functools import partial

import pytest
from aiohttp import web

from tests.agents.authoring import asked, problems_of
from tests.agents.in_process import CODER_FILE, responding, running
from threadyard.agents.models import retrying
from threadyard.agents.models.errors import explain, is_transient
from threadyard.agents.models.factory import make_model
from threadyard.agents.models.registry import INTEGRATIONS, family_of
from threadyard.specs.agent import AgentSpec, Retry
from threadyard.testing import Script


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for integration in INTEGRATIONS.values():
        monkeypatch.setenv(integration.url_variable, "http://127.0.0.1:1")
        if integration.key_variable:
            monkeypatch.setenv(integration.key_variable, "unused-key")


def chat_model(spec):
    return make_model(spec, "A test").client


async def stream(model):
    return [chunk async for chunk in model.astream("hello")]


# These two need a cloud's credentials. tests/models counts their attempts.
@pytest.mark.parametrize("provider", sorted(set(INTEGRATIONS) - {"bedrock", "vertex"}))
async def test_only_our_own_attempts_reach_a_provider(monkeypatch, provider):
    monkeypatch.setattr(retrying, "MAX_BACKOFF_SECONDS", 0)
    requests = []

    async def refuse(request):
        requests.append((status, await request.text()))
        body = {"error": {"message": "no", "code": status}}
        return web.json_response(body, status=status, headers={"Retry-After": "61" if status == 429 else "0"})

    async with responding(refuse) as url:
        monkeypatch.setenv(INTEGRATIONS[provider].url_variable, url)
        model = chat_model(AgentSpec(model="m", provider=provider, reasoning={"effort": "high"}))
        for status in (503, 429, 401):  # noqa: B007 - the responder reads it
            with pytest.raises(check=lambda error: "model call failed" in (explain(error) or "")):
                await retrying.retrying(Retry(max_attempts=2), partial(stream, model))

    assert [status for status, _ in requests] == [503, 503, 429, 401]
    assert '"high"' in requests[0][1].lower(), "the reasoning effort was not sent"


@pytest.mark.parametrize(
    ("agent", "sent"),
    [
        ("model: gpt-5.4-mini\nreasoning: {effort: high}", "high"),
        ("model: gpt-5.4-mini", None),
        ("model: gpt-4.1\nreasoning: {effort: high}", None),
    ],
)
async def test_the_effort_is_sent_only_to_a_model_that_reasons(
    tmp_path, monkeypatch, scripted, thread, caplog, agent, sent
):
    scripted.add(Script().user(thread).reply("Thought."))

    async with running(tmp_path, {CODER_FILE: agent}, monkeypatch, scripted.url) as api:
        await api.turn(thread, thread)

    assert [request.get("reasoning_effort") for request in asked(scripted, thread)] == [sent]
    assert ("gpt-4.1 is not a reasoning model" in caplog.text) == ("gpt-4.1" in agent)


def test_a_provider_is_inferred_only_from_a_name_that_has_one():
    names = {"gpt-5.4": "openai", "o3": "openai", "ft:gpt-4o:acme": "openai", "claude-opus-4": "anthropic"}
    names |= {"gemini-2.5-pro": "google", "codestral-latest": "mistral", "grok-4": "xai"}
    names |= {"gpt-oss-20b": None, "olmo": None, "anthropic/claude-opus-4": None}
    assert {name: family_of(name) for name in names} == names


def test_a_missing_extra_and_an_unknown_name_stop_start_up_together(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    # To the import system, this means that the package is absent.
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    files = {"src/app/a/agent.yaml": "model: claude-opus-4", "src/app/b/agent.yaml": "model: llama3"}

    extra, unknown = sorted(problems_of(tmp_path, files))

    assert extra.startswith("src/app/a/agent.yaml: ")
    assert extra.endswith("pip install '.[anthropic]'")
    assert unknown.startswith("src/app/b/agent.yaml: the name llama3 does not say whose model it is. Set provider")


@pytest.mark.parametrize("provider", sorted(set(INTEGRATIONS) - {"ollama", "azure", "bedrock", "vertex"}))
async def test_a_blank_key_fails_the_call_with_its_variables_name(monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", " \n")

    with pytest.raises(check=lambda error: not is_transient(error)) as raised:
        await stream(chat_model(AgentSpec(model="m", provider=provider)))

    assert explain(raised.value).startswith(f"{provider.upper()}_API_KEY is not set.")
