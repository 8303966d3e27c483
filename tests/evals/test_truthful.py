"""Tokens, recordings of an app's own models, and evals at a URL. A scripted model stands in for the provider."""

import json
from dataclasses import replace

import pytest

from tests.cli.running import cli
from tests.manual import app_of
from tests.serving import CODER, MODEL_KEY, Server, write_app
from threadyard import allow, evals
from threadyard.client import ApiFailure, Client
from threadyard.errors import StartupError
from threadyard.evals import Case, Eval, run_eval
from threadyard.memory import Record
from threadyard.testing import Script, ScriptedModel

TOKEN = "evals-0123456789"
GRAPH = """\
import os
from concurrent.futures import ThreadPoolExecutor

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

AT = os.environ["STAND_IN"]
writer = ChatOpenAI(model="gpt-5.4-mini", base_url=f"{AT}/v1", api_key="own", stream_usage="QUIET" not in os.environ)
editor = ChatAnthropic(model="claude-sonnet-4-5", base_url=AT, api_key="own")


async def write(state):
    return {"messages": [await writer.ainvoke([("system", "You write."), *state["messages"]])]}


async def review(state):
    return {"messages": [await writer.ainvoke([("system", "You review."), *state["messages"]])]}


def edit(state):
    with ThreadPoolExecutor(1) as pool:
        return {"messages": [pool.submit(editor.invoke, f"Edit: {state['messages'][-1].text}").result()]}


graph = StateGraph(MessagesState).add_sequence([write, review, edit]).add_edge(START, "write")
"""
WRITING = Script().user("poem").usage(input=100, output=10, cached=60).reply("A draft.")
WRITING = WRITING.usage(input=200, output=20, reasoning=5).reply("A review.")
WRITING = WRITING.user("Edit: A review.").usage(input=400, output=40).reply("A poem.")
BUDGETS = [evals.tokens_under(71), evals.tokens_under(70), evals.tokens_under(771, count="total")]


def scores(report):
    return [(each.score, each.label, each.reason) for each in report.cases[-1].scores.values()]


@pytest.fixture
def provider(monkeypatch):
    with ScriptedModel(WRITING, api_key="own") as provider:
        monkeypatch.setenv("STAND_IN", provider.origin)
        yield provider


def test_a_graphs_own_models_are_recorded_with_their_tokens_and_replayed_without_the_provider(provider, tmp_path):
    app = write_app(tmp_path, {"src/app/poet/index.py": GRAPH})
    cases = [Case(input=text, expected="A poem.") for text in ("a poem", "another poem")]
    evaluation = Eval(name="poems", dataset=cases, scorers=[evals.exact_match(), *BUDGETS])

    recorded = run_eval(evaluation, app, folder=app, mode="record")

    output, total = "The run used 70 output tokens.", "The run used 770 total tokens."
    assert scores(recorded) == [(1, None, None), (1, None, output), (0, None, output), (1, None, total)]
    assert (run_eval(evaluation, app, folder=app), len(provider.requests)) == (recorded, 6)

    # As an earlier release recorded it.
    [fixture] = (file for file in app.glob("fixtures/poems/*.json") if "another" in file.read_text())
    script = json.loads(fixture.read_text())
    del script["turns"][-1]["steps"][0]["usage"]
    fixture.write_text(json.dumps(script))
    older = run_eval(replace(evaluation, dataset=cases[1:]), app, folder=app)
    assert [each[:2] for each in scores(older)] == [(1, None), *[(0, "unknown")] * 3]


