"""Chat model instances and typed answers, through each provider's real client."""

import json

import pytest

from tests.agents.authoring import asked, problems_of
from tests.agents.models.identity import token_service
from tests.agents.models.providers import APIS, TOOLS, agent, variables
from tests.agents.models.test_every_provider import assert_only_grows, sent
from tests.serving import MODEL_KEY, Server, write_app
from threadyard.agents.models.registry import models_of, name_warnings
from threadyard.loading.app import load_app
from threadyard.testing import Script

# By name: the package, the class, its arguments and the scripted model's path.
INSTANCES = {
    "chat": ("openai", "ChatOpenAI", "model='gpt-5.4-mini'", "/v1"),
    "responses": ("openai", "ChatOpenAI", "model='gpt-5.4-mini', reasoning={'effort': 'low'}", "/v1"),
    "anthropic": ("anthropic", "ChatAnthropic", "model='claude-sonnet-5-6', reasoning_effort='low'", ""),
    "blocks": ("anthropic", "ChatAnthropic", "model='claude-sonnet-5-6', output_version='v1'", ""),
    "google": ("google_genai", "ChatGoogleGenerativeAI", "model='gemini-3.8-flash'", ""),
    "bedrock": ("aws", "ChatBedrockConverse", "model='us.anthropic.claude-sonnet-5-5'", ""),
    "mistral": ("mistralai", "ChatMistralAI", "model='magistral-medium-latest'", "/mistral/v1"),
    "ollama": ("ollama", "ChatOllama", "model='qwen3'", ""),
    "groq": ("groq", "ChatGroq", "model='openai/gpt-oss-120b'", "/groq"),
    "xai": ("xai", "ChatXAI", "model='grok-4.7'", "/v1"),
    "openrouter": ("openrouter", "ChatOpenRouter", "model='deepseek/deepseek-r1'", "/openrouter/api/v1"),
}
_KEYS = {"bedrock": "", "ollama": f"client_kwargs={{'headers': {{'authorization': 'Bearer {MODEL_KEY}'}}}}, "}
ECHO = 'def echo(text: str) -> str:\n    """Give it back."""\n    return text\n'
FORMAT = """\
responseFormat:
  $schema: https://json-schema.org/draft/2020-12/schema
  type: object
  required: [title]
  $defs: {count: {type: integer}}
  properties: {title: {type: string}, counts: {type: array, items: {$ref: '#/$defs/count'}}}
"""
OWN_CLASS = '''\
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from threadyard import Agent


class Counting(BaseChatModel):
    """It neither streams nor gives a finish reason."""

    @property
    def _llm_type(self):
        return "counting"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"{len(messages)} so far."))])


agent = Agent(model="gpt-5.4-mini", fallback_models=[Counting()], retry={"max_attempts": 1})
'''
EDITING = """\
from langchain.agents.middleware import PIIMiddleware, after_model


@after_model
def first_call_only(state, runtime):
    reply = state["messages"][-1]
    return {"messages": [reply.model_copy(update={"tool_calls": reply.tool_calls[:1]})]}


middleware = [first_call_only, PIIMiddleware("email", apply_to_output=True)]
"""


