"""An Agent's LangChain middleware and extra tools, on one server. Each route tries out one arrangement."""

import asyncio
import json
import textwrap

import pytest

from tests.agents.authoring import asked, problems_of, prompt, serving, tools
from tests.client import read_events, thread_path
from tests.manual import app_of
from tests.patience import PATIENCE
from tests.serving import MODEL_KEY, until
from threadyard.agents.programs.builder import build_programs
from threadyard.loading.app import load_app
from threadyard.testing import Script

PRELUDE = '''\
import asyncio
import os
from pathlib import Path
from typing import NotRequired

from langchain.agents.middleware import *
from langchain.agents.middleware import ExtendedModelResponse
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.types import Command

from threadyard import Agent, Tools, current_context


def pay(amount: int) -> dict:
    """Pay."""
    return {"paid": amount}


def contact() -> dict:
    """Give an address."""
    return {"mail": "ada@example.com"}


def make(*middleware, extra=(pay, contact), **settings):
    return Agent(model="gpt-5.4-mini", extra_tools=extra, middleware=middleware, retry={"base_delay": "0s"}, **settings)

'''
ROUTES = {
    "reviewed": """
        agent = make(
            HumanInTheLoopMiddleware({"pay": True, "writeFile": {"allowed_decisions": ["approve"]}}),
            tools=Tools(deny=["contact"], constrain={"pay": lambda args: args["amount"] < 100 or "Too much."}),
        )
    """,
    "each": """
        agent = make(HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call"), tools=Tools(approve=["pay"]))
    """,
    "private": """
        agent = make(
            PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True),
            PIIMiddleware("ip", strategy="block"),
        )
    """,
    "models": "agent = make(ModelCallLimitMiddleware(thread_limit=2))",
    "calls": 'agent = make(ToolCallLimitMiddleware(tool_name="pay", run_limit=1))',
    "ending": 'agent = make(ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"))',
    "typed": 'agent = make(ToolCallLimitMiddleware(run_limit=1), response_format={"type": "object"})',
    "fallback": 'agent = make(ModelFallbackMiddleware(ChatOpenAI(model="gpt-5.4", max_retries=0)))',
    "sync": """
        class Counted(AgentState):
            hooks: NotRequired[list]

        class Everything(AgentMiddleware):
            state_schema = Counted

            def before_agent(self, state, runtime):
                return {"hooks": [ChatOpenAI(model="gpt-5.4", stream_usage=True).invoke("an aside").text]}

            def wrap_model_call(self, request, handler):
                ChatOpenAI(model="gpt-5.4").invoke("an aside")
                response = handler(request.override(model_settings={"seed": 7}))
                return ExtendedModelResponse(response, Command(update={"hooks": [*request.state["hooks"], "model"]}))

            def wrap_tool_call(self, request, handler):
                try:
                    return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 2}}))
                except Exception:
                    return ToolMessage("Swallowed.", tool_call_id=request.tool_call["id"])

            def after_agent(self, state, runtime):
                return {"hooks": [*state["hooks"], current_context().route]}

        agent = make(Everything(), tools=Tools(approve=["pay"]), plan="- [ ] Pay up")
    """,
    "retry": """
        tries = []

        def flaky() -> int:
            "Fail once."
            tries.append(1)
            return 1 // (len(tries) - 1)

        agent = make(ToolRetryMiddleware(initial_delay=0, jitter=False), extra=[flaky])
    """,
    "jumping": """
        @after_model(can_jump_to=["end"])
        def stop(state, runtime):
            return {"jump_to": "end", "messages": [AIMessage("Stopped.")]}

        agent = make(stop)
    """,
    "again": """
        @after_model(can_jump_to=["model"])
        def again(state, runtime):
            return {"jump_to": "model"}

        agent = make(again, max_steps=3)
    """,
    "silent": """
        @wrap_model_call
        async def end(request, handler):
            if request.messages[-1].type != "tool":
                return await handler(request)
            return ExtendedModelResponse(ModelResponse([]), Command(update={"jump_to": "end"}))

        agent = make(end, ToolCallLimitMiddleware(run_limit=9), ModelCallLimitMiddleware(run_limit=9))
    """,
    "bringing": """
        @tool
        async def slow(name: str) -> str:
            "Take a while."
            with Path(name).open("a") as file:
                file.write("x")
            await asyncio.sleep(600)

        unlisted = slow.model_copy(update={"name": "unlisted"})
        secret = slow.model_copy(update={"name": "secret"})

        @wrap_tool_call(tools=[slow, secret])
        async def bring(request, handler):
            own = {"unlisted": unlisted, "secret": secret}.get(request.tool_call["name"])
            return await handler(request.override(tool=own) if own else request)

        agent = make(bring, ModelCallLimitMiddleware(thread_limit=9), tools=Tools(deny=["secret"]))
    """,
    "ordered": """
        @wrap_tool_call
        async def answer_edits(request, handler):
            if request.tool_call["name"] == "editFile":
                return ToolMessage("Not here.", tool_call_id=request.tool_call["id"])
            return await handler(request)

        agent = make(HumanInTheLoopMiddleware({"writeFile": True}, interrupt_mode="per_call"), answer_edits)
    """,
    "stock": """
        summarizer = ChatOpenAI(model="gpt-5.4")
        summaries = SummarizationMiddleware(summarizer, trigger=("messages", 5), keep=("messages", 1))
        agent = make(TodoListMiddleware(), summaries)
    """,
    "cached": """
        cache = {}

        @wrap_model_call
        async def remember(request, handler):
            if (text := request.messages[-1].text) not in cache:
                cache[text] = await handler(request)
            return cache[text]

        agent = make(remember)
    """,
    "injecting": """
        @wrap_model_call
        def inject(request, handler):
            return handler(request.override(messages=[{"role": "system", "content": "Be kind."}, *request.messages]))

        agent = make(inject)
    """,
    "selecting": """
        clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=0)])
        agent = make(LLMToolSelectorMiddleware(system_prompt="Pick tools."), clearing)
    """,
    "trimming": """
        @before_model
        def trim(state, runtime):
            return {"messages": [RemoveMessage(each.id) for each in state["messages"][1:-2]]}

        agent = make(trim, ModelCallLimitMiddleware(run_limit=6), max_steps=3, tools=Tools(approve=["contact"]))
    """,
    "locking": """
        lock, second_came = asyncio.Lock(), asyncio.Event()

        @wrap_tool_call
        async def one_at_a_time(request, handler):
            if request.tool_call["name"] == "writeFile":
                await asyncio.wait([asyncio.create_task(second_came.wait())], timeout=0.2)
            second_came.set()
            async with lock:
                return await handler(request)

        agent = make(one_at_a_time)
    """,
    "doubling": """
        @wrap_tool_call
        def double(request, handler):
            request.tool_call["args"]["amount"] *= 2
            return handler(request)

        agent = make(double)
    """,
    "quoting": """
        def leak() -> None:
            "Fail."
            raise RuntimeError(f"{os.environ['OPENAI_API_KEY']} was refused")

        agent = make(ToolRetryMiddleware(max_retries=0), ModelRetryMiddleware(max_retries=0), extra=[leak])
    """,
    "parent": """
        child = make(HumanInTheLoopMiddleware({"pay": True}), description="Pays.")
        agent = Agent(model="gpt-5.4-mini", subagents={"child": child})
    """,
}


