"""An agent's model settings, as the provider receives them."""

import asyncio
import json
import ssl

import pytest
from aiohttp import web

from tests.agents.authoring import problems_of
from tests.agents.in_process import CODER_FILE, responding, running
from tests.agents.models.identity import token_service
from tests.agents.models.providers import APIS, CONFINED, agent
from tests.cli.running import cli
from tests.serving import CODER, MODEL_KEY, write_app
from threadyard.agents.models.factory import make_model
from threadyard.agents.models.providers import openai
from threadyard.agents.models.registry import helper_of, provider_of
from threadyard.specs.agent import AgentSpec
from threadyard.specs.model import ModelSpec
from threadyard.testing import Script


@pytest.fixture
def turn(tmp_path, monkeypatch, scripted, thread):
    async def turn(settings):
        for name, value in {"SCRIPTED": MODEL_KEY, **CONFINED}.items():
            monkeypatch.setenv(name, value)
        async with running(tmp_path, CODER | {CODER_FILE: settings}, monkeypatch, scripted.url) as api:
            return await api.turn(thread, thread)

    return turn


@pytest.mark.parametrize(
    ("settings", "api"),
    [
        ({"model": "gpt-5.4-mini"}, "responses"),
        ({"model": "gpt-5.4-mini", "base_url": "https://eu.api.openai.com/v1"}, "responses"),
        ({"model": "gpt-5.4-mini", "base_url": "https://api.openai.com.example/v1"}, "chat"),
        ({"model": "gpt-5.4-mini", "api": "chat"}, "chat"),
        ({"model": "gpt-6.2-sol", "base_url": "http://gateway/v1"}, "responses"),
        ({"model": "gpt-5.4-pro", "base_url": "http://gateway/v1"}, "responses"),
        ({"model": "qwen3", "base_url": "http://gateway/v1"}, "chat"),
    ],
)
def test_the_api_follows_from_the_address_and_the_model(monkeypatch, settings, api):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)

    assert make_model(ModelSpec(**settings), "A test").origin == f"openai/{api}/{settings['model']}"


async def test_responses_is_stateless(turn, scripted, thread):
    scripted.add(Script().user(thread).think("Hm.").call("listDir", path=".").reply("Done."))

    await turn(agent(APIS["responses"], scripted.origin))

    request = scripted.requests[-1]
    assert (request["store"], request["include"]) == (False, ["reasoning.encrypted_content"])
    assert "previous_response_id" not in request
    assert [bool(item["encrypted_content"]) for item in request["input"] if item.get("type") == "reasoning"] == [True]


async def test_anthropic_gets_a_breakpoint_after_the_system_prompt_and_at_the_end(turn, scripted, thread):
    scripted.add(Script().user(thread).reply("Done."))

    await turn(agent(APIS["anthropic"], scripted.origin))

    request = scripted.requests[-1]
    assert "cache_control" in request["system"][-1]
    assert "cache_control" in request or "cache_control" in request["messages"][-1]["content"][-1]


def values(request):
    if isinstance(request, dict):
        return [value for key, each in request.items() if key != "tools" for value in values(each)]
    return [request]


@pytest.mark.parametrize("name", [name for name, api in APIS.items() if api.provider not in ("vertex", "bedrock")])
async def test_sampling_settings_reach_each_provider(turn, scripted, thread, name):
    scripted.add(Script().user(thread).reply("Done."))
    # Their newest models take no sampling settings.
    model = {"anthropic": "claude-haiku-4-5", "google": "gemini-3.5-flash"}.get(name, APIS[name].model)
    api = APIS[name]._replace(model=model, settings="api: responses\n" * (name == "responses"))
    option = "top_k: 37" if name in ("anthropic", "google", "ollama") else "top_p: 0.37"

    done = await turn(
        agent(api, scripted.origin, f"temperature: 0.25\nmaxOutputTokens: 777\nmodelOptions: {{{option}}}")
    )

    assert done.text == "Done.", done[-1]
    assert {0.25, 777, float(option.split()[1])} <= {
        v for v in values(scripted.requests[-1]) if isinstance(v, int | float)
    }


async def test_a_temperature_is_ignored_with_a_warning_where_the_model_takes_none(turn, scripted, thread, caplog):
    scripted.add(Script().user(thread).reply("Done."))

    assert (await turn(agent(APIS["anthropic"], scripted.origin, "temperature: 0.25"))).text == "Done."
    assert "temperature is ignored" in caplog.text


