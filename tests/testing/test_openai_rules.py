import openai
import pytest

from tests.testing.client import called, result, user
from tests.testing.sdks import only
from threadyard.testing import Script

GO = user("go")


@pytest.fixture(autouse=True)
def script(model):
    model.add(Script().user().think("Hm.").call("read", path="a").reply("done").user("again").reply("again"))


@only("chat", "responses")
def test_an_unknown_field_is_refused_only_for_openais_own_models(sdk):
    sdk.refuses([GO], "unknown_parameter", extra_body={"top_k": 3})
    assert sdk.send([GO], model="qwen3", extra_body={"top_k": 3}).calls


@only("chat", "responses")
def test_a_field_of_the_wrong_type_is_named(sdk):
    sdk.refuses([GO], "parallel_tool_calls: Input should be a valid boolean", parallel_tool_calls="yes")


@only("chat", "responses")
def test_temperature_is_refused_while_the_model_reasons(sdk):
    sdk.refuses([GO], "'temperature' does not support 0.2", model="gpt-5.5", temperature=0.2)
    assert sdk.send([GO], model="gpt-5.4-mini", temperature=0.2).calls


@only("chat", "responses")
def test_a_long_call_id_is_refused(sdk):
    reply, id = sdk.send([GO]), "x" * 65
    if "tool_calls" in reply.history[-1]:
        reply.history[-1]["tool_calls"][0]["id"] = id
    else:
        reply.history[-1]["call_id"] = id
    sdk.refuses([GO, *reply.history, *sdk.results([(id, "read", {})], ["ok"])], "string_above_max_length")


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


@only("chat")
@pytest.mark.parametrize(
    ("history", "options", "complaint"),
    [
        ([GO], {"model": "gpt-5.4-pro"}, "only supported in /v1/responses"),
        ([GO], {"model": "gpt-6-sol"}, "use /v1/responses"),
        ([GO], {"reasoning_effort": "low"}, "use /v1/responses"),
        ([GO], {"max_tokens": 5}, "max_completion_tokens"),
        ([GO], {"tools": [{"type": "function", "function": {"name": "a.b"}}]}, "'a.b' does not match"),
        ([GO, called("a"), result("a", [image("http://127.0.0.1/a.png")])], {}, "messages.2.content.0"),
        ([user([image("a.png")])], {}, "invalid_image_url"),
        ([user([image("data:image/svg+xml;base64,AAAA")])], {}, "invalid_image_format"),
        ([user([image("data:image/png;base64,!")])], {}, "invalid_base64"),
        ([GO, called(), GO], {}, "empty_array"),
        ([GO, {"role": "assistant", "content": None}, GO], {}, "must have content or tool calls"),
        ([GO, {"role": "assistant", "content": ""}, GO], {"model": "kimi-k3"}, "must have content or tool calls"),
    ],
)
def test_chat_completions_refuses(sdk, history, options, complaint):
    sdk.refuses(history, complaint, **options)


@only("chat")
@pytest.mark.parametrize("name", ["gpt-5.4-pro", "gpt-6-sol"])
def test_the_harnesss_header_lifts_only_the_rules_about_the_endpoint(sdk, name):
    options = {"model": name, "extra_headers": {"X-Any-Model": "true"}}
    assert sdk.send([GO], **options).calls
    sdk.refuses([GO], "max_completion_tokens", max_tokens=5, **options)


@only("chat")
def test_a_new_model_takes_tools_in_chat_completions_with_reasoning_off(sdk):
    assert sdk.send([GO], model="gpt-6-sol", reasoning_effort="none").calls


@only("chat")
@pytest.mark.parametrize("name", ["deepseek-v4-pro", "moonshotai/Kimi-K3"])
@pytest.mark.parametrize("later", [[], [{"role": "assistant", "content": "done"}, user("again")]], ids=["same", "next"])
def test_reasoning_that_led_to_a_call_must_come_back_in_this_turn_and_later_ones(sdk, name, later):
    reply = sdk.send([GO], model=name)
    rest = [*sdk.results(reply.calls, ["ok"]), *later]
    sdk.refuses([GO, *reply.history, *rest], "reasoning_content is missing", model=name)
    assert sdk.send([GO, reply.raw, *rest], model=name).text
    assert sdk.send([GO, *reply.history, *rest], model="qwen3").text


@only("responses")
def test_reasoning_that_is_not_stored_needs_its_encrypted_content(sdk):
    reasoning, *rest = sdk.answered(sdk.send([GO]))
    bare = {key: value for key, value in reasoning.items() if key != "encrypted_content"}
    sdk.refuses([GO, bare, *rest], "not persisted when `store` is set to false", status=404)
    sdk.refuses([GO, bare | {"encrypted_content": "other"}, *rest], "invalid_encrypted_content")
    sdk.refuses([GO, reasoning, GO], "without its required following item")
    assert sdk.send([GO, bare, *rest], store=True).text == "done"


@only("responses")
def test_nothing_is_stored(sdk):
    sdk.refuses([GO], "previous_response_not_found", previous_response_id="resp_1")
    sdk.refuses([{"type": "item_reference", "id": "msg_1"}], "'msg_1' not found", status=404)


@only("responses")
def test_instructions_are_the_system_prompt_and_input_may_be_text(model, sdk):
    model.add(Script().user(system="critic").reply("criticism"))
    assert sdk.send("go", instructions="You are a critic.").text == "criticism"


def test_each_streamed_event_of_a_response_is_valid_by_the_sdks_types(model):
    options = {"base_url": model.url, "api_key": "dummy", "_strict_response_validation": True}
    with openai.OpenAI(**options) as client:
        for text in ("go", "again"):
            with client.responses.stream(model="gpt-5.4-mini", input=text) as opened:
                events = list(opened)
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert events[-1].type == "response.completed"
