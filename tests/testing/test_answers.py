import json

import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from tests.testing.client import ask, called, connect, result, user
from threadyard.testing import Script, ScriptedModel


def test_the_step_depends_on_the_history_and_not_on_the_order_of_requests(model, client, stream):
    model.add(Script().user("write").call("writeFile").reply("done"))
    first, second = [user("please write it")], [user("please write it"), called("a"), result("a")]
    for _ in range(2):
        assert ask(client, *second, stream=stream).content == "done"
        assert ask(client, *first, stream=stream).tool_calls[0].function.name == "writeFile"
    assert ask(client, *second, *first, stream=stream).tool_calls[0].function.name == "writeFile"


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=st.text(min_size=1) | st.text(" \n\r\u2028a", min_size=1), value=st.text())
def test_any_text_and_parallel_calls_arrive_unchanged(model, client, stream, text, value):
    model.add(Script().user().reply(text).also("a", tool=value, raw=[1, None]).also("b"))
    message = ask(client, user("go"), stream=stream)
    assert message.content == text
    assert [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls] == [
        ("a", {"tool": value, "raw": [1, None]}),
        ("b", {}),
    ]


def test_a_stream_splits_arguments_and_ends_with_the_reason_and_the_usage(model, client):
    model.add(Script().user().call("runBash", command="echo hello"))
    request = {"model": "m", "messages": [user("12345678")]}
    _, *parts, finish, usage = client.chat.completions.create(
        **request, stream=True, stream_options={"include_usage": True}
    )
    assert len([part.choices[0].delta.tool_calls[0].function.arguments for part in parts]) == 4
    assert finish.choices[0].finish_reason == "tool_calls"
    assert usage.usage.total_tokens == client.chat.completions.create(**request).usage.total_tokens
    assert (usage.usage.prompt_tokens, usage.usage.completion_tokens, usage.usage.total_tokens) == (3, 9, 12)
    assert not any(chunk.usage for chunk in client.chat.completions.create(**request, stream=True))


def test_call_ids_differ_within_a_turn_and_repeat_in_the_next(model, client):
    model.add(Script().user().call("a").also("a").call("a"))
    turn = [user("go"), called("x"), result("x")]
    first, second, next_turn = (
        [call.id for call in ask(client, *history).tool_calls] for history in (turn[:1], turn, [*turn, user("go")])
    )
    assert len({*first, *second}) == 3
    assert next_turn == first


def test_malformed_arguments_are_sent_as_written(model, client, stream):
    model.add(Script().user().call("runBash", '{"command": "ls'))
    assert ask(client, user("go"), stream=stream).tool_calls[0].function.arguments == '{"command": "ls'


def test_the_most_specific_turn_wins_and_then_the_latest(model, client):
    model.add(Script().user("write it again").reply("again").user("write it").reply("old"))
    model.add(Script().user(system="critic").reply("critic").user(model="big").reply("big"))
    model.add(Script().user("write it").reply("new").user("write me").reply("me").user().reply("any"))
    assert ask(client, user("write it again")).content == "again"
    assert ask(client, user([{"type": "text", "text": "write it"}])).content == "new"
    assert ask(client, user("write it, write me")).content == "me"
    assert ask(client, {"role": "developer", "content": "You are a critic."}, user("hi")).content == "critic"
    assert ask(client, user("hi"), model="big").content == "big"
    assert ask(client, user("hi")).content == "any"


@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ([user("goodbye")], "No turn of the script matches the user message 'goodbye'"),
        ([user("hi"), called("a"), result("a")], "no answer at step 2 after the user message 'hi'"),
        ([user("hi"), called("a")], "no response: a"),
        ([user("hi"), called("a", "b"), result("a"), user("hi")], "no response: b"),
        ([user("hi"), called("a"), user("hi"), result("a")], "no response: a"),
        ([user("hi"), called("a"), result("a"), user("hi"), called("a"), user("hi")], "no response: a"),
        ([user("hi"), result("a")], "answers 'a'"),
        ([user("hi"), called("a"), result("a"), result("a")], "answers 'a'"),
        ([{"role": "robot"}], "messages.0.role"),
        ([], "messages"),
    ],
)
def test_a_bad_history_is_refused_in_openais_shape(model, client, history, complaint):
    model.add(Script().user("hi").reply("hello"))
    with pytest.raises(openai.BadRequestError) as refusal:
        ask(client, *history)
    assert complaint in refusal.value.body["message"]
    assert refusal.value.type == "invalid_request_error"


def test_only_the_right_key_is_answered():
    with ScriptedModel(Script().user().reply("hello"), api_key="right") as model:
        with connect(model.url, "wrong") as client, pytest.raises(openai.AuthenticationError):
            ask(client, user("hi"))
        with connect(model.url, "right") as client:
            assert ask(client, user("hi")).content == "hello"


async def test_a_langgraph_agent_runs_its_tool_and_the_reply_quotes_the_result(model, stream):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    model.add(Script().user("sum").call("add", a=1, b=1).call("add", a=40, b=2).reply("It is ", quote_result=True))
    agent = create_agent(ChatOpenAI(model="m", base_url=model.url, api_key="unused", streaming=stream), [add])
    state = await agent.ainvoke({"messages": [user("sum")]})
    assert [message.content for message in state["messages"]] == ["sum", "", "2", "", "42", "It is 42"]
    assert model.requests[0]["tools"][0]["function"]["name"] == "add"