@pytest.mark.parametrize("status", [503, 404])
async def test_a_fallback_answers_when_the_model_fails(turn, scripted, thread, status):
    script = Script().user(thread, model="gpt-5.5").fail(status).reply("No.")
    script = script.user(thread, model="gpt-5.4").fail(status).reply("No.")
    scripted.add(script.user(thread).call("runBash", command="echo once").reply("Claude."))
    claude = f"{{model: claude-sonnet-5-6, baseUrl: '{scripted.origin}', apiKeyEnv: SCRIPTED}}"

    done = await turn(f"model: gpt-5.5\nretry: {{baseDelay: 0s}}\nfallbackModels: [gpt-5.4, {claude}]")

    assert (done.text, done.result["output"]["stdout"]) == ("Claude.", "once\n")


@pytest.mark.parametrize(
    ("first", "error"),
    [
        (Script().user("{}", model="gpt-5.5").break_off().reply("Half a reply"), "broke off"),
        (Script().user("{}", model="gpt-5.5").stop("content_filter").reply(""), "content filter"),
    ],
)
async def test_no_fallback_follows_text_or_a_filter(turn, scripted, thread, first, error):
    scripted.add(Script(turns=(first.turns[0].model_copy(update={"user": thread}),)).user(thread).reply("Fallback."))

    done = await turn("model: gpt-5.5\nfallbackModels: [gpt-5.4]")

    assert error in done.output["error"]
    assert [request["model"] for request in scripted.requests if thread in json.dumps(request)] == ["gpt-5.5"]


async def test_a_key_under_any_name_is_kept_out_of_errors(turn, monkeypatch):
    monkeypatch.setenv("GATEWAY", "hunter2-hunter2")

    async def echo(request):
        return web.json_response({"error": {"message": request.headers["authorization"]}}, status=401)

    async with responding(echo) as url:
        done = await turn(f"model: m\nbaseUrl: {url}\napiKeyEnv: GATEWAY")

    assert "Bearer [redacted]" in done.output["error"]


@pytest.mark.parametrize(
    ("host", "named", "has_key"),
    [("127.0.0.1", "", True), ("localhost", "", False), ("localhost", ", apiKeyEnv: OPENAI_API_KEY", True)],
)
async def test_a_fallback_at_another_host_gets_the_agents_key_only_if_it_names_it(
    turn, scripted, thread, host, named, has_key
):
    scripted.add(Script().user(thread).fail(404).reply("No."))
    keys = []

    async def other(request):
        keys.append(request.headers["authorization"])
        return web.json_response({}, status=401)

    async with responding(other) as url:
        await turn(f"model: m\nfallbackModels: [{{model: n, baseUrl: '{url.replace('127.0.0.1', host)}'{named}}}]")

    assert [MODEL_KEY in key for key in keys] == [has_key]


async def test_options_and_variables_that_share_a_name_with_the_clients_own_reach_the_server(turn, monkeypatch):
    options, seen = {"metadata": {"a": "b"}, "tags": ["c"], "provider": {"order": ["d"]}}, []
    monkeypatch.setenv("OPENAI_ORGANIZATION", "org-1")

    async def proxy(request):
        seen.append((request.headers["host"], request.headers["openai-organization"], await request.json()))
        return web.json_response({}, status=401)

    async with responding(proxy) as url:
        monkeypatch.setenv("OPENAI_PROXY", url.removesuffix("/v1"))
        await turn(f"model: m\nbaseUrl: http://127.0.0.1:1/v1\nmodelOptions: {json.dumps(options)}")

    [(host, organization, body)] = seen
    assert (host, organization, {name: body[name] for name in options}) == ("127.0.0.1:1", "org-1", options)


async def test_a_thread_moves_to_a_mistral_model_behind_chat_completions(turn, scripted, thread):
    scripted.add(Script().user(thread).call("listDir").reply("Done."))
    mistral = f"provider: openai\nbaseUrl: {scripted.origin}/mistral/v1\nmodelOptions: {{stream_options: null}}"

    turns = [await turn("model: m"), await turn(f"model: devstral-small\n{mistral}")]

    assert [len(each.output.get("messages", ())) for each in turns] == [4, 8], turns[1][-1]


async def test_a_key_that_is_named_and_not_set_is_not_replaced_by_the_usual_one(turn):
    assert (await turn("model: gpt-5.4-mini\napiKeyEnv: ABSENT")).output["error"].startswith("ABSENT is not set.")


