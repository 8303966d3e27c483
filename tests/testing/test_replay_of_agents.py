"""An agent's chat model instance, and its middleware's own model, are recorded and replayed."""

from tests.serving import write_app
from threadyard.testing import Harness, Script, ScriptedModel

AGENT = """\
import os

from langchain.agents.middleware import before_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from threadyard import Agent

AT = os.environ["STAND_IN"]
guard = ChatOpenAI(model="gpt-5.4-mini", base_url=f"{AT}/v1", api_key="own", stream_usage=True)


@before_agent
async def screen(state, runtime):
    assert (await guard.ainvoke("Is it safe?")).text == "Yes."


agent = Agent(model=ChatAnthropic(model="claude-sonnet-4-5", base_url=AT, api_key="own"), middleware=[screen])
"""


def test_both_models_are_recorded_with_their_tokens_and_replayed_without_the_provider(tmp_path, monkeypatch):
    app = write_app(tmp_path, {"src/app/a/index.py": AGENT})
    script = Script().user("safe").usage(input=5, output=1).reply("Yes.")

    def converse(mode):
        with Harness(app, fixture=app / "fixture.json", mode=mode) as harness:
            run = harness.run("hello")
            return run.text, run.usage.output_tokens

    with ScriptedModel(script.user("hello").usage(input=50, output=10).reply("Hi.")) as provider:
        monkeypatch.setenv("STAND_IN", provider.origin)

        assert (converse("record"), len(provider.requests)) == (("Hi.", 11), 2)
        assert (converse("replay"), len(provider.requests)) == (("Hi.", 11), 2)
