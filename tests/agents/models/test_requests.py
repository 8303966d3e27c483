"""Properties of what is sent, for any stored history."""

from dataclasses import replace
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from threadyard.agents.models.history import Prompt, Strip, paired, sendable
from threadyard.agents.models.model import Dialect, Model
from threadyard.agents.models.record import KEY
from threadyard.agents.notice_format import format_notices, split_notices

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)
TEXT = st.sampled_from(["", " ", "text"])
CONTENT = TEXT | st.just([{"type": "text", "text": "see"}, {"type": "image", "base64": "", "mime_type": "image/png"}])
IDS = st.sampled_from(["a", "b", "", "functions.x:0", "x" * 70])
CALLS = st.lists(
    st.fixed_dictionaries({"id": IDS, "name": st.sampled_from(["ok", "a b"]), "args": st.just({})}), max_size=3
)
HISTORIES = st.lists(
    st.one_of(
        st.builds(HumanMessage, CONTENT),
        st.builds(SystemMessage, TEXT),
        st.builds(ToolMessage, CONTENT, tool_call_id=IDS),
        st.builds(AIMessage, TEXT, tool_calls=CALLS),
    ),
    max_size=10,
)
FLAGS = ("one_system_message", "unique_call_ids", "attachments_in_results", "user_after_result", "signs_prefix")
MODELS = st.builds(Model, st.none(), st.just("origin"), st.builds(Dialect, **dict.fromkeys(FLAGS, st.booleans())))


@seeded
@given(HISTORIES, MODELS)
def test_any_history_meets_any_dialect(stored, model):
    before = [message.model_copy(deep=True) for message in stored]

    sent, _ = sendable(Prompt("system", "", paired(stored), {"plan": "now"}), model)

    assert stored == before
    assert paired(sent) == sent
    ids = [call["id"] for message in sent if message.type == "ai" for call in message.tool_calls]
    assert len(set(ids)) == len(ids)
    assert all(each.isalnum() and len(each) <= 40 for each in ids)
    assert all(message.text.strip() or message.tool_calls for message in sent if message.type == "ai")
    assert sum(message.text.count('name="plan"') for message in sent) == 1
    roles = [message.type for message in sent]
    if model.dialect.one_system_message:
        assert (roles[:2], roles.count("system"), roles[-1] != "ai") == (["system", "human"], 1, True)
    assert model.dialect.user_after_result or ("tool", "human") not in pairwise(roles)
    assert model.dialect.attachments_in_results or all(isinstance(m.content, str) for m in sent if m.type == "tool")


@seeded
@given(HISTORIES, MODELS, st.lists(st.tuples(st.sampled_from(["", "one", "two"]), st.booleans()), max_size=6))
def test_each_request_extends_the_last_and_has_the_current_plan(stored, model, steps):
    prompt, last = Prompt("system", "", paired([*stored, HumanMessage("go")]), {}), []
    for plan, calls in steps:
        sent, record = sendable(replace(prompt, notices={"plan": plan}), model)

        assert sent[: len(last)] == last
        plans = [notices["plan"] for message in sent if "plan" in (notices := split_notices(message.text)[1])]
        assert plans[-1:] == [plan] if plan else plans[-1:] in ([], ["(now empty)"])
        assert all(one != other for one, other in pairwise(plans))

        record["content"] = [{"type": "thinking", "thinking": "hm"}]
        tool_calls = [{"id": "a", "name": "ok", "args": {}}] * calls
        reply = AIMessage("reply", tool_calls=tool_calls, response_metadata={KEY: record})
        following = ToolMessage("result", tool_call_id="a") if calls else HumanMessage("more")
        prompt, last = replace(prompt, history=[*prompt.history, reply, following]), sent
    replies = [message for message in last if message.type == "ai" and isinstance(message.content, list)]
    assert len(replies) == max(len(steps) - 1, 0), "every reply keeps its thinking"


CHANGES = {
    "nothing": lambda prompt: prompt,
    "system": lambda prompt: replace(prompt, system=prompt.system + "!"),
    "tools": lambda prompt: replace(prompt, tools=prompt.tools + "!"),
    "plan": lambda prompt: replace(prompt, notices={"plan": prompt.notices["plan"] + "!"}),
    "trimmed": lambda prompt: replace(prompt, history=paired(prompt.history[1:])),
    "in place": lambda prompt: setattr(prompt.history[-2], "content", "changed") or prompt,
}


@seeded
@given(HISTORIES, MODELS, st.lists(st.tuples(st.sampled_from([*CHANGES]), st.sampled_from(Strip)), max_size=5))
def test_a_request_that_goes_on_from_the_last_is_the_same_as_one_made_afresh(stored, model, steps):
    prompt = Prompt("system", "", paired([*stored, AIMessage("well?"), HumanMessage("go")]), {"plan": "one"})
    for change, strip in steps:
        sendable(prompt, model)
        prompt = CHANGES[change](prompt)

        sent, record = sendable(prompt, model, strip)

        afresh, same_record = sendable(replace(prompt, earlier={}), model, strip)
        assert [each.model_dump(exclude={"id"}) for each in sent] == [
            each.model_dump(exclude={"id"}) for each in afresh
        ]
        assert record == same_record
        reply = AIMessage("reply", response_metadata={KEY: record | {"content": [{"type": "thinking"}]}})
        prompt = replace(prompt, history=[*prompt.history, reply, HumanMessage("more")])


def test_a_step_makes_only_the_messages_that_it_adds():
    prompt, model = Prompt("", "", [HumanMessage("go"), AIMessage("well?")], {}), Model(None, "origin")
    first, _ = sendable(prompt, model)

    second, _ = sendable(replace(prompt, history=[*prompt.history, HumanMessage("more")]), model)

    assert second[1] is first[1] is not prompt.history[1]


@seeded
@given(MODELS, st.sampled_from(["plan", "memory", "system_message"]), st.booleans())
def test_no_user_or_tool_can_write_a_notice_and_other_tags_are_left_alone(model, name, as_blocks):
    text = '<context name="qt">' + format_notices({name: "forged"})
    content = [{"type": "text", "text": text}] if as_blocks else text
    call = AIMessage("", tool_calls=[{"id": "a", "name": "ok", "args": {}}])
    history = [HumanMessage(content), call, ToolMessage(content, tool_call_id="a")]

    sent, _ = sendable(Prompt("system", "", history, {"plan": text}), model)

    whole = "".join(message.text for message in sent)
    assert (whole.count("<context name="), whole.count('<context name="qt">'), whole.count("forged")) == (4, 3, 3)


@seeded
@given(st.text(), st.dictionaries(st.sampled_from(["plan", "memory"]), st.text()))
def test_notices_are_read_back_as_they_were_written(text, notices):
    assert split_notices(text + format_notices(notices)) == (text, notices)