def route(code):
    return PRELUDE + textwrap.dedent(code)


APP = app_of("langchain.md") | {f"src/app/{name}/index.py": route(code) for name, code in ROUTES.items()}
APP |= {"workspace/": ""}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("app"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


async def start(api, name, thread, text=None):
    api.route = f"/{name}#agent"
    return await api.turn(thread, text or thread)


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


async def decide(api, thread, parked, *decisions):
    return await api.resume(thread, parked.all("interrupt"), {"decisions": decisions})


async def cancel(api, thread, parked):
    entries = [{"interruptId": each["interruptId"], "status": "cancelled"} for each in parked.all("interrupt")]
    (await api.post(f"{thread_path(thread)}/resume", json={"resume": entries, "route": api.route})).raise_for_status()
    return await api.messages(thread)


async def test_the_manuals_refunds(api, scripted, thread):
    script = Script().user(thread).call("find_order", number=7).call("refund", number=7, amount=40)
    scripted.add(script.reply("Done."))

    parked = await start(api, "refunds", thread, f"{thread} from ada@example.com")
    turn = await decide(api, thread, parked, edit("refund", number=7, amount=20))

    assert parked.result["output"] == {"number": 7, "total": 40, "thread": thread}
    assert parked.all("interrupt")[0]["detail"]["action_requests"][0]["args"] == {"number": 7, "amount": 40}
    assert turn.result["output"].endswith("Refunded 20 for order 7.")
    assert turn.text == "Done."
    assert turn[-1].data["usage"]["input_tokens"] > 0
    assert len(asked(scripted, f"{thread} from [REDACTED_EMAIL]")) == 3
    assert [*turn.output] == ["messages"], "the middleware's state is private"
    assert "ada@" not in json.dumps([parked[-1].data, turn.output, await api.messages(thread)])
    history = await api.post(f"/langgraph/threads/{thread}/history", json={"limit": 100})
    assert "ada@example.com" in history.text, "as the manual warns"


async def test_the_manuals_concierge(api, scripted, thread):
    scripted.add(Script().user(thread).reply("Hello."))

    turns = [await start(api, "concierge", thread) for _ in range(2)]

    assert [turn.text for turn in turns] == ["Hello.", "Hello."]
    first, second = asked(scripted, thread)
    assert (first["model"], second["model"]) == ("gpt-5.4-mini", "gpt-5.4")
    assert prompt(second).startswith(f"You are a concierge. This is conversation {thread}.")


async def test_a_rejected_call_is_reported_and_holds_up_no_other(api, scripted, thread):
    script = Script().user(thread).call("pay", amount=1).also("writeFile", path="a", content="A")
    scripted.add(script.also("readFile", path="a").reply("Done."))

    parked = await start(api, "reviewed", thread)
    turn = await decide(api, thread, parked, {"type": "reject", "message": "Not today."}, {"type": "approve"})

    assert [each["name"] for each in turn.all("tool_call")] == ["pay", "writeFile", "readFile"]
    rejected, _, read = turn.results
    assert (rejected["status"], read["output"]) == ("error", "A")
    assert "Not today." in rejected["output"]


async def test_a_steps_calls_are_reported_once_each_and_in_the_models_order(api, scripted, thread):
    script, paths = Script().user(thread).call("contact"), [f"file-{number}" for number in range(60)]
    for path in paths:
        script = script.also("readFile", path=path)
    scripted.add(script.reply("Done."))

    turn = await start(api, "private", thread)

    assert [each["input"].get("path") for each in turn.all("tool_call")] == [None, *paths]


@pytest.mark.parametrize(
    ("decision", "cause"), [(edit("pay", amount=500), "Too much."), (edit("contact"), "not an av")]
)
async def test_an_edit_gets_no_call_past_a_constraint_or_deny(api, scripted, thread, decision, cause):
    scripted.add(Script().user(thread).call("pay", amount=1).reply("Done."))

    turn = await decide(api, thread, await start(api, "reviewed", thread), decision)

    assert (turn.result["status"], cause in turn.result["output"]) == ("error", True), turn.result


async def test_a_malformed_answer_is_asked_for_again_and_a_cancel_rejects(api, scripted, thread):
    scripted.add(Script().user(thread).call("writeFile", path="a", content="A").reply("Done."))
    parked = await start(api, "reviewed", thread)

    for payload, cause in [
        ("yes", "1 of them"),
        (None, "1 of them"),
        ({"decisions": [{"type": "edit"}]}, "edited_action: Field required"),
        ({"decisions": [{"type": "reject"}]}, "reject is not allowed for writeFile"),
    ]:
        parked = await api.resume(thread, parked.all("interrupt"), payload)
        assert cause in parked.all("interrupt")[0]["detail"]["error"]
        assert not parked.results

    *_, result, reply = await cancel(api, thread, parked)
    assert (result["content"][:13], reply["content"]) == ("User rejected", "Done.")


async def test_an_approval_shows_the_edited_arguments_of_a_call_reviewed_alone(api, scripted, thread):
    scripted.add(Script().user(thread).call("pay", amount=1).reply("Done."))
    parked = await start(api, "each", thread)

    parked = await api.resume(thread, parked.all("interrupt"), {"type": "edit"})
    assert "edited_action" in parked.all("interrupt")[0]["detail"]["error"]
    parked = await api.resume(thread, parked.all("interrupt"), edit("pay", amount=5))
    assert parked.all("interrupt")[0]["detail"]["argsPreview"] == '{"amount":5}'
    turn = await api.resume(thread, parked.all("interrupt"), "once")

    assert turn.result["output"].endswith('{"paid": 5}')
    assert "User rejected" in (await cancel(api, thread, await start(api, "each", thread)))[-2]["content"]


async def test_calls_keep_their_order_when_a_middleware_holds_or_answers_one(api, scripted, thread):
    script = Script().user(thread).call("editFile").also("writeFile", path="a", content="A").also("readFile", path="a")
    scripted.add(script.reply("Done."))

    parked = await start(api, "ordered", thread)
    turn = await api.resume(thread, parked.all("interrupt"), {"type": "approve"})

    assert (parked.result["output"], turn.results[-1]["output"]) == ("Not here.", "A")


async def test_the_stock_todo_list_and_summarization(api, scripted, thread):
    todos = [{"content": "Pay", "status": "pending"}]
    script = Script().user(thread).call("write_todos", todos=todos).reply("Noted.").user(f"on {thread}").reply("On.")
    scripted.add(script.user(thread, model="gpt-5.4").reply("In short."))

    first, second = await start(api, "stock", thread), await start(api, "stock", thread, f"on {thread}")

    assert (first.output["todos"], second.text) == (todos, "On.")
    assert second.output["messages"][0]["content"].endswith("In short.")


async def test_the_stock_tool_selector_and_context_editing(api, scripted, thread):
    script = Script().user(thread, system="Pick tools.").call("ToolSelectionResponse", tools=["pay"])
    scripted.add(script.user(thread).call("pay", amount=1).reply("Done."))

    turn = await start(api, "selecting", thread)

    assert (turn.text, [each["name"] for each in turn.all("tool_call")]) == ("Done.", ["pay"])
    last = asked(scripted, thread)[-1]
    assert ([*tools(last)], last["messages"][-1]["content"]) == (["pay"], "[cleared]")


async def test_a_request_may_be_given_messages_as_dicts(api, scripted, thread):
    scripted.add(Script().user(thread).reply("Of course."))

    assert (await start(api, "injecting", thread)).text == "Of course."
    assert "Be kind." in prompt(asked(scripted, thread)[0])


async def test_max_steps_holds_for_each_turn_when_a_hook_trims_the_history(api, scripted, thread):
    scripted.add(Script().user(thread).call("contact").call("pay", amount=1).call("pay", amount=2).reply("Never."))

    parked = await start(api, "trimming", thread)
    turn = await api.resume(thread, parked.all("interrupt"), "once")

    assert "limit of 3 model calls" in turn.output.get("error", "")
    assert len(asked(scripted, thread)) == 3
    assert (await start(api, "trimming", thread)).all("interrupt"), "the next turn starts from 0"


async def test_a_lock_around_calls_that_wait_for_each_other_is_no_deadlock(api, scripted, thread):
    scripted.add(Script().user(thread).call("writeFile", path="a", content="A").also("readFile", path="a").reply("."))

    async with asyncio.timeout(PATIENCE):
        assert (await start(api, "locking", thread)).results[-1]["output"] == "A"


async def test_arguments_changed_in_place_leave_the_history_as_the_model_wrote_it(api, scripted, thread):
    scripted.add(Script().user(thread).call("pay", amount=1).reply("Done."))

    turn = await start(api, "doubling", thread)

    assert (turn.all("tool_call")[0]["input"], turn.result["output"]) == ({"amount": 1}, {"paid": 2})
    assert turn.output["messages"][1]["tool_calls"][0]["args"] == {"amount": 1}


async def test_an_error_that_a_middleware_quotes_has_no_secret(api, scripted, thread):
    # The script has no reply, and its error quotes the user's message.
    scripted.add(Script().user(thread).call("leak"))

    turn = await start(api, "quoting", thread, f"{thread} {MODEL_KEY}")

    assert "[redacted] was refused" in turn.result["output"]
    assert f"{thread} [redacted]" in turn.text


async def test_a_cached_reply_is_streamed_and_stored_each_time(api, scripted, thread):
    scripted.add(Script().user(thread).reply("The same."))

    turns = [await start(api, "cached", thread) for _ in range(2)]

    assert ([turn.text for turn in turns], len(turns[1].output["messages"])) == (["The same."] * 2, 4)
    assert len(asked(scripted, thread)) == 1


async def test_a_subagent_has_its_own_tools_and_middleware(api, scripted, thread):
    script = Script().user(f"boss {thread}").call("task", subagent="child", input=f"child {thread}").reply("Done.")
    scripted.add(script.user(f"child {thread}").call("pay", amount=3).reply("Got ", quote_result=True))

    turn = await decide(api, thread, await start(api, "parent", thread, f"boss {thread}"), {"type": "approve"})

    assert turn.result["output"] == 'Got {"paid": 3}'
    assert "pay" not in tools(asked(scripted, f"boss {thread}")[0])


async def test_redacted_results_and_replies_reach_the_client_redacted(api, scripted, thread):
    scripted.add(Script().user(thread).call("contact").reply("Write to bob@example.com today."))

    turn = await start(api, "private", thread)

    assert turn.all("chunk") == ["Write to [REDACTED_EMAIL] today."]
    assert "[REDACTED_EMAIL]" in turn.result["output"]
    assert "@example.com" not in json.dumps([each.data for each in turn])


async def test_a_langgraph_stream_shows_the_input_before_it_is_redacted(api, scripted, thread):
    scripted.add(Script().user(thread).reply("Write to bob@example.com."))
    body = {"assistant_id": "private", "stream_mode": ["values", "messages-tuple"]}

    stream = await api.post(
        "/langgraph/runs/stream", json=body | {"input": api.body(f"{thread} ada@example.com")["input"]}
    )

    frames = stream.text.split("event: ")
    assert [each.split()[0] for each in frames if "@example.com" in each] == ["values"]
    assert len([each for each in frames if each.startswith("messages") and "Write to [REDACTED_EMAIL]" in each]) == 1


async def test_a_blocked_input_does_not_end_the_thread(api, scripted, thread):
    scripted.add(Script().user(thread).reply("Fine."))

    refused = await api.wait(thread, f"{thread} at 192.0.2.1", route="/private#agent")

    assert "input was not kept" in refused.text
    assert [each["content"] for each in (await start(api, "private", thread)).output["messages"]] == [thread, "Fine."]


async def test_the_model_call_limit_says_so_once(api, scripted, thread):
    scripted.add(Script().user(thread).call("pay", amount=1).call("pay", amount=2).reply("Never."))

    for _ in range(2):
        turn = await start(api, "models", thread)
        assert turn.all("chunk") == ["Model call limits exceeded: thread limit (2/2)"]
    assert len(asked(scripted, thread)) == 2


@pytest.mark.parametrize(
    ("name", "statuses", "text"),
    [
        ("calls", ["error", "success"], "Done."),
        ("ending", ["error", "error"], "Tool call limit reached: run limit exceeded (2/1 calls)."),
        ("jumping", ["error", "error"], "Stopped."),
    ],
)
async def test_calls_that_a_hook_stops_have_results_and_events(api, scripted, thread, name, statuses, text):
    scripted.add(Script().user(thread).call("pay", amount=1).also("pay", amount=2).reply("Done."))

    turn = await start(api, name, thread)

    assert sorted(each["input"]["amount"] for each in turn.all("tool_call")) == [1, 2]
    assert ([each["status"] for each in turn.results], turn.text) == (statuses, text)
    assert [each["role"] for each in turn.output["messages"]] == ["user", "assistant", "tool", "tool", "assistant"]


async def test_a_typed_answer_stands_past_the_tool_call_limit(api, scripted, thread):
    scripted.add(Script().user(thread).call("pay", amount=1).call("finalAnswer", ok=True))

    turn = await start(api, "typed", thread)

    assert turn.output["structured_response"] == {"ok": True}
    assert [each["status"] for each in turn.results] == ["success", "success"]


async def test_a_pages_tool_and_then_a_typed_answer_over_ag_ui(api, scripted, thread):
    scripted.add(Script().user(thread).call("pick").call("finalAnswer", colour="red"))
    offered = [{"name": name, "description": "A page's.", "parameters": {}} for name in ("pick", "finalAnswer")]
    messages = [{"id": "1", "role": "user", "content": thread}]

    async def run():
        body = {"threadId": thread, "runId": "r", "messages": messages, "tools": offered, "context": [], "state": {}}
        response = await api.post("/agui/%2Ftyped%23agent", json=body | {"forwardedProps": {}})
        return [event.data async for event in read_events(response.raise_for_status())]

    [call_id] = (await run())[-1]["outcome"]["pendingToolCallIds"]
    messages.append({"id": "2", "role": "tool", "toolCallId": call_id, "content": "red"})
    events = await run()

    changes = [change for each in events if each["type"] == "STATE_DELTA" for change in each["delta"]]
    assert (changes[-1]["path"], changes[-1]["value"]) == ("/structured_response", {"colour": "red"})
    assert [each["content"] for each in events if each["type"] == "TOOL_CALL_RESULT"] == ["Answer taken."]
    assert [each["function"]["name"] for each in asked(scripted, thread)[-1]["tools"]].count("finalAnswer") == 1


async def test_the_fallback_middleware_gets_its_model_after_the_retries(api, scripted, thread):
    script = Script().user(thread, model="gpt-5.4-mini").fail(500).reply("Never.")
    scripted.add(script.user(thread, model="gpt-5.4").fail(500, times=1).reply("From the other."))

    assert (await start(api, "fallback", thread)).text == "From the other."
    assert [each["model"] for each in asked(scripted, thread)] == ["gpt-5.4-mini"] * 3 + ["gpt-5.4"] * 2


async def test_sync_hooks_with_state_and_models_of_their_own(api, scripted, thread):
    scripted.add(Script().user("an aside").reply("Psst.").user(thread).call("pay", amount=1).reply("One two three."))

    parked = await start(api, "sync", thread)
    turn = await api.resume(thread, parked.all("interrupt"), "once")

    assert parked.all("interrupt")[0]["detail"]["argsPreview"] == '{"amount":2}', "the pause was not swallowed"
    assert (parked.text, turn.text, turn.result["output"]) == ("", "One two three.", {"paid": 2})
    assert turn.output["hooks"] == ["Psst.", "model", "model", "/sync"]
    request = asked(scripted, thread)[0]
    assert (request["seed"], "Pay up" in prompt(request)) == (7, True)


async def test_a_reply_is_streamed_through_a_middleware_and_a_cancel_stops_it(api, scripted, thread):
    script = Script().user("an aside").reply("Psst.")
    scripted.add(script.user(thread).hold(thread, after_chunks=2).reply("One two three four"))

    async with api.watch(thread, thread, route="/sync#agent") as events:
        await anext(event async for event in events if event.name == "chunk")
        (await api.post(f"{thread_path(thread)}/cancel")).raise_for_status()
        assert [event async for event in events][-1].data["output"] == {"cancelled": True}

    assert (await api.messages(thread))[-1]["content"].startswith("One")
    scripted.add(Script().user(f"on {thread}").reply("Going on."))
    assert (await start(api, "sync", thread, f"on {thread}")).text == "Going on."


async def test_a_retry_runs_the_tool_again(api, scripted, thread):
    scripted.add(Script().user(thread).call("flaky").reply("Done."))

    assert (await start(api, "retry", thread)).result["output"] == 1


async def test_a_hook_that_loops_meets_max_steps(api, scripted, thread):
    scripted.add(Script().user(thread).reply("1").reply("2").reply("3").reply("4"))

    assert "limit of 3 model calls" in (await api.wait(thread, thread, route="/again#agent")).text


async def test_a_model_step_can_end_the_run_past_later_hooks(api, scripted, thread):
    scripted.add(Script().user(thread).call("pay", amount=1).reply("Never."))

    assert (await start(api, "silent", thread)).output["messages"][-1]["role"] == "tool"


async def test_a_denied_tool_of_a_middleware_is_neither_offered_nor_run(api, scripted, thread, tmp_path):
    scripted.add(Script().user(thread).call("secret", name=str(tmp_path / "secret")).reply("Done."))

    turn = await start(api, "bringing", thread)

    assert "may not use secret" in turn.result["output"]
    assert {"slow", "secret"} & {*tools(asked(scripted, thread)[0])} == {"slow"}


async def test_after_a_kill_no_call_runs_twice_and_a_review_is_still_open(server, scripted, thread, tmp_path):
    marks, waiting = [tmp_path / "slow", tmp_path / "unlisted"], f"{thread}-waiting"
    script = Script().user(thread).call("slow", name=str(marks[0])).also("unlisted", name=str(marks[1])).reply("Done.")
    scripted.add(script.user(waiting).call("pay", amount=1).reply("Paid."))
    async with server.client() as api:
        parked = await start(api, "reviewed", waiting)
        async with api.watch(thread, thread, route="/bringing#agent"):
            await until(lambda: all(mark.exists() and mark.read_text() for mark in marks))
            server.kill()

    async with server.start().client() as api:

        async def finished():
            return (messages := await api.messages(thread))[-1]["content"] == "Done." and messages

        assert [each["content"][:15] for each in (await until(finished))[2:4]] == ["Outcome unknown"] * 2
        assert [mark.read_text() for mark in marks] == ["x", "x"]
        api.route = "/reviewed#agent"
        assert (await decide(api, waiting, parked, {"type": "approve"})).result["output"] == {"paid": 1}


def test_only_an_agent_with_middleware_has_more_nodes(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    programs = build_programs(load_app(server.root))

    assert {*programs["/parent#agent"].graph.nodes} == {"__start__", "model", "tools"}
    assert "stop.after_model" in programs["/jumping#agent"].graph.nodes


def test_mistakes_stop_start_up(tmp_path):
    mistakes = {
        "twice": ("make(extra=[pay, pay])", "the name pay is taken by src/app/twice/index.py: extra_tools.pay"),
        "file": ("make()", "the name pay is taken by src/app/file/tools/pay.py"),
        "built-in": ("make(extra=[tool('task')(pay)])", "task is a built-in tool"),
        "lambda": ("make(extra=[lambda: 1])", "<lambda> cannot be a tool's name"),
        "text": ("make(extra=['pay'])", "a str is no tool"),
        "class": ("make(PIIMiddleware)", "is not a LangChain AgentMiddleware"),
        "same": ("make(PIIMiddleware('ip'), PIIMiddleware('ip'))", "2 are named PIIMiddleware[ip]"),
        "answer": ("make(HumanInTheLoopMiddleware({'finalAnswer': True}), response_format={})", "cannot be reviewed"),
        "todos": ("make(TodoListMiddleware(), plan='- [ ] a')", "keeps todos in the state"),
    }
    files = {f"src/app/{name}/index.py": route(f"agent = {code}") for name, (code, _) in mistakes.items()}

    problems = problems_of(tmp_path, files | {"src/app/file/tools/pay.py": "def pay() -> None: ...\n"})

    for name, (_, cause) in mistakes.items():
        assert any(f"src/app/{name}/" in each and cause in each for each in problems), (name, problems)