def built(origin, name, more=""):
    package, kind, arguments, path = INSTANCES[name]
    key = _KEYS.get(name, f"api_key={MODEL_KEY!r}, ")
    # These two count the first attempt as a retry.
    retries = int(name in ("google", "mistral"))
    return (
        f"from langchain_{package} import {kind}\nfrom threadyard import Agent\n"
        f"model = {kind}({arguments}, base_url={origin + path!r}, {key}max_retries={retries})\n"
        f"agent = Agent(model=model, system_prompt='You help.', retry={{'base_delay': '0s'}}, {more})\n"
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    origin = scripted.origin
    files = {f"src/app/typed-{name}/agent.yaml": agent(api, origin, FORMAT) for name, api in APIS.items()}
    files |= {f"src/app/{name}/index.py": built(origin, name) for name in INSTANCES}
    files["src/app/own/index.py"] = OWN_CLASS
    files["src/app/small/index.py"] = built(origin, "chat", "context_window=1500, fallback_models=['gpt-5.4']")
    files["src/app/editing/index.py"] = EDITING + built(origin, "responses", "middleware=middleware")
    root = write_app(tmp_path_factory.mktemp("app"), files | TOOLS | {"src/tools/echo.py": ECHO})
    with token_service() as (url, _):
        server = Server(root, scripted.url, **variables(root, url)).start()
        yield server
        server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


@pytest.mark.parametrize("name", APIS)
async def test_a_typed_answer_after_a_tool_text_and_a_mistake(api, scripted, thread, name):
    api.route = f"/typed-{name}#agent"
    script = Script().user(thread).think("First.").call("echo", text="hi").think("Hm.").call("finalAnswer", title=1)
    script = script.think("Again.").call("finalAnswer", title="A", counts=[1])
    script = script.user(f"again {thread}").think("Easy.").reply("It is B.")
    scripted.add(script.user("", system="Call finalAnswer now").think("Oh.").call("finalAnswer", title="B"))

    first, second = await api.turn(thread, thread), await api.turn(thread, f"again {thread}")

    assert first.output.get("structured_response") == {"title": "A", "counts": [1]}, first[-1]
    assert second.output.get("structured_response") == {"title": "B"}, second[-1]
    requests = sent(scripted, thread)
    assert len(requests) == 5
    assert_only_grows(requests)


@pytest.mark.parametrize("name", INSTANCES)
async def test_an_instance_is_retried_counted_and_sent_another_models_history(api, scripted, thread, name):
    script = Script().user(thread).think("Mine.").call("echo", text="a").call("finalAnswer", title="A")
    script = script.user(f"again {thread}").fail(503, times=1).think("Look.").call("screenshot")
    scripted.add(script.think("Seen.").reply("A dot.").user(f"last {thread}").reply("Bye."))
    await api.turn(thread, thread, route="/typed-responses#agent")
    api.route = f"/{name}#agent"

    turn, last = await api.turn(thread, f"again {thread}"), await api.turn(thread, f"last {thread}")

    assert (turn.text, last.text) == ("A dot.", "Bye."), (turn[-1], last[-1])
    assert turn[-1].data["usage"]["input_tokens"] > 0
    assert "structured_response" not in turn.output
    requests = sent(scripted, f"again {thread}")
    assert len(requests) == 4, "none was refused"
    assert_only_grows(requests[1:])


async def test_a_reply_that_middleware_changed_is_sent_back_as_changed(api, scripted, thread):
    script = Script().user(thread).call("echo", text="a").also("echo", text="b").reply("Ask bob@example.com.")
    scripted.add(script.user(f"again {thread}").reply("Bye."))
    api.route = "/editing#agent"

    first, second = await api.turn(thread, thread), await api.turn(thread, f"again {thread}")

    assert (first.result["output"], second.text) == ("a", "Bye."), (first[-1], second[-1])
    assert "Ask [REDACTED_EMAIL]." in json.dumps(sent(scripted, thread)[-1])


async def test_a_class_of_the_apps_own_is_a_fallback(api, scripted, thread):
    scripted.add(Script().user(thread).fail(500).reply("Never."))

    assert (await api.turn(thread, thread, route="/own#agent")).all("chunk") == ["1 so far."]


async def test_an_instance_has_named_fallbacks_and_is_compacted(api, scripted, thread):
    api.route = "/small#agent"
    script = Script().user(thread).reply("word " * 700).user("The conversation to summarize").reply("In short.")
    scripted.add(script.user(f"down {thread}", model="gpt-5.4-mini").fail(500).reply("Never."))

    turns = [await api.turn(thread, thread) for _ in range(3)]
    await api.turn(f"{thread}-2", f"down {thread}")

    assert turns[-1].all("compaction")[0]["cause"] == "window"
    assert "In short." in json.dumps(asked(scripted, thread)[-1])
    assert [each["model"] for each in asked(scripted, f"down {thread}")] == ["gpt-5.4-mini"] * 3 + ["gpt-5.4"]


def test_only_named_models_are_verified(tmp_path):
    files = {"src/app/a/index.py": built("http://127.0.0.1:1", "chat", "fallback_models=['gpt-5.4', model]")}

    app = load_app(write_app(tmp_path, files))

    assert ([spec.model for _, spec in models_of(app)], name_warnings(app)) == (["gpt-5.4"], [])


def test_settings_that_would_be_ignored_are_refused(tmp_path):
    files = {
        "src/app/a/index.py": built("http://127.0.0.1:1", "chat", "temperature=0, api='chat'"),
        "src/app/b/index.py": built("http://127.0.0.1:1", "chat", "fallback_models=[model.bind(seed=1)]"),
    }

    settings, bound = problems_of(tmp_path, files)

    assert "api, temperature would be ignored, since model is a ChatOpenAI" in settings
    assert "Give the chat model itself" in bound
