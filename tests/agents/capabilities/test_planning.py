import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.authoring import AGENT, asked, problems_of, prompt, serving, tools
from tests.client import thread_path
from tests.manual import app_of
from threadyard.agents.capabilities.planning import checklist
from threadyard.agents.documents.markdown import decode_document
from threadyard.testing import Script

APP = app_of("planning.md") | {
    "src/app/inline/agent.yaml": AGENT + "plan: '* [ ] Réviser'\n",
    "src/app/empty/agent.yaml": AGENT,
    "src/app/empty/plan.md": "",
    "src/app/full/agent.yaml": AGENT,
    "src/app/full/plan.md": "- [ ] fits\n".ljust(65_536, "\n"),
    "src/app/huge/agent.yaml": AGENT,
    "src/app/huge/plan.md": "- [ ] too much\n".ljust(65_537, "\n"),
    "src/app/denied/agent.yaml": AGENT + "plan: '- [ ] a'\ntools: {deny: [writeTodos]}\n",
    "src/app/plain/agent.yaml": AGENT,
}


def todo(content, status="pending"):
    return {"content": content, "status": status}


SEED = [todo("Read the ticket", "completed"), todo("Check the account"), todo("Write the reply")]


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("planning"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        client.route = "/support#agent"
        yield client


async def test_the_plan_is_seeded_then_replaced_and_each_model_call_sees_it_as_it_stands(api, scripted, thread):
    plan = [todo("Ask\nthe bank", "in_progress")]
    scripted.add(Script().user("plan: hi").reply("Hi.").user("plan: go").call("writeTodos", todos=plan).reply("Ok."))
    assert (await api.turn(thread, "plan: hi")).output["todos"] == SEED
    assert (await api.get(f"{thread_path(thread)}/state")).json()["values"]["todos"] == SEED

    turn = await api.turn(thread, "plan: go")
    assert [event.name for event in turn[:3]] == ["tool_call", "plan_update", "tool_result"]
    assert turn.all("plan_update") == [{"todos": plan, "tool_call_id": turn.result["id"]}]
    assert (turn.result["output"], turn.output["todos"]) == ({"todos": plan}, plan)
    before, after = map(prompt, asked(scripted, "plan: go"))
    assert before.startswith("You resolve support tickets.\n\n# Planning\n")
    assert "Current plan:\n- [completed] Read the ticket\n- [pending] Check the account\n" in before
    assert after.endswith("Current plan:\n- [in_progress] Ask the bank")


async def test_the_later_of_two_writes_wins_and_an_emptied_plan_stays_empty(api, scripted, thread):
    script = Script().user("plan: clear").call("writeTodos", todos=[todo("a")]).also("writeTodos", todos=[])
    scripted.add(script.reply("Ok.").user("plan: again").reply("Ok."))
    assert (await api.turn(thread, "plan: clear")).output["todos"] == []
    assert (await api.turn(thread, "plan: again")).output["todos"] == []
    assert "Current plan" not in prompt(asked(scripted, "plan: again")[-1])


@pytest.mark.parametrize("bad", [todo(""), todo(" "), todo("a", "done")])
async def test_a_bad_todo_is_an_error_result_and_leaves_the_plan(api, scripted, thread, bad):
    scripted.add(Script().user("plan: bad").call("writeTodos", todos=[bad]).reply("Oh."))
    turn = await api.turn(thread, "plan: bad")
    assert (turn.result["status"], turn.all("plan_update"), turn.output["todos"]) == ("error", [], SEED)


@pytest.mark.parametrize(
    ("route", "seed"),
    {
        "inline": [todo("Réviser")],
        "empty": [],
        "full": [todo("fits")],
        "huge": [],
        "denied": None,
        "plain": None,
    }.items(),
)
async def test_what_turns_planning_on_and_what_it_starts_with(api, scripted, thread, route, seed):
    scripted.add(Script().user("plan: look").reply("Ok."))
    assert (await api.turn(thread, "plan: look", route=f"/{route}#agent")).output.get("todos") == seed
    request = asked(scripted, "plan: look")[-1]
    assert ("writeTodos" in tools(request)) == ("# Planning" in prompt(request)) == (seed is not None)


def test_conflicts_and_unreadable_plans_are_listed_together(tmp_path):
    files = {f"src/app/{name}/agent.yaml": AGENT for name in ("latin", "state", "tool")} | {
        "src/app/both/agent.yaml": AGENT + "plan: ''\n",
        "src/app/both/plan.md": "",
        "src/app/latin/plan.md": "- [ ] é".encode("latin-1"),
        "src/app/state/plan.md": "",
        "src/app/state/state.py": "import pydantic\nclass State(pydantic.BaseModel):\n    todos: list[str] = []\n",
        "src/app/tool/plan.md": "",
        "src/app/tool/tools/writeTodos.py": "def writeTodos() -> str:\n    'Mine.'\n    return ''\n",
    }
    both, latin, state, tool = sorted(problems_of(tmp_path, files))
    assert both.startswith("src/app/both/agent.yaml: plan is set, and there is also a plan.md.")
    assert latin == "src/app/latin/plan.md: is not UTF-8 text. Save it as UTF-8."
    assert state.startswith("src/app/state/state.py: the field todos is taken by planning.")
    assert tool.startswith("src/app/tool/tools/writeTodos.py: ")


def test_only_checklist_items_are_todos():
    markdown = """\
# Plan
    - [ ] indented at the top

Some prose, with [ ] in it.
1.\xa0[X]\xa0numbered <!-- a remark -->
   + [ ] nested, and
     wrapped
prose straight under it
- [ ]
- no box
- [x](https://example.com)
```
- [ ] fenced
```
<!--
- [ ] commented

- [ ] still commented
-->
* [ ] keeps `<!-- code -->` and *marks*
"""
    assert [item.model_dump() for item in checklist(markdown)] == [
        todo("indented at the top"),
        todo("numbered", "completed"),
        todo("nested, and wrapped"),
        todo("keeps `<!-- code -->` and *marks*"),
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", " ", "  ", "    ", "\t", " " * 8]),
            st.sampled_from(["-", "*", "+", "1.", "1)"]),
            st.sampled_from(" xX"),
            st.text("aé計Ж7", min_size=1),
        )
    ),
    st.sampled_from(["\n", "\r\n", "\r", "  \r\n\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_checklist_reads_the_same_however_it_was_saved(items, line_end, encoding):
    saved = line_end.join(f"{indent}{bullet} [{box}] {text}" for indent, bullet, box, text in items).encode(encoding)
    expected = [todo(text, "pending" if box == " " else "completed") for *_, box, text in items]
    assert [item.model_dump() for item in checklist(decode_document(saved, 65_536))] == expected