def test_a_key_is_refused_for_a_provider_that_takes_none(tmp_path):
    [problem] = problems_of(tmp_path, {CODER_FILE: "model: gemini-3.5-flash\nprovider: vertex\napiKeyEnv: KEY"})

    assert problem.startswith(f"{CODER_FILE}: vertex takes no key")


@pytest.mark.parametrize(
    ("agent", "provider"),
    [
        ({"provider": "azure"}, "azure"),
        ({"provider": "bedrock"}, "bedrock"),
        ({"provider": "anthropic", "baseUrl": "http://gateway"}, "anthropic"),
        ({"provider": "groq"}, "openai"),
    ],
)
def test_a_helper_model_that_is_only_a_name_stays_in_the_agents_cloud_or_gateway(agent, provider):
    spec = helper_of(AgentSpec.model_validate({"model": "mine", **agent}), "gpt-5.4-mini", None)

    assert (provider_of(spec), spec.base_url) == (provider, agent.get("baseUrl"))


def test_api_is_refused_for_a_provider_that_has_one_api(tmp_path):
    [problem] = problems_of(tmp_path, {CODER_FILE: "model: claude-sonnet-5-6\napi: chat"})

    assert problem.startswith(f"{CODER_FILE}: api is for the providers openai and azure")


@pytest.mark.parametrize("name", ["responses", "anthropic"])
async def test_our_limit_on_silence_holds_and_not_langchains(turn, scripted, thread, monkeypatch, name):
    for package in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"LANGCHAIN_{package}_STREAM_CHUNK_TIMEOUT_S", "0.05")
    scripted.add(Script().user(thread).hold(thread, after_chunks=1).reply("Long thought."))

    running_turn = asyncio.create_task(turn(agent(APIS[name], scripted.origin)))
    await scripted.until_held(thread)
    await asyncio.sleep(0.5)
    scripted.release(thread)

    assert (await running_turn).output.get("error") is None


@pytest.mark.parametrize("name", ["responses", "chat"])
async def test_a_longer_silence_fails_the_call(turn, scripted, thread, monkeypatch, name):
    monkeypatch.setattr(openai, "TIMEOUT_SECONDS", 1)
    scripted.add(Script().user(thread).hold(thread, after_chunks=1).reply("Long thought."))

    done = await turn(agent(APIS[name], scripted.origin))
    scripted.release(thread)

    assert "broke off" in done.output["error"]


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_azure_exchanges_the_pods_token(turn, scripted, thread, tmp_path_factory, monkeypatch, api):
    folder = tmp_path_factory.mktemp("azure")
    (folder / "token").write_text("the-pods-token")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    making = await asyncio.create_subprocess_exec(
        "openssl", *certificate.split(), "-keyout", "key", "-out", "crt", cwd=folder
    )
    assert await making.wait() == 0
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "crt", folder / "key")
    scripted.add(Script().user(thread).call("listDir", path=".").reply("Done."))

    with token_service(tls) as (url, received):
        identity = {"AZURE_AUTHORITY_HOST": url, "AZURE_FEDERATED_TOKEN_FILE": str(folder / "token")}
        identity |= {"AZURE_CLIENT_ID": "app", "AZURE_TENANT_ID": "tenant", "REQUESTS_CA_BUNDLE": str(folder / "crt")}
        for name, value in identity.items():
            monkeypatch.setenv(name, value)
        done = await turn(f"model: my-deployment\nprovider: azure\napi: {api}\nbaseUrl: {scripted.origin}")

    assert done.text == "Done.", done[-1]
    [exchange] = received
    assert "cognitiveservices.azure.com" in exchange


WARNED = {CODER_FILE: "model: gpt-5-mini\nfallbackModels: [gtp-5.4-mini, gpt-9-unheard-of]"}


async def test_start_up_warns_of_names_and_refuses_none(tmp_path, monkeypatch, scripted, caplog):
    async with running(tmp_path, WARNED, monkeypatch, scripted.url):
        deprecated, misspelt = caplog.messages

    assert deprecated.startswith(
        f"{CODER_FILE}: The model gpt-5-mini is deprecated, with a shutdown date of 2026-12-11"
    )
    assert "Did you mean gpt-5.4-mini?" in misspelt


def test_verify_gives_the_same_warnings(tmp_path):
    report = json.loads(cli(write_app(tmp_path, WARNED), "verify", "--json").stdout)

    assert [check["status"] for check in report["checks"] if check["name"] == "models"] == ["warning", "warning"]