def test_a_run_in_which_one_model_reports_no_tokens_does_not_pass(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("QUIET", "1")
    evaluation = Eval(name="poems", dataset=[Case(input="a poem")], scorers=[evals.tokens_under(10_000)])

    [(score, label, reason)] = scores(
        run_eval(evaluation, write_app(tmp_path, {"src/app/poet/index.py": GRAPH}), mode="live")
    )

    assert (score, label, "stream_usage=True" in reason) == (0, "unknown", True)


def test_a_subagents_tokens_count_and_an_estimate_is_called_one(tmp_path):
    app = write_app(tmp_path, CODER | {"src/app/coder/subagents/helper/agent.yaml": "model: gpt-5.4"})
    script = Script().user("go").usage(input=1, output=1).call("task", subagent="helper", input="help")
    script = script.usage(input=2, output=2).reply("Done.").user("help").usage(input=4, output=400).reply("Helped.")
    cases = [Case(input="go", script=script), Case(input="go", script=Script().user().reply("x" * 1000))]

    report = run_eval(Eval(name="e", route="/coder", dataset=cases, scorers=[evals.tokens_under(200)]), app)

    assert [case.scores["tokens_under(200)"].wire() for case in report.cases] == [
        {"score": 0, "reason": "The run used 403 output tokens."},
        {"score": 0, "reason": "The run used an estimated 251 output tokens."},
    ]


def test_replay_keeps_a_datasets_function_from_the_provider(provider):
    def invent():
        from langchain_openai import ChatOpenAI

        return [Case(input=ChatOpenAI(model="gpt-5.4", base_url=provider.url, api_key="own").invoke("a poem").text)]

    with pytest.raises(Exception, match="No turn of the script"):
        run_eval(Eval(name="e", dataset=invent, scorers=[evals.exact_match()]))
    assert provider.requests == []


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, scripted):
    files = app_of("evals.md") | {"workspace/": ""}
    server = Server(write_app(tmp_path_factory.mktemp("app"), files), scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    server.kill()


def threads_of(server):
    with Client(server.url, TOKEN) as client:
        return [*client.threads.list()]


def test_the_guides_eval_gives_one_report_when_recorded_replayed_and_deployed(deployed, scripted, tmp_path):
    answer = Script().user("My mug came broken.").usage(input=90, output=12).reply("Sorry! A refund is on its way.")
    scripted.add(answer.user(system="You grade").reply('{"score": 1}'))
    app, judge = write_app(tmp_path, app_of("evals.md")), {"OPENAI_BASE_URL": scripted.url, "OPENAI_API_KEY": MODEL_KEY}
    remote = ["eval", "--json", "--url", deployed.url, "--header", f"Authorization: Bearer {TOKEN}"]

    recorded = cli(app, "eval", "--json", "--record", **judge).stdout

    assert "The run used 12 output tokens." in recorded
    assert cli(app, "eval", "--json", THREADYARD_URL=deployed.url).stdout == recorded
    assert cli(app, *remote, **judge).stdout == recorded
    scripted.add(Script().user("My mug came broken.").usage(input=90, output=200).reply("A refund."))
    failed = cli(app, "eval", "--url", deployed.url, status=1, THREADYARD_TOKEN=TOKEN, **judge)
    assert "FAIL refunds" in failed.stdout
    assert threads_of(deployed) == []
    assert "--record" in cli(app, *remote, "--record", status=2).stderr
    assert "--header" in cli(app, "eval", *remote[-2:], status=2).stderr


def test_at_a_url_each_case_has_its_own_thread_and_is_scored_by_its_calls_and_prompts(deployed, scripted):
    scripted.add(Script().user("remote approval").call("runBash", command="rm notes").reply("Removed."))
    scorers = [
        evals.tool_called("runBash", {"command": "rm notes"}),
        evals.custom(lambda run, _: len(run.interrupts) == 1 and len(run.messages) == 2),
        evals.memory_isolated("secret"),
    ]
    evaluation = Eval(name="e", dataset=[Case(input="remote approval")] * 2, scorers=scorers)

    report = run_eval(evaluation, url=deployed.url, token=TOKEN)

    assert [each[:2] for each in scores(report)] == [(1, None), (1, None), (0, "unknown")]
    assert threads_of(deployed) == []


def test_what_cannot_be_tried_at_a_url_is_an_error_and_not_a_score(deployed):
    evaluation = Eval(name="e", dataset=[Case(input="hi")], scorers=[evals.exact_match()])
    remembering = [Case(input="hi", memories=[Record(namespace="route=/support", content="tea")])]

    with pytest.raises(ApiFailure) as refused:
        run_eval(evaluation, url=deployed.url, token="wrong")
    assert refused.value.status == 401
    for changes, said in [
        ({"mocks": {"a": print}, "caller": allow()}, "has mocks and a caller"),
        ({"dataset": remembering}, "has memories"),
        ({"route": "/gone#agent"}, "has no route /gone#agent"),
    ]:
        with pytest.raises(StartupError, match=said):
            run_eval(replace(evaluation, **changes), url=deployed.url, token=TOKEN)
