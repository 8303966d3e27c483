from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages

from tests.agents.models.providers import PIXEL
from tests.client import thread_path
from threadyard.agents.models.history import paired
from threadyard.testing import Script
from threadyard.testing.scripted.chat import Chat

ids = st.sampled_from("abc")
messages = st.one_of(
    st.builds(HumanMessage, st.just("hello")),
    st.builds(ToolMessage, st.just("result"), tool_call_id=ids),
    st.lists(ids, unique=True).map(
        lambda calls: AIMessage("", tool_calls=[{"id": call, "name": "tool", "args": {}} for call in calls])
    ),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(messages, max_size=8))
def test_any_history_becomes_one_that_the_model_accepts_and_keeps_what_was_said(rest):
    history = [HumanMessage("first"), *rest]

    shown = paired(history)

    Chat(model="any", messages=convert_to_openai_messages(shown)).check_tool_results()
    assert [m for m in shown if m.type != "tool"] == [m for m in history if m.type != "tool"]
    assert paired(shown) == shown


async def test_input_keeps_its_roles_and_parts_and_an_unanswered_call_is_answered(api, scripted, thread):
    scripted.add(Script().user("go on from here").reply("Going on."))
    parts = [
        {"type": "text", "text": "go on from here"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
    ]
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "name": "listDir", "args": {}}]},
        {"role": "user", "content": parts},
    ]

    body = {"route": api.route, "input": {"messages": history}}
    state = (await api.post(f"{thread_path(thread)}/runs/wait", json=body)).json()

    assert [{key: kept[key] for key in sent} for kept, sent in zip(state["messages"], history, strict=False)] == history
    shown = scripted.requests[-1]["messages"]
    assert [message["role"] for message in shown] == ["system", "system", "assistant", "tool", "user"]
    assert shown[3]["content"].startswith("Outcome unknown")
