import httpx
import pytest

from tests.testing.client import called, user
from tests.testing.sdks import only
from threadyard.testing import Script

LONG = [user("word " * 4000), {"role": "assistant", "content": "Read."}, user("go")]


@pytest.fixture(autouse=True)
def script(model):
    model.add(Script().user(system="Be brief.").reply("Brief.").user().reply("hello"))


def post(model, **fields):
    return httpx.post(f"{model.origin}/api/chat", json={"model": "qwen3", "stream": False} | fields)


@only("ollama")
def test_a_long_history_loses_its_oldest_messages_in_silence_but_not_the_prompt(sdk):
    history = [{"role": "system", "content": "Be brief."}, *LONG]
    cut = sdk.send(history)
    assert cut.text == "Brief."
    assert cut.usage[0] < 100
    assert sdk.send(history, options={"num_ctx": 8192}).usage[0] > 5000


@only("ollama")
def test_the_models_own_window_is_shown_and_caps_num_ctx(model, sdk):
    model.add(Script().context_window("qwen3", 2048))
    assert sdk.client.show("qwen3").modelinfo["llama.context_length"] == 2048
    assert sdk.send(LONG, options={"num_ctx": 8192}).usage[0] < 100


def test_a_long_history_is_refused_if_it_may_not_be_cut(model):
    response = post(model, messages=LONG, truncate=False)
    assert response.status_code == 400
    assert "exceeds the available context size (4096 tokens)" in response.json()["error"]


def test_arguments_must_be_an_object_and_not_json_text(model):
    response = post(model, messages=[user("go"), called("a")])
    assert response.status_code == 400
    assert "messages.1.tool_calls.0.function.arguments" in response.json()["error"]
