import httpx
import pytest

from tests.testing.sdks import only
from threadyard.testing import Script

both = only("gemini", "vertex-gemini")


@pytest.fixture(autouse=True)
def script(model):
    model.add(Script().user().call("read", path="a").also("read", path="b").reply("done"))


def taking(schema):
    return [
        {"function_declarations": [{"name": "read", "parameters": {"type": "OBJECT", "properties": {"x": schema}}}]}
    ]


@both
def test_the_first_call_of_each_step_in_this_turn_needs_its_signature(sdk):
    history = [sdk.user("go")]
    history += sdk.answered(sdk.send(history))
    first = history[1]["parts"][0]
    first["thought_signature"] = b"forged"
    sdk.refuses(history, "Corrupted thought signature")
    first["thought_signature"] = b"skip_thought_signature_validator"
    assert sdk.send(history).text == "done"
    del first["thought_signature"]
    sdk.refuses(history, "missing a thought_signature")
    assert sdk.send(history, model="gemini-2.5-flash").text == "done"
    assert sdk.send([*history, sdk.assistant("done"), sdk.user("again")]).calls


@both
def test_an_array_needs_the_type_of_its_items(sdk):
    sdk.refuses([sdk.user("go")], "properties[x].items: missing field", tools=taking({"type": "ARRAY"}))


def test_a_schema_that_the_sdk_would_not_send_is_refused(model):
    def complaint(schema):
        body = {"contents": [{"parts": [{"text": "go"}]}], "tools": taking(schema)}
        error = httpx.post(f"{model.origin}/v1beta/models/gemini-2.5-flash:generateContent", json=body).json()["error"]
        assert error["status"] == "INVALID_ARGUMENT"
        return error["message"]

    assert "x.enum.0: Input should be a valid string" in complaint({"type": "INTEGER", "enum": [1, 2]})
    assert "x.const" in complaint({"const": "a"})
    assert "additional_properties" in complaint({"type": "OBJECT", "additionalProperties": False})


@both
def test_a_json_schema_is_not_held_to_those_rules(sdk):
    schema = {"type": "object", "properties": {"x": {"enum": [1, 2]}, "y": {"type": "array"}}}
    tools = [{"function_declarations": [{"name": "read", "parameters_json_schema": schema}]}]
    assert sdk.send([sdk.user("go")], tools=tools).calls


@both
def test_contents_have_a_role_parts_and_an_order(sdk):
    go = sdk.user("go")
    sdk.refuses([go, {"role": "model", "parts": []}, go], "parts must not be empty")
    sdk.refuses([go, sdk.assistant(""), go], "empty text parameter")
    sdk.refuses([go | {"role": "system"}, go], "valid role")
    sdk.refuses(sdk.answered(sdk.send([go])), "immediately after a user turn")


@both
def test_broken_arguments_end_as_a_malformed_call(model, sdk, stream):
    model.add(Script().user().call("read", '{"path": '))
    reply = sdk.send([sdk.user("go")], stream)
    assert (reply.calls, reply.finish) == ([], "MALFORMED_FUNCTION_CALL")


@both
def test_a_filter_with_no_text_blocks_the_prompt(model, sdk, stream):
    model.add(Script().user().stop("content_filter").reply(""))
    assert sdk.send([sdk.user("go")], stream).raw.prompt_feedback.block_reason == "SAFETY"
